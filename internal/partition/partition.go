// Package partition works out which partition a row is in.
//
// A partition's name is the ordered encoding of its values, so names sort as those do. The value of a transform is the start of
// its period, in the column's own type.
package partition

import (
	"slices"

	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
)

// Truncate rounds each value of v down to the start of its period.
func Truncate(v *column.Vector, t schema.Transform) {
	switch {
	case t == schema.Identity:
	case v.Type.Kind == schema.Date:
		truncate(column.Values[int32](v), v.Type.Kind, t)
	default:
		truncate(column.Values[int64](v), v.Type.Kind, t)
	}
}

func truncate[T int32 | int64](values []T, k schema.Kind, t schema.Transform) {
	first, last := int64(1), int64(0) // neighbours are mostly of one period
	for i, x := range values {
		if int64(x) < first || int64(x) > last {
			first, last = t.Bounds(k, int64(x))
		}
		values[i] = T(first)
	}
}

// Values returns the values of some fields, given their columns, which it does not change.
func Values(fields []schema.PartitionField, columns []*column.Vector) []*column.Vector {
	values := slices.Clone(columns)
	for i, f := range fields {
		if v := columns[i]; f.Transform != schema.Identity {
			values[i] = column.New(v.Type)
			values[i].AppendRange(v, 0, v.Len)
			Truncate(values[i], f.Transform)
		}
	}
	return values
}

// OfKeys returns the values that some keys are routed by. The vectors of key are in the order of s.Key.
func OfKeys(s *schema.Schema, key []*column.Vector) []*column.Vector {
	columns := make([]*column.Vector, len(s.Partition))
	for i, id := range s.Partition {
		columns[i] = key[slices.Index(s.Key, id)]
	}
	if s.Transforms == nil {
		return columns
	}
	return Values(s.Routing(), columns)
}

// Decode returns the values in the name of a partition by some fields of s, as vectors of one row. It reports false if the
// name is malformed.
func Decode(s *schema.Schema, fields []schema.PartitionField, name string) ([]*column.Vector, bool) {
	values, rest := make([]*column.Vector, len(fields)), []byte(name)
	for i, f := range fields {
		var ok bool
		values[i] = column.New(s.ByID(f.Column).Type)
		if rest, ok = values[i].DecodeOrderedOrNull(rest); !ok {
			return nil, false
		}
	}
	return values, len(rest) == 0
}

// Convert returns the name that a partition of schema s has after some conversions.
func Convert(s *schema.Schema, name string, steps schema.Conversions) (string, error) {
	if !slices.ContainsFunc(s.Partition, func(id schema.ColumnID) bool { return steps.Of(id) != nil }) {
		return name, nil
	}
	values, ok := Decode(s, s.Routing(), name)
	if !ok {
		return "", fault.Corruptf("the name of partition %q is malformed", name)
	}
	for i, id := range s.Partition {
		if own, was := steps.Of(id), values[i]; own != nil {
			values[i] = column.New(own[len(own)-1].To)
			if err := cast.Through(values[i], s.ByID(id).Name, own, cast.Given(was)); err != nil {
				return "", err
			}
		}
	}
	return string(appendName(nil, values, 0)), nil
}

func appendName(dst []byte, values []*column.Vector, row int) []byte {
	for _, v := range values {
		dst = column.AppendOrderedOrNull(dst, v, row)
	}
	return dst
}

// ReadFunc gives a column of some rows: in dst, which is empty, or in a vector of its own.
type ReadFunc = func(dst *column.Vector, id schema.ColumnID) (*column.Vector, error)

// Names reads the partition columns of some rows, and calls use with each row's partition, by all of s.PartitionBy. The name
// is valid until use returns.
func Names(s *schema.Schema, rows int, read ReadFunc, use func(row int, name []byte)) (err error) {
	fields := s.PartitionBy()
	columns := make([]*column.Vector, len(fields))
	for i, f := range fields {
		dst := column.Get(s.ByID(f.Column).Type)
		defer dst.Free()
		if columns[i], err = read(dst, f.Column); err != nil {
			return err
		}
	}
	values := Values(fields, columns)
	var name []byte
	for row := range rows {
		name = appendName(name[:0], values, row)
		use(row, name)
	}
	return nil
}
