package parquetfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table/format/internal/target"
)

const (
	batchRows  = 64 << 10
	batchBytes = 8 << 20
	// parallelValues is the least work for which a batch's columns are shared among goroutines.
	parallelValues = 16 << 10
)

// File is an open Parquet file, which is read once, in batches.
type File struct {
	// ArrowSchema is the schema that an Arrow writer left in the metadata, as an IPC message in base64, or "".
	ArrowSchema string

	data      *io.SectionReader // the file without its footer
	nodes     []*node           // one for each column
	leaves    []*leaf
	rowGroups []rowGroup // those not yet begun
	rows      int64
	threads   int
	pageBytes atomic.Int64 // the memory of the pages being read

	schema      *arrow.Schema // nil before the first batch
	columns     []*columnReader
	rowsLeft    int64 // in the current row group
	batchRows   int
	columnBytes int // a batch ends where a column's values pass this
}

// Open reads a file's footer. Up to threads goroutines will decode each batch.
func Open(src *io.SectionReader, threads int) (_ *File, err error) {
	defer recoverDamage(&err)
	meta, dataEnd, err := readFooter(src)
	if err != nil {
		return nil, err
	}
	f := &File{data: io.NewSectionReader(src, 0, dataEnd), threads: threads}
	if f.nodes, f.leaves, err = parseSchema(meta.Schema); err != nil {
		return nil, err
	}
	for _, m := range meta.Metadata {
		if m.Key == "ARROW:schema" {
			f.ArrowSchema = m.Value
		}
	}
	for _, g := range meta.RowGroups {
		if g.NumRows == 0 {
			continue
		}
		if g.NumRows < 0 || len(g.Columns) != len(f.leaves) {
			return nil, damaged("a row group of %d rows has %d of %d columns", g.NumRows, len(g.Columns), len(f.leaves))
		}
		f.rowGroups = append(f.rowGroups, g)
		f.rows += g.NumRows
	}
	return f, nil
}

// Close frees any temporary files. It does not close the source.
func (f *File) Close() {
	for _, c := range f.columns {
		c.values.close()
	}
}

// Fields returns the file's columns, each in the column type that holds its values best.
func (f *File) Fields() []arrow.Field {
	fields := make([]arrow.Field, len(f.nodes))
	for i, n := range f.nodes {
		fields[i] = schema.Of(schema.JSON).Field(n.name)
		if n.leaf != nil && n.leaf.conversion.untyped {
			fields[i] = schema.UntypedField(n.name)
		} else if n.leaf != nil {
			fields[i] = n.leaf.conversion.typ.Field(n.name)
		}
	}
	return fields
}

// ExactType returns the type that a column has if exact types are asked for, or the zero Type if that is its field's.
func (f *File) ExactType(column int) schema.Type {
	if n := f.nodes[column]; n.leaf == nil || n.leaf.conversion.exact != nil {
		return n.exactType()
	}
	return schema.Type{}
}

// IsText reports whether a column is stored as strings or bytes that stand for nothing else.
func (f *File) IsText(column int) bool {
	l := f.nodes[column].leaf
	return l != nil && l.conversion.convert == nil && (l.conversion.typ.Kind == schema.String || l.conversion.typ.Kind == schema.Binary)
}

// Rows returns how many rows the file claims to have.
func (f *File) Rows() int64 { return f.rows }

