package columnar

import (
	"errors"
	"io"
	"iter"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
	"github.com/tarnlake/tarn/table/format/internal/infer"
	"github.com/tarnlake/tarn/table/format/internal/source"
	"github.com/tarnlake/tarn/table/format/internal/target"
)

// Reader reads files of one format.
type Reader struct {
	Parquet bool         // or else Arrow
	Text    text.Options // for strings; its Zone is also that in which times with a zone and without convert
	Nulls   []string
	Threads int
}

// Describe adds the columns of s to columns.
func (r Reader) Describe(s *source.Stream, columns *infer.Columns) error {
	f, err := r.open(s)
	if err == nil {
		f.declare(columns)
	}
	return err
}

// Rows returns how many rows s says that it has, or 0.
func (r Reader) Rows(s *source.Stream) int64 {
	f, err := r.open(s)
	if err != nil {
		return 0
	}
	return f.rows
}

// Read yields the rows of s, and any error after the batches that precede it.
func (r Reader) Read(s *source.Stream, t *target.Target) iter.Seq2[target.Batch, error] {
	return func(yield func(target.Batch, error) bool) {
		if err := r.read(s, t, yield); err != nil {
			yield(target.Batch{}, err)
		}
	}
}

func (r Reader) read(s *source.Stream, t *target.Target, yield func(target.Batch, error) bool) error {
	f, err := r.open(s)
	if err != nil {
		return err
	}
	columns, err := f.bind(t, s.File.Regular())
	if err != nil {
		return named(s, err)
	}
	next, origin := f.start(columns), target.Origin{File: s.File.Name, Unit: "row", First: 1}
	defer f.stop()
	for s.Canceled() == nil {
		record, err := next()
		if err == nil {
			record, err = r.conform(record, columns, f.isText)
		}
		from := origin
		if record != nil {
			record = withConstants(record, t)
			if origin.First += record.NumRows(); !yield(target.Batch{Record: record, Origin: from}, nil) {
				return nil
			}
		}
		switch bad, isRow := errors.AsType[*fault.Row](err); {
		case isRow:
			return from.Locate(bad.Row, bad.Column, bad.Err)
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return named(s, err)
		}
	}
	return s.Canceled()
}

// bind returns the table's column for each of the file's. A reserved one keeps its name and its type.
func (f *file) bind(t *target.Target, surveyed bool) (columns []target.Column, err error) {
	if t.Evolve && !surveyed {
		evolved := infer.NewColumns(t)
		f.declare(evolved)
		if t, err = evolved.Target(); err != nil {
			return nil, err
		}
	}
	for _, field := range f.fields {
		c := target.Column{Name: field.Name, Type: cast.Natural(field)}
		switch i := t.Find(field.Name); {
		case i >= 0:
			c = t.Columns[i]
		case i == target.Op:
			c.Name = change.OpField
		case i == target.Ignored:
			c.Name = change.CommitField
		case !schema.Reserved(field.Name):
			return nil, t.NoColumn(field.Name)
		}
		if slices.ContainsFunc(columns, func(other target.Column) bool { return other.Name == c.Name }) {
			return nil, fault.Invalidf("it has column %.255q twice; remove or rename one", c.Name)
		}
		columns = append(columns, c)
	}
	return columns, nil
}

func schemaOf(columns []target.Column) *arrow.Schema {
	fields := make([]arrow.Field, len(columns))
	for i, c := range columns {
		fields[i] = c.Type.Field(c.Name)
	}
	return arrow.NewSchema(fields, nil)
}
