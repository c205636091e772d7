package column

import (
	"slices"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/tarnlake/tarn/internal/schema"
)

// Borrow returns a vector that shares the memory of an array in the layout of t.Arrow(). The vector is valid
// while the array is, and must not be changed or freed. For a nested type, use package cast.
func Borrow(a arrow.Array, t schema.Type) *Vector {
	data := a.Data()
	n, offset, buffers := data.Len(), data.Offset(), data.Buffers()
	if n == 0 {
		return New(t)
	}
	v := &Vector{Type: t, Len: n}
	switch w := t.Width(); w {
	case 0:
		v.Offsets = arrow.Int32Traits.CastFromBytes(buffers[1].Bytes())[offset : offset+n+1 : offset+n+1]
		if end := v.Offsets[n]; end > 0 {
			v.Data = buffers[2].Bytes()[:end:end]
		}
	case 1:
		v.Data = make([]byte, n)
		for i, packed := 0, buffers[1].Bytes(); i < n; i++ {
			v.Data[i] = packed[(offset+i)>>3] >> ((offset + i) & 7) & 1
		}
	default:
		v.Data = buffers[1].Bytes()[offset*w : (offset+n)*w : (offset+n)*w]
		if t.Kind == schema.UUID {
			v.Data = uuidsOf(v.Data)
		}
	}
	if a.NullN() > 0 {
		v.Valid = NewBitmap(n)
		bitutil.CopyBitmap(buffers[0].Bytes(), offset, n, arrow.GetBytes(v.Valid), 0)
	}
	return v
}

// arrowOwner frees a vector once Arrow has released the last buffer made from it.
type arrowOwner struct {
	memory.Allocator // never called: the buffers are immutable
	vector           *Vector
	buffers          atomic.Int32
}

func (o *arrowOwner) buffer(data []byte) *memory.Buffer {
	o.buffers.Add(1)
	return memory.NewBufferWithAllocator(slices.Clip(data), o)
}

func (o *arrowOwner) Free([]byte) {
	if o.buffers.Add(-1) > 0 {
		return
	}
	if o.vector.Type.Width() == 0 {
		o.vector.Children = nil // each has its own owner
		// Arrow hands out Go strings that point into these bytes, and a Go string must never change.
		o.vector.Data = nil
	}
	o.vector.Free()
}

// ToArrow turns v, which must own its memory, into an array of type t. Releasing the array frees v.
func (v *Vector) ToArrow(t arrow.DataType) arrow.Array {
	v.scrub()
	return v.array(t, true)
}

// View returns an array of type t that need not be released. It leaves v as it is, and shares its memory unless that
// holds something of other rows.
func (v *Vector) View(t arrow.DataType) arrow.Array {
	if !v.isScrubbed() {
		own := New(v.Type)
		own.AppendRange(v, 0, v.Len)
		own.scrub()
		v = own
	}
	return v.array(t, false)
}

func (v *Vector) array(t arrow.DataType, owned bool) arrow.Array {
	data := v.arrayData(t, owned)
	defer data.Release()
	return array.MakeFromData(data)
}

// arrayData returns v in Arrow's form. If owned, releasing that frees v.
func (v *Vector) arrayData(t arrow.DataType, owned bool) arrow.ArrayData {
	wrap := memory.NewBufferBytes
	if owned {
		wrap = (&arrowOwner{vector: v}).buffer
	}
	var children []arrow.ArrayData
	buffers, nulls := make([]*memory.Buffer, 1, 3), v.Nulls()
	if nulls > 0 {
		buffers[0] = wrap(arrow.GetBytes(v.Valid))
	}
	switch v.Type.Width() {
	case 0:
		if v.Type.Kind != schema.Struct {
			buffers = append(buffers, wrap(arrow.Int32Traits.CastToBytes(v.Offsets)))
		}
		if v.Children == nil {
			buffers = append(buffers, wrap(v.Data))
		} else {
			children = v.childData(t.(arrow.NestedType), owned)
		}
	case 1:
		packed := make([]byte, (v.Len+7)/8)
		for i, b := range v.Data {
			packed[i>>3] |= b & 1 << (i & 7)
		}
		buffers = append(buffers, wrap(packed))
	default:
		data := v.Data
		if v.Type.Kind == schema.UUID {
			data = v.uuidBytes()
		}
		buffers = append(buffers, wrap(data))
	}
	return newData(t, v.Len, nulls, buffers, children)
}

func (v *Vector) childData(t arrow.NestedType, owned bool) []arrow.ArrayData {
	fields, children := t.Fields(), make([]arrow.ArrayData, len(v.Children))
	if v.Type.Kind == schema.Map { // Arrow has a struct between a map and its keys and values
		entries := Vector{Type: schema.Of(schema.Struct), Len: v.Children[0].Len, Children: v.Children}
		return []arrow.ArrayData{entries.arrayData(fields[0].Type, owned)}
	}
	for i, child := range v.Children {
		children[i] = child.arrayData(fields[i].Type, owned)
	}
	return children
}

// newData returns array data that takes over the given buffers and children.
func newData(t arrow.DataType, rows, nulls int, buffers []*memory.Buffer, children []arrow.ArrayData) arrow.ArrayData {
	data := array.NewData(t, rows, buffers, children, nulls, 0)
	for _, child := range children {
		child.Release()
	}
	for _, b := range buffers {
		if b != nil {
			b.Release()
		}
	}
	return data
}

// ToArrow turns b into a record batch of the given schema. Releasing that frees b's vectors.
func (b *Batch) ToArrow(s *arrow.Schema) arrow.RecordBatch {
	arrays := make([]arrow.Array, len(b.Columns))
	for i, v := range b.Columns {
		arrays[i] = v.ToArrow(s.Field(i).Type)
	}
	record := array.NewRecordBatch(s, arrays, int64(b.Rows))
	for _, a := range arrays {
		a.Release()
	}
	b.Columns = nil
	return record
}
