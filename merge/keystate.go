package merge

import (
	"slices"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
)

// KeyState folds the changes to one key batch by batch. Its size follows the schema, however many changes it takes: it
// keeps the changes that still show, each group's ordering value, and each aggregate's value so far.
type KeyState struct {
	folder   *Folder
	parts    []part          // oldest first, without those that show only in aggregates
	ordering []orderingValue // by group
	totals   map[schema.ColumnID]*column.Vector
}

// orderingValue is the ordering value that a group holds, with the change that gave it.
type orderingValue struct {
	value           *column.Vector // of one row; nil if the group holds none
	position, shape int32
}

// NewKeyState returns the state of a key that has had no change. It uses f, so neither is safe while the other is in
// use, but f may fold other keys between two calls.
func (f *Folder) NewKeyState() *KeyState {
	return &KeyState{folder: f, ordering: make([]orderingValue, len(f.schema.Groups))}
}

// CopyTo returns the same state for another folder of the same schema. It changes neither k nor k's folder, so a copy
// that has a folder to itself can be kept, and copied again by several goroutines at once.
func (k *KeyState) CopyTo(f *Folder) *KeyState {
	number := func(shape int32) int32 { return f.Number(k.folder.shapes.List[shape]) }
	copied := &KeyState{folder: f, parts: slices.Clone(k.parts), ordering: slices.Clone(k.ordering), totals: k.totals}
	for i, p := range k.parts {
		e := &k.folder.effects[p.effect]
		copied.parts[i].effect = f.effectOf(number(e.shape), e.groups)
	}
	for g, o := range k.ordering {
		if o.value != nil {
			copied.ordering[g].shape = number(o.shape)
		}
	}
	return copied
}

// Size is roughly the bytes that the state and its folder hold on to.
func (k *KeyState) Size() int {
	const perFolder, perShape, perValue = 1024, 256, 192
	size := perFolder + (perShape+8*len(k.folder.schema.Columns))*len(k.folder.effects)
	for _, o := range k.ordering {
		if o.value != nil {
			size += perValue + o.value.Size()
		}
	}
	for _, total := range k.totals {
		size += perValue + total.Size()
	}
	return size
}

// Add folds in the key's next changes: all of c.Positions, in that order, with their Shapes and Ordering. read appends
// an aggregate column's values at some of those positions to dst. After an error the state must not be used.
func (k *KeyState) Add(c *Changes, read func(dst *column.Vector, id schema.ColumnID, positions []int32) error) error {
	f := k.folder
	history := column.AppendCount(nil, 0, len(c.Positions))
	k.accept(c, history)
	if err := k.addTotals(c, history, read); err != nil {
		return err
	}
	// The parts so far go before the new changes, as changes that their groups have taken.
	var all Changes
	var accepted []schema.GroupSet
	for _, p := range k.parts {
		e := &f.effects[p.effect]
		all.Positions, all.Shapes, accepted = append(all.Positions, p.position), append(all.Shapes, e.shape), append(accepted, e.groups)
	}
	all.Positions, all.Shapes = append(all.Positions, c.Positions...), append(all.Shapes, c.Shapes...)
	f.accepted = slices.Insert(f.accepted, 0, accepted...)
	var showing Outcome
	f.addParts(&all, column.AppendCount(history, len(history), len(k.parts)), &showing, false)
	k.parts = showing.parts
	return nil
}

// accept is Folder.accept from the ordering values that the groups hold, which it brings up to date.
func (k *KeyState) accept(c *Changes, history []int32) {
	f := k.folder
	f.accepted, f.hasOrder = slices.Grow(f.accepted[:0], len(history)+len(k.parts)), 0
	for g, o := range k.ordering {
		if o.value != nil {
			f.hasOrder, f.orderFrom[g] = f.hasOrder|1<<g, -1
		}
	}
	f.accept(c, history, k.ordering)
	for g := range k.ordering {
		if at := f.orderFrom[g]; !f.hasOrder.Has(uint8(g)) {
			k.ordering[g] = orderingValue{}
		} else if at >= 0 {
			value := column.New(c.Ordering[g].Type)
			value.AppendRange(c.Ordering[g], int(at), int(at)+1)
			k.ordering[g] = orderingValue{value, c.Positions[at], c.Shapes[at]}
		}
	}
}

// addTotals folds the accepted changes into each aggregate. It makes a new map, since rows may share the old one.
func (k *KeyState) addTotals(c *Changes, history []int32, read func(*column.Vector, schema.ColumnID, []int32) error) error {
	f := k.folder
	if !slices.ContainsFunc(f.schema.Columns, func(c schema.Column) bool { return c.Aggregate != schema.Overwrite }) {
		return nil
	}
	var deleted schema.GroupSet
	for i, shape := range c.Shapes {
		if f.rules[shape].delete {
			deleted |= f.accepted[i]
		}
	}
	var row Outcome
	row.reset(1)
	f.addParts(c, history, &row, true)
	row.endRow(0)
	row.effects = f.effects
	totals := map[schema.ColumnID]*column.Vector{}
	for i := range f.schema.Columns {
		aggregate := &f.schema.Columns[i]
		if aggregate.Aggregate == schema.Overwrite {
			continue
		}
		values := column.Get(aggregate.Type)
		if earlier := k.totals[aggregate.ID]; earlier != nil && !deleted.Has(aggregate.Group) {
			values.AppendRange(earlier, 0, 1)
		}
		if row.Carries(0, aggregate.ID) {
			if err := read(values, aggregate.ID, row.Source(aggregate).Positions); err != nil {
				return err
			}
		}
		value := column.New(aggregate.Type)
		Source{starts: []int32{0, int32(values.Len)}}.Aggregate(value, values, aggregate.Aggregate)
		values.Free()
		if !value.IsNull(0) {
			totals[aggregate.ID] = value
		}
	}
	k.totals = totals
	return nil
}

// Row is Folder.Fold for the changes so far: live gets the key's row, if it has one. More changes may follow.
func (k *KeyState) Row(live, tombstones *Outcome) {
	f := k.folder
	live.reset(1)
	if len(k.parts) > 0 {
		live.parts = append(live.parts, k.parts...)
		live.endRow(0)
	}
	if len(k.parts) > 0 && k.totals != nil {
		first := f.effects[k.parts[0].effect]
		first.intact, first.totals = false, k.totals
		live.parts[0].effect, f.effects = int32(len(f.effects)), append(f.effects, first)
	}
	if tombstones != nil {
		tombstones.reset(0)
		var given Changes // those that gave an ordering value
		f.hasOrder = 0
		for g, o := range k.ordering {
			if o.value != nil {
				given.Positions, given.Shapes = append(given.Positions, o.position), append(given.Shapes, o.shape)
				f.hasOrder, f.orderFrom[g] = f.hasOrder|1<<g, int32(slices.Index(given.Positions, o.position))
			}
		}
		f.addTombstones(&given, 0, tombstones)
		tombstones.effects = f.effects
	}
	live.effects = f.effects
}
