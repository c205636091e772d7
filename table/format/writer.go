package format

import (
	"bufio"
	"errors"
	"io"
	"runtime"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/parquet"
	"github.com/tarnlake/tarn/table/format/internal/output"
	"github.com/tarnlake/tarn/table/internal/rowcache"
)

// The formats that are written for people to read.
const (
	Table       Format = "table"       // aligned for a terminal
	Spreadsheet Format = "spreadsheet" // CSV that Excel opens safely
)

// WriterOptions says how a Writer writes.
type WriterOptions struct {
	// Format is CSV (the default), JSONL, JSON, Parquet, Arrow, Spreadsheet or Table.
	Format Format
	// Width is the number of columns on the terminal, to which Table cuts long text. With 0 nothing is cut.
	Width int
}

// Writer writes batches of one schema in a file format. It writes nothing before its first row, Flush or
// Close, so a caller who fails early and drops it leaves no header behind. After a failed write every call
// returns that error. A Writer is not safe for concurrent use.
type Writer struct {
	schema  *arrow.Schema
	encoder encoder
	err     error
}

type encoder interface {
	Write(arrow.RecordBatch) error
	Flush() error
	Close() error
}

// NewWriter returns a writer of batches with the given schema, whose fields may have any Arrow type.
func NewWriter(out io.Writer, schema *arrow.Schema, o WriterOptions) (*Writer, error) {
	if out == nil || schema == nil {
		return nil, fault.Invalidf("a writer needs a destination and a schema")
	}
	columns := make([]output.Column, schema.NumFields())
	for i, f := range schema.Fields() {
		columns[i] = output.Column{Name: f.Name, Type: cast.Natural(f)}
	}
	w := &Writer{schema: schema}
	switch o.Format {
	case "", CSV:
		w.encoder = newCasting(output.NewCSV(out, columns), columns)
	case JSONL:
		w.encoder = newCasting(output.NewJSONLines(out, columns), columns)
	case JSON:
		w.encoder = newCasting(output.NewJSON(out, columns), columns)
	case Spreadsheet:
		w.encoder = newCasting(output.NewSpreadsheet(out, columns), columns)
	case Table:
		w.encoder = newCasting(output.NewTable(out, columns, o.Width), columns)
	case Parquet:
		w.encoder = newCasting(newParquetFile(out, columns), columns)
	case Arrow:
		buffer := bufio.NewWriterSize(out, 64<<10)
		w.encoder = &arrowStream{ipc.NewWriter(buffer, ipc.WithSchema(schema)), buffer, schema}
	default:
		return nil, fault.Invalidf("rows cannot be written as %q; the formats are table, csv, jsonl, json, parquet, arrow and spreadsheet", o.Format)
	}
	return w, nil
}

// Write adds a batch's rows. The caller still owns the batch.
func (w *Writer) Write(batch arrow.RecordBatch) error {
	if w.err != nil {
		return w.err
	}
	if err := w.check(batch); err != nil || batch.NumRows() == 0 {
		return err
	}
	w.err = w.encoder.Write(batch)
	return w.err
}

func (w *Writer) check(batch arrow.RecordBatch) error {
	if row, ok := batch.(*rowcache.Row); ok && row.Schema() == w.schema {
		return nil
	}
	if batch == nil || int(batch.NumCols()) != w.schema.NumFields() {
		return fault.Invalidf("the writer takes batches of %d columns", w.schema.NumFields())
	}
	for i, a := range batch.Columns() {
		if f := w.schema.Field(i); !arrow.TypeEqual(a.DataType(), f.Type) {
			return fault.Invalidf("column %q is %s in the batch and %s in the writer's schema", f.Name, a.DataType(), f.Type)
		}
	}
	return nil
}

// Flush passes on all rows so far, for a reader that follows the output. It does nothing for Parquet, which
// can be read only once it is closed.
func (w *Writer) Flush() error {
	if w.err == nil {
		w.err = w.encoder.Flush()
	}
	return w.err
}

var errWriterClosed = fault.Errorf(fault.ErrClosed, "the writer is closed")

