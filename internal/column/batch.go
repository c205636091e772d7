package column

import "github.com/tarnlake/tarn/internal/schema"

// Batch is some rows of several columns.
type Batch struct {
	Rows    int
	Columns []*Vector
}

// GetBatch returns an empty batch of the given types.
func GetBatch(types []schema.Type) *Batch {
	b := &Batch{Columns: make([]*Vector, len(types))}
	for i, t := range types {
		b.Columns[i] = Get(t)
	}
	return b
}

// Free frees the batch's vectors. A nil b is ignored.
func (b *Batch) Free() {
	if b == nil {
		return
	}
	for _, v := range b.Columns {
		v.Free()
	}
	b.Columns = nil
}

// Truncate drops the rows from n on.
func (b *Batch) Truncate(n int) {
	for _, v := range b.Columns {
		v.Truncate(n)
	}
	b.Rows = n
}

// Size is the bytes that the batch's rows take.
func (b *Batch) Size() int {
	size := 0
	for _, v := range b.Columns {
		size += v.Size()
	}
	return size
}
