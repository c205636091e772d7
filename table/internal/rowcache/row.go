package rowcache

import (
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
)

// Row is the result of a Get: a batch of one row. It has all its values, but makes the Arrow array of a column only when
// that is first asked for, since an array is many times the size of its one value.
//
// Callers share a row through the cache, so it belongs to the garbage collector, and one caller's Release must not free
// it under another.
type Row struct {
	projection *Projection
	data       []byte // the values, each at a multiple of align; a string follows its two offsets
	cells      []cell
	nested     map[int]*column.Vector        // the values of nested columns, which are not in data
	all        atomic.Pointer[[]arrow.Array] // the result of Columns, once it was called
}

type cell struct {
	array atomic.Pointer[arrow.Array]
	place uint32 // in data, in units of align
	null  bool
}

const (
	align       = 8
	offsetsSize = 8
	// arrayBytes is roughly what Arrow's structures take for one column.
	arrayBytes = 448
)

// newRow copies the one row of a batch, whose vectors are pooled and may be far larger than it.
func newRow(p *Projection, batch *column.Batch) *Row {
	r, size := &Row{projection: p, cells: make([]cell, len(batch.Columns))}, 0
	for i, v := range batch.Columns {
		r.cells[i].place, r.cells[i].null = uint32(size/align), v.IsNull(0)
		if v.Type.IsNested() {
			r.keepNested(i, v)
			continue
		}
		size += (4*len(v.Offsets) + len(v.Data) + align - 1) &^ (align - 1)
	}
	r.data = make([]byte, max(size, 2*align)) // smaller allocations are not aligned
	for i, v := range batch.Columns {
		if c := &r.cells[i]; !c.null && !v.Type.IsNested() {
			to := r.data[int(c.place)*align:]
			if len(v.Offsets) > 0 {
				to = to[copy(to, arrow.GetBytes(v.Offsets)):]
			}
			copy(to, v.Data)
		}
	}
	return r
}

func (r *Row) keepNested(i int, v *column.Vector) {
	if r.nested == nil {
		r.nested = map[int]*column.Vector{}
	}
	r.nested[i] = column.New(v.Type)
	r.nested[i].AppendRange(v, 0, 1)
}

func (r *Row) size() int64 {
	size := len(r.data) + arrayBytes*len(r.cells)
	for _, v := range r.nested {
		size += v.Size() + 2*arrayBytes*v.Type.Leaves()
	}
	return int64(size)
}

// Borrow makes v the value of column i. It shares the row's memory, and must not be changed or freed.
func (r *Row) Borrow(v *column.Vector, i int) {
	data, t := r.data[int(r.cells[i].place)*align:], r.projection.types[i]
	if t.IsNested() {
		*v = *r.nested[i]
		return
	}
	*v = column.Vector{Type: t, Len: 1}
	size := t.Width()
	if size == 0 {
		v.Offsets, data = arrow.GetData[int32](data[:offsetsSize:offsetsSize]), data[offsetsSize:]
		size = int(v.Offsets[1])
	}
	v.Data = data[:size:size]
	if r.cells[i].null {
		v.Valid = column.NewBitmap(1)
	}
}

// Column returns the array of column i.
func (r *Row) Column(i int) arrow.Array {
	made := &r.cells[i].array
	if a := made.Load(); a != nil {
		return *a
	}
	var v column.Vector
	r.Borrow(&v, i)
	made.CompareAndSwap(nil, newArray(&v, r.projection.arrowTypes[i]))
	return *made.Load()
}

// newArray is Vector.View for one value. For the commonest types it takes one allocation in place of six. A timestamp is
// not among them: unless Arrow's constructor has made its array, it prints as nothing.
func newArray(v *column.Vector, t arrow.DataType) *arrow.Array {
	switch kind := v.Type.Kind; {
	case v.HasNulls():
	case kind == schema.Int64:
		return newFixedArray[array.Int64](v.Data, t)
	case kind == schema.Int32:
		return newFixedArray[array.Int32](v.Data, t)
	case kind == schema.Float64:
		return newFixedArray[array.Float64](v.Data, t)
	}
	own := *v
	return new(own.View(t))
}

func newFixedArray[A any, P interface {
	*A
	arrow.Array
	Reset(*array.Data)
}](value []byte, t arrow.DataType) *arrow.Array {
	all := new(struct {
		boxed   arrow.Array
		array   A
		data    array.Data
		buffer  memory.Buffer
		buffers [2]*memory.Buffer
	})
	all.buffer.Reset(value)
	all.buffers[1] = &all.buffer
	all.data.Reset(t, 1, all.buffers[:], nil, 0, 0)
	a := P(&all.array)
	a.Reset(&all.data)
	a.Retain()
	all.boxed = a
	return &all.boxed
}

// Columns returns the arrays of all columns.
func (r *Row) Columns() []arrow.Array {
	if all := r.all.Load(); all != nil {
		return *all
	}
	arrays := make([]arrow.Array, len(r.cells))
	for i := range arrays {
		arrays[i] = r.Column(i)
	}
	r.all.Store(&arrays)
	return arrays
}

// plain returns the row as a batch of Arrow's own, which is never released.
func (r *Row) plain() arrow.RecordBatch { return array.NewRecordBatch(r.Schema(), r.Columns(), 1) }

// Retain does nothing.
func (*Row) Retain() {}

// Release does nothing.
func (*Row) Release() {}

// Schema returns the row's columns.
func (r *Row) Schema() *arrow.Schema { return r.projection.fields }

// NumRows is 1.
func (*Row) NumRows() int64 { return 1 }

// NumCols counts the columns.
func (r *Row) NumCols() int64 { return int64(len(r.cells)) }

// ColumnName returns the name of column i.
func (r *Row) ColumnName(i int) string { return r.Schema().Field(i).Name }

// SetColumn returns a batch that has another array as column i.
func (r *Row) SetColumn(i int, a arrow.Array) (arrow.RecordBatch, error) {
	return r.plain().SetColumn(i, a)
}

// NewSlice returns rows [i, j).
func (r *Row) NewSlice(i, j int64) arrow.RecordBatch { return r.plain().NewSlice(i, j) }

// MarshalJSON gives the row as Arrow's batches do.
func (r *Row) MarshalJSON() ([]byte, error) { return r.plain().MarshalJSON() }
