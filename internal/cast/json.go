package cast

import (
	"errors"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/jsonscan"
	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
)

// member returns the values of a child array, for AppendJSON.
func member(a arrow.Array, f arrow.Field) (*column.Vector, error) {
	v, err := natural(a, schema.Of(schema.String), false)
	if err == nil && Natural(f).Kind == schema.UUID {
		return UUIDs(v)
	}
	if err == nil && v.Type.Kind == schema.String && Natural(f).Kind == schema.JSON {
		v.Type.Kind = schema.JSON
	}
	return v, err
}

// elements returns the part of a list's child that its rows use, and where that part starts. A slice of a
// list shares the child of the whole.
func elements(list array.ListLike, child arrow.Array, f arrow.Field) (*column.Vector, int64, error) {
	first, last := int64(child.Len()), int64(0)
	for i := range list.Len() {
		switch start, end := list.ValueOffsets(i); {
		case !list.IsValid(i) || start >= end:
		case end-start > limit.ValueBytes/2: // each value takes at least two bytes of JSON, even if it takes no memory in Arrow
			return nil, 0, refuse(i, "as JSON a list of %d values is over the limit of %d MiB", end-start, limit.ValueBytes>>20)
		default:
			first, last = min(first, start), max(last, end)
		}
	}
	first = min(first, last)
	used := array.NewSlice(child, first, last)
	defer used.Release()
	v, err := member(used, f)
	return v, first, inList(err, list, first)
}

func listJSON(a array.ListLike) (*column.Vector, error) {
	values, first, err := elements(a, a.ListValues(), a.DataType().(arrow.ListLikeType).ElemField())
	if err != nil {
		return nil, err
	}
	return joinElements(a, "[]", func(dst []byte, i int64) []byte { return text.AppendJSON(dst, values, int(i-first)) })
}

// joinElements writes each row of a list as its elements, separated by commas, between a pair of brackets.
func joinElements(a array.ListLike, brackets string, element func(dst []byte, i int64) []byte) (*column.Vector, error) {
	return build(a, schema.JSON, func(dst []byte, row int) []byte {
		dst = append(dst, brackets[0])
		start, end := a.ValueOffsets(row)
		for i := start; i < end; i++ {
			if i > start {
				dst = append(dst, ',')
			}
			dst = element(dst, i)
		}
		return append(dst, brackets[1])
	})
}

func mapJSON(a *array.Map) (*column.Vector, error) {
	t := a.DataType().(*arrow.MapType)
	keys, first, err := elements(a, a.Keys(), t.KeyField())
	if err != nil {
		return nil, err
	}
	items, _, err := elements(a, a.Items(), t.ItemField())
	if err != nil {
		return nil, err
	}
	return joinElements(a, "{}", func(dst []byte, i int64) []byte {
		at := len(dst)
		dst = append(text.QuoteKey(text.AppendJSON(dst, keys, int(i-first)), at), ':')
		return text.AppendJSON(dst, items, int(i-first))
	})
}

func structJSON(a *array.Struct) (*column.Vector, error) {
	fields := a.DataType().(*arrow.StructType).Fields()
	names, values := make([][]byte, len(fields)), make([]*column.Vector, len(fields))
	for i, f := range fields {
		var err error
		if values[i], err = member(a.Field(i), f); err != nil {
			return nil, err
		}
		names[i] = append(jsonscan.AppendQuoted(nil, []byte(f.Name)), ':')
	}
	return build(a, schema.JSON, func(dst []byte, row int) []byte {
		dst = append(dst, '{')
		for i, v := range values {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = text.AppendJSON(append(dst, names[i]...), v, row)
		}
		return append(dst, '}')
	})
}

// unionRows finds each row of a union among its members.
type unionRows struct {
	array.Union
	members []*column.Vector
}

func (u unionRows) find(row int) (*column.Vector, int) {
	if dense, ok := u.Union.(*array.DenseUnion); ok {
		return u.members[u.ChildID(row)], int(dense.ValueOffset(row))
	}
	return u.members[u.ChildID(row)], row
}

func (u unionRows) IsNull(row int) bool {
	v, i := u.find(row)
	return v.IsNull(i)
}

func unionJSON(a array.Union) (*column.Vector, error) {
	u := unionRows{Union: a}
	for i, f := range a.UnionType().Fields() {
		v, err := member(a.Field(i), f)
		if err != nil {
			return nil, err
		}
		u.members = append(u.members, v)
	}
	return build(u, schema.JSON, func(dst []byte, row int) []byte {
		v, i := u.find(row)
		return text.AppendJSON(dst, v, i)
	})
}

// inList moves an error from an element to the row of the list that holds it.
func inList(err error, list array.ListLike, first int64) error {
	if bad, ok := errors.AsType[*fault.Row](err); ok {
		element := first + int64(bad.Row)
		for bad.Row = 0; bad.Row < list.Len()-1; bad.Row++ {
			if start, end := list.ValueOffsets(bad.Row); start <= element && element < end {
				break
			}
		}
	}
	return err
}
