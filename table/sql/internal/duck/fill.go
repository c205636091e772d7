//go:build cgo

package duck

import (
	"encoding/binary"
	"unsafe"

	api "github.com/duckdb/duckdb-go-bindings"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
)

// vectorRows is the most rows in one of DuckDB's vectors.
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

// fillVector copies n rows of src into a vector of type t. Those of t's fields that src lacks are NULL.
func fillVector(dst api.Vector, t schema.Type, src *column.Vector, from, n int) {
	switch width := t.Width(); {
	case n == 0:
	case t.Kind == schema.Struct:
		fillStruct(dst, t, src, from, n)
	case t.IsNested():
		fillRepeated(dst, t, src, from, n)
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
		column.CopyBits(validity(dst, n), 0, src.Valid, from, n)
	}
}

func fillStruct(dst api.Vector, t schema.Type, src *column.Vector, from, n int) {
	for i, f := range t.Fields() {
		if child, at := api.StructVectorGetChild(dst, api.IdxT(i)), src.Type.FieldIndex(f.Name); at >= 0 {
			fillVector(child, f.Type, src.Children[at], from, n)
		} else {
			fillNulls(child, f.Type, n)
		}
	}
}

func fillNulls(dst api.Vector, t schema.Type, n int) {
	api.VectorEnsureValidityWritable(dst)
	clear(validity(dst, n))
	if t.Kind == schema.Struct {
		for i, f := range t.Fields() {
			fillNulls(api.StructVectorGetChild(dst, api.IdxT(i)), f.Type, n)
		}
	} else if t.Width() == 0 { // a string is as large as a list
		clear(vectorData[listEntry](dst, n))
	}
}

// fillRepeated is fillVector for a list or a map.
func fillRepeated(dst api.Vector, t schema.Type, src *column.Vector, from, n int) {
	first, end := src.Span(from, from+n)
	api.ListVectorReserve(dst, api.IdxT(end-first))
	api.ListVectorSetSize(dst, api.IdxT(end-first))
	entries, offsets := vectorData[listEntry](dst, n), src.Offsets[from:]
	for i := range entries {
		entries[i] = listEntry{uint64(int(offsets[i]) - first), uint64(offsets[i+1] - offsets[i])}
	}
	for i, f := range t.Fields() {
		fillVector(partOf(api.ListVectorGetChild(dst), t, i), f.Type, src.Children[i], first, end-first)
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
