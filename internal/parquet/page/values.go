package page

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/bitpack"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
)

// appendValues adds the selected values to dst, which has the width of the page's stored type.
func (d *Decoder) appendValues(dst *column.Vector, p *Page, s *Selection) error {
	src, count, width := p.Body.data[p.Levels:], p.Values(), dst.Type.Width()
	ok := true
	switch encoding := p.Body.encoding; {
	case encoding == Indexed && p.Dictionary != nil:
		return d.appendIndexed(dst, src, count, p.Dictionary, s)
	case encoding == bitPacked && width == 4:
		appendBitPacked(dst, p.Body, src, s, d.int32s(count))
	case encoding == bitPacked && width == 8:
		appendBitPacked(dst, p.Body, src, s, d.int64s(count))
	case encoding == withOffsets && width == 0:
		return appendTexts(dst, src[4*(count+1):], arrow.GetData[int32](src)[:count+1], s)
	case encoding == DeltaLength && width == 0:
		data, offsets, ok := d.readLengths(src, count)
		if !ok {
			return ErrMalformed
		}
		return appendTexts(dst, data, offsets, s)
	case encoding == Delta && width == 4:
		ok = appendIntegers(dst, src, count, s, d.int32s(count))
	case encoding == Delta && width == 8:
		ok = appendIntegers(dst, src, count, s, d.int64s(count))
	default:
		ok = encoding == Plain && width > 0 && appendFixed(dst, p.Type, src, count, s)
	}
	if !ok {
		return ErrMalformed
	}
	return nil
}

// at returns the position of the i'th selected value.
func (s *Selection) at(i int) int {
	if s.Rows != nil {
		return int(s.Rows[i] - s.Base)
	}
	return s.From + i
}

func appendFixed(dst *column.Vector, t schema.Type, src []byte, count int, s *Selection) bool {
	at := dst.Extend(s.count(), 0)
	switch dst.Type.Width() {
	case 1:
		if len(src) != (count+7)/8 {
			return false
		}
		for i := range dst.Data[at:] {
			dst.Data[at+i] = src[s.at(i)>>3] >> (s.at(i) & 7) & 1
		}
		return true
	case 4:
		return len(src) == 4*count && pick(column.Values[int32](dst)[at:], arrow.GetData[int32](src), s)
	case 8:
		return len(src) == 8*count && pick(column.Values[int64](dst)[at:], arrow.GetData[int64](src), s)
	default:
		size, flipped := DecimalBytes(t.Precision), int64(0)
		if t.Kind == schema.UUID { // read as column.UUIDOf does
			size, flipped = t.Width(), math.MinInt64
		}
		if len(src) != size*count {
			return false
		}
		for i, values := 0, column.Values[column.Int128](dst)[at:]; i < len(values); i++ {
			values[i] = readDecimal(src[s.at(i)*size:][:size])
			values[i].Hi ^= flipped
		}
		return true
	}
}

// pick fills dst with the selected values of src.
func pick[T integer](dst, src []T, s *Selection) bool {
	if s.Rows == nil {
		copy(dst, src[s.From:s.To])
		return true
	}
	return gather(dst, src, s.Rows, s.Base)
}

func appendIntegers[T integer](dst *column.Vector, src []byte, count int, s *Selection, scratch []T) bool {
	at := dst.Extend(s.count(), 0)
	out := column.Values[T](dst)[at:]
	if s.Rows == nil && s.From == 0 {
		_, ok := decodeDeltas(out, src, count)
		return ok
	}
	_, ok := decodeDeltas(scratch[:s.To], src, count)
	return ok && pick(out, scratch[:s.To], s)
}

func (d *Decoder) appendIndexed(dst *column.Vector, src []byte, count int, dictionary *Dictionary, s *Selection) error {
	indexes, ok := d.readIndexes(src, count, s)
	switch width := dst.Type.Width(); {
	case ok && width == 0 && len(dictionary.padded) > 0 && len(indexes) >= 64:
		return gatherPadded(dst, dictionary.padded, indexes)
	case ok && width == 0:
		return gatherTexts(dst, dictionary.data, dictionary.offsets, indexes, 0)
	case ok && width == 4:
		at := dst.Extend(len(indexes), 0)
		ok = gather(column.Values[int32](dst)[at:], arrow.GetData[int32](dictionary.data), indexes, 0)
	case ok && width == 8:
		at := dst.Extend(len(indexes), 0)
		ok = gather(column.Values[int64](dst)[at:], arrow.GetData[int64](dictionary.data), indexes, 0)
	default:
		ok = false
	}
	if !ok {
		return ErrMalformed
	}
	return nil
}

