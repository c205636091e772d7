package mor

import (
	"math"
	"sync/atomic"
	"unsafe"

	"github.com/tarnlake/tarn/internal/cache"
	"github.com/tarnlake/tarn/internal/parquet/page"
)

// pageList lists the pages of one column. Nothing of it changes but which pages are cached.
type pageList struct {
	pages        []pageRef
	dictionaries []dictionaryRef
	slots        []pageSlot // one for each page, and a last one whose first is the number of rows
	pagesPerRow  uint64     // in units of 2^-32
}

// pageSlot is all that a lookup needs of a page that is cached. It is apart from pageRef so that more of them fit in the
// processor's cache.
type pageSlot struct {
	cached            cache.Slot[page.Body]
	first, dictionary int32 // as in pageRef
}

type dictionaryRef struct {
	page.Header
	offset int64
	cached cache.Slot[page.Dictionary]
}

// pageRef is one page of a pageList.
type pageRef struct {
	page.Header
	fetches    atomic.Int32 // by reads that cache pages, since it was last cached
	first      int32        // its first row
	dictionary int32        // of an indexed page, an index into pageList.dictionaries
	offset     int64
	before     int64 // the sum of Bytes over the pages before it
}

func (p *pageRef) end() int { return int(p.first + p.Rows) }

// dictionaryMark stands for the encoding in a dictionary's entry.
const dictionaryMark = 127

// pageListWriter builds the page list and the bounds of one column.
type pageListWriter struct {
	pages, bounds []byte
	end           int64 // where the last page ends
	bound         []byte
}

// add lists the pages of a chunk that was written at the given offset.
func (w *pageListWriter) add(c *page.Chunk, offset int64) {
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

func (w *pageListWriter) addPage(p *page.Placed, encoding page.Encoding, offset int64) {
	offset += int64(p.Start)
	w.pages = appendSum(appendNumbers(w.pages, uint64(encoding), uint64(p.Codec), uint64(offset-w.end), uint64(p.Size),
		uint64(p.Raw-p.Size), uint64(p.Rows), uint64(p.Nulls), uint64(p.Levels), uint64(p.Bytes)), p.Sum)
	if p.Entries > 0 {
		w.pages = appendNumbers(w.pages, uint64(p.Entries), uint64(p.Repeats))
	}
	w.end = offset + int64(p.Size)
}

// parsePageList reads the list of a column's or a leaf's pages, which must hold all rows of a file of the given size.
func parsePageList(data []byte, rows int, size int64, leaf bool) (*pageList, bool) {
	const usualEntry = 15
	list, f := &pageList{pages: make([]pageRef, 0, len(data)/usualEntry+1)}, fieldReader{rest: data}
	var row int
	var end, bytes int64
	for len(f.rest) > 0 {
		var h page.Header
		h.Encoding, h.Codec = page.Encoding(f.number(math.MaxInt8)), page.Codec(f.number(math.MaxInt8))
		offset := end + int64(f.number(uint64(size)))
		h.Size = f.int31()
		h.Raw, h.Rows, h.Nulls, h.Levels, h.Bytes, h.Sum = h.Size+f.int31(), f.int31(), f.int31(), f.int31(), f.int31(), f.sum()
		end = offset + int64(h.Size)
		hasEntries := leaf && h.Encoding != dictionaryMark
		if hasEntries {
			h.Entries, h.Repeats = f.int31(), f.int31()
		}
		switch {
		case end > size || hasEntries && h.Entries == 0:
			return nil, false
		case h.Encoding == dictionaryMark && h.ValidDictionary():
			list.dictionaries = append(list.dictionaries, dictionaryRef{Header: h, offset: offset})
		case h.Encoding == dictionaryMark || !h.Valid() || h.Encoding == page.Indexed && len(list.dictionaries) == 0:
			return nil, false
		default:
			list.pages = append(list.pages, pageRef{
				Header: h, first: int32(row), dictionary: int32(len(list.dictionaries) - 1), offset: offset, before: bytes,
			})
			row, bytes = row+int(h.Rows), bytes+int64(h.Bytes)
		}
	}
	if !f.done() || row != rows {
		return nil, false
	}
	list.slots, list.pagesPerRow = make([]pageSlot, len(list.pages)+1), uint64(len(list.pages))<<32/uint64(max(rows, 1))
	for i := range list.pages {
		list.slots[i].first, list.slots[i].dictionary = list.pages[i].first, list.pages[i].dictionary
	}
	list.slots[len(list.pages)].first = int32(rows)
	return list, true
}

func (list *pageList) size() int64 {
	return int64(cap(list.pages))*int64(unsafe.Sizeof(pageRef{})+unsafe.Sizeof(pageSlot{})) +
		int64(cap(list.dictionaries))*int64(unsafe.Sizeof(dictionaryRef{}))
}

// near returns the page that would hold a row if all pages were equally long, as they nearly are in most columns.
func (list *pageList) near(row int) int { return int(uint64(row) * list.pagesPerRow >> 32) }

// find returns the page that holds a row.
func (list *pageList) find(row int) int {
	slots, low := list.slots, list.near(row)
	high := low + 1
	for step := 1; int(slots[low].first) > row; step *= 2 {
		low, high = max(low-step, 0), low
	}
	for step := 1; int(slots[high].first) <= row; step *= 2 {
		low, high = high, min(high+step, len(list.pages))
	}
	for high-low > 1 {
		if middle := (low + high) / 2; int(slots[middle].first) <= row {
			low = middle
		} else {
			high = middle
		}
	}
	return low
}

// bytes estimates the total length of the strings in rows [from, to), which are at least one.
func (list *pageList) bytes(from, to int) int64 {
	upTo := func(p *pageRef, row int) int64 {
		return p.before + int64(p.Bytes)*int64(row-int(p.first))/int64(p.Rows)
	}
	return upTo(&list.pages[list.find(to-1)], to) - upTo(&list.pages[list.find(from)], from)
}

// batchEnd returns the row at which to stop a read that starts at the given one, for a pass over a column that
// should hold little of it in memory.
func (list *pageList) batchEnd(row int) int {
	const rows, bytes = 32 << 10, 1 << 20
	i := list.find(row)
	start := list.pages[i].before
	for i+1 < len(list.pages) && list.pages[i].end() < row+rows && list.pages[i+1].before < start+bytes {
		i++
	}
	return list.pages[i].end()
}

// pageList returns the pages of the column or the leaf at an index of f.sections.
func (f *File) pageList(at int, count *atomic.Int64) (*pageList, error) {
	loaded := &f.loaded[at].pageList
	if list := loaded.Load(); list != nil {
		return list, nil
	}
	data, err := f.readSection(f.sections[at].pages, count)
	if err != nil {
		return nil, err
	}
	list, ok := parsePageList(data, f.rows, f.contentsStart, at >= len(f.columns))
	if !ok {
		return nil, f.corrupt("the list of pages of column %q is malformed", f.columnAt(at).Name)
	}
	if loaded.CompareAndSwap(nil, list) {
		f.cacheWith(list.size())
	}
	return loaded.Load(), nil
}
