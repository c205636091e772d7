package mor

import (
	"hash/crc32"
	"math"
	"slices"
	"sync"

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

	columns    []writerColumn   // the last is change.ShapeColumn
	sampled    []*column.Vector // for each key column, its values at the sampled rows of the current row group
	keySamples []byte           // the section of sampled keys so far
	shapes     change.Shapes
	rows       int
}

// writerColumn is a column, or one leaf of a nested one.
type writerColumn struct {
	parquet.Column
	pageListWriter
	sampled *column.Vector // if it is part of the key
	leaf    *page.Node
	shared  *sharedVector // by the leaves of its column
}

// sharedVector is a nested column's part of a row group, which is read once and then encoded leaf by leaf.
type sharedVector struct {
	mu          sync.Mutex
	dst, values *column.Vector
	err         error
	encoded     int // leaves
}

// readFunc is the argument of Append that gives the values.
type readFunc = func(dst *column.Vector, id schema.ColumnID) (*column.Vector, error)

// read returns the column's part of a row group.
func (c *writerColumn) read(dst *column.Vector, rows int, read readFunc) (*column.Vector, error) {
	v, err := read(dst, c.ID)
	if err != nil {
		return nil, err
	}
	return v, c.Check(v, rows)
}

func (c *writerColumn) encodeLeaf(e *page.Encoder, chunk *page.Chunk, rows int, read readFunc, o page.Options) error {
	s := c.shared
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.dst == nil {
		s.dst = column.Get(c.Type)
		s.values, s.err = c.read(s.dst, rows, read)
	}
	if s.err != nil {
		return s.err
	}
	s.mu.Unlock()
	err := e.EncodeLeaf(chunk, s.values, c.leaf, o)
	s.mu.Lock()
	if s.encoded++; s.encoded == c.Type.Leaves() {
		s.dst.Free()
		s.dst, s.values, s.encoded = nil, nil, 0
	}
	return err
}

// inlineBuffers has the memory in which inline files are put together, before their size is known.
var inlineBuffers = sync.Pool{New: func() any { return new([]byte) }}

// Create starts a file.
func (s *Store) Create(o WriterOptions) (*Writer, error) {
	w := &Writer{store: s, options: o, ref: manifest.File{ID: o.ID, Kind: o.Kind}}
	if err := w.setColumns(); err != nil {
		return nil, err
	}
	if o.Kind == manifest.Inline {
		w.out.buffer = *inlineBuffers.Get().(*[]byte)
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
		if c.Type.IsNested() {
			nested := writerColumn{Column: parquet.Column{ID: c.ID, Name: c.Name, Type: c.Type}, shared: new(sharedVector)}
			for _, nested.leaf = range nested.Layout().Leaves {
				if nested.leaf.ID == 0 {
					return fault.Invalidf("the fields of column %q have no ids", c.Name)
				}
				w.columns = append(w.columns, nested)
			}
		} else if c.ID != change.ShapeColumn {
			w.columns = append(w.columns, writerColumn{
				Column:         parquet.Column{ID: c.ID, Name: c.Name, Type: c.Type},
				pageListWriter: pageListWriter{pages: room[i*entry : i*entry : (i+1)*entry]},
			})
		}
	}
	for _, id := range w.options.Key {
		at := slices.IndexFunc(w.columns, func(c writerColumn) bool { return c.ID == id })
		if at < 0 {
			return fault.Invalidf("a file needs key column %d among its columns", id)
		}
		c := &w.columns[at]
		c.Required, c.sampled = !w.options.NullableKey, column.New(c.Type)
		w.sampled = append(w.sampled, c.sampled)
	}
	shape := parquet.Column{ID: change.ShapeColumn, Name: "_shape", Type: schema.Of(schema.Int32), Required: true}
	w.columns = append(w.columns, writerColumn{Column: shape})
	return nil
}