// openIndexes returns the indexes of a page of count, each of width bits. If repeated, one stands for all.
func openIndexes(src []byte, count int) (packed []byte, width int, repeated, ok bool) {
	if len(src) < 2 || src[0] == 0 || uint(src[0]) > indexWidth(maxEntries) {
		return nil, 0, false, false
	}
	run, n := binary.Uvarint(src[1:])
	if n <= 0 {
		return nil, 0, false, false
	}
	packed, width = src[1+n:], int(src[0])
	if run&1 == 0 {
		return packed, width, true, len(packed) == (width+7)/8
	}
	return packed, width, false, len(packed) == (count+7)/8*width
}

// readIndexes returns the selected indexes of a page of count. They may lie outside the dictionary.
func (d *Decoder) readIndexes(src []byte, count int, s *Selection) ([]int32, bool) {
	src, width, repeated, ok := openIndexes(src, count)
	if !ok {
		return nil, false
	}
	mask := uint32(1)<<width - 1
	src = src[:len(src)+Padding]
	d.picked = resize(d.picked, s.count())
	switch {
	case repeated:
		index := int32(binary.LittleEndian.Uint32(src) & mask)
		for i := range d.picked {
			d.picked[i] = index
		}
		return d.picked, true
	case s.Rows != nil && len(s.Rows) <= (s.To-s.From)/4+1:
		for i, row := range s.Rows {
			bit := int(row-s.Base) * width
			d.picked[i] = int32(binary.LittleEndian.Uint32(src[bit>>3:]) >> (bit & 7) & mask)
		}
		return d.picked, true
	}
	from, to := s.From&^7, (s.To+7)&^7
	bitpack.Unpack(d.int32s(count)[from:to], src[from/8*width:], uint(width))
	if s.Rows == nil {
		return d.int32s(count)[s.From:s.To], true
	}
	return d.picked, gather(d.picked, d.int32s(count)[:to], s.Rows, s.Base)
}

// readLengths returns the bytes of a DeltaLength page of count strings, and the offsets that cut them.
func (d *Decoder) readLengths(src []byte, count int) (data []byte, offsets []int32, ok bool) {
	offsets = d.int32s(count)[:count+1]
	if data, ok = decodeDeltas(offsets[1:], src, count); !ok {
		return nil, nil, false
	}
	shortest, longest := minMax(offsets[1:])
	offsets[0] = 0
	runningSum(offsets[1:], 0, 0)
	if int(longest)*count > math.MaxInt32 { // the sum may have wrapped
		ok = slices.IsSorted(offsets)
	}
	return data, offsets, ok && shortest >= 0 && int(offsets[count]) == len(data)
}

func appendTexts(dst *column.Vector, data []byte, offsets []int32, s *Selection) error {
	if s.Rows != nil {
		return gatherTexts(dst, data, offsets, s.Rows, s.Base)
	}
	if len(dst.Data)+int(offsets[s.To]-offsets[s.From]) > math.MaxInt32 {
		return ErrTooLarge
	}
	dst.AppendRange(&column.Vector{Type: dst.Type, Len: len(offsets) - 1, Data: data, Offsets: offsets}, s.From, s.To)
	return nil
}

func widen[T integer](x T) column.Int128 { return column.Int128{Lo: uint64(x), Hi: int64(x) >> 63} }

func widenAll[T integer](dst []column.Int128, src []T) {
	for i, x := range src {
		dst[i] = widen(x)
	}
}

func narrowAll[T integer](dst []T, src []column.Int128) {
	for i, x := range src {
		dst[i] = T(x.Lo)
	}
}

// AppendDecimal appends the last size bytes of x's big-endian form.
func AppendDecimal(dst []byte, x column.Int128, size int) []byte {
	var whole [16]byte
	binary.BigEndian.PutUint64(whole[:], uint64(x.Hi))
	binary.BigEndian.PutUint64(whole[8:], x.Lo)
	return append(dst, whole[16-size:]...)
}

// readDecimal is the inverse of AppendDecimal, for a size of at least 8.
func readDecimal(src []byte) column.Int128 {
	return column.Int128{
		Hi: int64(binary.BigEndian.Uint64(src)) >> (8 * (16 - len(src))),
		Lo: binary.BigEndian.Uint64(src[len(src)-8:]),
	}
}

// Stored returns the type in which values of type t are encoded. As in Parquet, a decimal of up to 18 digits
// is an integer.
func Stored(t schema.Type) schema.Type {
	switch {
	case t.Kind != schema.Decimal || t.Precision > 18:
		return t
	case t.Precision > 9:
		return schema.Of(schema.Int64)
	default:
		return schema.Of(schema.Int32)
	}
}

// DecimalBytes is the fewest bytes that hold every decimal of a precision, in two's complement.
func DecimalBytes(precision uint8) int {
	return int(math.Ceil((float64(precision)*math.Log2(10) + 1) / 8))
}
