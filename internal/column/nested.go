package column

import (
	"bytes"
	"slices"
	"sort"

	"github.com/tarnlake/tarn/internal/schema"
)

// A nested vector has no Data, and a child for each of its type's Fields. A struct has no Offsets, and each child has its
// rows. The Offsets of a list or a map start at 0, and cut all rows of its children. A NULL list or map is empty, and the
// fields of a NULL struct are NULL.

// AppendNested adds one row to a nested vector, once its content was appended to the children: one value to each field
// of a struct, or any number to a list's element, or to a map's key and value. Truncate(v.Len) drops that content instead.
func (v *Vector) AppendNested() {
	if at := v.Extend(1, 0); v.Type.Kind != schema.Struct {
		v.Offsets[at+1] = int32(v.Children[0].Len)
	}
}

// Span returns the rows of the children that hold rows [from, to) of a nested vector.
func (v *Vector) Span(from, to int) (first, end int) {
	if v.Type.Kind == schema.Struct {
		return from, to
	}
	return int(v.Offsets[from]), int(v.Offsets[to])
}

// RowOf returns the row of a nested vector that holds a row of its children.
func (v *Vector) RowOf(child int) int {
	if v.Type.Kind == schema.Struct {
		return child
	}
	return sort.Search(v.Len, func(row int) bool { return int(v.Offsets[row+1]) > child })
}

// RangeSize is the bytes that the values of rows [from, to) take.
func (v *Vector) RangeSize(from, to int) int {
	switch width := v.Type.Width(); {
	case width > 0:
		return width * (to - from)
	case !v.Type.IsNested():
		return 4*(to-from) + int(v.Offsets[to]-v.Offsets[from])
	}
	size := 0
	if v.Type.Kind != schema.Struct {
		size = 4 * (to - from)
	}
	from, to = v.Span(from, to)
	for _, child := range v.Children {
		size += child.RangeSize(from, to)
	}
	return size
}

// resetChildren gives a vector the empty children of its type.
func (v *Vector) resetChildren(fields []schema.Field) {
	if len(v.Children) != len(fields) {
		v.Children = make([]*Vector, len(fields))
	}
	for i, f := range fields {
		if v.Children[i] == nil || v.Children[i].Type.Width() != f.Type.Width() {
			v.Children[i] = Get(f.Type)
		} else {
			v.Children[i].Reset(f.Type)
		}
	}
}

// extendLike adds rows to a nested vector that are as long as rows [from, to) of src. The caller fills the children.
func (v *Vector) extendLike(src *Vector, from, to int) (at int) {
	if at = v.Extend(to-from, 0); v.Type.Kind != schema.Struct {
		shift, ends := v.Offsets[at]-src.Offsets[from], v.Offsets[at+1:]
		for i, end := range src.Offsets[from+1 : to+1] {
			ends[i] = end + shift
		}
	}
	return at
}

// convertChildren is AppendConverted for the children. Fields are matched by id, and one that src lacks is NULL.
func (v *Vector) convertChildren(src *Vector) {
	_, rows := src.Span(0, src.Len)
	for i, f := range v.Type.Fields() {
		if at := src.Type.FieldPlace(f.ID, i); at < 0 {
			v.Children[i].AppendNulls(rows)
		} else {
			v.Children[i].AppendConverted(src.Children[at])
		}
	}
}

func gatherNested(v, src *Vector, rows []int32) (at int, absent bool) {
	at, absent = v.Extend(len(rows), 0), slices.ContainsFunc(rows, func(row int32) bool { return row < 0 })
	if v.Type.Kind != schema.Struct {
		picked := Get(schema.Of(schema.Int32))
		defer picked.Free()
		ends, end := v.Offsets[at+1:], v.Offsets[at]
		for i, row := range rows {
			if row >= 0 {
				end += src.Offsets[row+1] - src.Offsets[row]
			}
			ends[i] = end
		}
		picked.Extend(int(end-v.Offsets[at]), 0)
		elements, n := Values[int32](picked), 0
		for _, row := range rows {
			if row < 0 {
				continue
			}
			for element, end := src.Offsets[row], src.Offsets[row+1]; element < end; element++ {
				elements[n] = element
				n++
			}
		}
		rows = elements
	}
	for i, child := range v.Children {
		child.AppendRows(src.Children[i], rows)
	}
	return at, absent
}

func sameNested(a *Vector, i int, b *Vector, j int) bool {
	i, end := a.Span(i, i+1)
	j, otherEnd := b.Span(j, j+1)
	if end-i != otherEnd-j {
		return false
	}
	for c, child := range a.Children {
		for n := range end - i {
			if !Same(child, i+n, b.Children[c], j+n) {
				return false
			}
		}
	}
	return true
}

// RepeatedKey returns a row of a map's keys whose value an earlier key of the same map has too, or -1. No key may be NULL.
func (v *Vector) RepeatedKey(row int) int {
	const few = 16
	keys := v.Children[0]
	from, to := v.Span(row, row+1)
	if to-from > few {
		order := AppendCount(nil, from, to-from)
		slices.SortStableFunc(order, func(a, b int32) int { return Compare(keys, int(a), keys, int(b)) })
		for i, key := range order[1:] {
			if Compare(keys, int(order[i]), keys, int(key)) == 0 {
				return int(key)
			}
		}
		return -1
	}
	text := keys.Type.Width() == 0
	for i := from + 1; i < to; i++ {
		for j := from; j < i; j++ {
			if text && bytes.Equal(keys.Bytes(i), keys.Bytes(j)) || !text && Compare(keys, i, keys, j) == 0 {
				return i
			}
		}
	}
	return -1
}
