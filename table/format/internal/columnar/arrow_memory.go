package columnar

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/tarnlake/tarn/internal/limit"
)

// What a batch may grow to when its dictionaries, runs and views are expanded.
const (
	batchRows  = 64 << 10
	batchBytes = 16 << 20
)

// allocator refuses more memory for one batch than the input so far may inflate to. Its methods panic, since that is
// the only way out of arrow-go.
type allocator struct {
	memory.GoAllocator
	input   *int64 // bytes read
	charged int64
}

func (a *allocator) charge(size int64) {
	most := limit.Inflated(*a.input)
	if size < 0 || size > most-a.charged {
		panic(fmt.Sprintf("a batch claims more than the limit of %d MiB for input of this size; if it is sound, write smaller batches", most>>20))
	}
	a.charged += size
}

func (a *allocator) Allocate(size int) []byte {
	a.charge(int64(size))
	return a.GoAllocator.Allocate(size)
}

func (a *allocator) Reallocate(size int, b []byte) []byte {
	a.charge(int64(size))
	return a.GoAllocator.Reallocate(size, b)
}

// chargeNested charges for the values nested in a column, which are expanded together. NULLs and runs take no bytes of
// input, so there may be any number. It returns the length of the longest value that many rows can share.
func (a *allocator) chargeNested(values arrow.Array) (shared int) {
	const leastBytes = 8 // that a value takes when expanded
	within := func(data arrow.ArrayData) {
		child := array.MakeFromData(data)
		each := leastBytes + a.chargeNested(child)
		a.charge(int64(min(child.Len(), 1<<31)) * int64(each))
	}
	switch values := values.(type) {
	case array.ExtensionArray:
		return a.chargeNested(values.Storage())
	case *array.Dictionary:
		within(values.Dictionary().Data())
		return longest(values.Dictionary())
	case *array.RunEndEncoded:
		within(values.Values().Data())
		return longest(values.Values())
	case array.ViewLike:
		return longest(values)
	case *array.Struct:
		for i := range values.NumField() {
			shared += a.chargeNested(values.Field(i))
		}
		return shared
	}
	for _, child := range values.Data().Children() {
		within(child)
	}
	return 0
}

// longest returns the length of the longest value, or for nested ones of all together.
func longest(values arrow.Array) (most int) {
	lengths, ok := values.(interface{ ValueLen(int) int })
	if !ok && arrow.IsNested(values.DataType().ID()) {
		return int(values.Data().SizeInBytes())
	}
	for i := 0; ok && i < values.Len(); i++ {
		if values.IsValid(i) {
			most = max(most, lengths.ValueLen(i))
		}
	}
	return most
}
