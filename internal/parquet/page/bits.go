package page

import (
	"encoding/binary"
	"slices"
	"unsafe"

	"github.com/parquet-go/bitpack"

	"github.com/tarnlake/tarn/internal/column"
)

// view returns b's bytes as values of type T, without copying them.
func view[T column.Fixed](b []byte) []T {
	var zero T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), len(b)/int(unsafe.Sizeof(zero)))
}

// bytesOf is the inverse of view.
func bytesOf[T column.Fixed](values []T) []byte {
	var zero T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(zero)))
}

// resize returns a slice of n unspecified elements, in s's memory if that is large enough.
func resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

// appendPacked appends the low bits of each value. There must be a multiple of 8 values.
func appendPacked[T integer](dst []byte, values []T, width uint) []byte {
	if width == 0 {
		return dst
	}
	at, size := len(dst), len(values)/8*int(width)
	dst = slices.Grow(dst, size+Padding)
	bitpack.Pack(dst[at:at+size+Padding], values, width)
	return dst[:at+size]
}

// Parquet's hybrid encoding is a series of runs, each either one repeated value or bit-packed groups of 8.
// Levels and indexes are always written as a single run.

func appendRepeatedRun(dst []byte, n int) []byte { return binary.AppendUvarint(dst, uint64(n)<<1) }

func appendPackedRun(dst []byte, n int) []byte { return binary.AppendUvarint(dst, uint64(n+7)/8<<1|1) }

// copyBits sets the first n bits of dst to those of src from the given position on, and clears the rest of
// the last word.
func copyBits(dst, src column.Bitmap, from, n int) {
	first, shift := from>>6, uint(from&63)
	for w := range column.Words(n) {
		word := src[first+w] >> shift
		if first+w+1 < len(src) {
			word |= src[first+w+1] << (64 - shift)
		}
		dst[w] = word
	}
	if n&63 != 0 {
		dst[n>>6] &= 1<<(n&63) - 1
	}
}

// placeBits sets n bits of dst, from the given position on, to the first n of src.
func placeBits(dst column.Bitmap, at int, src column.Bitmap, n int) {
	first, shift := at>>6, uint(at&63)
	carry := dst[first] & (1<<shift - 1)
	for w := range column.Words(n) {
		dst[first+w] = carry | src[w]<<shift
		carry = src[w] >> (64 - shift)
	}
	if last := first + column.Words(n); last < len(dst) {
		dst[last] = carry
	}
}
