package rowcache

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/tarnlake/tarn/internal/column"
)

// row is the result of a Get. Callers share it through the cache, so it belongs to the garbage collector, and
// one caller's Release must not free it under another.
type row struct {
	arrow.RecordBatch
	size int64
}

func (*row) Retain()  {}
func (*row) Release() {}

// arrayBytes is roughly what Arrow's structures take for one column.
const arrayBytes = 448

// newRow copies the one row of a batch, whose vectors are pooled and may be far larger than it.
func newRow(fields *arrow.Schema, batch *column.Batch) *row {
	const align = 8
	padded := func(n int) int { return (n + align - 1) &^ (align - 1) }
	size := 0
	for _, v := range batch.Columns {
		size += padded(len(v.Data))
	}
	data := make([]byte, max(size, 2*align)) // smaller allocations are not aligned
	offsets, arrays := make([]int32, 2*len(batch.Columns)), make([]arrow.Array, len(batch.Columns))
	null := column.NewBitmap(1)
	for i, v := range batch.Columns {
		n := copy(data, v.Data)
		own := column.Vector{Type: v.Type, Len: 1, Data: data[:n:n]}
		if v.Type.Width() == 0 {
			own.Offsets = append(offsets[2*i:2*i], v.Offsets[:2]...)
		}
		if v.IsNull(0) {
			own.Valid = null
			clear(own.Data) // or View would copy it again
		}
		arrays[i], data = own.View(fields.Field(i).Type), data[padded(n):]
	}
	return &row{array.NewRecordBatch(fields, arrays, 1), int64(size + arrayBytes*len(arrays))}
}
