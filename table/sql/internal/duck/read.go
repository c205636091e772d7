//go:build cgo

package duck

import (
	"errors"
	"math"
	"unsafe"

	api "github.com/duckdb/duckdb-go-bindings"

	"github.com/tarnlake/tarn/internal/column"
)

// A reader appends the first n values of one of DuckDB's vectors. Those of its NULLs are not to be trusted.
type reader func(dst *column.Vector, src api.Vector, n int) error

// readVector appends n rows, with zeros in the place of NULLs.
func readVector(dst *column.Vector, src api.Vector, n int, read reader) error {
	first := dst.Len
	if err := read(dst, src, n); err != nil {
		return err
	}
	valid, width := validity(src, n), dst.Type.Width()
	if valid == nil || valid.Count(0, n) == n {
		return nil
	}
	for i := range n {
		if !valid.Has(i) {
			dst.SetNull(first + i)
			clear(dst.Data[(first+i)*width:][:width])
		}
	}
	return nil
}

// validity returns nil if no row is NULL.
func validity(v api.Vector, n int) column.Bitmap {
	if mask := api.VectorGetValidity(v); mask != nil {
		return unsafe.Slice((*uint64)(mask), column.Words(n))
	}
	return nil
}

func extend[T column.Fixed](v *column.Vector, n int) []T {
	first := v.Extend(n, 0)
	return column.Values[T](v)[first:]
}

func readNulls(dst *column.Vector, _ api.Vector, n int) error {
	dst.AppendNulls(n)
	return nil
}

func readFixed(dst *column.Vector, src api.Vector, n int) error {
	first, width := dst.Extend(n, 0), dst.Type.Width()
	copy(dst.Data[first*width:], vectorData[byte](src, n*width))
	return nil
}

func readWidened[S int8 | uint8 | int16 | uint16 | uint32, D int32 | int64](dst *column.Vector, src api.Vector, n int) error {
	out := extend[D](dst, n)
	for i, x := range vectorData[S](src, n) {
		out[i] = D(x)
	}
	return nil
}

func readDecimals[S int16 | int32 | int64 | uint64](dst *column.Vector, src api.Vector, n int) error {
	out := extend[column.Int128](dst, n)
	for i, x := range vectorData[S](src, n) {
		out[i] = (column.Int128{Lo: uint64(x)})
		if x < 0 {
			out[i].Hi = -1
		}
	}
	return nil
}

// The integers next beyond 38 digits.
var (
	tooHigh = column.Int128{Hi: 0x4b3b4ca85a86c47a, Lo: 0x098a224000000000}
	tooLow  = column.Int128{Hi: ^tooHigh.Hi, Lo: -tooHigh.Lo}
)

func readHugeInts(dst *column.Vector, src api.Vector, n int) error {
	valid := validity(src, n)
	for i, x := range vectorData[column.Int128](src, n) {
		if (x.Compare(tooHigh) >= 0 || x.Compare(tooLow) <= 0) && (valid == nil || valid.Has(i)) {
			return errors.New("an integer has over 38 digits; cast it to VARCHAR or DOUBLE")
		}
	}
	return readFixed(dst, src, n)
}

// readNanoseconds cuts times to microseconds, and keeps DuckDB's two infinities.
func readNanoseconds(dst *column.Vector, src api.Vector, n int) error {
	out := extend[int64](dst, n)
	for i, x := range vectorData[int64](src, n) {
		switch {
		case x == math.MaxInt64 || x == -math.MaxInt64:
			out[i] = x
		case x%1000 < 0:
			out[i] = x/1000 - 1
		default:
			out[i] = x / 1000
		}
	}
	return nil
}

var errTooLarge = errors.New("a batch of its values holds over 2 GiB")

func readBytes(dst *column.Vector, src api.Vector, n int) error {
	values, valid, size := vectorData[duckString](src, n), validity(src, n), 0
	for i := range values {
		if valid == nil || valid.Has(i) {
			size += int(values[i].length)
		}
	}
	at := len(dst.Data)
	if at+size > math.MaxInt32 {
		return errTooLarge
	}
	first := dst.Extend(n, size)
	for i := range values {
		if valid == nil || valid.Has(i) {
			at += copy(dst.Data[at:], values[i].bytes())
		}
		dst.Offsets[first+i+1] = int32(at)
	}
	return nil
}