// Close completes the output, even if it has no rows. It does not close the destination, and is safe to repeat.
func (w *Writer) Close() error {
	if w.err == nil {
		if w.err = w.encoder.Close(); w.err == nil {
			w.err = errWriterClosed
		}
	}
	if errors.Is(w.err, errWriterClosed) {
		return nil
	}
	return w.err
}

type vectorEncoder interface {
	Write(*column.Batch) error
	Flush() error
	Close() error
}

// casting converts each batch to tarn's column types, for an encoder that knows only those.
type casting struct {
	vectorEncoder
	columns []output.Column
	row     column.Batch // borrows the result of a Get
}

func newCasting(e vectorEncoder, columns []output.Column) *casting {
	return &casting{vectorEncoder: e, columns: columns}
}

// borrow makes t.row the result of a Get, whose Arrow arrays would cost more than its lookup. It reports false if that needs a cast.
func (t *casting) borrow(row *rowcache.Row) bool {
	for len(t.row.Columns) < len(t.columns) {
		t.row.Rows, t.row.Columns = 1, append(t.row.Columns, new(column.Vector))
	}
	for i, v := range t.row.Columns {
		row.Borrow(v, i)
		if v.Type != t.columns[i].Type {
			return false
		}
	}
	return true
}

func (t *casting) Write(batch arrow.RecordBatch) error {
	if row, ok := batch.(*rowcache.Row); ok && t.borrow(row) {
		return t.vectorEncoder.Write(&t.row)
	}
	b := column.Batch{Rows: int(batch.NumRows()), Columns: make([]*column.Vector, len(t.columns))}
	for i, c := range t.columns {
		v, err := cast.Field(batch.Schema().Field(i), batch.Column(i), c.Type, false)
		if err != nil {
			return err
		}
		b.Columns[i] = v
	}
	return t.vectorEncoder.Write(&b)
}

type parquetFile struct{ *parquet.Writer }

func newParquetFile(out io.Writer, columns []output.Column) parquetFile {
	stored := make([]parquet.Column, len(columns))
	for i, c := range columns {
		stored[i] = parquet.Column{Name: c.Name, Type: c.Type}
	}
	return parquetFile{parquet.NewWriter(out, stored, runtime.GOMAXPROCS(0))}
}

func (p parquetFile) Write(b *column.Batch) error { return p.Writer.Write(b.Columns) }
func (parquetFile) Flush() error                  { return nil }

type arrowStream struct {
	*ipc.Writer
	buffer *bufio.Writer
	unsent *arrow.Schema // nil once a batch has brought it
}

// Write first cuts each column of one of tarn's types down to its own values. Arrow's writer would also store what lies
// in the slots of NULLs, and pad a slice with the rows that follow it.
func (a *arrowStream) Write(batch arrow.RecordBatch) error {
	arrays := slices.Clone(batch.Columns())
	for i, values := range arrays {
		f := batch.Schema().Field(i)
		switch t := cast.Natural(f); {
		case !arrow.TypeEqual(values.DataType(), t.Arrow()):
		case t.IsNested():
			v, err := cast.Field(f, values, t, false)
			if err != nil {
				return err
			}
			arrays[i] = v.View(values.DataType())
		default:
			arrays[i] = column.Borrow(values, t).View(values.DataType())
		}
	}
	cut := array.NewRecordBatch(batch.Schema(), arrays, batch.NumRows())
	defer cut.Release()
	a.unsent = nil
	return a.Writer.Write(cut)
}

// Flush sends an empty batch if there was none, since a reader cannot open the stream without its schema.
func (a *arrowStream) Flush() error {
	if a.unsent != nil {
		if err := a.Write(array.NewRecordBuilder(memory.DefaultAllocator, a.unsent).NewRecordBatch()); err != nil {
			return err
		}
	}
	return a.buffer.Flush()
}

func (a *arrowStream) Close() error {
	if err := a.Writer.Close(); err != nil {
		return err
	}
	return a.buffer.Flush()
}