// Next returns the next rows, which the caller releases, or io.EOF. targets says where each of the file's columns
// is bound, and is the same in every call. A *fault.Row counts from the batch that was due. After an error, only
// Close may be called.
func (f *File) Next(targets []target.Column) (arrow.RecordBatch, error) {
	if f.schema == nil {
		f.prepare(targets)
	}
	var begun *rowGroup
	if f.rowsLeft == 0 {
		if len(f.rowGroups) == 0 {
			return nil, io.EOF
		}
		begun, f.rowGroups = &f.rowGroups[0], f.rowGroups[1:]
		f.rowsLeft = begun.NumRows
	}
	rows := int(min(f.rowsLeft, int64(f.batchRows)))
	if err := f.eachColumn(rows, func(c *columnReader) error { return c.fill(begun, rows, f.columnBytes) }); err != nil {
		return nil, err
	}
	for _, c := range f.columns {
		rows = min(rows, c.pending.Len)
	}
	if err := f.eachColumn(rows, func(c *columnReader) error { return c.take(rows) }); err != nil {
		return nil, err
	}
	f.rowsLeft -= int64(rows)
	batch := column.Batch{Rows: rows}
	for _, c := range f.columns {
		batch.Columns = append(batch.Columns, c.ready)
	}
	return batch.ToArrow(f.schema), nil
}

// prepare makes a reader for each column, and sizes the batches.
func (f *File) prepare(targets []target.Column) {
	var fields []arrow.Field
	rowBytes, variableWidth := 1, 1
	for i, n := range f.nodes {
		c := newColumnReader(f, n, targets[i])
		f.columns = append(f.columns, c)
		fields = append(fields, c.conversion.typ.Field(n.name))
		rowBytes += max(4, c.conversion.typ.Width()) * c.stored.Leaves()
		if c.stored.Width() == 0 {
			variableWidth++
		}
	}
	f.schema = arrow.NewSchema(fields, nil)
	f.batchRows = max(1, min(batchRows, batchBytes/rowBytes))
	f.columnBytes = batchBytes / variableWidth
}

// eachColumn runs work for all columns, and returns the error of the first that has one. The largest go first, so
// that the goroutines finish together.
func (f *File) eachColumn(rows int, work func(*columnReader) error) error {
	queue := slices.SortedFunc(slices.Values(f.columns), func(a, b *columnReader) int { return cmp.Compare(b.lastBytes, a.lastBytes) })
	var next atomic.Int64
	drain := func() {
		for i := next.Add(1) - 1; i < int64(len(queue)); i = next.Add(1) - 1 {
			queue[i].run(work)
		}
	}
	var others sync.WaitGroup
	for range min(f.threads, len(queue), rows*len(queue)/parallelValues) - 1 {
		others.Go(drain)
	}
	drain()
	others.Wait()
	for i, c := range f.columns {
		if bad, ok := errors.AsType[*fault.Row](c.err); ok {
			bad.Column = f.nodes[i].name
			return bad
		} else if c.err != nil {
			return fmt.Errorf("column %q: %w", f.nodes[i].name, c.err)
		}
	}
	return nil
}

// charge raises to n bytes what one buffer counts for in the memory of pages. A small file may inflate to any size,
// and many columns may name the same page, so they are bounded together.
func (f *File) charge(charged *int, n int) error {
	if n <= *charged {
		return nil
	}
	total := f.pageBytes.Add(int64(n - *charged))
	*charged = n
	if most := limit.Inflated(f.data.Size()); total > most {
		return fault.Invalidf("the Parquet pages claim %d MiB at once, and the limit for a file of this size is %d MiB; "+
			"unless the file is damaged, write it with smaller pages", total>>20, most>>20)
	}
	return nil
}

func readAt(src io.ReaderAt, dst []byte, at int64) error {
	n, err := src.ReadAt(dst, at)
	if n == len(dst) {
		return nil
	}
	if errors.Is(err, io.EOF) {
		return damaged("it ends at byte %d, too early", at+int64(n))
	}
	return err
}

var (
	errEncrypted = fault.Invalidf("the Parquet file is encrypted; decrypt it first")
	errShortPage = damaged("a page has fewer values than it claims")
)

func damaged(format string, args ...any) error {
	return fault.Invalidf("the Parquet file is damaged: %s", fmt.Sprintf(format, args...))
}

// recoverDamage turns a panic into an error, since the decoders leave some bounds checks to Go.
func recoverDamage(err *error) {
	if cause := recover(); cause != nil {
		*err = damaged("%v", cause)
	}
}
