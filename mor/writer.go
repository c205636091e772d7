package mor

import (
	"hash/crc32"
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/tarnlake/tarn/index"
	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/parquet"
	"github.com/tarnlake/tarn/internal/parquet/page"
	"github.com/tarnlake/tarn/internal/schema"
)

// WriterOptions describe a new file.
type WriterOptions struct {
	Table manifest.TableID
	ID    manifest.FileID
	Kind  manifest.FileKind
	// Columns may have hidden ones. The writer adds change.ShapeColumn itself, where it is needed.
	Columns     []Column
	Key         []schema.ColumnID // in the schema's order; empty for a keyless table
	NullableKey bool
	// Sorted says that all of the file ascends by key, not just each block. Only other Parquet readers are told.
	Sorted  bool
	Threads int // that encode columns; 0 is 1
}

// Writer writes one file. It must end with Finish or Abort, and is not safe for concurrent use.
type Writer struct {
	store   *Store
	options WriterOptions
	ref     manifest.File
	out     output
	footer  *parquet.Footer // of a Parquet file
	ended   bool

	columns []writerColumn   // the last is change.ShapeColumn
	fenced  []*column.Vector // for each key column, its values at the fences of the current row group
	fences  []byte
	shapes  change.Shapes
	rows    int
}

type writerColumn struct {
	parquet.Column
	directoryWriter
	fenced *column.Vector // if it is part of the key
}

// Create starts a file.
func (s *Store) Create(o WriterOptions) (*Writer, error) {
	w := &Writer{store: s, options: o, ref: manifest.File{ID: o.ID, Kind: o.Kind}}
	if err := w.setColumns(); err != nil {
		return nil, err
	}
	if o.Kind == manifest.Inline {
		const usualSize = 16 << 10
		w.out.buffer = make([]byte, 0, usualSize)
		return w, nil
	}
	var err error
	if w.out.file, err = s.create(s.Path(o.Table, w.ref)); err != nil {
		return nil, err
	}
	if o.Kind == manifest.Parquet {
		w.startParquet()
	}
	return w, nil
}

func (w *Writer) setColumns() error {
	const entry = 24 // room for the one page that a column of a small file has
	room := make([]byte, entry*len(w.options.Columns))
	w.columns = make([]writerColumn, 0, len(w.options.Columns)+1)
	for i, c := range w.options.Columns {
		if c.ID == 0 || c.ID > change.ShapeColumn || !c.Type.Valid() {
			return fault.Invalidf("column %q has the id %d and the type %s, which no file can hold", c.Name, c.ID, c.Type)
		}
		if c.ID != change.ShapeColumn {
			w.columns = append(w.columns, writerColumn{
				Column:          parquet.Column{ID: c.ID, Name: c.Name, Type: c.Type},
				directoryWriter: directoryWriter{pages: room[i*entry : i*entry : (i+1)*entry]},
			})
		}
	}
	for _, id := range w.options.Key {
		at := slices.IndexFunc(w.columns, func(c writerColumn) bool { return c.ID == id })
		if at < 0 {
			return fault.Invalidf("a file needs key column %d among its columns", id)
		}
		c := &w.columns[at]
		c.Required, c.fenced = !w.options.NullableKey, column.New(c.Type)
		w.fenced = append(w.fenced, c.fenced)
	}
	shape := parquet.Column{ID: change.ShapeColumn, Name: "_shape", Type: schema.Of(schema.Int32), Required: true}
	w.columns = append(w.columns, writerColumn{Column: shape})
	return nil
}

func (w *Writer) startParquet() {
	var visible []parquet.Column
	for i := range w.columns {
		if !change.Hidden(w.columns[i].ID) {
			visible = append(visible, w.columns[i].Column)
		}
	}
	var sortedBy []int
	for _, id := range w.options.Key {
		if w.options.Sorted {
			sortedBy = append(sortedBy, slices.IndexFunc(visible, func(c parquet.Column) bool { return c.ID == id }))
		}
	}
	w.footer = parquet.NewFooter(visible, sortedBy)
	w.out.write([]byte(parquet.Magic))
}

// PutOffSync is for a file that will most likely be removed before any commit names it, and so need never reach
// the disk. Should one name it after all, Store.Sync must come first.
func (w *Writer) PutOffSync() { w.out.lazy = true }

// Rows returns how many rows have been appended.
func (w *Writer) Rows() int { return w.rows }

// Size returns how many bytes they take, without the index.
func (w *Writer) Size() int64 { return w.out.size }

// Append writes one row group, which should be within 256K rows and about 64 MB. It calls read once for each
// column, from up to Threads goroutines, with an empty vector to fill and return; read may instead return a
// vector of its own, which Append neither changes nor keeps. If there are several shapes, it also asks for
// change.ShapeColumn: each row's index into them. After an error the file can only be aborted.
func (w *Writer) Append(rows int, shapes []change.Shape, read func(dst *column.Vector, id schema.ColumnID) (*column.Vector, error)) error {
	switch {
	case w.out.err != nil || rows == 0:
		return w.out.err
	case rows < 0 || rows > math.MaxInt32-w.rows || len(shapes) == 0:
		return fault.Invalidf("%s cannot take %d rows of %d shapes after its %d", w.ref.Name(), rows, len(shapes), w.rows)
	}
	numbers, err := w.numberShapes(shapes)
	if err == nil {
		err = w.appendGroup(rows, func(dst *column.Vector, id schema.ColumnID) (*column.Vector, error) {
			if id == change.ShapeColumn {
				return readShapes(dst, rows, numbers, read)
			}
			return read(dst, id)
		})
	}
	w.out.err = err
	return err
}

