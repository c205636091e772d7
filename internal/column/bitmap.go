package column

import (
	"math/bits"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
)

// Bitmap is a set of row numbers, laid out as an Arrow bitmap is.
type Bitmap []uint64

// NewBitmap returns an empty set with room for n rows.
func NewBitmap(n int) Bitmap { return make(Bitmap, Words(n)) }

// Words is the length of a bitmap of n rows.
func Words(n int) int { return (n + 63) >> 6 }

// Has reports whether row i is in the set.
func (b Bitmap) Has(i int) bool { return b[i>>6]>>(i&63)&1 != 0 }

// Set adds row i.
func (b Bitmap) Set(i int) { b[i>>6] |= 1 << (i & 63) }

// Clear removes row i.
func (b Bitmap) Clear(i int) { b[i>>6] &^= 1 << (i & 63) }

// rangeMask returns the bits of word w that lie in [from, to).
func rangeMask(w, from, to int) uint64 {
	mask := ^uint64(0)
	if w == from>>6 {
		mask <<= from & 63
	}
	if w == to>>6 {
		mask &= 1<<(to&63) - 1
	}
	return mask
}

// SetRange adds the rows in [from, to).
func (b Bitmap) SetRange(from, to int) {
	for w := from >> 6; w < Words(to); w++ {
		b[w] |= rangeMask(w, from, to)
	}
}

// ClearRange removes the rows in [from, to).
func (b Bitmap) ClearRange(from, to int) {
	for w := from >> 6; w < Words(to); w++ {
		b[w] &^= rangeMask(w, from, to)
	}
}

// CopyBits sets n bits of dst, from position at on, to those of src from position from on.
func CopyBits(dst Bitmap, at int, src Bitmap, from, n int) {
	bitutil.CopyBitmap(arrow.GetBytes(src), from, n, arrow.GetBytes(dst), at)
}

// Count returns how many rows of [from, to) are in the set.
func (b Bitmap) Count(from, to int) int {
	n := 0
	for w := from >> 6; w < Words(to); w++ {
		n += bits.OnesCount64(b[w] & rangeMask(w, from, to))
	}
	return n
}

// AppendRows appends each member of [from, to), plus shift, to dst.
func (b Bitmap) AppendRows(dst []int32, from, to, shift int) []int32 {
	at := len(dst)
	dst = extend(dst, b.Count(from, to))
	for w := from >> 6; w < Words(to); w++ {
		first, word := int32(w<<6+shift), b[w]&rangeMask(w, from, to)
		if first >= 0 && at+64 <= len(dst) && bits.OnesCount64(word) >= 16 {
			at += listSetBits((*[64]int32)(dst[at:]), word, first)
			continue
		}
		for ; word != 0; word &= word - 1 {
			dst[at] = first + int32(bits.TrailingZeros64(word))
			at++
		}
	}
	return dst
}

// setBitsOfByte lists the set bits of every byte.
var setBitsOfByte = func() (all [256][8]int32) {
	for b := range all {
		for n, rest := 0, uint(b); rest != 0; n, rest = n+1, rest&(rest-1) {
			all[b][n] = int32(bits.TrailingZeros(rest))
		}
	}
	return all
}()

// listSetBits writes first plus the place of each set bit of a word, and returns how many there are. To need no
// branch, it writes eight rows for every byte, and those of the next byte overwrite the surplus.
func listSetBits(dst *[64]int32, word uint64, first int32) (n int) {
	const both = 1<<32 | 1
	add := uint64(first) * both
	for range 8 {
		to, from := (*[4]uint64)(unsafe.Pointer(&dst[n&63])), (*[4]uint64)(unsafe.Pointer(&setBitsOfByte[uint8(word)]))
		to[0], to[1], to[2], to[3] = from[0]+add, from[1]+add, from[2]+add, from[3]+add
		n, word, add = n+bits.OnesCount8(uint8(word)), word>>8, add+8*both
	}
	return n
}
