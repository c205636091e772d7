//go:build cgo

package duck

import (
	"errors"
	"math"
	"unsafe"

	api "github.com/duckdb/duckdb-go-bindings"

	"github.com/tarnlake/tarn/internal/column"
)

// source is the first rows of one of DuckDB's vectors.
type source struct {
	api.Vector
	rows  int
	valid column.Bitmap // the rows that have a value, if not all do. The others are not to be trusted
	hold  *Hold         // is asked for the memory of the copy
}

func sourceOf(v api.Vector, rows int) source {
	return source{Vector: v, rows: rows, valid: validity(v, rows)}
}

func (s source) has(row int) bool { return s.valid == nil || s.valid.Has(row) }

// A reader appends the values of a source.
type reader func(dst *column.Vector, src source) error

// readVector appends a source's rows, with zeros in the place of NULLs.
func readVector(dst *column.Vector, src source, read reader) error {
	first, width := dst.Len, dst.Type.Width()
	if err := src.hold.Take(src.rows * max(width, 4)); err != nil {
		return err
	}
	if err := read(dst, src); err != nil {
		return err
	}
	if src.valid == nil || src.valid.Count(0, src.rows) == src.rows {
		return nil
	}
	for i := range src.rows {
		if !src.has(i) {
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

func readNulls(dst *column.Vector, src source) error {
	dst.AppendNulls(src.rows)
	return nil
}

func readFixed(dst *column.Vector, src source) error {
	first, width := dst.Extend(src.rows, 0), dst.Type.Width()
	copy(dst.Data[first*width:], vectorData[byte](src.Vector, src.rows*width))
	return nil
}

func readWidened[S int8 | uint8 | int16 | uint16 | uint32, D int32 | int64](dst *column.Vector, src source) error {
	out := extend[D](dst, src.rows)
	for i, x := range vectorData[S](src.Vector, src.rows) {
		out[i] = D(x)
	}
	return nil
}

func readDecimals[S int16 | int32 | int64 | uint64](dst *column.Vector, src source) error {
	out := extend[column.Int128](dst, src.rows)
	for i, x := range vectorData[S](src.Vector, src.rows) {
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

func readHugeInts(dst *column.Vector, src source) error {
	for i, x := range vectorData[column.Int128](src.Vector, src.rows) {
		if (x.Compare(tooHigh) >= 0 || x.Compare(tooLow) <= 0) && src.has(i) {
			return errors.New("an integer has over 38 digits; cast it to VARCHAR or DOUBLE")
		}
	}
	return readFixed(dst, src)
}

// readNanoseconds cuts times to microseconds, and keeps DuckDB's two infinities.
func readNanoseconds(dst *column.Vector, src source) error {
	out := extend[int64](dst, src.rows)
	for i, x := range vectorData[int64](src.Vector, src.rows) {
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

func readBytes(dst *column.Vector, src source) error {
	values, size := vectorData[duckString](src.Vector, src.rows), 0
	for i := range values {
		if src.has(i) {
			size += int(values[i].length)
		}
	}
	at := len(dst.Data)
	if at+size > math.MaxInt32 {
		return errTooLarge
	}
	if err := src.hold.Take(size); err != nil {
		return err
	}
	first := dst.Extend(src.rows, size)
	for i := range values {
		if src.has(i) {
			at += copy(dst.Data[at:], values[i].bytes())
		}
		dst.Offsets[first+i+1] = int32(at)
	}
	return nil
}
