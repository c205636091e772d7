package merge

import (
	"encoding/binary"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
)

// Source says where the rows of an outcome get one column from.
type Source struct {
	// Positions are the changes whose values are needed. Unless the column is an aggregate there is one for
	// each row, and -1 stands for NULL. A default comes from a change that does not carry the column: see schema.Default.
	Positions []int32
	starts    []int32 // for an aggregate, row i folds Positions[starts[i]:starts[i+1]]
	totals    []total // ascending
}

// total is an aggregate's value that a KeyState has worked out already. It stands for the -1 at Positions[at].
type total struct {
	at    int
	value *column.Vector
}

// Class returns a name that is equal for non-key columns that have the same Source, so that a reader works
// each Source out once.
func (o *Outcome) Class(c *schema.Column) string {
	class := make([]byte, len(o.effects)/8+2)
	if c.Aggregate != schema.Overwrite {
		class[0] = 1
	}
	for i := range o.effects {
		if c.Default.Set || o.effects[i].totals[c.ID] != nil {
			return string(binary.LittleEndian.AppendUint32([]byte{2}, uint32(c.ID)))
		}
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
			parts := o.row(i)
			if totals := o.effects[parts[0].effect].totals; totals != nil {
				parts = nil
				if value := totals[c.ID]; value != nil {
					s.totals, s.Positions = append(s.totals, total{len(s.Positions), value}), append(s.Positions, -1)
				}
			}
			for _, p := range parts {
				if supplies[p.effect] {
					s.Positions = append(s.Positions, p.position)
				}
			}
			if c.Default.Set && !o.Carries(i, c.ID) {
				s.Positions = append(s.Positions, o.inGroup(i, c.Group))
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
		if newest < 0 && c.Default.Set {
			newest = o.inGroup(i, c.Group)
		}
		positions[i] = newest
	}
	return Source{Positions: positions}
}

// inGroup returns the position of a change that keeps a group of row i live, or -1 if it is not.
func (o *Outcome) inGroup(i int, group uint8) int32 {
	for _, p := range o.row(i) {
		if o.effects[p.effect].groups.Has(group) {
			return p.position
		}
	}
	return -1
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
	if len(s.totals) > 0 {
		values = s.withTotals(values)
		defer values.Free()
	}
	switch {
	case how != schema.Sum:
		dst.AppendRows(values, s.choose(values, how))
	case values.Type.IsFloat():
		sum(dst, values, s.starts, plus[float64])
	case values.Type.IsInteger():
		sum(dst, values, s.starts, plus[int64])
	default:
		sum(dst, values, s.starts, column.Int128.Plus)
	}
}

// withTotals returns a copy of values that has the totals in their places.
func (s Source) withTotals(values *column.Vector) *column.Vector {
	all := column.Get(values.Type)
	for _, t := range s.totals {
		all.AppendRange(values, all.Len, t.at)
		all.AppendRange(t.value, 0, 1)
	}
	all.AppendRange(values, all.Len, values.Len)
	return all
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

func plus[T int64 | float64](x, y T) T { return x + y }

// sum adds from left to right, so a float total is the same wherever a compaction cut in.
func sum[T column.Fixed](dst, values *column.Vector, starts []int32, add func(T, T) T) {
	first := dst.Extend(len(starts)-1, 0)
	totals, terms := column.Values[T](dst)[first:], column.Values[T](values)
	for row := range totals {
		var total T
		seen := false
		for i := int(starts[row]); i < int(starts[row+1]); i++ {
			switch {
			case values.IsNull(i):
			case seen:
				total = add(total, terms[i])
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
