package page

import (
	"encoding/binary"
	"slices"

	"github.com/parquet-go/bitpack"
)

// The loops over integers that encoding and decoding spend their time in. Each hands a prefix of its input to
// AVX2 instructions, where the processor has them, and finishes the rest itself. Arithmetic wraps.

type integer interface{ int32 | int64 }

// minMax returns the least and the greatest of values, which are at least one.
func minMax[T integer](values []T) (least, most T) {
	least, most, done := vectorMinMax(values)
	for _, x := range values[done:] {
		least, most = min(least, x), max(most, x)
	}
	return least, most
}

// subtractNeighbours sets dst[i] to values[i+1] - values[i] - less.
func subtractNeighbours[T integer](dst, values []T, less T) {
	values = values[:len(dst)+1]
	for i := vectorSubtract(dst, values, less); i < len(dst); i++ {
		dst[i] = values[i+1] - values[i] - less
	}
}

// runningSum is the inverse of subtractNeighbours, in place: last is the value before the first step.
func runningSum[T integer](values []T, last, more T) {
	done := vectorRunningSum(values, last, more)
	if done > 0 {
		last = values[done-1]
	}
	for i := done; i < len(values); i++ {
		last += values[i] + more
		values[i] = last
	}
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
// Levels and indexes are always written as a single run, so that any value is found without decoding the others.
// parquet-go's rle package does not promise that.

func appendRepeatedRun(dst []byte, n int) []byte { return binary.AppendUvarint(dst, uint64(n)<<1) }

func appendPackedRun(dst []byte, n int) []byte { return binary.AppendUvarint(dst, uint64(n+7)/8<<1|1) }
