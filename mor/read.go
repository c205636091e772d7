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
}

const (
	// windowBytes is the most that one call to the file system fetches, unless a page is larger. It is still in
	// the processor's cache when it is decoded.
	windowBytes = 256 << 10
	// narrowRows is the most rows of a log file that are read through the cache whatever the caller asks. So few
	// are mostly one of the many blocks that share a page, whose neighbours are read next.
	narrowRows = 256
	// headerGap is the most that lies between two pages that count as adjacent.
	headerGap = 64
	// largestReserved is the most that is reserved for strings on the strength of an estimate.
	largestReserved = 64 << 20
	// largestPooled keeps a reader that met a huge page from holding on to the memory.
	largestPooled = 4 << 20
)

// ReadRange appends rows [from, to) of a column to dst, whose type may be wider or narrower than the column's.
// A column that the file does not have gives NULLs. After an error, dst is as it was.
func (f *File) ReadRange(dst *column.Vector, id schema.ColumnID, from, to int, o Read) error {
	return f.readColumn(dst, id, wanted{from: from, to: to}, o)
}

// ReadRows is ReadRange for a list of rows, which ascend and may repeat.
func (f *File) ReadRows(dst *column.Vector, id schema.ColumnID, rows []int32, o Read) error {
	if len(rows) == 0 {
		return nil
	}
	return f.readColumn(dst, id, wanted{int(rows[0]), int(rows[len(rows)-1]) + 1, rows}, o)
}

// wanted is the rows that remain to be read: those listed or, if none are, all. They lie in [from, to), and from
// is one of them.
type wanted struct {
	from, to int
	rows     []int32
}

func (w *wanted) count() int {
	if w.rows != nil {
		return len(w.rows)
	}
	return w.to - w.from
}

// take removes the rows of the page that holds w.from, and returns them.
func (w *wanted) take(p *pageRef) page.Selection {
	first, end := int(p.first), min(w.to, p.end())
	s := page.Selection{From: w.from - first, To: end - first, Rows: w.rows, Base: p.first}
	if w.from = end; w.rows != nil && end < w.to {
		n, _ := slices.BinarySearch(w.rows, int32(end))
		s.Rows, s.To = w.rows[:n], int(w.rows[n-1])+1-first
		w.rows, w.from = w.rows[n:], int(w.rows[n])
	}
	return s
}

