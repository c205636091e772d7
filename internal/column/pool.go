package column

import (
	"math/bits"
	"sync"

	"github.com/tarnlake/tarn/internal/schema"
)

// pools holds idle vectors, by width.
var pools [6]sync.Pool

// largestPooled keeps one huge vector from staying alive to serve small ones.
const largestPooled = 16 << 20

// Get returns an empty vector, reusing the memory of one that was freed.
func Get(t schema.Type) *Vector {
	v, ok := pools[bits.Len(uint(t.Width()))].Get().(*Vector)
	if !ok {
		return New(t)
	}
	v.Reset(t)
	return v
}

// Free offers v's memory for reuse. It is optional, and only for a vector that owns its memory. A nil v is
// ignored.
func (v *Vector) Free() {
	if v != nil && cap(v.Data) <= largestPooled {
		pools[bits.Len(uint(v.Type.Width()))].Put(v)
	}
}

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
