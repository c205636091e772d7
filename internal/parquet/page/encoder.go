package page

import (
	"cmp"
	"encoding/binary"
	"hash/crc32"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
)

// Options say how a chunk is encoded.
type Options struct {
	Effort Effort
	// Levels makes even a page without NULLs say which rows are, as a Parquet column that is optional must.
	Levels bool
	// PageBytes is about how many bytes of strings make a page. 0 is the default.
	PageBytes int
	// AppendHeader, if set, appends what goes before each page.
	AppendHeader func(dst []byte, h Header, dictionary bool) []byte
}

// Chunk is consecutive rows of one column, encoded.
type Chunk struct {
	Data       []byte
	Dictionary Placed // if Encoding is Indexed
	Pages      []Placed
	Encoding   Encoding
	Codec      Codec // of the pages that are compressed
	// Min and Max bound each page, unless the effort was Fastest. Both are NULL for a page of NULLs, and Max
	// alone if there is no short upper bound.
	Min, Max column.Vector
}

// Placed is a page within a chunk's Data.
type Placed struct {
	Header
	HeaderStart, Start int // where its header from Options.AppendHeader begins, and where its own bytes do
}

// Encoder encodes one chunk after another, reusing its memory. The zero value is ready.
type Encoder struct {
	options Options
	values  column.Vector // the chunk's values that are not NULL, as their stored type; it owns no memory
	present []int32       // the row of each, if there are NULLs

	compacted, narrowed column.Vector
	dictionary          dictionaryBuilder
	entries             column.Vector
	sorted, ranks       []int32 // the entries in order, and each one's place in that order
	compressor          compressor

	levels, spare leafLevels    // of a leaf
	defined       column.Bitmap // its entries that have a value

	body    []byte
	numbers []int32
	valid   [MaxRows / 64]uint64
	block32 [blockValues]int32
	block64 [blockValues]int64
}

// Encode makes c the encoded form of all of v.
func (e *Encoder) Encode(c *Chunk, v *column.Vector, o Options) {
	e.start(c, v, o)
	for row, from := 0, 0; row < v.Len; {
		end, to := e.pageEnd(c.Encoding, v, row, from)
		h := Header{Rows: int32(end - row), Nulls: int32(end - row - (to - from))}
		e.body = e.appendLevels(e.body[:0], v, row, &h)
		e.finishPage(c, h, from, to)
		row, from = end, to
	}
	e.finish(c)
}

// start empties c, and chooses how to encode the values of v.
func (e *Encoder) start(c *Chunk, v *column.Vector, o Options) {
	e.options = o
	e.prepare(v)
	c.Data, c.Pages, c.Dictionary = c.Data[:0], c.Pages[:0], Placed{}
	c.Min.Reset(v.Type)
	c.Max.Reset(v.Type)
	e.compressor.start(o.Effort)
	c.Encoding = e.chooseEncoding()
	if c.Encoding == Indexed {
		e.appendDictionary(c)
	} else if c.Encoding != Delta {
		c.Data = slices.Grow(c.Data, e.values.Size()+e.values.Size()/64)
	}
}

// finishPage adds a page that has the levels in e.body, and values [from, to).
func (e *Encoder) finishPage(c *Chunk, h Header, from, to int) {
	if e.values.Type.Width() == 0 {
		h.Bytes = e.values.Offsets[to] - e.values.Offsets[from]
	}
	h.Encoding, h.Levels = c.Encoding, int32(len(e.body))
	e.body = e.appendValues(e.body, c.Encoding, from, to)
	h.Raw = int32(len(e.body))
	if c.Encoding != Indexed { // Parquet would have the dictionary compressed too
		if packed := e.compressor.compress(e.body[h.Levels:], int(h.Bytes)); packed != nil {
			e.body, h.Codec = append(e.body[:h.Levels], packed...), e.compressor.codec
		}
	}
	c.Pages = append(c.Pages, e.appendPage(c, h, false))
	if e.options.Effort != Fastest {
		e.appendBounds(c, from, to)
	}
}

func (e *Encoder) finish(c *Chunk) { c.Codec, e.values = e.compressor.codec, column.Vector{} }

// indexedRows is how many values make an indexed page. Wide indexes make shorter pages, since a lookup fetches and checks
// all of one.
func (e *Encoder) indexedRows() int { return MaxRows >> min(indexWidth(e.entries.Len)/6, 2) }

