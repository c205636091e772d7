package mor

import (
	"math"
	"math/bits"
	"sync/atomic"
	"unsafe"

	"github.com/tarnlake/tarn/internal/cache"
	"github.com/tarnlake/tarn/internal/parquet/page"
)

// pageList lists the pages of one column. Nothing of it changes but which pages are cached.
type pageList struct {
	pages        []pageRef
	dictionaries []pageRef
	strides      []stride // for each run of 1<<shift rows; empty if there is one page
	shift        uint8    // such that a run is about as long as the usual page, or shorter
}

// stride is the page that holds the first of a run of rows, and the row at which that page ends.
type stride struct{ page, end int32 }

// pageRef is one page of a pageList.
type pageRef struct {
	page.Header
	cached     cache.Slot[cachedPage]
	fetches    atomic.Int32 // by reads that cache pages, since it was last cached
	first      int32        // its first row
	dictionary int32        // of an indexed page, an index into pageList.dictionaries
	offset     int64
	before     int64 // the sum of Bytes over the pages before it
}

// cachedPage is the checked body of a page, or a dictionary.
type cachedPage struct {
	body       page.Body
	dictionary *page.Dictionary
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
	w.end = offset + int64(p.Size)
}

// parsePageList reads the list of a column's pages, which must hold all rows of a file of the given size.
func parsePageList(data []byte, rows int, size int64) (*pageList, bool) {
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
		switch {
		case end > size:
			return nil, false
		case h.Encoding == dictionaryMark && h.ValidDictionary():
			list.dictionaries = append(list.dictionaries, pageRef{Header: h, offset: offset})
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
	if len(list.pages) > 1 {
		list.shift = uint8(bits.Len(uint(rows/len(list.pages)+rows/len(list.pages)/4)) - 1)
		list.strides = make([]stride, 0, rows>>list.shift+1)
		for i := range list.pages {
			for end := list.pages[i].end(); len(list.strides)<<list.shift < end; {
				list.strides = append(list.strides, stride{int32(i), int32(end)})
			}
		}
	}
	return list, true
}

func (list *pageList) size() int64 {
	return int64(cap(list.pages)+cap(list.dictionaries))*int64(unsafe.Sizeof(pageRef{})) + 8*int64(cap(list.strides))
}

// find returns the page that holds a row.
func (list *pageList) find(row int) int { return list.findFrom(list.near(row), row) }

// near returns the page that holds a row, or seldom one shortly before it. It looks at no page.
func (list *pageList) near(row int) int {
	if len(list.strides) == 0 {
		return 0
	}
	s := list.strides[row>>list.shift]
	return int(s.page + (s.end-1-int32(row))>>31&1) // a branch here would be mispredicted
}

// findFrom is find for a row that is in page i or a later one.
func (list *pageList) findFrom(i, row int) int {
	for list.pages[i].end() <= row {
		i++
	}
	return i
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

// pageList returns the pages of the column at an index of f.columns.
func (f *File) pageList(at int, count *atomic.Int64) (*pageList, error) {
	loaded := &f.loaded[at].pageList
	if list := loaded.Load(); list != nil {
		return list, nil
	}
	data, err := f.readSection(f.sections[at].pages, count)
	if err != nil {
		return nil, err
	}
	list, ok := parsePageList(data, f.rows, f.contentsStart)
	if !ok {
		return nil, f.corrupt("the list of pages of column %q is malformed", f.columns[at].Name)
	}
	if loaded.CompareAndSwap(nil, list) {
		f.cacheWith(list.size())
	}
	return loaded.Load(), nil
}
