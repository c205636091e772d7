package page

import (
	"encoding/binary"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/bitpack"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
)

// A page that is cached for lookups is recoded, where need be, so that any value is found in constant time. These
// encodings are never stored.
const (
	// bitPacked is integers less Body.least, packed at Body.width.
	bitPacked Encoding = 200 + iota
	// withOffsets is strings: one 32-bit offset more than there are values, and then their bytes.
	withOffsets
)

// widestBitPacked is the most bits that one unaligned load is sure to cover.
const widestBitPacked = 56

// OpenForCache is Open for a body that owns its memory, of a column of type t.
func (d *Decoder) OpenForCache(h *Header, t schema.Type, stored []byte) (Body, error) {
	b, err := d.Open(h, stored)
	if err != nil {
		return Body{}, err
	}
	levels, values, count, ok := b.data[:h.Levels], b.data[h.Levels:], int(h.Rows-h.Nulls), true
	switch width := Stored(t).Width(); {
	case count > 0 && h.Encoding == Delta && width == 4:
		b, ok = repackDeltas(levels, values, d.numbers[:count])
	case count > 0 && h.Encoding == Delta && width == 8:
		b, ok = repackDeltas(levels, values, d.longs[:count])
	case count > 0 && h.Encoding == DeltaLength:
		var offsets []int32
		values, offsets, ok = d.readLengths(values, count)
		b = Body{data: join(levels, arrow.GetBytes(offsets), values), encoding: withOffsets}
	default:
		b.data = join(b.data)
	}
	if !ok {
		return Body{}, ErrMalformed
	}
	return b, nil
}

// join copies parts into new memory that has Padding.
func join(parts ...[]byte) []byte {
	size := Padding
	for _, part := range parts {
		size += len(part)
	}
	joined := make([]byte, 0, size)
	for _, part := range parts {
		joined = append(joined, part...)
	}
	return joined
}

// repackDeltas recodes a page of deltas as bitPacked. It decodes them into values, which has spare capacity up to a
// multiple of 8.
func repackDeltas[T integer](levels, deltas []byte, values []T) (Body, bool) {
	if _, ok := decodeDeltas(values, deltas, len(values)); !ok {
		return Body{}, false
	}
	least, most := minMax(values)
	width := uint(bits.Len64(uint64(int64(most) - int64(least))))
	if width > widestBitPacked {
		return Body{data: join(levels, arrow.GetBytes(values)), encoding: Plain}, true
	}
	values = values[:(len(values)+7)&^7]
	for i := range values {
		values[i] -= least
	}
	data := append(make([]byte, 0, len(levels)+len(values)/8*int(width)+Padding), levels...)
	return Body{data: appendPacked(data, values, width), encoding: bitPacked, least: int64(least), width: uint8(width)}, true
}

func appendBitPacked[T integer](dst *column.Vector, b *Body, src []byte, s *Selection, scratch []T) {
	at, width, least := dst.Extend(s.count(), 0), int(b.width), T(b.least)
	out := column.Values[T](dst)[at:]
	src = src[:len(src)+Padding]
	if s.Rows == nil && width > 0 {
		from := s.From &^ 7
		bitpack.Unpack(scratch[from:(s.To+7)&^7], src[from/8*width:], uint(width))
		for i, x := range scratch[s.From:s.To] {
			out[i] = least + x
		}
		return
	}
	for i := range out {
		bit := s.at(i) * width
		out[i] = least + T(binary.LittleEndian.Uint64(src[bit>>3:])>>(bit&7)&(1<<b.width-1))
	}
}
