package columnar

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table/format/internal/fromarrow"
	"github.com/tarnlake/tarn/table/format/internal/fromparquet"
	"github.com/tarnlake/tarn/table/format/internal/infer"
	"github.com/tarnlake/tarn/table/format/internal/source"
	"github.com/tarnlake/tarn/table/format/internal/target"
)

// batchBytes is about how large a batch of Parquet is.
const batchBytes = 8 << 20

// file is an open file of either format.
type file struct {
	fields []arrow.Field
	rows   int64 // 0 if the file does not say
	// isText tells the columns that the file has as text or bytes from those that only become text, as a long decimal does.
	isText func(column int) bool
	// start returns a function that gives each batch, and then io.EOF. There is a column for each field.
	start func([]target.Column) func() (arrow.RecordBatch, error)
	// stop frees what start has led to.
	stop func()
}

func (r Reader) open(s *source.Stream) (*file, error) {
	if r.Parquet {
		return r.openParquet(s)
	}
	return openArrow(s)
}

func (r Reader) openParquet(s *source.Stream) (*file, error) {
	section, err := s.Section()
	if err != nil {
		return nil, err
	}
	f, err := fromparquet.Open(section, section.Size())
	if err != nil {
		return nil, named(s, err)
	}
	return &file{fields: f.Fields(), rows: f.Rows(), isText: f.IsText, stop: f.Close, start: func(columns []target.Column) func() (arrow.RecordBatch, error) {
		asked := make([]fromparquet.Column, len(columns))
		for i, c := range columns {
			asked[i] = fromparquet.Column{Index: i, Exact: c.Exact, Binary: c.Type.Kind == schema.Binary}
		}
		return f.NewReader(asked, r.Threads, batchBytes).Next
	}}, nil
}

func openArrow(s *source.Stream) (*file, error) {
	const magic = fromarrow.FileMagic
	var r *fromarrow.Reader
	head, _ := s.Peek(len(magic), source.Forever, func([]byte) bool { return false }) // the next read meets any error again
	if len(head) >= len(magic) && string(head[:len(magic)]) == magic {
		section, err := s.Section()
		if err != nil {
			return nil, err
		}
		if r, err = fromarrow.OpenFile(section, section.Size()); err != nil {
			return nil, named(s, err)
		}
	} else {
		var err error
		if r, err = fromarrow.OpenStream(s); err != nil {
			return nil, named(s, err)
		}
	}
	fields := r.Fields()
	return &file{fields: fields, isText: r.IsText, stop: func() {}, start: func(columns []target.Column) func() (arrow.RecordBatch, error) {
		asked := make([]fromarrow.Column, len(columns))
		for i, c := range columns {
			asked[i] = fromarrow.Column{Index: i, Exact: c.Exact, Type: cast.Natural(fields[i])}
			if c.Type.Kind == schema.Binary && asked[i].Type.Kind == schema.String {
				asked[i].Type = c.Type // a UUID stays 16 bytes
			}
		}
		return func() (arrow.RecordBatch, error) { return r.Next(asked) }
	}}, nil
}

func (f *file) declare(columns *infer.Columns) {
	var names []string
	var types []schema.Type
	for _, field := range f.fields {
		if !schema.Reserved(field.Name) {
			names, types = append(names, field.Name), append(types, cast.Natural(field))
		}
	}
	columns.Declare(names, types)
}

// named puts the file's name before an error, unless that is the stream's own and has it already.
func named(s *source.Stream, err error) error {
	if s.FailedWith(err) {
		return err
	}
	return fmt.Errorf("%s: %w", s.File.Name, err)
}
