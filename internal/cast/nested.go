package cast

import (
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
)

// nestedArray is Array for a nested type.
func nestedArray(a arrow.Array, to schema.Type, exact bool) (*column.Vector, error) {
	v, err := part{array: a}.as(to, exact)
	for row := 0; err == nil && row < v.Len && (row > 0 || v.Size() > limit.ValueBytes); row++ {
		err = inRow(row, text.CheckSize(v, row))
	}
	return v, err
}

func inRow(row int, err error) error {
	if err == nil {
		return nil
	}
	return &fault.Row{Row: row, Err: err}
}

// Size estimates the memory that an array takes once it is cast to a nested type.
func Size(a arrow.Array) int {
	defer func() { _ = recover() }() // Array reports what is malformed
	return rangeSize(a, 0, a.Len(), limit.TypeDepth)
}

func rangeSize(a arrow.Array, from, to, depth int) (size int) {
	const unknownWidth = 16
	if from >= to || depth < 0 {
		return 0
	}
	switch a := a.(type) {
	case array.ExtensionArray:
		return rangeSize(a.Storage(), from, to, depth)
	case array.BinaryLike:
		return 4*(to-from) + int(a.ValueOffset64(to-1)-a.ValueOffset64(from)) + a.ValueLen(to-1)
	case *array.Struct:
		for i := range a.NumField() {
			size += rangeSize(a.Field(i), from, to, depth-1)
		}
		return size
	case array.ListLike:
		first, _ := a.ValueOffsets(from)
		_, end := a.ValueOffsets(to - 1)
		return 4*(to-from) + rangeSize(a.ListValues(), int(first), int(end), depth-1)
	}
	if t, ok := a.DataType().(arrow.FixedWidthDataType); ok && t.ID() != arrow.DICTIONARY {
		return max(t.BitWidth()/8, 4) * (to - from)
	}
	return unknownWidth * (to - from)
}

// part is the rows of an array that its parent uses. Arrow allows anything in the others, so they are never checked.
type part struct {
	array arrow.Array
	field arrow.Field // of the array, if it has a parent
	rows  []int32     // -1 gives NULL; nil for all
}

func (p part) len() int {
	if p.rows == nil {
		return p.array.Len()
	}
	return len(p.rows)
}

// row returns where the i'th row is in the array, or -1 if it is NULL.
func (p part) row(i int) int {
	if p.rows != nil {
		i = int(p.rows[i])
	}
	if i < 0 || p.array.IsNull(i) {
		return -1
	}
	return i
}

// as returns the rows as type to.
func (p part) as(to schema.Type, exact bool) (*column.Vector, error) {
	switch a := p.array.(type) {
	case array.ExtensionArray:
		if _, nested := a.Storage().DataType().(arrow.NestedType); nested {
			p.array = a.Storage()
			return p.as(to, exact)
		}
	case *array.Struct:
		if to.Kind == schema.Struct {
			return p.asStruct(a, to, exact)
		}
	case *array.Map:
		if t := a.DataType().(*arrow.MapType); to.Kind == schema.Map {
			return p.asRepeated(a, []part{{array: a.Keys(), field: t.KeyField()}, {array: a.Items(), field: t.ItemField()}}, to, exact)
		}
	case array.ListLike:
		if to.Kind == schema.List {
			return p.asRepeated(a, []part{{array: a.ListValues(), field: a.DataType().(arrow.ListLikeType).ElemField()}}, to, exact)
		}
	}
	// What is left is a leaf, or goes through JSON: a struct for a map, say, or a dictionary of lists.
	v, err := p.load()
	if err == nil {
		v, err = interpretLoaded(v, p.array.DataType(), to, exact)
	}
	if err == nil && schema.IsUUID(p.field) && v.Type.Kind == schema.Binary && to.Kind != schema.Binary {
		v, err = UUIDs(v)
	}
	if err != nil {
		return nil, err
	}
	return Vector(v, to, exact)
}

func (p part) load() (*column.Vector, error) {
	v, err := load(p.array)
	if bad, ok := errors.AsType[*fault.Row](err); ok && p.rows != nil {
		bad.Row = max(0, slices.Index(p.rows, int32(bad.Row)))
	}
	if err != nil || p.rows == nil {
		return v, err
	}
	return gather(v, p.rows)
}

