package column

import "github.com/tarnlake/tarn/internal/schema"

// Append adds one value to a fixed-width vector.
func Append[T Fixed](v *Vector, value T) {
	at := v.Extend(1, 0)
	Values[T](v)[at] = value
}

// AppendInt adds one value to a vector whose type IsInteger. The value must fit.
func (v *Vector) AppendInt(value int64) {
	if v.Type.Width() == 4 {
		Append(v, int32(value))
	} else {
		Append(v, value)
	}
}

// AppendFloat adds one value to a vector whose type IsFloat.
func (v *Vector) AppendFloat(value float64) {
	if v.Type.Kind == schema.Float32 {
		Append(v, float32(value))
	} else {
		Append(v, value)
	}
}

// AppendBytes adds a copy of one value to a variable-width vector.
func (v *Vector) AppendBytes(value []byte) {
	at := v.Extend(1, len(value))
	copy(v.Data[v.Offsets[at]:], value)
	v.Offsets[at+1] = int32(len(v.Data))
}

// AppendNulls adds n NULLs.
func (v *Vector) AppendNulls(n int) {
	if n == 0 {
		return
	}
	end := len(v.Data)
	at := v.Extend(n, 0)
	clear(v.Data[end:])
	if v.Type.Kind == schema.Struct {
		for _, child := range v.Children {
			child.AppendNulls(n)
		}
	} else if v.Children != nil {
		end = v.Children[0].Len
	}
	for i := at + 1; i < len(v.Offsets); i++ {
		v.Offsets[i] = int32(end)
	}
	v.SetNull(at)
	v.Valid.ClearRange(at, v.Len)
}

// AppendRange adds rows [from, to) of src, which has the same width, or if it is nested the same fields.
func (v *Vector) AppendRange(src *Vector, from, to int) {
	var at int
	if w := v.Type.Width(); w > 0 {
		at = v.Extend(to-from, 0)
		copy(v.Data[at*w:], src.Data[from*w:to*w])
	} else if v.Children != nil {
		at = v.extendLike(src, from, to)
		first, end := src.Span(from, to)
		for i, child := range v.Children {
			child.AppendRange(src.Children[i], first, end)
		}
	} else {
		data := src.Data[src.Offsets[from]:src.Offsets[to]]
		at = v.Extend(to-from, len(data))
		copy(v.Data[v.Offsets[at]:], data)
		shift, ends := v.Offsets[at]-src.Offsets[from], v.Offsets[at+1:]
		for i, end := range src.Offsets[from+1 : to+1] {
			ends[i] = end + shift
		}
	}
	if src.HasNulls() && src.Valid.Count(from, to) < to-from {
		v.SetNull(at)
		CopyBits(v.Valid, at, src.Valid, from, to-from)
	}
}

// AppendConverted adds all of src, whose type is v's or one that widens to or from it. When narrowing,
// the values must fit. Nested types may be any two versions of one column's.
func (v *Vector) AppendConverted(src *Vector) {
	if v.Type.Width() == src.Type.Width() && v.Children == nil {
		v.AppendRange(src, 0, src.Len)
		return
	}
	at := v.Len
	if v.Children == nil {
		v.Extend(src.Len, 0)
	}
	switch v.Type.Kind {
	case schema.List, schema.Struct, schema.Map:
		v.extendLike(src, 0, src.Len)
		v.convertChildren(src)
	case schema.Int64:
		convert(Values[int64](v)[at:], Values[int32](src))
	case schema.Int32:
		convert(Values[int32](v)[at:], Values[int64](src))
	case schema.Float64:
		convert(Values[float64](v)[at:], Values[float32](src))
	default:
		convert(Values[float32](v)[at:], Values[float64](src))
	}
	if src.Nulls() > 0 {
		v.SetNull(at)
		CopyBits(v.Valid, at, src.Valid, 0, src.Len)
	}
}

func convert[D, S int32 | int64 | float32 | float64](dst []D, src []S) {
	for i, x := range src {
		dst[i] = D(x)
	}
}
