package page

import (
	"encoding/binary"
	"math/bits"
	"unsafe"

	"github.com/parquet-go/bitpack"
)

// Deltas come in Parquet's usual blocks of four miniblocks. The miniblocks of a block are all given one
// width, so that a block unpacks in one go. parquet-go's delta package takes 2 to 4 times as long to encode a page
// and twice as long to decode one (BenchmarkDeltas), and cannot stop at the value that a lookup wants.
const (
	blockValues = 128
	miniblocks  = 4
	miniValues  = blockValues / miniblocks
)

// appendDeltas appends values in the encoding DELTA_BINARY_PACKED. Arithmetic wraps.
func appendDeltas[T integer](dst []byte, values []T, block *[blockValues]T) []byte {
	dst = append(binary.AppendUvarint(dst, blockValues), miniblocks)
	dst = binary.AppendUvarint(dst, uint64(len(values)))
	if len(values) == 0 {
		return append(dst, 0)
	}
	dst = binary.AppendVarint(dst, int64(values[0]))
	for ; len(values) > 1; values = values[min(blockValues, len(values)-1):] {
		n := min(blockValues, len(values)-1)
		least, width := blockDeltas(block[:n], values[:n+1])
		used := (n + miniValues - 1) / miniValues
		clear(block[n : used*miniValues])
		dst = binary.AppendVarint(dst, int64(least))
		dst = binary.LittleEndian.AppendUint32(dst, uint32(width)*0x01010101>>(8*(miniblocks-used)))
		dst = appendPacked(dst, block[:used*miniValues], width)
	}
	return dst
}

// blockDeltas sets dst to the differences between neighbouring values, each less the least of them. It returns that
// least one, and the bits that the results need.
func blockDeltas[T integer](dst, values []T) (least T, width uint) {
	subtractNeighbours(dst, values, 0)
	least, most := minMax(dst)
	subtractNeighbours(dst, values, least)
	return least, uint(bits.Len64(uint64(int64(most) - int64(least))))
}

// deltaReader reads the blocks of a DELTA_BINARY_PACKED run in order.
type deltaReader struct {
	rest []byte // has Padding
	left int    // deltas not yet read
}

// deltaBlock is up to blockValues deltas.
type deltaBlock struct {
	packed []byte // has Padding
	least  int64
	width  uint
	n      int
}

// openDeltas starts on a run that must hold count values, at least one, and returns the first.
func openDeltas(src []byte, count int) (d deltaReader, first int64, ok bool) {
	if len(src) < 3 || string(src[:3]) != "\x80\x01\x04" {
		return d, 0, false
	}
	stated, n := binary.Uvarint(src[3:])
	if n <= 0 || stated != uint64(count) {
		return d, 0, false
	}
	first, m := binary.Varint(src[3+n:])
	if m <= 0 {
		return d, 0, false
	}
	return deltaReader{src[3+n+m:], count - 1}, first, true
}

func (d *deltaReader) next(b *deltaBlock, widest uint) bool {
	least, n := binary.Varint(d.rest)
	if n <= 0 || len(d.rest) < n+miniblocks {
		return false
	}
	b.least, b.width, b.n = least, uint(d.rest[n]), min(d.left, blockValues)
	start := n + miniblocks
	end := start + (b.n+miniValues-1)/miniValues*(miniValues/8)*int(b.width)
	if b.width > widest || end > len(d.rest) {
		return false
	}
	b.packed, d.rest, d.left = d.rest[start:end], d.rest[end:], d.left-b.n
	return true
}

// decodeDeltas fills dst with the first values of a run of count. It returns what follows the blocks it read.
func decodeDeltas[T integer](dst []T, src []byte, count int) (rest []byte, ok bool) {
	d, first, ok := openDeltas(src, count)
	if !ok {
		return nil, false
	}
	last := T(first)
	dst[0], dst = last, dst[1:]
	for b := (deltaBlock{}); len(dst) > 0; {
		if !d.next(&b, 8*uint(unsafe.Sizeof(last))) {
			return nil, false
		}
		n := min(b.n, len(dst))
		if b.width == 0 {
			clear(dst[:n])
		} else {
			bitpack.Unpack(dst[:n], b.packed[:len(b.packed)+Padding], b.width)
		}
		runningSum(dst[:n], last, T(b.least))
		last, dst = dst[n-1], dst[n:]
	}
	return d.rest, true
}
