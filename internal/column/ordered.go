package column

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/tarnlake/tarn/internal/schema"
)

// The ordered encoding turns a value into bytes that sort as Compare does. Widening a column does not change
// it, and no value's encoding is a prefix of another's, so tuples are encoded by concatenation. Keys,
// partitions and statistics are stored in it.

const signBit = 1 << 63

// OrderedInt is an integer's ordered encoding, read as a big-endian number.
func OrderedInt(x int64) uint64 { return uint64(x) ^ signBit }

func orderedFloat(x float64) uint64 {
	switch {
	case math.IsNaN(x):
		return math.MaxUint64
	case x < 0:
		return ^math.Float64bits(x)
	default:
		return math.Float64bits(x) | signBit // -0 has the bit already, and so equals +0
	}
}

// AppendOrdered appends the ordered encoding of row i, which is not NULL.
func AppendOrdered(dst []byte, v *Vector, i int) []byte {
	switch t := v.Type; {
	case t.IsInteger():
		return binary.BigEndian.AppendUint64(dst, OrderedInt(v.Int(i)))
	case t.IsFloat():
		return binary.BigEndian.AppendUint64(dst, orderedFloat(v.Float(i)))
	case t.IsInt128():
		return AppendUUID(dst, Values[Int128](v)[i])
	case t.Kind == schema.Bool:
		return append(dst, v.Data[i])
	default:
		return AppendOrderedBytes(dst, v.Bytes(i))
	}
}

// AppendOrderedBytes appends the ordered encoding of a string: each zero byte becomes 00 FF, and 00 01 ends it.
func AppendOrderedBytes(dst, value []byte) []byte {
	for {
		zero := bytes.IndexByte(value, 0)
		if zero < 0 {
			return append(append(dst, value...), 0, 1)
		}
		dst, value = append(append(dst, value[:zero]...), 0, 0xff), value[zero+1:]
	}
}

// AppendOrderedOrNull appends 0 for NULL, and otherwise 1 and the ordered encoding of row i.
func AppendOrderedOrNull(dst []byte, v *Vector, i int) []byte {
	if v.IsNull(i) {
		return append(dst, 0)
	}
	return AppendOrdered(append(dst, 1), v, i)
}

// DecodeOrdered appends the value that src starts with to v, and returns the rest of src. It reports false
// if src is malformed.
func (v *Vector) DecodeOrdered(src []byte) (rest []byte, ok bool) {
	t := v.Type
	size := t.Width()
	if size == 4 {
		size = 8
	}
	switch {
	case size == 0:
		return v.decodeOrderedBytes(src)
	case len(src) < size:
		return nil, false
	case t.Kind == schema.Bool:
		Append(v, src[0] != 0)
	case t.IsInt128():
		Append(v, UUIDOf(src))
	case t.IsInteger():
		v.AppendInt(int64(binary.BigEndian.Uint64(src) ^ signBit))
	case src[0] >= 0x80:
		v.AppendFloat(math.Float64frombits(binary.BigEndian.Uint64(src) ^ signBit))
	default:
		v.AppendFloat(math.Float64frombits(^binary.BigEndian.Uint64(src)))
	}
	return src[size:], true
}

func (v *Vector) decodeOrderedBytes(src []byte) (rest []byte, ok bool) {
	var value []byte
	for {
		zero := bytes.IndexByte(src, 0)
		if zero < 0 || zero+1 == len(src) {
			return nil, false
		}
		if src[zero+1] == 1 {
			v.AppendBytes(append(value, src[:zero]...))
			return src[zero+2:], true
		}
		value, src = append(value, src[:zero+1]...), src[zero+2:]
	}
}

// DecodeOrderedOrNull is DecodeOrdered for what AppendOrderedOrNull wrote.
func (v *Vector) DecodeOrderedOrNull(src []byte) (rest []byte, ok bool) {
	switch {
	case len(src) == 0:
		return nil, false
	case src[0] == 0:
		v.AppendNulls(1)
		return src[1:], true
	default:
		return v.DecodeOrdered(src[1:])
	}
}

// Stats bounds the values of some rows of a column.
type Stats struct {
	Rows, Nulls int
	// Min and Max compare, as bytes, at or below and at or above the ordered encoding of every value that is
	// not NULL. They need not be values themselves. An empty one is no bound.
	Min, Max []byte
}
