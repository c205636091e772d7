package merge

import (
	"slices"

	"github.com/tarnlake/tarn/internal/schema"
)

// part is a change that shows in a row.
type part struct{ position, effect int32 }

// Outcome is a list of rows, each made of the changes that show in it. The zero value is empty.
type Outcome struct {
	effects []effect
	parts   []part  // of each row in turn, oldest first
	starts  []int32 // row i has parts[starts[i]:starts[i+1]]
	keys    []int32
}

func (o *Outcome) reset(rows int) {
	o.parts, o.keys = slices.Grow(o.parts[:0], rows), slices.Grow(o.keys[:0], rows)
	o.starts = append(slices.Grow(o.starts[:0], rows+1), 0)
}

func (o *Outcome) endRow(key int) {
	o.starts, o.keys = append(o.starts, int32(len(o.parts))), append(o.keys, int32(key))
}

func (o *Outcome) row(i int) []part { return o.parts[o.starts[i]:o.starts[i+1]] }

// Len counts the rows.
func (o *Outcome) Len() int { return max(len(o.starts)-1, 0) }

// Size is the bytes that the outcome holds on to.
func (o *Outcome) Size() int { return 8*cap(o.parts) + 4*cap(o.starts) + 4*cap(o.keys) }

// Keys returns, for each row of an outcome as Fold left it, the index of its key in Changes.Runs.
func (o *Outcome) Keys() []int32 { return o.keys }

// First returns the position of the oldest change in row i, and whether the row is just that change as it
// is stored.
func (o *Outcome) First(i int) (position int32, intact bool) {
	start := o.starts[i]
	p := o.parts[start]
	return p.position, o.starts[i+1] == start+1 && o.effects[p.effect].intact
}

// AppendPositions appends the positions of all changes in rows [from, to).
func (o *Outcome) AppendPositions(dst []int32, from, to int) []int32 {
	for _, p := range o.parts[o.starts[from]:o.starts[to]] {
		dst = append(dst, p.position)
	}
	return dst
}

// Groups returns the groups that are live in row i; for a tombstone, those that remember it.
func (o *Outcome) Groups(i int) schema.GroupSet {
	var groups schema.GroupSet
	for _, p := range o.row(i) {
		groups |= o.effects[p.effect].groups
	}
	return groups
}

// Carries reports whether a change in row i supplies a column.
func (o *Outcome) Carries(i int, id schema.ColumnID) bool {
	return slices.ContainsFunc(o.row(i), func(p part) bool { return o.effects[p.effect].columns.Has(int(id)) })
}

// Slice returns rows [from, to), sharing o's memory.
func (o *Outcome) Slice(from, to int) *Outcome {
	return &Outcome{effects: o.effects, parts: o.parts, starts: o.starts[from : to+1]}
}

// Select returns a copy of the given rows.
func (o *Outcome) Select(rows []int32) *Outcome {
	parts := 0
	for _, i := range rows {
		parts += len(o.row(int(i)))
	}
	selected := &Outcome{effects: o.effects, parts: make([]part, 0, parts), starts: make([]int32, 1, len(rows)+1)}
	for len(rows) > 0 {
		n := 1
		for n < len(rows) && rows[n] == rows[n-1]+1 {
			n++
		}
		selected.appendRange(o, int(rows[0]), int(rows[0])+n)
		rows = rows[n:]
	}
	return selected
}

// appendRange appends rows [from, to) of another outcome.
func (o *Outcome) appendRange(other *Outcome, from, to int) {
	shift := int32(len(o.parts)) - other.starts[from]
	o.parts = append(o.parts, other.parts[other.starts[from]:other.starts[to]]...)
	starts := o.starts
	for _, end := range other.starts[from+1 : to+1] {
		starts = append(starts, end+shift)
	}
	o.starts = starts
}

// Concat returns the rows of some outcomes, which one Folder made in that order.
func Concat(outcomes []*Outcome) *Outcome {
	var parts, rows int
	for _, o := range outcomes {
		parts, rows = parts+len(o.parts), rows+o.Len()
	}
	all := &Outcome{parts: make([]part, 0, parts), starts: make([]int32, 1, rows+1)}
	for _, o := range outcomes {
		all.effects = o.effects
		if o.Len() > 0 {
			all.appendRange(o, 0, o.Len())
		}
	}
	return all
}
