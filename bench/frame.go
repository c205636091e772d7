package main

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// frame is the named columns of a batch in the making. Its memory is Go's, so nothing needs a Release.
type frame struct {
	names   []string
	columns []arrow.Array
}

func frameOf(batch arrow.RecordBatch) frame {
	f := frame{columns: batch.Columns()}
	for _, field := range batch.Schema().Fields() {
		f.names = append(f.names, field.Name)
	}
	return f
}

// with returns the frame with a column added, or put in place of the one of that name.
func (f frame) with(name string, column arrow.Array) frame {
	f = frame{slices.Clone(f.names), slices.Clone(f.columns)}
	if at := slices.Index(f.names, name); at >= 0 {
		f.columns[at] = column
		return f
	}
	return frame{append(f.names, name), append(f.columns, column)}
}

func (f frame) column(name string) arrow.Array { return f.columns[slices.Index(f.names, name)] }

func (f frame) only(names ...string) (picked frame) {
	for _, name := range names {
		picked = picked.with(name, f.column(name))
	}
	return picked
}

func (f frame) schema() *arrow.Schema {
	fields := make([]arrow.Field, len(f.names))
	for i, name := range f.names {
		fields[i] = arrow.Field{Name: name, Type: f.columns[i].DataType(), Nullable: true}
	}
	return arrow.NewSchema(fields, nil)
}

func (f frame) batch() arrow.RecordBatch {
	return array.NewRecordBatch(f.schema(), f.columns, int64(f.columns[0].Len()))
}

func numbers[T int64 | float64](n int, value func(row int) T) arrow.Array {
	values := make([]T, n)
	for i := range values {
		values[i] = value(i)
	}
	buffers := []*memory.Buffer{nil, memory.NewBufferBytes(arrow.GetBytes(values))}
	return array.MakeFromData(array.NewData(arrow.GetDataType[T](), n, buffers, nil, 0, 0))
}

// texts returns a string column whose rows are what value appends.
func texts(n int, value func(dst []byte, row int) []byte) arrow.Array {
	var data []byte
	offsets := make([]int32, n+1)
	for i := range n {
		data = value(data, i)
		offsets[i+1] = int32(len(data))
	}
	buffers := []*memory.Buffer{nil, memory.NewBufferBytes(arrow.GetBytes(offsets)), memory.NewBufferBytes(data)}
	return array.MakeFromData(array.NewData(arrow.BinaryTypes.String, n, buffers, nil, 0, 0))
}

// masked returns a column with NULL in each row whose bit is not set.
func masked(column arrow.Array, valid []byte) arrow.Array {
	buffers := slices.Clone(column.Data().Buffers())
	buffers[0] = memory.NewBufferBytes(valid)
	return array.MakeFromData(array.NewData(column.DataType(), column.Len(), buffers, nil, array.UnknownNullCount, 0))
}

// integers returns the values of a batch's int64 column.
func integers(batch arrow.RecordBatch, name string) []int64 {
	return batch.Column(batch.Schema().FieldIndices(name)[0]).(*array.Int64).Int64Values()
}

// joined returns the rows of some batches as one.
func joined(batches []arrow.RecordBatch) arrow.RecordBatch {
	if len(batches) == 1 {
		return batches[0]
	}
	var f frame
	for i, field := range batches[0].Schema().Fields() {
		var parts []arrow.Array
		for _, batch := range batches {
			parts = append(parts, batch.Column(i))
		}
		f = f.with(field.Name, must(array.Concatenate(parts, memory.DefaultAllocator)))
	}
	return f.batch()
}

func rowsOf(batches []arrow.RecordBatch) (rows int) {
	for _, batch := range batches {
		rows += int(batch.NumRows())
	}
	return rows
}
