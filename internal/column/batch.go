package column

import (
	"slices"
	"sync"

	"github.com/tarnlake/tarn/internal/schema"
)

// Batch is some rows of several columns.
type Batch struct {
	Rows    int
	Columns []*Vector

	set *[]*Vector // if it is from GetRow, what goes back to rowSets
}

// rowSets holds the vectors of batches from GetRow, each batch's together.
var rowSets = sync.Pool{New: func() any { return new([]*Vector) }}

// GetRow returns an empty batch of n columns, for about one row. Its vectors are reused as one set, since getting and freeing
// each by itself would cost as much as filling it.
func GetRow(n int, typeOf func(column int) schema.Type) *Batch {
	set := rowSets.Get().(*[]*Vector)
	for len(*set) < n {
		*set = append(*set, new(Vector))
	}
	for i, v := range (*set)[:n] {
		v.Reset(typeOf(i))
	}
	return &Batch{Columns: (*set)[:n:n], set: set}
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
	if b.set != nil && !slices.ContainsFunc(b.Columns, tooLargeForRow) {
		rowSets.Put(b.set)
	} else {
		for _, v := range b.Columns {
			v.Free()
		}
	}
	b.Columns, b.set = nil, nil
}

func tooLargeForRow(v *Vector) bool { return v == nil || v.Children != nil || cap(v.Data) > 64<<10 }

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
