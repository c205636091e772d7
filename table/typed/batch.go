package typed

import (
	"errors"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/rowcache"
)

// chunkRows is how many structs are converted together, a column at a time. It is small enough for them to stay in
// the processor's cache. A chunk's strings share one allocation, so it also bounds what one kept string retains.
const chunkRows = 256

// structs is a slice of the caller's struct type, with that type erased.
type structs struct {
	first unsafe.Pointer
	size  uintptr
	n     int
}

func structsOf[T any](rows []T) structs {
	return structs{unsafe.Pointer(unsafe.SliceData(rows)), unsafe.Sizeof(*new(T)), len(rows)}
}

// addresses appends the addresses of the structs in [from, to).
func (s structs) addresses(dst []unsafe.Pointer, from, to int) []unsafe.Pointer {
	for i := from; i < to; i++ {
		dst = append(dst, unsafe.Add(s.first, uintptr(i)*s.size))
	}
	return dst
}

// builder gathers vectors into a batch.
type builder struct {
	fields []arrow.Field
	batch  column.Batch
}

func (b *builder) add(name string, v *column.Vector) {
	b.fields, b.batch.Columns = append(b.fields, v.Type.Field(name)), append(b.batch.Columns, v)
}

func (b *builder) finish(rows int, deletes bool) arrow.RecordBatch {
	if deletes {
		ops := column.Get(schema.Of(schema.String))
		for range rows {
			ops.AppendBytes([]byte(change.Delete.String()))
		}
		b.add(change.OpField, ops)
	}
	b.batch.Rows = rows
	return b.batch.ToArrow(arrow.NewSchema(b.fields, nil))
}

// encode returns a batch in the types nearest to the fields' own, which the table casts to its columns'.
func encode(rows structs, columns []*mappedField, deletes bool) (arrow.RecordBatch, error) {
	var b builder
	for _, c := range columns {
		v := column.Get(c.codec.typ)
		v.Reserve(rows.n, 0)
		b.add(c.name, v)
	}
	values := make([]unsafe.Pointer, 0, min(rows.n, chunkRows))
	for at := 0; at < rows.n; at += chunkRows {
		for i, c := range columns {
			v := b.batch.Columns[i]
			values = rows.addresses(values[:0], at, min(at+chunkRows, rows.n))
			c.path.find(values)
			if err := c.codec.encode(v, values); err != nil {
				return nil, &table.RowError{Row: v.Len, Column: c.name, Err: err}
			}
		}
	}
	return b.finish(rows.n, deletes), nil
}

// decoder fills structs from one batch.
type decoder struct {
	columns []*mappedField
	vectors []*column.Vector
	values  []unsafe.Pointer
}

func (m *mapping) decoder(batch arrow.RecordBatch) (*decoder, error) {
	if batch == nil {
		return nil, fault.Invalidf("the batch is nil")
	}
	n := int(batch.NumCols())
	d := &decoder{columns: make([]*mappedField, 0, n), vectors: make([]*column.Vector, 0, n)}
	for i, a := range batch.Columns() {
		c := m.byName[batch.ColumnName(i)]
		if c == nil {
			continue
		}
		v, err := vectorOf(batch.Schema().Field(i), a, c.codec.typ)
		if err != nil {
			return nil, c.cannotHold(err)
		}
		d.columns, d.vectors = append(d.columns, c), append(d.vectors, v)
	}
	return d, nil
}

func vectorOf(f arrow.Field, a arrow.Array, t schema.Type) (*column.Vector, error) {
	if !t.IsNested() && arrow.TypeEqual(a.DataType(), t.Arrow()) {
		return column.Borrow(a, t), nil
	}
	own := cast.Natural(f)
	if !own.IsNested() || !t.IsNested() {
		own = t
	}
	v, err := cast.Field(f, a, own, false)
	if err == nil && own != t { // a struct may have only some of the fields
		v, err = cast.Vector(cast.KnownFields(v, t, func([]byte) {}), t, false)
	}
	if bad, ok := errors.AsType[*fault.Row](err); ok {
		return nil, bad.Err
	}
	return v, err
}

// decode fills rows, which are zero, from the batch's rows from the given one on.
func (d *decoder) decode(rows structs, from int) error {
	for i, c := range d.columns {
		v := d.vectors[i]
		d.values = rows.addresses(d.values[:0], 0, rows.n)
		for row := 0; v.HasNulls() && row < rows.n; row++ {
			if v.IsNull(from + row) {
				d.values[row] = nil
			}
		}
		c.path.allocate(d.values)
		if err := c.codec.decode(d.values, v, from); err != nil {
			return c.cannotHold(err)
		}
	}
	return nil
}

// decodeRow fills one struct, which is zero, from a row of all the mapping's columns. Unlike a decoder, it needs no Arrow
// array for a value that has its field's type.
func (m *mapping) decodeRow(to structs, row *rowcache.Row) error {
	scratch := new(struct {
		vector  column.Vector
		address [1]unsafe.Pointer
	})
	for i, c := range m.columns {
		v := &scratch.vector
		row.Borrow(v, i)
		if v.Type != c.codec.typ {
			var err error
			if v, err = vectorOf(v.Type.Field(c.name), row.Column(i), c.codec.typ); err != nil {
				return c.cannotHold(err)
			}
		}
		scratch.address[0] = to.first
		if v.IsNull(0) {
			scratch.address[0] = nil
		}
		c.path.allocate(scratch.address[:])
		if err := c.codec.decode(scratch.address[:], v, 0); err != nil {
			return c.cannotHold(err)
		}
	}
	return nil
}

func (c *mappedField) cannotHold(err error) error {
	return fault.Invalidf("field %s (%s) cannot hold a value of column %q: %w", c.goName, c.goType, c.name, err)
}
