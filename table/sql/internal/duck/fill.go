//go:build cgo

package duck

import (
	"encoding/binary"
	"unsafe"

	api "github.com/duckdb/duckdb-go-bindings"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
)

// vectorRows is the most rows in one of DuckDB's vectors. It is a multiple of 64.
var vectorRows = int(api.VectorSize())

// duckString is the layout of a string in a vector. One of up to inlineBytes lies in the struct itself, from head
// on and padded with zeros. Of a longer one head has the first four bytes, and tail is the address.
type duckString struct {
	length, head uint32
	tail         uint64
}

const inlineBytes = 12

func (s *duckString) bytes() []byte {
	if s.length <= inlineBytes {
		return unsafe.Slice((*byte)(unsafe.Pointer(&s.head)), s.length)
	}
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&s.tail)), s.length)
}

func vectorData[T any](v api.Vector, n int) []T { return unsafe.Slice((*T)(api.VectorGetData(v)), n) }

// fillVector copies n rows of src, from a multiple of 64 on.
func fillVector(dst api.Vector, src *column.Vector, from, n int) {
	switch t, width := src.Type, src.Type.Width(); {
	case width == 0:
		fillStrings(dst, src.Data, src.Offsets[from:from+n+1])
	case t.Kind != schema.Decimal || t.Precision > 18:
		copy(vectorData[byte](dst, n*width), src.Data[from*width:])
	case t.Precision > 9:
		fillDecimals(vectorData[int64](dst, n), src, from)
	case t.Precision > 4:
		fillDecimals(vectorData[int32](dst, n), src, from)
	default:
		fillDecimals(vectorData[int16](dst, n), src, from)
	}
	if src.HasNulls() && src.Valid.Count(from, from+n) < n {
		api.VectorEnsureValidityWritable(dst)
		copy(unsafe.Slice((*uint64)(api.VectorGetValidity(dst)), column.Words(n)), src.Valid[from/64:])
	}
}

func fillDecimals[T int16 | int32 | int64](dst []T, src *column.Vector, from int) {
	for i, x := range column.Values[column.Int128](src)[from : from+len(dst)] {
		dst[i] = T(x.Lo)
	}
}

// fillStrings crosses to C at most twice. If any string is long, the vector is given all the bytes as one string,
// which it then owns, and the long ones point into that copy.
func fillStrings(v api.Vector, data []byte, offsets []int32) {
	dst, le := vectorData[duckString](v, len(offsets)-1), binary.LittleEndian
	var base uint64
	for i := range dst {
		if offsets[i+1]-offsets[i] > inlineBytes {
			api.UnsafeVectorAssignStringElementLen(v, 0, data[offsets[i]:offsets[len(dst)]])
			base = dst[0].tail - uint64(offsets[i])
			break
		}
	}
	for i := range dst {
		start, length := offsets[i], uint32(offsets[i+1]-offsets[i])
		rest := data[start:]
		if length > inlineBytes {
			dst[i] = duckString{length, le.Uint32(rest), base + uint64(start)}
			continue
		}
		if len(rest) < inlineBytes {
			var padded [inlineBytes]byte
			copy(padded[:], rest)
			rest = padded[:]
		}
		inHead := min(length, 4)
		dst[i] = duckString{length, le.Uint32(rest) & (1<<(8*inHead) - 1), le.Uint64(rest[4:]) & (1<<(8*(length-inHead)) - 1)}
	}
}
