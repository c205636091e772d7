package merge

import (
	"slices"

	"github.com/tarnlake/tarn/internal/column"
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
	for _, i := range rows {
		selected.parts = append(selected.parts, o.row(int(i))...)
		selected.starts = append(selected.starts, int32(len(selected.parts)))
	}
	return selected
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
		for i := range o.Len() {
			all.parts = append(all.parts, o.row(i)...)
			all.starts = append(all.starts, int32(len(all.parts)))
		}
	}
	return all
}

// Source says where the rows of an outcome get one column from.
type Source struct {
	// Positions are the changes whose values are needed. Unless the column is an aggregate there is one for
	// each row, and -1 stands for NULL.
	Positions []int32
	starts    []int32 // for an aggregate, row i folds Positions[starts[i]:starts[i+1]]
}

// Class returns a name that is equal for non-key columns that have the same Source, so that a reader works
// each Source out once.
func (o *Outcome) Class(c *schema.Column) string {
	class := make([]byte, len(o.effects)/8+2)
	if c.Aggregate != schema.Overwrite {
		class[0] = 1
	}
	for i := range o.effects {
		if o.effects[i].columns.Has(int(c.ID)) {
			class[1+i/8] |= 1 << (i % 8)
		}
	}
	return string(class)
}

// Source returns the source of a non-key column.
func (o *Outcome) Source(c *schema.Column) Source {
	supplies := make([]bool, len(o.effects))
	for i := range supplies {
		supplies[i] = o.effects[i].columns.Has(int(c.ID))
	}
	if c.Aggregate != schema.Overwrite {
		s := Source{starts: make([]int32, 1, o.Len()+1)}
		for i := range o.Len() {
			for _, p := range o.row(i) {
				if supplies[p.effect] {
					s.Positions = append(s.Positions, p.position)
				}
			}
			s.starts = append(s.starts, int32(len(s.Positions)))
		}
		return s
	}
	positions := make([]int32, o.Len())
	for i := range positions {
		newest := int32(-1)
		for _, p := range o.row(i) {
			if supplies[p.effect] {
				newest = p.position
			}
		}
		positions[i] = newest
	}
	return Source{Positions: positions}
}

// KeySource returns the source of the key columns.
func (o *Outcome) KeySource() Source {
	positions := make([]int32, o.Len())
	for i := range positions {
		positions[i] = o.parts[o.starts[i]].position
	}
	return Source{Positions: positions}
}

// Aggregate appends each row's value of an aggregate column to dst, given the values at s.Positions.
func (s Source) Aggregate(dst, values *column.Vector, how schema.Aggregate) {
	switch {
	case how != schema.Sum:
		dst.AppendRows(values, s.choose(values, how))
	case values.Type.IsFloat():
		sum[float64](dst, values, s.starts)
	default:
		sum[int64](dst, values, s.starts)
	}
}

// choose returns, for each row, the index of the value that wins, or -1 if all are NULL.
func (s Source) choose(values *column.Vector, how schema.Aggregate) []int32 {
	chosen := make([]int32, len(s.starts)-1)
	for row := range chosen {
		best := -1
		for i := int(s.starts[row]); i < int(s.starts[row+1]); i++ {
			if !values.IsNull(i) && (best < 0 || how == schema.Last ||
				how == schema.Min && column.Compare(values, i, values, best) < 0 ||
				how == schema.Max && column.Compare(values, i, values, best) > 0) {
				best = i
			}
		}
		chosen[row] = int32(best)
	}
	return chosen
}

// sum adds from left to right, so a float total is the same wherever a compaction cut in.
func sum[T int64 | float64](dst, values *column.Vector, starts []int32) {
	first := dst.Extend(len(starts)-1, 0)
	totals, terms := column.Values[T](dst)[first:], column.Values[T](values)
	for row := range totals {
		var total T
		seen := false
		for i := int(starts[row]); i < int(starts[row+1]); i++ {
			switch {
			case values.IsNull(i):
			case seen:
				total += terms[i]
			default:
				total, seen = terms[i], true
			}
		}
		totals[row] = total
		if !seen {
			dst.SetNull(first + row)
		}
	}
}
