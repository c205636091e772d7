package merge

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/internal/schema"
)

// Changes is all that the fold needs to know of some changes. A change is an index into its first three fields.
type Changes struct {
	Positions []int32          // the caller's name for each change, by which an Outcome refers to it
	Shapes    []int32          // from Folder.Number
	Ordering  []*column.Vector // by group: its ordering column, or nil if it has none

	// Sorted lists the changes to fold: key by key, and those to one key in the order they were made.
	Sorted []int32
	// Runs has the place in Sorted at which each key starts, and then len(Sorted).
	Runs []int32
}

// Folder folds changes under one schema. It is not safe for concurrent use, but its outcomes are.
type Folder struct {
	schema         *schema.Schema
	shapes         change.Shapes
	rules          []rule // by shape number
	effects        []effect
	partialEffects map[effectKey]int32

	// The state of the key being folded.
	accepted  []schema.GroupSet   // for each of its changes, the groups that took it
	hasOrder  schema.GroupSet     // the groups that have an ordering value
	orderFrom [limit.Groups]int32 // for each of those, the change that gave it
	covered   column.Bitmap       // the columns that later changes supply
}

// NewFolder returns a folder for a schema, which may be newer than the changes.
func NewFolder(s *schema.Schema) *Folder {
	return &Folder{schema: s, covered: column.NewBitmap(int(s.Columns[len(s.Columns)-1].ID) + 1)}
}

// Fold replaces the content of live with a row for each key that has one, in the order of c.Runs. If
// tombstones is not nil, it gets a row for each delete whose ordering value some group still holds.
func (f *Folder) Fold(c *Changes, live, tombstones *Outcome) {
	keys := len(c.Runs) - 1
	live.reset(keys)
	if tombstones != nil {
		tombstones.reset(0)
	}
	for key := range keys {
		history := c.Sorted[c.Runs[key]:c.Runs[key+1]]
		last := history[len(history)-1]
		if r := &f.rules[c.Shapes[last]]; r.final || len(history) == 1 && !r.delete {
			live.parts = append(live.parts, part{c.Positions[last], r.effect})
			live.endRow(key)
			continue
		}
		f.accepted, f.hasOrder = f.accepted[:0], 0
		f.accept(c, history, nil)
		if f.addParts(c, history, live, true) {
			live.endRow(key)
		}
		if tombstones != nil {
			f.addTombstones(c, key, tombstones)
		}
	}
	live.effects = f.effects
	if tombstones != nil {
		tombstones.effects = f.effects
	}
}

// accept goes forward through a key's changes, and notes which groups take each one. A group whose orderFrom
// is negative starts with the ordering value that it has in earlier.
func (f *Folder) accept(c *Changes, history []int32, earlier []orderingValue) {
	for _, at := range history {
		r := &f.rules[c.Shapes[at]]
		var late schema.GroupSet
		for rest := uint64(r.ordered & f.hasOrder); rest != 0; rest &= rest - 1 {
			g := bits.TrailingZeros64(rest)
			values, from := c.Ordering[g], int(f.orderFrom[g])
			if from < 0 {
				values, from = earlier[g].value, 0
			}
			if column.Compare(c.Ordering[g], int(at), values, from) < 0 {
				late |= 1 << g
			}
		}
		taken := r.groups &^ late
		if r.delete && late != 0 {
			taken = 0 // a delete is all or nothing
		}
		f.hasOrder = f.hasOrder&^taken | r.ordered&taken
		for rest := uint64(r.ordered & taken); rest != 0; rest &= rest - 1 {
			f.orderFrom[bits.TrailingZeros64(rest)] = at
		}
		f.accepted = append(f.accepted, taken)
	}
}

// addParts goes backward through a key's changes, and adds as parts those that still show. It reports whether
// there are any, which is whether the key has a row. Unless terms is set, giving a value to an aggregate is not enough
// to show.
func (f *Folder) addParts(c *Changes, history []int32, live *Outcome, terms bool) bool {
	first := len(live.parts)
	var deleted, alive schema.GroupSet
	clear(f.covered)
	for i, at := range slices.Backward(history) {
		shape, groups := c.Shapes[at], f.accepted[i]&^deleted
		if groups == 0 {
			continue
		}
		if f.rules[shape].delete {
			deleted |= groups
			continue
		}
		number := f.effectOf(shape, groups)
		e := &f.effects[number]
		shows := terms && e.aggregates || groups&^alive != 0
		for w, word := range e.columns {
			shows = shows || word&^f.covered[w] != 0
			f.covered[w] |= word
		}
		alive |= groups
		if shows {
			live.parts = append(live.parts, part{c.Positions[at], number})
		}
	}
	slices.Reverse(live.parts[first:])
	return alive != 0
}

// addTombstones adds a row for each delete that gave the ordering value that some of the key's groups hold.
func (f *Folder) addTombstones(c *Changes, key int, tombstones *Outcome) {
	first := len(tombstones.parts)
	for rest := f.hasOrder; rest != 0; {
		at := f.orderFrom[bits.TrailingZeros64(uint64(rest))]
		var groups schema.GroupSet
		for g := range rest.All() {
			if f.orderFrom[g] == at {
				groups |= 1 << g
			}
		}
		rest &^= groups
		if f.rules[c.Shapes[at]].delete {
			tombstones.parts = append(tombstones.parts, part{c.Positions[at], f.effectOf(c.Shapes[at], groups)})
			tombstones.endRow(key)
		}
	}
	// Readers need each block's positions to ascend. Each of these rows is one part, so sorting the parts sorts the rows.
	slices.SortFunc(tombstones.parts[first:], func(a, b part) int { return cmp.Compare(a.position, b.position) })
}

// effect is what is left of a shape in some of its groups, once the others have ignored or lost the change.
type effect struct {
	shape      int32
	groups     schema.GroupSet
	columns    column.Bitmap // by id: the schema's columns that it supplies
	aggregates bool          // one of those is an aggregate, so no later upsert hides the change
	intact     bool          // nothing of the shape is lost

	// totals is set only for the first part of a row that a KeyState gave. It has, by column id, the one value of
	// each aggregate that is not NULL, and the row's parts add nothing to those.
	totals map[schema.ColumnID]*column.Vector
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
	r.effect = f.addEffect(n, r.groups, true)
	r.final = !s.Delete && change.Decides(f.schema, s)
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
		n = f.addEffect(shape, groups, false)
		f.partialEffects[effectKey{shape, groups}] = n
	}
	return n
}

func (f *Folder) addEffect(shape int32, groups schema.GroupSet, intact bool) int32 {
	e := effect{shape: shape, groups: groups, columns: make(column.Bitmap, len(f.covered)), intact: intact}
	for _, id := range f.shapes.List[shape].Columns {
		if c := f.schema.ByID(id); c != nil && groups.Has(c.Group) {
			e.columns.Set(int(id))
			e.aggregates = e.aggregates || c.Aggregate != schema.Overwrite
		}
	}
	f.effects = append(f.effects, e)
	return int32(len(f.effects) - 1)
}
