package column

import (
	"slices"
	"unsafe"

	"github.com/tarnlake/tarn/internal/schema"
)

// Vector is one column of values. It grows by appending, and holds under 2 GiB of variable-width data.
type Vector struct {
	Type    schema.Type
	Len     int
	Valid   Bitmap  // the rows that are not NULL; empty if all are. Bits past Len are unspecified
	Data    []byte  // Len values of Type.Width() bytes each (a bool is 0 or 1), or the bytes that Offsets cuts
	Offsets []int32 // for a variable-width type, Len+1 positions in Data; the last is len(Data)

	Children []*Vector // of a nested type; see nested.go

	Dictionary *Dictionary // if set, the vector is coded. Only a scan that is asked to gives such a one
}

// Int128 is a decimal's unscaled value, in two's complement, or a UUID.
type Int128 struct {
	Lo uint64
	Hi int64
}

// Fixed is the Go form of a fixed-width value.
type Fixed interface {
	~bool | ~uint8 | ~int32 | ~uint32 | ~int64 | ~uint64 | ~float32 | ~float64 | Int128
}

// New returns an empty vector.
func New(t schema.Type) *Vector {
	v := new(Vector)
	for _, f := range t.Fields() { // not from the pool, whose vectors may be large
		v.Children = append(v.Children, New(f.Type))
	}
	v.Reset(t)
	return v
}

// Reset empties v and gives it a type, keeping its memory.
func (v *Vector) Reset(t schema.Type) {
	v.Type, v.Len, v.Valid, v.Data, v.Offsets = t, 0, v.Valid[:0], v.Data[:0], v.Offsets[:0]
	v.Dictionary = nil
	if t.Width() == 0 && t.Kind != schema.Struct {
		v.Offsets = append(v.Offsets, 0)
	}
	if t.IsNested() {
		v.resetChildren(t.Fields())
	} else {
		v.Children = nil
	}
}

// Values returns v's values as a slice of T, which must have the width of v's type.
func Values[T Fixed](v *Vector) []T {
	var zero T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(v.Data))), len(v.Data)/int(unsafe.Sizeof(zero)))
}

// HasNulls reports whether v may hold a NULL.
func (v *Vector) HasNulls() bool { return len(v.Valid) > 0 }

// IsNull reports whether row i is NULL.
func (v *Vector) IsNull(i int) bool { return len(v.Valid) > 0 && !v.Valid.Has(i) }

// Nulls counts the NULLs.
func (v *Vector) Nulls() int {
	if !v.HasNulls() {
		return 0
	}
	return v.Len - v.Valid.Count(0, v.Len)
}

// SetNull makes row i NULL. The caller sees to the children of a nested vector.
func (v *Vector) SetNull(i int) {
	if !v.HasNulls() {
		v.Valid = extend(v.Valid, Words(v.Len))
		v.Valid.SetRange(0, v.Len)
	}
	v.Valid.Clear(i)
}

// Bytes returns row i of a variable-width vector, without copying it.
func (v *Vector) Bytes(i int) []byte { return v.Data[v.Offsets[i]:v.Offsets[i+1]] }

// Int returns row i of a vector whose type IsInteger.
func (v *Vector) Int(i int) int64 {
	if v.Type.Width() == 4 {
		return int64(Values[int32](v)[i])
	}
	return Values[int64](v)[i]
}

// Float returns row i of a vector whose type IsFloat.
func (v *Vector) Float(i int) float64 {
	if v.Type.Kind == schema.Float32 {
		return float64(Values[float32](v)[i])
	}
	return Values[float64](v)[i]
}

// Size is the bytes that v's rows take.
func (v *Vector) Size() int {
	size := len(v.Data) + 4*len(v.Offsets) + 8*len(v.Valid)
	if len(v.Offsets) > 0 {
		size -= int(v.Offsets[0])
	}
	for _, child := range v.Children {
		size += child.Size()
	}
	return size
}

// Reserve makes room for more rows, which for a variable-width type hold the given bytes.
func (v *Vector) Reserve(rows, bytes int) {
	if w := v.Type.Width(); w > 0 {
		bytes = rows * w
	} else if v.Type.Kind != schema.Struct {
		v.Offsets = slices.Grow(v.Offsets, rows)
	}
	if need := len(v.Data) + bytes; need > cap(v.Data) {
		v.Data = append(uninitialised(max(need, cap(v.Data)+cap(v.Data)/2)), v.Data...)
	}
}

// Extend adds rows that are not NULL, for the caller to fill: their values and, for a variable-width type,
// the given bytes and the rows' end offsets are unspecified. It returns the first new row.
func (v *Vector) Extend(rows, bytes int) int {
	v.Reserve(rows, bytes)
	if w := v.Type.Width(); w > 0 {
		bytes = rows * w
	} else if v.Type.Kind != schema.Struct {
		v.Offsets = v.Offsets[:len(v.Offsets)+rows]
	}
	first := v.Len
	v.Data, v.Len = v.Data[:len(v.Data)+bytes], first+rows
	if v.HasNulls() {
		v.Valid = extend(v.Valid, Words(v.Len)-len(v.Valid))
		v.Valid.SetRange(first, v.Len)
	}
	return first
}

// Truncate drops the rows from n on.
func (v *Vector) Truncate(n int) {
	if w := v.Type.Width(); w > 0 {
		v.Data = v.Data[:n*w]
	} else if v.Children != nil {
		_, end := v.Span(0, n)
		for _, child := range v.Children {
			child.Truncate(end)
		}
		v.Offsets = v.Offsets[:min(len(v.Offsets), n+1)]
	} else {
		v.Data, v.Offsets = v.Data[:v.Offsets[n]], v.Offsets[:n+1]
	}
	v.Len, v.Valid = n, v.Valid[:min(len(v.Valid), Words(n))]
}

// extend lengthens s by n elements of unspecified value.
func extend[S ~[]E, E any](s S, n int) S { return slices.Grow(s, n)[:len(s)+n] }