// stored returns the columns that the file has so far.
func (w *Writer) stored() []writerColumn {
	if len(w.shapes.List) > 1 {
		return w.columns
	}
	return w.columns[:len(w.columns)-1]
}

func (w *Writer) appendGroup(rows int, read func(*column.Vector, schema.ColumnID) (*column.Vector, error)) error {
	var fenceRows []int32
	for row := fencesBefore(w.rows)*FenceRows - w.rows; len(w.fenced) > 0 && row < rows; row += FenceRows {
		fenceRows = append(fenceRows, int32(row))
	}
	err := page.EncodeGroup(len(w.stored()), w.options.Threads, func(i int, e *page.Encoder, chunk *page.Chunk) error {
		c := &w.columns[i]
		dst := column.Get(c.Type)
		defer dst.Free()
		v, err := read(dst, c.ID)
		if err == nil {
			err = c.Check(v, rows)
		}
		if err != nil {
			return err
		}
		if c.fenced != nil {
			c.fenced.Reset(c.Type)
			c.fenced.AppendRows(v, fenceRows)
		}
		typed := *v
		typed.Type = c.Type // a decimal's precision decides how it is stored
		e.Encode(chunk, &typed, w.encoding(c))
		return nil
	}, w.emit)
	if err != nil {
		return err
	}
	var key []byte
	for i := range fenceRows {
		key = index.AppendKey(key[:0], w.options.NullableKey, w.fenced, i)
		w.fences = appendBytes(w.fences, key)
	}
	w.rows += rows
	return nil
}

func (w *Writer) encoding(c *writerColumn) page.Options {
	switch {
	case w.ref.Kind == manifest.Inline:
		return page.Options{Effort: page.Fastest}
	case w.ref.Kind == manifest.Bloom:
		return page.Options{Effort: page.Fastest, PageBytes: bloomPageBytes}
	case w.footer != nil && !change.Hidden(c.ID):
		return c.Options()
	default:
		return page.Options{Effort: page.Fast}
	}
}

// emit writes the next chunk of column i.
func (w *Writer) emit(i int, chunk *page.Chunk) error {
	c := &w.columns[i]
	c.add(chunk, w.out.size)
	if w.footer != nil && !change.Hidden(c.ID) {
		w.footer.Add(chunk, w.out.size)
	}
	w.out.write(chunk.Data)
	return w.out.err
}

// Finish completes the file and syncs it; Store.SyncDir must follow before a commit names it. For an inline file
// it returns the bytes instead. If it fails, it removes the file.
func (w *Writer) Finish() (ref manifest.File, inline []byte, err error) {
	defer w.Abort()
	var ending []byte
	if w.out.err == nil && w.footer != nil {
		var pageIndex []byte
		pageIndex, ending, w.out.err = w.footer.Finish(w.out.size)
		w.out.write(pageIndex)
	}
	if w.out.err != nil {
		return ref, nil, w.out.err
	}
	r := w.writeSections()
	r.before, r.after = w.out.sum, crc32.ChecksumIEEE(ending)
	const perColumn = 32
	encoded, rootStart := r.append(make([]byte, 0, perColumn*(2+len(r.columns)))), w.out.size
	w.out.write(encoded)
	w.out.write(ending)
	w.ref.Size, w.ref.Sum = w.out.size, xxhash.Sum64(encoded)
	if w.ref.Kind == manifest.Inline {
		inline = slices.Clip(w.out.buffer)
		if len(inline) < cap(w.out.buffer)/2 {
			inline = slices.Clip(slices.Clone(inline))
		}
		f := &File{store: w.store, table: w.options.Table, ref: w.ref, held: inline, root: r, rootStart: rootStart, rootEnd: w.ref.Size}
		f.prepare(int64(len(encoded)))
		f.retain(0)
	} else if err := w.out.close(); err != nil {
		return ref, nil, err
	}
	w.ended = true
	return w.ref, inline, nil
}

// writeSections writes all of the index but the root, which it returns.
func (w *Writer) writeSections() root {
	stored := w.stored()
	r := root{rows: w.rows, shapes: w.shapes.List, columns: make([]Column, len(stored)), sections: make([]columnSections, len(stored))}
	for i := range stored {
		c := &stored[i]
		r.columns[i] = Column{c.ID, c.Name, c.Type}
		r.sections[i] = columnSections{w.out.section(c.pages), w.out.section(c.bounds)}
	}
	r.fences = w.out.section(w.fences)
	return r
}

var errEnded = fault.Errorf(fault.ErrClosed, "the file is finished or aborted, and takes no more")

// Abort removes the file, unless it was finished. What it fails to remove, the cleaner does.
func (w *Writer) Abort() {
	if w.out.file != nil {
		_ = w.out.file.Close()
	}
	if !w.ended && w.ref.Kind != manifest.Inline {
		_ = w.store.options.FS.Remove(w.store.Path(w.options.Table, w.ref))
	}
	w.out.file, w.out.err, w.ended = nil, errEnded, true
}
