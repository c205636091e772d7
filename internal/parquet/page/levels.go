package page

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/column"
)

// In memory the levels of a leaf are one byte each, and have Padding. They are below 128, so eight are handled at once as
// a word. In a page they are a single run, of the width that the leaf's highest level needs.

const eachByte = 0x0101010101010101

// levelMasks returns masks for the low 4 levels of a word, for the low 2 of each half, and for the low 1 of each quarter.
func levelMasks(width uint) (four, two, one uint64) {
	return 1<<(4*width) - 1, (1<<(2*width) - 1) * (1<<32 | 1), (1<<width - 1) * 0x0001000100010001
}

// appendLevelRun appends some levels, of which there is at least one. Where the highest is 0 they take no bytes.
func appendLevelRun(dst, levels []byte, highest uint8) []byte {
	n, width := len(levels), uint(bits.Len8(highest))
	if width == 0 {
		return dst
	}
	if bytes.Equal(levels[1:], levels[:n-1]) {
		return append(appendRepeatedRun(dst, n), levels[0])
	}
	dst = appendPackedRun(dst, n)
	four, two, one := levelMasks(width)
	for i := 0; i < n; i += 8 {
		x := binary.LittleEndian.Uint64(levels[i : i+8])
		if n-i < 8 {
			x &= 1<<(8*(n-i)) - 1
		}
		x = x&one | x>>8&one<<width
		x = x&two | x>>16&two<<(2*width)
		dst = binary.LittleEndian.AppendUint64(dst, x&four|x>>32<<(4*width))[:len(dst)+int(width)]
	}
	return dst
}

// readLevelRun returns the n levels that appendLevelRun wrote, in the memory of dst. src has Padding.
func readLevelRun(dst, src []byte, n int, highest uint8) (levels []byte, ok bool) {
	dst, width := resizeLevels(dst, n), uint(bits.Len8(highest))&7
	run, size := binary.Uvarint(src)
	switch {
	case size <= 0:
		return dst, false
	case run&1 == 0:
		if len(src) != size+1 || src[size] > highest {
			return dst, false
		}
		fillLevels(dst, src[size])
		return dst, true
	case len(src)-size != (n+7)/8*int(width):
		return dst, false
	}
	src = src[size : len(src)+8]
	four, two, one := levelMasks(width)
	words := arrow.GetData[uint64](dst[:(n+7)&^7])
	for i := range words {
		x := binary.LittleEndian.Uint64(src[i*int(width):])
		x = x&four | x>>(4*width)&four<<32
		x = x&two | x>>(2*width)&two<<16
		words[i] = x&one | x>>width&one<<8
	}
	return dst, true
}

func resizeLevels(levels []byte, n int) []byte { return slices.Grow(levels[:0], n+Padding)[:n] }

func fillLevels(levels []byte, level uint8) {
	words := arrow.GetData[uint64](levels[:(len(levels)+7)&^7])
	for i := range words {
		words[i] = uint64(level) * eachByte
	}
}

// atLeast returns the set of the entries whose level is at least the given one, in the memory of dst.
func atLeast(dst column.Bitmap, levels []byte, level uint8) column.Bitmap {
	n, add := len(levels), uint64(128-level)*eachByte
	dst = resize(dst, column.Words(n))
	for w := range dst {
		chunk := (*[64]byte)(levels[w*64 : w*64+64])
		eight := func(at int) uint64 {
			return (binary.LittleEndian.Uint64(chunk[at:]) + add) >> 7 & eachByte * 0x0102040810204080 >> 56 << at
		}
		dst[w] = eight(0) | eight(8) | eight(16) | eight(24) | eight(32) | eight(40) | eight(48) | eight(56)
	}
	dst.ClearRange(n, 64*len(dst))
	return dst
}