func (w *Writer) startParquet() {
	var visible []parquet.Column
	for i := range w.columns {
		c := w.columns[i].Column
		if leaf := w.columns[i].leaf; !change.Hidden(c.ID) && (leaf == nil || leaf.First == 0) {
			c.Type = published(c.Type)
			visible = append(visible, c)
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

// published returns a type with strings for json: Iceberg's Java reader cannot filter a string that is annotated JSON.
func published(t schema.Type) schema.Type {
	if t.Kind == schema.JSON {
		return schema.Of(schema.String)
	}
	return t.MapFields(func(f schema.Field) schema.Field {
		f.Type = published(f.Type)
		return f
	})
}

// PutOffSync is for a file that will most likely be removed before any commit names it, and so need never reach
// the disk. Should one name it after all, Store.Sync must come first.
func (w *Writer) PutOffSync() { w.out.unsynced = true }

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
		err = w.appendRowGroup(rows, func(dst *column.Vector, id schema.ColumnID) (*column.Vector, error) {
			if id == change.ShapeColumn {
				return readShapes(dst, rows, numbers, read)
			}
			return read(dst, id)
		})
	}
	w.out.err = err
	return err
}

// storedColumns returns the columns that the file has so far. It has a shape column only if it has several shapes.
func (w *Writer) storedColumns() []writerColumn {
	if len(w.shapes.List) > 1 {
		return w.columns
	}
	return w.columns[:len(w.columns)-1]
}

func (w *Writer) appendRowGroup(rows int, read func(*column.Vector, schema.ColumnID) (*column.Vector, error)) error {
	var sampledRows []int32
	for row := samplesBefore(w.rows)*FenceRows - w.rows; len(w.sampled) > 0 && row < rows; row += FenceRows {
		sampledRows = append(sampledRows, int32(row))
	}
	err := page.EncodeRowGroup(len(w.storedColumns()), w.options.Threads, func(i int, e *page.Encoder, chunk *page.Chunk) error {
		c := &w.columns[i]
		if c.leaf != nil {
			return c.encodeLeaf(e, chunk, rows, read, w.encoding(c))
		}
		dst := column.Get(c.Type)
		defer dst.Free()
		v, err := c.read(dst, rows, read)
		if err != nil {
			return err
		}
		if c.sampled != nil {
			c.sampled.Reset(c.Type)
			c.sampled.AppendRows(v, sampledRows)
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
	for i := range sampledRows {
		key = index.AppendKey(key[:0], w.options.NullableKey, w.sampled, i)
		w.keySamples = appendBytes(w.keySamples, key)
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
	r.sumBefore, r.sumAfter = w.out.sum, crc32.ChecksumIEEE(ending)
	const perColumn = 32
	encoded, contentsStart := r.append(make([]byte, 0, perColumn*(2+len(r.columns)))), w.out.size
	w.out.write(encoded)
	w.out.write(ending)
	w.ref.Size, w.ref.Sum = w.out.size, xxhash.Sum64(encoded)
	if w.ref.Kind == manifest.Inline {
		inline = slices.Clip(slices.Clone(w.out.buffer))
		inlineBuffers.Put(new(w.out.buffer[:0]))
		w.out.buffer = nil
		f := &File{store: w.store, table: w.options.Table, ref: w.ref, inMemory: inline, contents: r, contentsStart: contentsStart, contentsEnd: w.ref.Size}
		f.prepare(int64(len(encoded)))
		f.cacheWith(0)
	} else if err := w.out.close(); err != nil {
		return ref, nil, err
	}
	w.ended = true
	return w.ref, inline, nil
}

// writeSections writes the sections of the index, and returns the table of contents that names them.
func (w *Writer) writeSections() contents {
	stored := w.storedColumns()
	r := contents{rows: w.rows, shapes: w.shapes.List, columns: make([]Column, 0, len(stored)), sections: make([]columnSections, 0, len(stored))}
	var leaves []columnSections
	for i := range stored {
		c := &stored[i]
		sections := columnSections{w.out.section(c.pages), w.out.section(c.bounds)}
		if c.leaf != nil {
			leaves, sections = append(leaves, sections), columnSections{}
		}
		if c.leaf == nil || c.leaf.First == 0 {
			r.columns, r.sections = append(r.columns, Column{c.ID, c.Name, c.Type}), append(r.sections, sections)
		}
	}
	r.sections = append(r.sections, leaves...)
	r.keySamples = w.out.section(w.keySamples)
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

// numberShapes returns the file's number for each shape of a row group. When the file gets its second shape,
// the rows before, which all have the first, are given their part of the shape column.
func (w *Writer) numberShapes(shapes []change.Shape) ([]int32, error) {
	had, numbers := len(w.shapes.List), make([]int32, len(shapes))
	for i, s := range shapes {
		numbers[i] = w.shapes.Number(s)
	}
	if had > 1 || len(w.shapes.List) == 1 || w.rows == 0 {
		return numbers, nil
	}
	const batch = 64 << 10
	last := len(w.columns) - 1
	zeros := column.New(w.columns[last].Type)
	zeros.Extend(min(batch, w.rows), 0)
	clear(zeros.Data)
	return numbers, page.EncodeRowGroup((w.rows+batch-1)/batch, 1, func(i int, e *page.Encoder, c *page.Chunk) error {
		zeros.Truncate(min(batch, w.rows-i*batch))
		e.Encode(c, zeros, w.encoding(&w.columns[last]))
		return nil
	}, func(_ int, c *page.Chunk) error { return w.emit(last, c) })
}

// readShapes fills dst with the file's number for the shape of each row of a row group.
func readShapes(dst *column.Vector, rows int, numbers []int32, read func(*column.Vector, schema.ColumnID) (*column.Vector, error)) (*column.Vector, error) {
	dst.Extend(rows, 0)
	renumbered := column.Values[int32](dst)
	if len(numbers) == 1 {
		for i := range renumbered {
			renumbered[i] = numbers[0]
		}
		return dst, nil
	}
	scratch := column.Get(dst.Type)
	defer scratch.Free()
	given, err := read(scratch, change.ShapeColumn)
	if err != nil {
		return nil, err
	}
	if given.Type != dst.Type || given.Len != rows || given.Nulls() > 0 {
		return nil, fault.Invalidf("each of %d rows needs the index of its shape, as an int32", rows)
	}
	for i, shape := range column.Values[int32](given) {
		if shape < 0 || int(shape) >= len(numbers) {
			return nil, fault.Invalidf("row %d has shape %d, and there are only %d", i, shape, len(numbers))
		}
		renumbered[i] = numbers[shape]
	}
	return dst, nil
}
