//go:build cgo

package duck

import (
	"math"
	"slices"

	api "github.com/duckdb/duckdb-go-bindings"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
)

// listEntry is the layout of a list or a map in a vector.
type listEntry struct{ offset, length uint64 }

// nestedColumn is resultColumnOf for a list, an array, a struct or a map, with exact types. What none of tarn's nested
// types holds, such as a struct without names, is json.
func nestedColumn(t api.LogicalType) resultColumn {
	var fields []schema.Field
	var parts []reader
	add := func(name string, t api.LogicalType) {
		part := resultColumnOf(t, true)
		fields, parts = append(fields, schema.Field{Name: name, Type: part.Type}), append(parts, part.read)
	}
	kind, read := schema.List, readRepeated
	switch api.GetTypeId(t) {
	case api.TypeList:
		add(schema.ElementName, api.ListTypeChildType(t))
	case api.TypeArray:
		add(schema.ElementName, api.ArrayTypeChildType(t))
		parts[0] = nil // it is cast to a list
	case api.TypeMap:
		kind = schema.Map
		add(schema.KeyName, api.MapTypeKeyType(t))
		add(schema.ValueName, api.MapTypeValueType(t))
	default:
		kind, read = schema.Struct, readStruct
		for i := range api.StructTypeChildCount(t) {
			add(api.StructTypeChildName(t, i), api.StructTypeChildType(t, i))
		}
	}
	nested, err := schema.NestedOf(kind, fields)
	switch {
	case err != nil:
		return resultColumn{Type: schema.Of(schema.JSON)}
	case slices.ContainsFunc(parts, func(part reader) bool { return part == nil }):
		return resultColumn{Type: nested}
	}
	return resultColumn{nested, func(dst *column.Vector, src source) error { return read(dst, src, parts) }}
}

// within returns the source for a vector of the same rows, in which only those count that s has.
func (s source) within(v api.Vector) source {
	inner := sourceOf(v, s.rows)
	inner.hold = s.hold
	if s.valid != nil {
		both := slices.Clone(s.valid)
		for i := range inner.valid {
			both[i] &= inner.valid[i]
		}
		inner.valid = both
	}
	return inner
}

func readStruct(dst *column.Vector, src source, fields []reader) error {
	dst.Extend(src.rows, 0)
	for i, read := range fields {
		if err := readVector(dst.Children[i], src.within(api.StructVectorGetChild(src.Vector, api.IdxT(i))), read); err != nil {
			return err
		}
	}
	return nil
}

// pickedBytes is the most that an element of a fixed width takes, with its index.
const pickedBytes = 20

// readRepeated reads a list or a map. DuckDB's rows may use the elements in any order, or some twice, or not at all.
func readRepeated(dst *column.Vector, src source, parts []reader) error {
	entries, first := vectorData[listEntry](src.Vector, src.rows), dst.Extend(src.rows, 0)
	var total, end uint64
	inOrder := true
	for i, e := range entries {
		if src.has(i) && e.length > 0 {
			inOrder, total, end = inOrder && e.offset == total, total+e.length, max(end, e.offset+e.length)
		}
		if uint64(dst.Offsets[first])+max(total, end) > math.MaxInt32 {
			return errTooLarge
		}
		dst.Offsets[first+i+1] = dst.Offsets[first] + int32(total)
	}
	elements := source{Vector: api.ListVectorGetChild(src.Vector), rows: int(end), hold: src.hold}
	var picked []int32
	if !inOrder {
		if err := src.hold.Take(int(total) * pickedBytes); err != nil {
			return err
		}
		elements.valid = column.NewBitmap(elements.rows)
		for i, e := range entries {
			if src.has(i) && e.length > 0 {
				elements.valid.SetRange(int(e.offset), int(e.offset+e.length))
				picked = column.AppendCount(picked, int(e.offset), int(e.length))
			}
		}
	}
	for i := 0; i < len(parts) && total > 0; i++ {
		if err := readPicked(dst.Children[i], elements.within(partOf(elements.Vector, dst.Type, i)), picked, parts[i]); err != nil {
			return err
		}
	}
	return nil
}

// partOf returns a list's elements, or a map's keys or values, given the child of its vector.
func partOf(child api.Vector, t schema.Type, i int) api.Vector {
	if t.Kind == schema.Map {
		return api.StructVectorGetChild(child, api.IdxT(i))
	}
	return child
}

// readPicked is readVector for some rows, or with none given, for all.
func readPicked(dst *column.Vector, src source, rows []int32, read reader) error {
	if rows == nil {
		return readVector(dst, src, read)
	}
	all := column.Get(dst.Type)
	defer all.Free()
	if err := readVector(all, src, read); err != nil {
		return err
	}
	size := dst.Size()
	for i := 0; dst.Type.Width() == 0 && i < len(rows); i++ {
		if size += all.RangeSize(int(rows[i]), int(rows[i])+1); size > math.MaxInt32 {
			return errTooLarge
		}
	}
	if err := src.hold.Take(size - dst.Size()); err != nil {
		return err
	}
	dst.AppendRows(all, rows)
	return nil
}
