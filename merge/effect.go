package merge

import (
	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
)

// effect is what is left of a shape in some of its groups, once the others have ignored or lost the change.
type effect struct {
	groups     schema.GroupSet
	columns    column.Bitmap // by id: the schema's columns that it supplies
	aggregates bool          // one of those is an aggregate, so no later upsert hides the change
	intact     bool          // nothing of the shape is lost
}

// rule is a shape, prepared for the fold.
type rule struct {
	delete  bool
	final   bool // it replaces the whole row, whatever came before
	groups  schema.GroupSet
	ordered schema.GroupSet // the groups for which it carries an ordering value
	effect  int32           // of the whole shape
}

// effectKey is a shape and those of its groups that took the change.
type effectKey struct {
	shape  int32
	groups schema.GroupSet
}

// Number returns the number by which Changes.Shapes refers to a shape.
func (f *Folder) Number(s change.Shape) int32 {
	n := f.shapes.Number(s)
	if int(n) < len(f.rules) {
		return n
	}
	r := rule{delete: s.Delete, groups: s.Groups & f.schema.AllGroups()}
	for g := range r.groups.All() {
		if order := f.schema.Groups[g].Order; order != 0 && s.Carries(order) {
			r.ordered |= 1 << g
		}
	}
	r.effect = f.addEffect(s, r.groups, true)
	e := &f.effects[r.effect]
	r.final = !s.Delete && r.groups == f.schema.AllGroups() && f.schema.OrderedGroups() == 0 && !e.aggregates &&
		e.columns.Count(0, 64*len(e.columns)) == len(f.schema.Columns)-len(f.schema.Key)
	f.rules = append(f.rules, r)
	return n
}

// effectOf returns the number of a shape's effect on some of its groups.
func (f *Folder) effectOf(shape int32, groups schema.GroupSet) int32 {
	if r := &f.rules[shape]; groups == r.groups {
		return r.effect
	}
	n, ok := f.partialEffects[effectKey{shape, groups}]
	if !ok {
		if f.partialEffects == nil {
			f.partialEffects = map[effectKey]int32{}
		}
		n = f.addEffect(f.shapes.List[shape], groups, false)
		f.partialEffects[effectKey{shape, groups}] = n
	}
	return n
}

func (f *Folder) addEffect(s change.Shape, groups schema.GroupSet, intact bool) int32 {
	e := effect{groups: groups, columns: make(column.Bitmap, len(f.covered)), intact: intact}
	for _, id := range s.Columns {
		if c := f.schema.ByID(id); c != nil && groups.Has(c.Group) {
			e.columns.Set(int(id))
			e.aggregates = e.aggregates || c.Aggregate != schema.Overwrite
		}
	}
	f.effects = append(f.effects, e)
	return int32(len(f.effects) - 1)
}
