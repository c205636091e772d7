package mor

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/parquet/page"
	"github.com/tarnlake/tarn/internal/schema"
)

// Read says how to read.
type Read struct {
	Cache bool          // keep the pages for later reads, as a lookup should and a scan should not
	Bytes *atomic.Int64 // if set, counts the bytes that were not in a cache
	// Defaults, if set, has the defaults of the columns that a file may lack.
	Defaults *schema.Schema
}

const (
	// fetchBytes is the most that one call to the file system fetches, unless a page is larger. It is still in
	// the processor's cache when it is decoded.
	fetchBytes = 256 << 10
	// smallBlockRows is the longest read of a log file that goes through the cache whatever the caller asks. Such
	// a read is usually of one of many small blocks that share a page, and the others are read next.
	smallBlockRows = 256
	// fetchesToCache is which fetch of a page keeps it. Keeping a page costs several times what one read of it does.
	fetchesToCache = 3
	// headerGap is the most that lies between two pages that count as adjacent.
	headerGap = 64
	// largestReserved is the most that is reserved for strings on the strength of an estimate.
	largestReserved = 64 << 20
	// largestPooled is the most memory with which a reader is reused, so that a huge page does not stay alive.
	largestPooled = 4 << 20
)

// ReadRange appends rows [from, to) of a column to dst, whose type may be wider or narrower than the column's.
// The id may also be that of a field that only structs lead to, and a nested dst may have other fields than the file.
// A column or a field that the file does not have gives NULLs, or its default. After an error, dst is as it was.
func (f *File) ReadRange(dst *column.Vector, id schema.ColumnID, from, to int, o Read) error {
	return f.readColumn(dst, id, wantedRows{from: from, to: to}, o)
}

// ReadRows is ReadRange for a list of rows, which ascend and may repeat.
func (f *File) ReadRows(dst *column.Vector, id schema.ColumnID, rows []int32, o Read) error {
	if len(rows) == 0 {
		return nil
	}
	return f.readColumn(dst, id, wantedRows{int(rows[0]), int(rows[len(rows)-1]) + 1, rows}, o)
}

// wantedRows is the rows that remain to be read: those listed or, if none are, all. They lie in [from, to), and from
// is one of them.
type wantedRows struct {
	from, to int
	rows     []int32
}

func (w *wantedRows) count() int {
	if w.rows != nil {
		return len(w.rows)
	}
	return w.to - w.from
}

// take removes the rows of the page that holds w.from, and returns them.
func (w *wantedRows) take(p *pageRef) page.Selection {
	first, end := int(p.first), min(w.to, p.end())
	s := page.Selection{From: w.from - first, To: end - first, Rows: w.rows, Base: p.first}
	w.from = end
	if w.rows != nil && end < w.to {
		n, _ := slices.BinarySearch(w.rows, int32(end))
		s.Rows, s.To = w.rows[:n], int(w.rows[n-1])+1-first
		w.rows, w.from = w.rows[n:], int(w.rows[n])
	}
	return s
}

func (f *File) readColumn(dst *column.Vector, id schema.ColumnID, w wantedRows, o Read) error {
	if err := f.checkRows(w.from, w.to); err != nil || w.from == w.to {
		return err
	}
	if dst.Dictionary != nil {
		return f.readCoded(dst, id, w, o)
	}
	return f.readValues(dst, id, w, o)
}

func (f *File) readValues(dst *column.Vector, id schema.ColumnID, w wantedRows, o Read) error {
	at := f.pagesOf(id)
	if at >= len(f.columns) {
		return f.readField(dst, f.fields[id], w, o)
	} else if at < 0 {
		return f.readAbsent(dst, id, w, o)
	}
	c := &f.columns[at]
	if !readableAs(c.Type, dst) {
		return f.unreadable(c, dst.Type)
	}
	list, err := f.pageList(at, o.Bytes)
	if err != nil {
		return err
	}
	if w.count() > 1 {
		reserve(dst, list, &w)
	}
	r, had := f.columnReader(list, w, o), dst.Len
	err = r.read(dst, c.Type, w)
	r.release()
	if err == nil {
		return nil
	}
	dst.Truncate(had)
	return f.explain(c, err)
}

// readableAs reports whether dst can take values that are stored as type t. It does not look at their fields.
func readableAs(t schema.Type, dst *column.Vector) bool {
	if t.IsNested() || dst.Children != nil {
		return t.Kind == dst.Type.Kind
	}
	return dst.Dictionary != nil || t.Width() == dst.Type.Width() || t.WidensTo(dst.Type) || dst.Type.WidensTo(t)
}

func (f *File) unreadable(c *Column, as schema.Type) error {
	return fault.Invalidf("column %q of %s is %s, and cannot be read as %s", c.Name, f.name(), c.Type, as)
}

// explain adds the place to an error of package page.
func (f *File) explain(c *Column, err error) error {
	switch {
	case errors.Is(err, page.ErrTooLarge):
		return fault.Invalidf("column %q of %s: %w", c.Name, f.name(), err)
	case errors.Is(err, page.ErrChecksum), errors.Is(err, page.ErrMalformed):
		return f.corrupt("in column %q, %w", c.Name, err)
	default:
		return err
	}
}

