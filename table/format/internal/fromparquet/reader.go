package fromparquet

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/parquet-go/format"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
)

const (
	batchRows = 64 << 10
	// parallelValues is the least work for which a batch's columns are shared among goroutines.
	parallelValues = 16 << 10
)

// Column asks for one of a file's columns.
type Column struct {
	Index  int  // in Fields
	Exact  bool // refuse digits finer than a microsecond
	Binary bool // it is bound for a binary column, so a UUID stays 16 bytes
}

// columnReader decodes one column.
type columnReader interface {
	start(*format.RowGroup) error
	// read appends at least one row to dst, and up to most.
	read(dst *column.Vector, most int) error
}

// stream is one column of a Reader.
type stream struct {
	source  columnReader
	name    string
	stored  schema.Type
	meaning meaning
	exact   bool
	pending *column.Vector // rows decoded and not yet handed out
	size    int            // of the last batch's values, as a guess at the next
	ready   *column.Vector
	err     error
}

// Reader reads some of a file's columns, in batches.
type Reader struct {
	schema      *arrow.Schema
	streams     []*stream
	groups      []format.RowGroup // those not yet begun
	left        int64             // rows of the current one
	threads     int
	batchRows   int
	columnBytes int // a batch ends where a column's values pass this
}

// NewReader returns a reader whose batches take about batchBytes, decoded by up to threads goroutines.
func (f *File) NewReader(columns []Column, threads, batchBytes int) *Reader {
	r := &Reader{groups: f.groups, threads: threads}
	fields, rowBytes, varying := make([]arrow.Field, len(columns)), 1, 1
	for i, c := range columns {
		n := f.columns[c.Index]
		s := &stream{name: n.name, exact: c.Exact}
		if n.kind == leafNode {
			leaf := newLeafReader(f, n.leaf)
			s.source, s.stored, s.meaning = &flatColumn{leaf: leaf}, leaf.stored, n.leaf.meaning
		} else {
			s.source, s.stored, s.meaning.typ = newNestedColumn(f, n), schema.Of(schema.JSON), schema.Of(schema.JSON)
		}
		if s.meaning.uuid && c.Binary {
			s.meaning = meaning{typ: s.stored}
		}
		if rowBytes += max(4, s.meaning.typ.Width()); s.stored.Width() == 0 {
			varying++
		}
		r.streams, fields[i] = append(r.streams, s), s.meaning.typ.Field(n.name)
	}
	r.schema, r.batchRows, r.columnBytes = arrow.NewSchema(fields, nil), max(1, min(batchRows, batchBytes/rowBytes)), batchBytes/varying
	return r
}

// Next returns the next rows, which the caller releases, or io.EOF. A *fault.Row counts from the batch that
// was due. After an error the reader must not be used.
func (r *Reader) Next() (arrow.RecordBatch, error) {
	var begun *format.RowGroup
	if r.left == 0 {
		if len(r.groups) == 0 {
			return nil, io.EOF
		}
		begun, r.groups = &r.groups[0], r.groups[1:]
		r.left = begun.NumRows
	}
	rows := int(min(r.left, int64(r.batchRows)))
	if err := r.each(rows, func(s *stream) error { return s.fill(begun, rows, r.columnBytes) }); err != nil {
		return nil, err
	}
	for _, s := range r.streams {
		rows = min(rows, s.pending.Len)
	}
	if err := r.each(rows, func(s *stream) error { return s.take(rows) }); err != nil {
		return nil, err
	}
	r.left -= int64(rows)
	batch := column.Batch{Rows: rows}
	for _, s := range r.streams {
		batch.Columns = append(batch.Columns, s.ready)
	}
	return batch.ToArrow(r.schema), nil
}

// each runs work for all columns, and returns the error of the first that has one. The largest go first, so
// that the goroutines finish together.
func (r *Reader) each(rows int, work func(*stream) error) error {
	queue := slices.SortedFunc(slices.Values(r.streams), func(a, b *stream) int { return cmp.Compare(b.size, a.size) })
	var next atomic.Int64
	drain := func() {
		for i := next.Add(1) - 1; i < int64(len(queue)); i = next.Add(1) - 1 {
			queue[i].run(work)
		}
	}
	var others sync.WaitGroup
	for range min(r.threads, len(queue), rows*len(queue)/parallelValues) - 1 {
		others.Go(drain)
	}
	drain()
	others.Wait()
	for _, s := range r.streams {
		if bad, ok := errors.AsType[*fault.Row](s.err); ok {
			bad.Column = s.name
			return bad
		} else if s.err != nil {
			return fmt.Errorf("column %q: %w", s.name, s.err)
		}
	}
	return nil
}

func (s *stream) run(work func(*stream) error) {
	defer contain(&s.err)
	s.err = work(s)
}

// fill decodes until the given rows are pending, or at least one and the given bytes. begun, if not nil, is
// the row group that they start.
func (s *stream) fill(begun *format.RowGroup, rows, bytes int) error {
	if begun != nil {
		if err := s.source.start(begun); err != nil {
			return err
		}
	}
	if s.pending == nil {
		s.pending = column.Get(s.stored)
		s.pending.Reserve(rows, s.size+s.size/16)
	}
	for v := s.pending; v.Len < rows && (v.Len == 0 || s.stored.Width() > 0 || len(v.Data) < bytes); {
		if err := s.source.read(v, rows-v.Len); err != nil {
			return err
		}
	}
	return nil
}

// take makes the first pending rows ready.
func (s *stream) take(rows int) (err error) {
	v := s.pending
	if s.pending = nil; rows < v.Len {
		s.pending = column.Get(s.stored)
		s.pending.AppendRange(v, rows, v.Len)
		v.Truncate(rows)
	}
	s.size = len(v.Data)
	s.ready, err = s.meaning.apply(v, s.exact)
	return err
}
