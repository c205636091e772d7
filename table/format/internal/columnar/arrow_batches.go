package columnar

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table/format/internal/target"
)

// arrowReader reads the batches of a stream or a file.
type arrowReader struct {
	schema  *arrow.Schema
	read    func() (arrow.RecordBatch, error)
	memory  *allocator
	current arrow.RecordBatch
	step    int64 // how many of its rows are expanded at a time
	done    int64 // rows of current
}

func newArrowReader(s *arrow.Schema, memory *allocator, read func() (arrow.RecordBatch, error)) (*arrowReader, error) {
	if n := s.NumFields(); n == 0 || n > limit.Columns {
		return nil, fault.Invalidf("the Arrow data has %d columns; a table has 1 to %d", n, limit.Columns)
	}
	return &arrowReader{schema: s, read: read, memory: memory}, nil
}

func (r *arrowReader) Rows() int64 { return 0 }

func (r *arrowReader) Close() {}

func (r *arrowReader) Fields() []arrow.Field {
	fields := r.schema.Fields()
	for i, f := range fields {
		switch {
		case valueType(f.Type).ID() == arrow.NULL:
			fields[i] = schema.UntypedField(f.Name)
		case r.ExactType(i).IsNested():
			fields[i] = schema.Of(schema.JSON).Field(f.Name)
		case r.ExactType(i).Kind != 0:
			fields[i] = schema.Of(schema.String).Field(f.Name)
		default:
			fields[i] = cast.Natural(f).Field(f.Name)
		}
	}
	return fields
}

func (r *arrowReader) ExactType(column int) schema.Type {
	if t, _ := schema.TypeFor(r.schema.Field(column), true); t.Kind == schema.UUID || t.Kind == schema.Time || t.IsNested() {
		return t
	}
	return schema.Type{}
}

func (r *arrowReader) IsText(column int) bool {
	switch f := r.schema.Field(column); valueType(f.Type).(type) {
	case arrow.BinaryDataType, *arrow.FixedSizeBinaryType:
		return cast.Natural(f).Kind != schema.JSON
	}
	return false
}

func (r *arrowReader) Next(targets []target.Column) (_ arrow.RecordBatch, err error) {
	defer recoverDamage(&err)
	for r.current == nil || r.done == r.current.NumRows() {
		r.memory.charged = 0
		if r.current, err = r.read(); err != nil {
			return nil, err
		}
		r.done = 0
		if r.current.NumRows() < 0 || r.current.NumRows() > math.MaxInt32 {
			return nil, damagedArrow("a batch claims an impossible number of rows")
		}
		shared := 0
		for _, values := range r.current.Columns() {
			shared += 8 + r.memory.chargeNested(values)
		}
		r.step = int64(max(1, min(batchRows, batchBytes/shared)))
	}
	from, to := r.done, min(r.done+r.step, r.current.NumRows())
	fields, arrays := r.Fields(), make([]arrow.Array, len(targets))
	for i, c := range targets {
		if c.Name == leftOut {
			fields[i].Type, arrays[i] = arrow.Null, array.NewNull(int(to-from))
			continue
		}
		t := cast.Natural(fields[i])
		if exact := r.ExactType(i); exact.IsNested() && c.Type.IsNested() {
			t, fields[i] = exact, exact.Field(fields[i].Name)
		} else if c.Type == exact || c.Type.Kind == schema.Binary && t.Kind == schema.String { // a UUID stays 16 bytes
			t, fields[i] = c.Type, c.Type.Field(fields[i].Name)
		}
		// Nothing here is released, so what the vector borrows stays valid for as long as it is referred to.
		v, err := cast.Field(r.schema.Field(i), array.NewSlice(r.current.Column(i), from, to), t, c.Exact)
		if err != nil {
			return nil, err
		}
		arrays[i] = v.View(fields[i].Type)
	}
	r.done = to
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, to-from), nil
}

func damagedArrow(cause any) error { return fault.Invalidf("the Arrow data is damaged: %v", cause) }

// recoverDamage turns a panic, which is how FlatBuffers and arrow-go report malformed bytes, into an error.
func recoverDamage(err *error) {
	if cause := recover(); cause != nil {
		*err = damagedArrow(cause)
	}
}