func (f *File) readColumn(dst *column.Vector, id schema.ColumnID, w wanted, o Read) error {
	if err := f.checkRows(w.from, w.to); err != nil || w.from == w.to {
		return err
	}
	at := f.position(id)
	if at < 0 {
		dst.AppendNulls(w.count())
		return nil
	}
	c := &f.columns[at]
	if c.Type.Width() != dst.Type.Width() && !c.Type.WidensTo(dst.Type) && !dst.Type.WidensTo(c.Type) {
		return fault.Invalidf("column %q of %s is %s, and cannot be read as %s", c.Name, f.name(), c.Type, dst.Type)
	}
	d, err := f.directory(at, o.Bytes)
	if err != nil {
		return err
	}
	if w.count() > 1 {
		reserve(dst, d, &w)
	}
	if span := w.to - w.from; f.ref.Kind == manifest.Log && span <= narrowRows && 4*span <= f.rows {
		o.Cache = true
	}
	r, had := readers.Get().(*reader), dst.Len
	r.file, r.directory, r.options = f, d, o
	err = r.read(dst, c.Type, w)
	r.release()
	if err == nil {
		return nil
	}
	dst.Truncate(had)
	return f.explain(c, err)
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
func reserve(dst *column.Vector, d *directory, w *wanted) {
	var bytes int64
	if dst.Type.Width() == 0 {
		bytes = d.bytes(w.from, w.to)
		if span := int64(w.to - w.from); int64(w.count()) < span {
			bytes = int64(float64(bytes) * float64(w.count()) / float64(span))
		}
		bytes = min(largestReserved, bytes+bytes/32+page.Padding)
	}
	dst.Reserve(w.count(), int(bytes))
}

var readers = sync.Pool{New: func() any { return new(reader) }}

// reader reads some rows of one column.
type reader struct {
	file      *File
	directory *directory
	options   Read

	window []byte // the bytes last fetched
	offset int64  // and where they lie in the file
	buffer []byte
	opened page.Body // of the current page, unless that is cached

	decoder page.Decoder
}

func (r *reader) release() {
	r.file, r.directory, r.options, r.window, r.opened = nil, nil, Read{}, nil, page.Body{}
	if cap(r.buffer)+r.decoder.Size() <= largestPooled {
		readers.Put(r)
	}
}

func (r *reader) read(dst *column.Vector, t schema.Type, w wanted) (err error) {
	p, dictionary := page.Page{Type: t}, int32(-1)
	for w.from < w.to {
		i := r.directory.find(w.from)
		ref := &r.directory.pages[i]
		if ref.Encoding == page.Indexed && ref.dictionary != dictionary {
			dictionary = ref.dictionary
			if p.Dictionary, err = r.dictionary(&r.directory.dictionaries[dictionary], t); err != nil {
				return err
			}
		}
		selection := w.take(ref)
		if p.Header = &ref.Header; ref.Nulls < ref.Rows {
			if p.Body, err = r.body(i, t, w); err != nil {
				return err
			}
		}
		if err := r.decoder.Append(dst, &p, selection); err != nil {
			return err
		}
	}
	return nil
}

// dictionary returns a dictionary, and always keeps it: the next split of a scan needs it too.
func (r *reader) dictionary(ref *pageRef, t schema.Type) (*page.Dictionary, error) {
	if cached := ref.cached.Load(); cached != nil {
		cached.touch()
		return cached.dictionary, nil
	}
	r.window = nil
	stored, err := r.file.read(&r.buffer, ref.offset, int64(ref.Size), r.options.Bytes)
	if err != nil {
		return nil, err
	}
	dictionary, err := page.ReadDictionary(t, &ref.Header, stored)
	if err == nil {
		r.file.store.pages.put(&ref.cached, &cachedPage{dictionary: dictionary})
	}
	return dictionary, err
}

// body returns the body of page i. The rows that are wanted after it say how far to read ahead.
func (r *reader) body(i int, t schema.Type, after wanted) (*page.Body, error) {
	ref := &r.directory.pages[i]
	if cached := ref.cached.Load(); cached != nil {
		if r.options.Cache {
			cached.touch()
		}
		return &cached.body, nil
	}
	if r.window == nil || ref.offset+int64(ref.Size) > r.offset+int64(len(r.window)) {
		if err := r.fetch(i, after); err != nil {
			return nil, err
		}
	}
	stored := r.window[ref.offset-r.offset:][:ref.Size]
	// Keeping a page costs several times what one read of it does, so only the second read keeps it.
	if !r.options.Cache || r.file.ref.Kind == manifest.Inline || !ref.asked.Swap(true) {
		var err error
		r.opened, err = r.decoder.Open(&ref.Header, stored)
		return &r.opened, err
	}
	body, err := r.decoder.Keep(&ref.Header, t, stored)
	if err != nil {
		return nil, err
	}
	cached := &cachedPage{body: body}
	r.file.store.pages.put(&ref.cached, cached)
	return &cached.body, nil
}

// fetch moves the window to page i and the wanted pages that directly follow it.
func (r *reader) fetch(i int, after wanted) (err error) {
	pages := r.directory.pages[i:]
	r.offset = pages[0].offset
	end := r.offset + int64(pages[0].Size)
	for pages = pages[1:]; after.from < after.to; pages = pages[1:] {
		next := &pages[0]
		nextEnd := next.offset + int64(next.Size)
		if after.from >= next.end() || next.offset > end+headerGap || nextEnd > r.offset+windowBytes || next.cached.Load() != nil {
			break
		}
		after.take(next)
		end = nextEnd
	}
	r.window, err = r.file.read(&r.buffer, r.offset, end-r.offset, r.options.Bytes)
	return err
}