// reserve makes room for the wanted rows, so that dst seldom has to move while they are read.
func reserve(dst *column.Vector, list *pageList, w *wantedRows) {
	var bytes int64
	if dst.Type.Width() == 0 {
		bytes = list.bytes(w.from, w.to)
		if span := int64(w.to - w.from); int64(w.count()) < span {
			bytes = int64(float64(bytes) * float64(w.count()) / float64(span))
		}
		bytes = min(largestReserved, bytes+bytes/32+page.Padding)
	}
	dst.Reserve(w.count(), int(bytes))
}

var columnReaders = sync.Pool{New: func() any { return new(columnReader) }}

// columnReader reads some rows of one column.
type columnReader struct {
	file     *File
	pageList *pageList
	options  Read
	leaf     *page.Node    // if the pages are a leaf's
	targets  []page.Target // and then the vectors that they go to

	fetched []byte // the bytes last read from the file
	offset  int64  // where those lie in it
	buffer  []byte
	opened  page.Body // of the current page, unless that came from the cache

	decoder page.Decoder
}

// columnReader returns a reader of some pages, which the caller releases.
func (f *File) columnReader(list *pageList, w wantedRows, o Read) *columnReader {
	if span := w.to - w.from; f.ref.Kind != manifest.Parquet && span <= smallBlockRows && 4*span <= f.rows {
		o.Cache = true
	}
	r := columnReaders.Get().(*columnReader)
	r.file, r.pageList, r.options = f, list, o
	return r
}

func (r *columnReader) release() {
	r.leaf, r.targets = nil, nil
	r.file, r.pageList, r.options, r.fetched, r.opened = nil, nil, Read{}, nil, page.Body{}
	if cap(r.buffer)+r.decoder.Size() <= largestPooled {
		columnReaders.Put(r)
	}
}

func (r *columnReader) read(dst *column.Vector, t schema.Type, w wantedRows) (err error) {
	p, dictionary := page.Page{Type: t}, int32(-1)
	for w.from < w.to {
		i := r.pageList.find(w.from)
		ref := &r.pageList.pages[i]
		if ref.Encoding == page.Indexed && ref.dictionary != dictionary {
			dictionary = ref.dictionary
			p.Dictionary, err = r.dictionary(&r.pageList.dictionaries[dictionary], t)
			if err == nil && dst.Dictionary != nil {
				err = p.UseCodes(dst.Dictionary)
			}
			if err != nil {
				return err
			}
		}
		selection := w.take(ref)
		p.Header = &ref.Header
		if ref.Nulls < ref.Rows || r.leaf != nil {
			if p.Body, err = r.body(i, t, w); err != nil {
				return err
			}
		}
		if r.leaf != nil {
			err = r.decoder.AppendLeaf(r.targets, r.leaf, &p, selection)
		} else {
			err = r.decoder.Append(dst, &p, selection)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// dictionary returns a dictionary, and always keeps it: the next split of a scan needs it too.
func (r *columnReader) dictionary(ref *dictionaryRef, t schema.Type) (*page.Dictionary, error) {
	if cached := ref.cached.Get(true); cached != nil {
		return cached, nil
	}
	r.fetched = nil
	stored, err := r.file.read(&r.buffer, ref.offset, int64(ref.Size), r.options.Bytes)
	if err != nil {
		return nil, err
	}
	dictionary, err := page.ReadDictionary(t, &ref.Header, stored)
	if err == nil {
		r.file.store.dictionaries.Put(&ref.cached, *dictionary, int64(dictionary.Size()))
	}
	return dictionary, err
}

// body returns the body of page i. The rows that are wanted after it say how far to read ahead.
func (r *columnReader) body(i int, t schema.Type, after wantedRows) (*page.Body, error) {
	ref, slot := &r.pageList.pages[i], &r.pageList.slots[i].cached
	if cached := slot.Get(r.options.Cache); cached != nil {
		return cached, nil
	}
	if r.fetched == nil || ref.offset+int64(ref.Size) > r.offset+int64(len(r.fetched)) {
		if err := r.fetch(i, after); err != nil {
			return nil, err
		}
	}
	stored := r.fetched[ref.offset-r.offset:][:ref.Size]
	var err error
	if !r.options.Cache || ref.fetches.Add(1) < fetchesToCache {
		r.opened, err = r.decoder.Open(&ref.Header, stored)
		return &r.opened, err
	}
	ref.fetches.Store(0)
	if r.opened, err = r.decoder.OpenForCache(&ref.Header, t, stored); err == nil {
		r.file.store.pages.Put(slot, r.opened, int64(r.opened.Size()))
	}
	return &r.opened, err
}

// fetch reads page i and the wanted pages that directly follow it, in one call.
func (r *columnReader) fetch(i int, after wantedRows) (err error) {
	pages := r.pageList.pages
	r.offset = pages[i].offset
	end := r.offset + int64(pages[i].Size)
	for i++; after.from < after.to; i++ {
		next := &pages[i]
		nextEnd := next.offset + int64(next.Size)
		if after.from >= next.end() || next.offset > end+headerGap || nextEnd > r.offset+fetchBytes ||
			r.pageList.slots[i].cached.Get(false) != nil {
			break
		}
		after.take(next)
		end = nextEnd
	}
	r.fetched, err = r.file.read(&r.buffer, r.offset, end-r.offset, r.options.Bytes)
	return err
}