// prepare sets e.values and e.present.
func (e *Encoder) prepare(v *column.Vector) {
	e.values = *v
	e.values.Valid = nil
	if v.Nulls() > 0 {
		e.present = v.Valid.AppendRows(e.present[:0], 0, v.Len, 0)
		e.compacted.Reset(v.Type)
		e.compacted.AppendRows(&e.values, e.present)
		e.values = e.compacted
	}
	if stored := Stored(v.Type); stored != v.Type {
		e.narrowed.Reset(stored)
		e.narrowed.Extend(e.values.Len, 0)
		decimals := column.Values[column.Int128](&e.values)
		if stored.Width() == 4 {
			narrowAll(column.Values[int32](&e.narrowed), decimals)
		} else {
			narrowAll(column.Values[int64](&e.narrowed), decimals)
		}
		e.values = e.narrowed
	}
}

// pageEnd returns the row and the value at which a page that starts at the given ones ends.
func (e *Encoder) pageEnd(encoding Encoding, v *column.Vector, row, from int) (end, to int) {
	end = min(v.Len, row+directRows)
	if encoding == Indexed {
		end = min(v.Len, row+e.indexedRows())
	}
	nulls := e.values.Len < v.Len
	to = end
	if nulls {
		// NULLs cost a lookup nothing, so a sparse column gets fewer pages.
		for most := min(v.Len, row+MaxRows); end < most && v.Valid.Count(row, min(most, end+directRows)) <= directRows; {
			end = min(most, end+directRows)
		}
		to = from + v.Valid.Count(row, end)
	}
	if encoding != DeltaLength || to-from < 2 {
		return end, to
	}
	offsets := e.values.Offsets[from : to+1]
	room := int32(cmp.Or(e.options.PageBytes, defaultBytes))
	if offsets[to-from]-offsets[0] <= room {
		return end, to
	}
	over, _ := slices.BinarySearch(offsets, offsets[0]+room+1)
	to = from + max(1, over-1)
	if nulls {
		return int(e.present[to]), to
	}
	return to, to
}

func (e *Encoder) appendLevels(dst []byte, v *column.Vector, row int, h *Header) []byte {
	switch rows := int(h.Rows); {
	case h.Nulls == h.Rows:
		return append(appendRepeatedRun(dst, rows), 0)
	case h.Nulls > 0:
		e.valid[(rows-1)>>6] = 0 // the bits after the last row are stored too
		column.CopyBits(e.valid[:], 0, v.Valid, row, rows)
		return append(appendPackedRun(dst, rows), arrow.GetBytes(e.valid[:])[:(rows+7)/8]...)
	case e.options.Levels:
		return append(appendRepeatedRun(dst, rows), 1)
	default:
		return dst
	}
}

func (e *Encoder) appendValues(dst []byte, encoding Encoding, from, to int) []byte {
	switch v := &e.values; {
	case encoding == Indexed:
		return e.appendIndexes(dst, e.dictionary.indexes[from:to])
	case encoding == DeltaLength:
		e.numbers = resize(e.numbers, to-from)
		lengths := e.numbers
		subtractNeighbours(lengths, v.Offsets[from:], 0)
		return append(appendDeltas(dst, lengths, &e.block32), v.Data[v.Offsets[from]:v.Offsets[to]]...)
	case encoding == Delta && v.Type.Width() == 4:
		return appendDeltas(dst, column.Values[int32](v)[from:to], &e.block32)
	case encoding == Delta:
		return appendDeltas(dst, column.Values[int64](v)[from:to], &e.block64)
	default:
		return appendPlain(dst, v, from, to)
	}
}

func (e *Encoder) appendIndexes(dst []byte, indexes []int32) []byte {
	n, width := len(indexes), indexWidth(e.entries.Len)
	dst = append(dst, byte(width))
	if n == 0 {
		return dst
	}
	if string(arrow.GetBytes(indexes[1:])) == string(arrow.GetBytes(indexes[:n-1])) {
		return append(appendRepeatedRun(dst, n), arrow.GetBytes(indexes)[:(width+7)/8]...)
	}
	dst = appendPacked(appendPackedRun(dst, n), indexes[:n&^7], width)
	if n&7 != 0 {
		last := e.block32[:8]
		clear(last[copy(last, indexes[n&^7:]):])
		dst = appendPacked(dst, last, width)
	}
	return dst
}

