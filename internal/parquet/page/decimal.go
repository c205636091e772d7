package page

import (
	"encoding/binary"

	"github.com/tarnlake/tarn/internal/column"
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
