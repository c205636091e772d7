package mor

import (
	"math"
	"sync/atomic"
	"unsafe"

	"github.com/tarnlake/tarn/internal/parquet/page"
)

// directory lists the pages of one column. Only its slots change.
type directory struct {
	pages        []pageRef
	dictionaries []pageRef
	strides      []int32 // for every stride'th row, the page that holds it; empty if there is one page
}

const stride = 1024

type pageRef struct {
	page.Header
	cached     slot
	asked      atomic.Bool // for a read that would keep it
	first      int32       // row
	dictionary int32       // of an indexed page, an index into the directory's
	offset     int64
	before     int64 // the sum of Bytes over the pages before it
}

func (p *pageRef) end() int { return int(p.first + p.Rows) }

// dictionaryMark stands for the encoding in a dictionary's entry.
const dictionaryMark = 127

// directoryWriter builds the sections of one column.
type directoryWriter struct {
	pages, bounds []byte
	end           int64 // where the last page ends
	bound         []byte
}

// add lists the pages of a chunk that was written at the given offset.
func (w *directoryWriter) add(c *page.Chunk, offset int64) {
	if c.Encoding == page.Indexed {
		w.addPage(&c.Dictionary, dictionaryMark, offset)
	}
	for i := range c.Pages {
		w.addPage(&c.Pages[i], c.Encoding, offset)
	}
	for i := range c.Min.Len {
		w.bound = page.AppendBound(w.bound[:0], &c.Min, i)
		w.bounds = appendBytes(w.bounds, w.bound)
		w.bound = page.AppendBound(w.bound[:0], &c.Max, i)
		w.bounds = appendBytes(w.bounds, w.bound)
	}
}

func (w *directoryWriter) addPage(p *page.Placed, encoding page.Encoding, offset int64) {
	offset += int64(p.Start)
	w.pages = appendSum(appendNumbers(w.pages, uint64(encoding), uint64(p.Codec), uint64(offset-w.end), uint64(p.Size),
		uint64(p.Raw-p.Size), uint64(p.Rows), uint64(p.Nulls), uint64(p.Levels), uint64(p.Bytes)), p.Sum)
	w.end = offset + int64(p.Size)
}

// parseDirectory reads the list of a column's pages, which must hold all rows of a file of the given size.
func parseDirectory(data []byte, rows int, size int64) (*directory, bool) {
	const usualEntry = 15
	d, f := &directory{pages: make([]pageRef, 0, len(data)/usualEntry+1)}, fields{rest: data}
	var row int
	var end, bytes int64
	for len(f.rest) > 0 {
		var h page.Header
		h.Encoding, h.Codec = page.Encoding(f.number(math.MaxInt8)), page.Codec(f.number(math.MaxInt8))
		offset := end + int64(f.number(uint64(size)))
		h.Size = f.small()
		h.Raw, h.Rows, h.Nulls, h.Levels, h.Bytes, h.Sum = h.Size+f.small(), f.small(), f.small(), f.small(), f.small(), f.sum()
		switch end = offset + int64(h.Size); {
		case end > size:
			return nil, false
		case h.Encoding == dictionaryMark && h.ValidDictionary():
			d.dictionaries = append(d.dictionaries, pageRef{Header: h, offset: offset})
		case h.Encoding == dictionaryMark || !h.Valid() || h.Encoding == page.Indexed && len(d.dictionaries) == 0:
			return nil, false
		default:
			d.pages = append(d.pages, pageRef{
				Header: h, first: int32(row), dictionary: int32(len(d.dictionaries) - 1), offset: offset, before: bytes,
			})
			row, bytes = row+int(h.Rows), bytes+int64(h.Bytes)
		}
	}
	if !f.done() || row != rows {
		return nil, false
	}
	for i := 0; len(d.pages) > 1 && i < len(d.pages); i++ {
		for len(d.strides)*stride < d.pages[i].end() {
			d.strides = append(d.strides, int32(i))
		}
	}
	return d, true
}

func (d *directory) size() int64 {
	return int64(cap(d.pages)+cap(d.dictionaries))*int64(unsafe.Sizeof(pageRef{})) + 4*int64(cap(d.strides))
}

// find returns the page that holds a row.
func (d *directory) find(row int) int {
	if len(d.strides) == 0 {
		return 0
	}
	i := int(d.strides[row/stride])
	for d.pages[i].end() <= row {
		i++
	}
	return i
}

// bytes estimates the total length of the strings in rows [from, to), which are at least one.
func (d *directory) bytes(from, to int) int64 {
	upTo := func(p *pageRef, row int) int64 {
		return p.before + int64(p.Bytes)*int64(row-int(p.first))/int64(p.Rows)
	}
	return upTo(&d.pages[d.find(to-1)], to) - upTo(&d.pages[d.find(from)], from)
}

// batchEnd returns the row at which to stop a read that starts at the given one, for a pass over a column that
// should hold little of it in memory.
func (d *directory) batchEnd(row int) int {
	const rows, bytes = 32 << 10, 1 << 20
	i := d.find(row)
	start := d.pages[i].before
	for i+1 < len(d.pages) && d.pages[i].end() < row+rows && d.pages[i+1].before < start+bytes {
		i++
	}
	return d.pages[i].end()
}
