package page

import (
	"encoding/binary"
	"hash/crc32"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/bitpack"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
)

// Page is a page that is ready to decode.
type Page struct {
	*Header                // which is Valid
	Type       schema.Type // of the column when it was written
	Body       *Body
	Dictionary *Dictionary // of its chunk, if it has one
}

// Body is the checked and decompressed bytes of a page.
type Body struct {
	data     []byte // has Padding
	least    int64
	width    uint8
	encoding Encoding
}

// Size is the memory that b's bytes take.
func (b *Body) Size() int { return cap(b.data) }

// Selection is some rows of a page, at least one. If Rows is nil they are [From, To). Otherwise they are each
// of Rows less Base; they ascend, may repeat, and lie in [From, To).
type Selection struct {
	From, To int
	Rows     []int32
	Base     int32
}

func (s *Selection) count() int {
	if s.Rows != nil {
		return len(s.Rows)
	}
	return s.To - s.From
}

// Decoder decodes one page after another, reusing its memory. The zero value is ready.
type Decoder struct {
	decompressor decompressor
	body         []byte
	stored       column.Vector // values on their way to another type

	valid   [MaxRows / 64]uint64
	before  [MaxRows / 64]int32 // how many values come before each word of valid
	chosen  column.Bitmap       // which of the selected rows are not NULL
	ranks   []int32             // and their places among the page's values
	picked  []int32
	numbers [MaxRows + 8]int32
	longs   [MaxRows]int64
}

// Open checks a page's stored bytes and returns its body, which is valid while they are and until the next call.
func (d *Decoder) Open(h *Header, stored []byte) (Body, error) {
	if crc32.ChecksumIEEE(stored) != h.Sum {
		return Body{}, ErrChecksum
	}
	if h.Codec == Uncompressed && cap(stored)-len(stored) >= Padding {
		return Body{data: stored, encoding: h.Encoding}, nil
	}
	var ok bool
	d.body = append(d.body[:0], stored[:h.Levels]...)
	if d.body, ok = d.decompressor.append(d.body, stored[h.Levels:], h.Codec, int(h.Raw-h.Levels)); !ok {
		return Body{}, ErrMalformed
	}
	return Body{data: d.body, encoding: h.Encoding}, nil
}

// Size is roughly the memory that d holds beside its own.
func (d *Decoder) Size() int {
	return cap(d.body) + cap(d.stored.Data) + 4*(cap(d.ranks)+cap(d.picked))
}

// Append adds the selected rows of a page to dst, whose type is the page's or one that widens to or from it.
// After an error dst's new rows are unspecified.
func (d *Decoder) Append(dst *column.Vector, p *Page, s Selection) error {
	switch p.Nulls {
	case 0:
		return d.appendConverted(dst, p, &s)
	case p.Rows:
		dst.AppendNulls(s.count())
		return nil
	}
	if !d.readLevels(p) {
		return ErrMalformed
	}
	at, n := dst.Len, s.count()
	values := d.selectValues(&s)
	if values.count() > 0 {
		if err := d.appendConverted(dst, p, &values); err != nil {
			return err
		}
	}
	if values.count() < n {
		insertNulls(dst, at, n, d.chosen)
	}
	return nil
}

// readLevels sets d.valid and d.before for a page in which some rows are NULL and some are not.
func (d *Decoder) readLevels(p *Page) bool {
	rows := int(p.Rows)
	size := (rows + 7) / 8
	if int(p.Levels) < size {
		return false
	}
	valid := d.valid[:column.Words(rows)]
	copy(arrow.GetBytes(valid), p.Body.data[int(p.Levels)-size:p.Levels])
	if rows&63 != 0 {
		valid[rows>>6] &= 1<<(rows&63) - 1
	}
	var values int32
	for w, word := range valid {
		d.before[w] = values
		values += int32(bits.OnesCount64(word))
	}
	return values == p.Rows-p.Nulls
}

// selectValues turns a selection of rows into one of the page's values, and sets d.chosen.
func (d *Decoder) selectValues(s *Selection) Selection {
	valid, n := column.Bitmap(d.valid[:]), s.count()
	d.chosen = resize(d.chosen, column.Words(n))
	values := Selection{From: int(d.before[s.From>>6]) + valid.Count(s.From&^63, s.From)}
	values.To = values.From + valid.Count(s.From, s.To)
	if s.Rows == nil {
		column.CopyBits(d.chosen, 0, valid, s.From, n)
		return values
	}
	d.ranks = resize(d.ranks, n)
	clear(d.chosen)
	found := 0
	for i, row := range s.Rows {
		row -= s.Base
		word := valid[row>>6] << (63 - row&63) // the row's bit is on top, and those of later rows are gone
		d.ranks[found] = d.before[row>>6] + int32(bits.OnesCount64(word)) - 1
		d.chosen[i>>6] |= word >> 63 << (i & 63)
		found += int(word >> 63)
	}
	values.Rows = d.ranks[:found]
	return values
}

// appendConverted adds the selected values, none of them NULL, as dst's type.
func (d *Decoder) appendConverted(dst *column.Vector, p *Page, s *Selection) error {
	stored := Stored(p.Type)
	if stored.Width() == dst.Type.Width() {
		return d.appendValues(dst, p, s)
	}
	d.stored.Reset(stored)
	if err := d.appendValues(&d.stored, p, s); err != nil {
		return err
	}
	if dst.Type.Kind != schema.Decimal {
		dst.AppendConverted(&d.stored)
		return nil
	}
	at := dst.Extend(d.stored.Len, 0)
	decimals := column.Values[column.Int128](dst)[at:]
	if stored.Width() == 4 {
		widenAll(decimals, column.Values[int32](&d.stored))
	} else {
		widenAll(decimals, column.Values[int64](&d.stored))
	}
	return nil
}

// insertNulls turns the values from row at on into n rows, of which those that valid has are the values and the
// others NULL.
func insertNulls(v *column.Vector, at, n int, valid column.Bitmap) {
	values := v.Len - at
	v.Extend(n-values, 0)
	switch v.Type.Width() {
	case 0:
		ends := v.Offsets[at:]
		for i := n - 1; i >= 0; i-- {
			ends[i+1] = ends[values]
			values -= int(valid[i>>6] >> (i & 63) & 1)
		}
	case 1:
		insertNullsFixed(v.Data[at:], values, valid)
	case 4:
		insertNullsFixed(column.Values[uint32](v)[at:], values, valid)
	case 8:
		insertNullsFixed(column.Values[uint64](v)[at:], values, valid)
	default:
		insertNullsFixed(column.Values[column.Int128](v)[at:], values, valid)
	}
	v.SetNull(at)
	column.CopyBits(v.Valid, at, valid, 0, n)
}

// insertNullsFixed leaves a copy of some other value in each NULL's slot, which saves a branch.
func insertNullsFixed[T column.Fixed](rows []T, values int, valid column.Bitmap) {
	i := len(rows) - 1
	for ; values > 0; i-- {
		rows[i] = rows[values-1]
		values -= int(valid[i>>6] >> (i & 63) & 1)
	}
	clear(rows[:i+1])
}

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
