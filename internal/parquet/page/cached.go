package page

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/bitpack"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/prefetch"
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
	levels, values, count, ok := b.data[:h.Levels], b.data[h.Levels:], h.Values(), true
	switch width := Stored(t).Width(); {
	case count > 0 && h.Encoding == Delta && width == 4:
		b, ok = repackDeltas(levels, values, d.int32s(count)[:count])
	case count > 0 && h.Encoding == Delta && width == 8:
		b, ok = repackDeltas(levels, values, d.int64s(count)[:count])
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
	if h.Entries == 0 {
		d.locateWords(&b, h, t)
	}
	return b, nil
}

// join copies parts into new memory that has Padding.
func join(parts ...[]byte) []byte {
	size := Padding
	for _, part := range parts {
		size += len(part)
	}
	joined := slices.Grow([]byte(nil), size) // whose capacity, unlike that from make, is all that it takes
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
	data := append(slices.Grow([]byte(nil), len(levels)+len(values)/8*int(width)+Padding), levels...)
	return Body{data: appendPacked(data, values, width), encoding: bitPacked, least: int64(least), width: uint8(width)}, true
}

func appendBitPacked[T integer](dst *column.Vector, b *Body, src []byte, s *Selection, scratch []T) {
	at, width, least := dst.Extend(s.count(), 0), int(b.width), T(b.least)
	out := column.Values[T](dst)[at:]
	src = src[:len(src)+Padding]
	if s.Rows == nil && width > 0 {
		from := s.From &^ 7
		prefetch.Bytes(src[from/8*width : min(s.To, from+directRows/4)/8*width])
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

// locateWords sets where the words of a cached body are. It leaves those of a wide decimal, or of a page that is
// malformed, to Decoder.Append.
func (d *Decoder) locateWords(b *Body, h *Header, t schema.Type) {
	values, count, width := b.data[h.Levels:], int(h.Rows-h.Nulls), Stored(t).Width()
	if count == 0 || h.Nulls > 0 && !d.readLevels(&Page{Header: h, Body: b}) {
		return
	}
	b.rows, b.nulls, b.bitmap = uint16(h.Rows), uint16(h.Nulls), h.Levels-(h.Rows+7)/8
	b.start, b.narrow = h.Levels, width == 4
	switch b.encoding {
	case bitPacked:
		b.stride, b.hasWords = b.width, true
	case withOffsets: // a word is the offsets on both sides of a string
		b.stride, b.width, b.hasWords = 32, 64, width == 0
	case Indexed:
		packed, indexBits, repeated, ok := openIndexes(values, count)
		b.start, b.width, b.hasWords = int32(len(b.data)-len(packed)), uint8(indexBits), ok && width != 1 && width <= 8
		if !repeated {
			b.stride = b.width
		}
	case Plain:
		b.width = uint8(8 * width)
		if t.Kind == schema.Bool {
			b.width = 1
		}
		b.stride, b.hasWords = b.width, width > 0 && width <= 8 && len(values) == (count*int(b.width)+7)/8
	}
}

// HasWords reports whether b is a cached body whose values can be had through Word and AppendWord. Those are two steps so
// that a reader can wait for the memory of many pages at once.
func (b *Body) HasWords() bool { return b.hasWords }

// Indexed reports whether b's words are indexes into a dictionary.
func (b *Body) Indexed() bool { return b.encoding == Indexed }

// text returns the strings of a body withOffsets.
func (b *Body) text() []byte { return b.data[int(b.start)+4*(int(b.rows-b.nulls)+1):] }

// PrefetchWord starts to bring what Word will read into the processor's cache. Among NULLs it guesses.
func (b *Body) PrefetchWord(row int) {
	if b.nulls > 0 {
		prefetch.Bytes(b.data[b.bitmap:][:row/8+1])
		row = row * int(b.rows-b.nulls) / int(b.rows)
	}
	prefetchAt(b.data, int(b.start)+row*int(b.stride)>>3)
}

// PrefetchValue is PrefetchWord for AppendWord.
func (b *Body) PrefetchValue(word uint64, dictionary *Dictionary) {
	switch {
	case b.encoding == withOffsets:
		prefetchAt(b.text(), int(uint32(word)))
		prefetchAt(b.text(), int(word>>32)-1)
	case dictionary != nil && dictionary.width > 0:
		prefetchAt(dictionary.data, int(word)*dictionary.width)
	case dictionary != nil:
		prefetchAt(arrow.GetBytes(dictionary.offsets), 4*int(word))
	}
}

func prefetchAt(data []byte, at int) {
	if uint(at) < uint(len(data)) {
		prefetch.Line(&data[at])
	}
}

// Word returns what a row's value is, or what leads to it. It reports false for NULL.
func (b *Body) Word(row int) (word uint64, valid bool) {
	data := b.data[:cap(b.data)]
	if b.nulls > 0 {
		levels, before := data[b.bitmap:], 0
		for range row / 64 {
			before, levels = before+bits.OnesCount64(binary.LittleEndian.Uint64(levels)), levels[8:]
		}
		last := binary.LittleEndian.Uint64(levels) << (63 - row&63) // the row's bit is on top
		if last>>63 == 0 {
			return 0, false
		}
		row = before + bits.OnesCount64(last) - 1
	}
	bit := row * int(b.stride)
	return uint64(b.least) + binary.LittleEndian.Uint64(data[int(b.start)+bit>>3:])>>(bit&7)&(1<<b.width-1), true
}

// AppendWord adds the value of a word to dst, which has the width of the page's type. An indexed page needs its
// chunk's dictionary.
func (b *Body) AppendWord(dst *column.Vector, word uint64, dictionary *Dictionary) error {
	width := dst.Type.Width()
	if b.encoding == Indexed && word >= uint64(dictionary.entries) {
		return ErrMalformed
	}
	if width == 0 {
		var text []byte
		if b.encoding == Indexed {
			text = dictionary.data[dictionary.offsets[word]:dictionary.offsets[word+1]]
		} else {
			text = b.text()[uint32(word) : word>>32]
		}
		if len(dst.Data)+len(text) > math.MaxInt32 {
			return ErrTooLarge
		}
		dst.AppendBytes(text)
		return nil
	}
	if b.encoding == Indexed {
		word = binary.LittleEndian.Uint64(dictionary.data[int(word)*dictionary.width:][:8])
	}
	at := len(dst.Data)
	if at+8 <= cap(dst.Data) && width <= 8 && !dst.HasNulls() {
		binary.LittleEndian.PutUint64(dst.Data[at:at+8], word)
		dst.Data, dst.Len = dst.Data[:at+width], dst.Len+1
		return nil
	}
	switch width {
	case 1:
		column.Append(dst, uint8(word))
	case 4:
		column.Append(dst, uint32(word))
	case 8:
		column.Append(dst, word)
	default:
		if b.narrow {
			word = uint64(int32(word))
		}
		column.Append(dst, widen(int64(word)))
	}
	return nil
}