func (p part) asStruct(a *array.Struct, to schema.Type, exact bool) (*column.Vector, error) {
	v, rows := column.New(to), p.rows
	v.Extend(p.len(), 0)
	if rows != nil || a.NullN() > 0 {
		rows = make([]int32, v.Len)
		for i := range rows {
			if rows[i] = int32(p.row(i)); rows[i] < 0 {
				v.SetNull(i)
			}
		}
	}
	given := make([]bool, len(v.Children))
	for i, f := range a.DataType().(*arrow.StructType).Fields() {
		child, at := part{a.Field(i), f, rows}, to.FindField(f.Name)
		switch {
		case child.array.Len() != a.Len():
			return nil, malformed(0, "a field is shorter than its struct")
		case at < 0:
			if err := child.checkAllNull(to); err != nil {
				return nil, err
			}
			continue
		case given[at]:
			return nil, refuse(0, "the struct has the field %q twice", f.Name)
		}
		var err error
		if v.Children[at], err = child.as(to.Fields()[at].Type, exact); err != nil {
			return nil, within(err, func(row int) (int, string) { return row, text.FieldStep(f.Name) })
		}
		given[at] = true
	}
	for at, child := range v.Children {
		if !given[at] {
			child.AppendNulls(v.Len)
		}
	}
	return v, nil
}

// checkAllNull refuses a value in a field that a struct lacks.
func (p part) checkAllNull(parent schema.Type) error {
	v, err := p.load()
	for row := 0; err == nil && row < v.Len; row++ {
		if !v.IsNull(row) {
			err = inRow(row, &text.UnknownField{Name: p.field.Name, Struct: parent})
		}
	}
	return err
}

// asRepeated is as for a list or a map, which has the given children.
func (p part) asRepeated(a array.ListLike, children []part, to schema.Type, exact bool) (*column.Vector, error) {
	v := column.New(to)
	first, end, rows, err := p.cut(a, v, children[0].array.Len())
	if err != nil {
		return nil, err
	}
	for i, child := range children {
		child.array, child.rows = array.NewSlice(child.array, first, end), rows
		v.Children[i], err = child.as(to.Fields()[i].Type, exact)
		child.array.Release() // its parent keeps the memory
		if err != nil {
			return nil, within(err, func(element int) (int, string) {
				row := v.RowOf(element)
				if i == 0 {
					return row, text.ElementStep(element - int(v.Offsets[row]))
				}
				return row, text.KeyStep(text.Append(nil, v.Children[0], element))
			})
		}
		for key := 0; to.Kind == schema.Map && i == 0 && v.Children[0].HasNulls() && key < v.Children[0].Len; key++ {
			if v.Children[0].IsNull(key) {
				return nil, inRow(v.RowOf(key), text.ErrNullKey)
			}
		}
	}
	for row := 0; to.Kind == schema.Map && err == nil && row < v.Len; row++ {
		err = inRow(row, text.CheckKeys(v, row))
	}
	return v, err
}

// cut gives v the rows and the offsets of a list. It returns the range of the elements that are used and, unless that is
// all of those in order, which they are, counted from the first.
func (p part) cut(a array.ListLike, v *column.Vector, elements int) (first, end int64, rows []int32, err error) {
	v.Extend(p.len(), 0)
	var total int64
	inOrder := true
	for i := range v.Len {
		if row := p.row(i); row < 0 {
			v.SetNull(i)
		} else if from, to := a.ValueOffsets(row); from < 0 || to < from || to > int64(elements) {
			return 0, 0, nil, malformed(i, "a list lies outside its values")
		} else if to-from > limit.ValueBytes {
			return 0, 0, nil, refuse(i, "a list of %d values is over the limit of %d MiB", to-from, limit.ValueBytes>>20)
		} else if from < to {
			if total == 0 {
				first, end = from, from
			}
			inOrder, first, end, total = inOrder && from == end, min(first, from), max(end, to), total+to-from
		}
		if total > maxElements || end-first > maxVectorBytes {
			return 0, 0, nil, inRow(i, errTooLarge)
		}
		v.Offsets[i+1] = int32(total)
	}
	for i := 0; !inOrder && i < v.Len; i++ {
		if row := p.row(i); row >= 0 {
			from, to := a.ValueOffsets(row)
			rows = column.AppendCount(rows, int(from-first), int(to-from))
		}
	}
	return first, end, rows, nil
}

// maxElements is the most elements in the lists of one batch. Some take no memory in Arrow, and all do in a vector.
const maxElements = maxVectorBytes / 8

// within moves an error from a row of a child to the row of its parent, and adds the step between them to its path.
func within(err error, parent func(row int) (int, string)) error {
	if bad, ok := errors.AsType[*fault.Row](err); ok {
		var step string
		bad.Row, step = parent(bad.Row)
		bad.Err = fault.Within(step, bad.Err)
	}
	return err
}
