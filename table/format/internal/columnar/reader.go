package columnar

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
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
	"github.com/tarnlake/tarn/table/format/internal/parquetfile"
	"github.com/tarnlake/tarn/table/format/internal/source"
	"github.com/tarnlake/tarn/table/format/internal/target"
)

// Reader reads files of one format.
type Reader struct {
	Parquet bool         // or else Arrow
	Text    text.Options // for strings. Its Zone also converts between times with a zone and without
	Nulls   []string
	Threads int
	Units   map[string]arrow.TimeUnit // of the durations whose counts the files so far gave each column

	leaveOut map[string]func(path []byte) // for each column of the file being read; see text.Parser
}

// file is an open file of either format.
type file interface {
	// Fields returns the file's columns, each in the column type that holds its values best.
	Fields() []arrow.Field
	// ExactType returns the type that a column has if exact types are asked for, or the zero Type if that is its field's.
	// Next gives values of that type to a target that has it, or if it is nested, to any nested target.
	ExactType(column int) schema.Type
	// IsText tells a column that is stored as text or bytes from one that only becomes text, as a long decimal does.
	IsText(column int) bool
	// Rows returns how many rows the file says it has, or 0.
	Rows() int64
	// Next returns the next rows, or io.EOF. There is a target for each field. A *fault.Row counts from the batch
	// that was due. After an error, only Close may be called.
	Next(targets []target.Column) (arrow.RecordBatch, error)
	// Close frees what Next has taken.
	Close()
}

func (r Reader) open(s *source.Stream) (f file, err error) {
	if r.Parquet || startsArrowFile(s) {
		var section *io.SectionReader
		if section, err = s.Section(); err != nil {
			return nil, err
		}
		if r.Parquet {
			f, err = parquetfile.Open(section, r.Threads)
		} else {
			f, err = openArrowFile(section)
		}
	} else {
		f, err = openArrowStream(s)
	}
	if err != nil {
		return nil, withFileName(s, err)
	}
	return f, nil
}

func startsArrowFile(s *source.Stream) bool {
	head, _ := s.Peek(len(arrowFileMagic), source.Forever, func([]byte) bool { return false }) // the next read meets any error again
	return bytes.HasPrefix(head, []byte(arrowFileMagic))
}

// withFileName puts the file's name before an error, unless that is the stream's own and has it already.
func withFileName(s *source.Stream, err error) error {
	if s.FailedWith(err) {
		return err
	}
	return fmt.Errorf("%s: %w", s.File.Name, err)
}

// declare adds a file's columns, but for the reserved ones.
func declare(f file, columns *infer.Columns) {
	var names []string
	var types []schema.Type
	durations := durationsOf(f)
	for i, field := range f.Fields() {
		t := cast.Natural(field)
		if exact := f.ExactType(i); columns.Known.ExactTypes || exact.IsNested() {
			t = cmp.Or(exact, t)
		}
		if _, ok := durations[field.Name]; ok {
			t = schema.Of(schema.String)
		} else if schema.IsUntyped(field) {
			t = schema.Type{}
		}
		if !schema.Reserved(field.Name) {
			names, types = append(names, field.Name), append(types, t)
		}
	}
	columns.Declare(names, types)
}

// Describe adds the columns of s to columns.
func (r Reader) Describe(s *source.Stream, columns *infer.Columns) error {
	f, err := r.open(s)
	if err == nil {
		declare(f, columns)
	}
	return err
}

// Rows returns how many rows s says that it has, or 0.
func (r Reader) Rows(s *source.Stream) int64 {
	f, err := r.open(s)
	if err != nil {
		return 0
	}
	return f.Rows()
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
	columns, err := bind(f, t, s.File)
	if err != nil {
		return withFileName(s, err)
	}
	durations := durationsOf(f)
	for i, field := range f.Fields() {
		if unit, ok := durations[field.Name]; ok && columns[i].Name != leftOut {
			if err := r.checkUnit(s.File.Name, columns[i], unit, t); err != nil {
				return withFileName(s, err)
			}
		}
	}
	r.leaveOut = map[string]func([]byte){}
	for _, c := range columns {
		r.leaveOut[c.Name] = t.LeaveOut(c.Name, func(path string) { t.Warnings.LeftOut(s.File.Name, path) })
	}
	origin := target.Origin{File: s.File.Name, Unit: "row", First: 1}
	defer f.Close()
	for s.Canceled() == nil {
		record, err := f.Next(columns)
		if err == nil {
			record, err = r.convertBatch(record, columns, f.IsText, durations)
		}
		from := origin
		if record != nil {
			record = withConstants(record, t)
			origin.First += record.NumRows()
			if !yield(target.Batch{Record: record, Origin: from}, nil) {
				return nil
			}
		}
		switch bad, isRow := errors.AsType[*fault.Row](err); {
		case isRow:
			return from.Locate(bad.Row, bad.Column, bad.Err)
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return withFileName(s, err)
		}
	}
	return s.Canceled()
}

// leftOut is the name that bind gives a column that goes nowhere.
const leftOut = ""

// bind returns the table's column for each of the file's. A reserved one keeps its name and its type.
func bind(f file, t *target.Target, from *source.File) (columns []target.Column, err error) {
	if t.Evolve && !from.Regular() { // Describe has seen a regular file
		evolved := infer.NewColumns(t)
		declare(f, evolved)
		if t, err = evolved.Target(); err != nil {
			return nil, err
		}
	}
	fields := f.Fields()
	if t.OpColumn != "" && !slices.ContainsFunc(fields, func(f arrow.Field) bool { return t.IsOp(f.Name) }) {
		return nil, t.NoOp()
	}
	known := slices.ContainsFunc(fields, func(f arrow.Field) bool { return t.Find(f.Name) >= 0 })
	var unknown []string
	for _, field := range fields {
		c := target.Column{Name: field.Name, Type: cast.Natural(field)}
		switch i := t.Find(field.Name); {
		case i >= 0:
			c = t.Columns[i]
		case i == target.Op:
			c.Name = change.OpField
		case i == target.Ignored:
			c.Name = leftOut
		case schema.Reserved(field.Name):
		case t.IgnoreUnknown && known:
			c.Name, unknown = leftOut, append(unknown, field.Name)
		default:
			return nil, t.NoColumn(field.Name)
		}
		if c.Name != leftOut && slices.ContainsFunc(columns, func(other target.Column) bool { return other.Name == c.Name }) {
			return nil, fault.Invalidf("it has column %.255q twice; remove or rename one", c.Name)
		}
		columns = append(columns, c)
	}
	t.Warnings.LeftOut(from.Name, unknown...)
	return columns, nil
}
