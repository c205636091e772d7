package filter

import (
	"encoding/binary"
	"slices"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/partition"
	"github.com/tarnlake/tarn/internal/schema"
)

// Match is how many of a partition's rows a filter passes, as far as the partition's name tells.
type Match uint8

// The matches, in an order that makes AND the least of its terms and OR the greatest.
const (
	None Match = iota
	Some       // only the rows can tell
	All
)

// MatchIn returns how many rows of a partition the filter passes. The partition is given by its name, which is empty for a
// table's only one.
func (f *Filter) MatchIn(name string) Match {
	if f == nil {
		return All
	}
	p := knownPartition{fields: f.schema.PartitionBy()}
	var ok bool
	if p.values, ok = partition.Decode(f.schema, p.fields, name); !ok {
		p.fields = nil
	}
	return p.match(f.root)
}

// PossibleIn reports whether the filter may be TRUE for a row of a partition.
func (f *Filter) PossibleIn(partition string) bool { return f.MatchIn(partition) != None }

// Divides returns a column because of which the filter may pass only Some of a routed partition's rows, or nil if it passes None or
// All of each.
func (f *Filter) Divides() *schema.Column {
	for _, id := range f.Columns() {
		if !slices.Contains(f.schema.Partition, id) {
			return f.schema.ByID(id)
		}
		if field, _ := f.schema.PartitionFieldOf(id); field.Transform != schema.Identity && dividesPeriods(f.root, field) {
			return f.schema.ByID(id)
		}
	}
	return nil
}

// dividesPeriods reports whether a condition may tell two values of one period apart.
func dividesPeriods(n node, field schema.PartitionField) bool {
	switch n := n.(type) {
	case *junction:
		return slices.ContainsFunc(n.terms, func(term node) bool { return dividesPeriods(term, field) })
	case *set:
		return n.column.ID == field.Column && slices.ContainsFunc(n.ranges, func(bound string) bool {
			if bound == bottom || bound == top {
				return false
			}
			x := int64(wordOf(bound) ^ signBit)
			first, _ := field.Transform.Bounds(n.column.Type.Kind, x)
			return first != x
		})
	default:
		a, b := n.(predicate).reads()
		return a == field.Column || b == field.Column
	}
}

// knownPartition is the values of a partition, one row for each field.
type knownPartition struct {
	fields []schema.PartitionField
	values []*column.Vector
}

func (p knownPartition) match(n node) Match {
	j, ok := n.(*junction)
	if !ok {
		return p.matchPredicate(n.(predicate))
	}
	result, decisive := None, All
	if j.and {
		result, decisive = All, None
	}
	for _, term := range j.terms {
		if m := p.match(term); m == decisive {
			return m
		} else if m == Some {
			result = Some
		}
	}
	return result
}

func (p knownPartition) matchPredicate(test predicate) Match {
	place := func(id schema.ColumnID) int {
		return slices.IndexFunc(p.fields, func(f schema.PartitionField) bool { return f.Column == id })
	}
	exact := func(at int) bool { return p.fields[at].Transform == schema.Identity || p.values[at].IsNull(0) }
	left, right := test.reads()
	a, b := place(left), place(right)
	switch s, isSet := test.(*set); {
	case a < 0 || b < 0:
		return Some
	case exact(a) && exact(b):
		row := column.Bitmap{1}
		test.narrow(row, func(id schema.ColumnID) *column.Vector { return p.values[place(id)] })
		return allIf(row.Has(0))
	case isSet:
		return s.matchBetween(p.fields[a].Transform.Bounds(s.column.Type.Kind, p.values[a].Int(0)))
	default:
		return Some
	}
}

// matchBetween returns how many of the integers from first to last the set has.
func (s *set) matchBetween(first, last int64) Match {
	rank := func(x int64) int { return s.ranges.rank(binary.BigEndian.AppendUint64(nil, column.OrderedInt(x))) }
	if rank(first) != rank(last) {
		return Some
	}
	return allIf(rank(first)&1 == 1)
}

func allIf(passes bool) Match {
	if passes {
		return All
	}
	return None
}