// appendPlain appends values [from, to) in the encoding PLAIN.
func appendPlain(dst []byte, v *column.Vector, from, to int) []byte {
	switch width := v.Type.Width(); {
	case width == 0:
		for i := from; i < to; i++ {
			dst = append(binary.LittleEndian.AppendUint32(dst, uint32(len(v.Bytes(i)))), v.Bytes(i)...)
		}
	case v.Type.Kind == schema.Bool:
		at := len(dst)
		dst = append(dst, make([]byte, (to-from+7)/8)...)
		for i, b := range v.Data[from:to] {
			dst[at+i>>3] |= b & 1 << (i & 7)
		}
	case v.Type.Kind == schema.UUID:
		for _, x := range column.Values[column.Int128](v)[from:to] {
			dst = column.AppendUUID(dst, x)
		}
	case v.Type.Kind == schema.Decimal:
		size := DecimalBytes(v.Type.Precision)
		for _, x := range column.Values[column.Int128](v)[from:to] {
			dst = AppendDecimal(dst, x, size)
		}
	default:
		dst = append(dst, v.Data[from*width:to*width]...)
	}
	return dst
}

func (e *Encoder) appendDictionary(c *Chunk) {
	e.entries.Reset(e.values.Type)
	e.entries.AppendRows(&e.values, e.dictionary.firsts)
	if e.entries.Type.Width() == 0 {
		e.rankEntries()
	}
	e.body = appendPlain(e.body[:0], &e.entries, 0, e.entries.Len)
	c.Dictionary = e.appendPage(c, Header{Rows: int32(e.entries.Len), Raw: int32(len(e.body))}, true)
}

// appendPage adds e.body to the chunk.
func (e *Encoder) appendPage(c *Chunk, h Header, dictionary bool) Placed {
	h.Size, h.Sum = int32(len(e.body)), crc32.ChecksumIEEE(e.body)
	p := Placed{Header: h, HeaderStart: len(c.Data)}
	if e.options.AppendHeader != nil {
		c.Data = e.options.AppendHeader(c.Data, h, dictionary)
	}
	p.Start, c.Data = len(c.Data), append(c.Data, e.body...)
	return p
}

// chooseEncoding returns the encoding for e.values. If it is Indexed, e.dictionary has numbered them.
func (e *Encoder) chooseEncoding() Encoding {
	v := &e.values
	direct, bits := Plain, 8*v.Type.Width() // the best without a dictionary, and what it takes for a value
	entries := min(maxEntries, v.Len/2)
	if e.options.Effort == Fast {
		entries = min(maxEntries, v.Len/8)
	}
	switch {
	case v.Len == 0:
		return Plain
	case v.Type.Width() == 0 && e.options.Effort == Small && numberTexts(&e.dictionary, v, 1):
		// However few the rows: PyIceberg cannot read the path of a position delete file in a delta encoding.
		return Indexed
	case v.Type.Width() == 0:
		direct, bits = DeltaLength, 8*(len(v.Data)-int(v.Offsets[0]))/v.Len+4
	case v.Type.IsInteger():
		if width := e.deltaWidth(); width < bits-bits/8 {
			// Deltas are compact already, and only a small dictionary beats them.
			direct, bits, entries = Delta, width, min(v.Len/16, 1<<min(12, max(0, width-2)))
		}
	case !v.Type.IsFloat():
		return Plain
	}
	if e.options.Effort == Fastest || v.Len < leastIndexed || entries < 2 {
		return direct
	}
	var numbered bool
	switch v.Type.Width() {
	case 0:
		numbered = numberTexts(&e.dictionary, v, entries)
	case 4:
		numbered = numberFixed(&e.dictionary, column.Values[uint32](v), entries)
	default:
		numbered = numberFixed(&e.dictionary, column.Values[uint64](v), entries)
	}
	if !numbered {
		return direct
	}
	entries = len(e.dictionary.firsts)
	if indexed := v.Len*int(indexWidth(entries)) + entries*8*(v.Size()/v.Len); indexed < v.Len*bits*7/8 {
		return Indexed
	}
	return direct
}

// deltaWidth estimates the bits that a delta takes, from a few blocks spread over the chunk.
func (e *Encoder) deltaWidth() int {
	const samples = 8
	v, total, blocks := &e.values, uint(0), uint(0)
	for from := 0; from+1 < v.Len; from += max(8*blockValues, v.Len/samples) {
		to := min(v.Len, from+blockValues+1)
		var width uint
		if v.Type.Width() == 4 {
			_, width = blockDeltas(e.block32[:to-from-1], column.Values[int32](v)[from:to])
		} else {
			_, width = blockDeltas(e.block64[:to-from-1], column.Values[int64](v)[from:to])
		}
		total, blocks = total+width, blocks+1
	}
	if blocks == 0 || int(total/blocks)*miniValues > 8*len(v.Data) { // a miniblock is stored whole
		return 8 * v.Type.Width()
	}
	return int(total / blocks)
}
