package fromarrow

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/internal/schema"
)

// Column asks for one of the input's columns.
type Column struct {
	Index int // in Fields
	Type  schema.Type
	Exact bool // refuse digits finer than a microsecond
}

// Reader reads the batches of a stream or a file.
type Reader struct {
	schema  *arrow.Schema
	read    func() (arrow.RecordBatch, error)
	memory  *allocator
	current arrow.RecordBatch
	step    int64 // how many of its rows are expanded at a time
	done    int64 // rows of current
}

func newReader(s *arrow.Schema, memory *allocator, read func() (arrow.RecordBatch, error)) (*Reader, error) {
	if n := s.NumFields(); n == 0 || n > limit.Columns {
		return nil, fault.Invalidf("the Arrow data has %d columns; a table has 1 to %d", n, limit.Columns)
	}
	return &Reader{schema: s, read: read, memory: memory}, nil
}

// Fields returns the input's columns, each in the column type that holds its values best.
func (r *Reader) Fields() []arrow.Field {
	fields := r.schema.Fields()
	for i, f := range fields {
		fields[i] = cast.Natural(f).Field(f.Name)
	}
	return fields
}

// IsText reports whether a column holds strings or bytes that stand for nothing else.
func (r *Reader) IsText(column int) bool {
	for t := r.schema.Field(column).Type; ; {
		switch inner := t.(type) {
		case *arrow.DictionaryType:
			t = inner.ValueType
		case *arrow.RunEndEncodedType:
			t = inner.Encoded()
		case arrow.BinaryDataType, *arrow.FixedSizeBinaryType:
			return cast.Natural(r.schema.Field(column)).Kind != schema.JSON
		default:
			return false
		}
	}
}

// Next returns the next rows, or io.EOF. A *fault.Row counts from the batch that was due. After an error the
// reader must not be used.
func (r *Reader) Next(columns []Column) (_ arrow.RecordBatch, err error) {
	defer contain(&err)
	for r.current == nil || r.done == r.current.NumRows() {
		r.memory.taken = 0
		if r.current, err = r.read(); err != nil {
			return nil, err
		}
		if r.done = 0; r.current.NumRows() < 0 || r.current.NumRows() > math.MaxInt32 {
			return nil, damaged("a batch claims an impossible number of rows")
		}
		shared := 0
		for _, values := range r.current.Columns() {
			shared += 8 + r.memory.admit(values)
		}
		r.step = int64(max(1, min(batchRows, batchBytes/shared)))
	}
	from, to := r.done, min(r.done+r.step, r.current.NumRows())
	fields, arrays := make([]arrow.Field, len(columns)), make([]arrow.Array, len(columns))
	for i, c := range columns {
		fields[i] = c.Type.Field(r.schema.Field(c.Index).Name)
		// Nothing here is released, so what the vector borrows stays valid for as long as it is referred to.
		v, err := cast.Field(r.schema.Field(c.Index), array.NewSlice(r.current.Column(c.Index), from, to), c.Type, c.Exact)
		if err != nil {
			return nil, err
		}
		arrays[i] = v.View(fields[i].Type)
	}
	r.done = to
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, to-from), nil
}

func damaged(cause any) error { return fault.Invalidf("the Arrow data is damaged: %v", cause) }

// contain turns a panic, which is how FlatBuffers and arrow-go report malformed bytes, into an error.
func contain(err *error) {
	if cause := recover(); cause != nil {
		*err = damaged(cause)
	}
}
