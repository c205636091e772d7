package page

import (
	"encoding/binary"
	"math"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
)

func widen[T integer](x T) column.Int128 { return column.Int128{Lo: uint64(x), Hi: int64(x) >> 63} }

func widenAll[T integer](dst []column.Int128, src []T) {
	for i, x := range src {
		dst[i] = widen(x)
	}
}

func narrowAll[T integer](dst []T, src []column.Int128) {
	for i, x := range src {
		dst[i] = T(x.Lo)
	}
}

// AppendDecimal appends the last size bytes of x's big-endian form.
func AppendDecimal(dst []byte, x column.Int128, size int) []byte {
	var whole [16]byte
	binary.BigEndian.PutUint64(whole[:], uint64(x.Hi))
	binary.BigEndian.PutUint64(whole[8:], x.Lo)
	return append(dst, whole[16-size:]...)
}

// readDecimal is the inverse of AppendDecimal, for a size of at least 8.
func readDecimal(src []byte) column.Int128 {
	return column.Int128{
		Hi: int64(binary.BigEndian.Uint64(src)) >> (8 * (16 - len(src))),
		Lo: binary.BigEndian.Uint64(src[len(src)-8:]),
	}
}

// Stored returns the type in which values of type t are encoded. As in Parquet, a decimal of up to 18 digits
// is an integer.
func Stored(t schema.Type) schema.Type {
	switch {
	case t.Kind != schema.Decimal || t.Precision > 18:
		return t
	case t.Precision > 9:
		return schema.Of(schema.Int64)
	default:
		return schema.Of(schema.Int32)
	}
}

// DecimalBytes is the fewest bytes that hold every decimal of a precision, in two's complement.
func DecimalBytes(precision uint8) int {
	return int(math.Ceil((float64(precision)*math.Log2(10) + 1) / 8))
}
