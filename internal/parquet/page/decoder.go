package page

import (
	"hash/crc32"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"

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
	encoding Encoding

	// In a cached body that hasWords, the word of value i is least plus the width bits at bit i*stride after byte start.
	hasWords      bool
	narrow        bool // its values are stored in 32 bits
	width, stride uint8
	rows, nulls   uint16
	bitmap        int32 // where the bits begin that say which rows are NULL
	start         int32
	least         int64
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

	leaf leafDecoder
	// For a page with more than MaxRows values, which is one row of a leaf.
	manyNumbers []int32
	manyLongs   []int64
}

// int32s returns scratch memory for the values of a page, and 8 more.
func (d *Decoder) int32s(count int) []int32 {
	if count <= MaxRows {
		return d.numbers[:]
	}
	d.manyNumbers = resize(d.manyNumbers, count+8)
	return d.manyNumbers
}

func (d *Decoder) int64s(count int) []int64 {
	if count <= MaxRows {
		return d.longs[:]
	}
	d.manyLongs = resize(d.manyLongs, count+8)
	return d.manyLongs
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
	return cap(d.body) + cap(d.stored.Data) + 4*(cap(d.ranks)+cap(d.picked)+cap(d.manyNumbers)) + 8*cap(d.manyLongs) + d.leaf.size()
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
