// Package vector builds Arrow batches of changes, a value at a time, in buffers that are used again for each batch.
package vector

import (
	"encoding/binary"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Vector is the values of one column. Each is added by the method that fits Kind, or by Null.
type Vector struct {
	// Kind is BOOL, INT32, INT64, FLOAT32, FLOAT64, DECIMAL128, STRING (also for json), BINARY, DATE32, TIMESTAMP,
	// TIME64, FIXED_SIZE_BINARY (for uuid) or LIST.
	Kind arrow.Type
	// Precision and Scale are those of a decimal.
	Precision, Scale int32
	// Element takes the elements of a list.
	Element *Vector

	typ     arrow.DataType
	width   int // of a value in data, where a bool takes a byte; 0 if there are offsets
	length  int
	data    []byte
	offsets []int32
	nulls   []int32
}

// New returns an empty vector of one of tarn's types.
func New(t arrow.DataType) *Vector {
	v := &Vector{Kind: t.ID(), typ: t}
	if fixed, ok := t.(arrow.FixedWidthDataType); ok {
		v.width = (fixed.BitWidth() + 7) / 8
	} else {
		v.offsets = []int32{0}
	}
	switch t := t.(type) {
	case *arrow.Decimal128Type:
		v.Precision, v.Scale = t.Precision, t.Scale
	case *arrow.ListType:
		v.Element = New(t.Elem())
	}
	return v
}

// Null adds a NULL.
func (v *Vector) Null() {
	v.nulls = append(v.nulls, int32(v.length))
	v.length++
	if v.width > 0 {
		v.data = append(v.data, make([]byte, v.width)...)
	} else {
		v.offsets = append(v.offsets, v.offsets[len(v.offsets)-1])
	}
}

// Bool adds a bool.
func (v *Vector) Bool(x bool) {
	var b byte
	if x {
		b = 1
	}
	v.data = append(v.data, b)
	v.length++
}

// Int32 adds an int32, or a date as days since 1970.
func (v *Vector) Int32(x int32) {
	v.data = binary.LittleEndian.AppendUint32(v.data, uint32(x))
	v.length++
}

// Int64 adds an int64, a timestamp as microseconds since 1970, or a time as microseconds since midnight.
func (v *Vector) Int64(x int64) {
	v.data = binary.LittleEndian.AppendUint64(v.data, uint64(x))
	v.length++
}

// Float32 adds a float32.
func (v *Vector) Float32(x float32) { v.Int32(int32(math.Float32bits(x))) }

// Float64 adds a float64.
func (v *Vector) Float64(x float64) { v.Int64(int64(math.Float64bits(x))) }

// Decimal adds a decimal, as a count of its smallest unit.
func (v *Vector) Decimal(x decimal128.Num) {
	v.data = binary.LittleEndian.AppendUint64(v.data, x.LowBits())
	v.Int64(x.HighBits())
}

// Bytes adds a string, some JSON, a binary value, or the 16 bytes of a UUID.
func (v *Vector) Bytes(x []byte) {
	v.data = append(v.data, x...)
	v.length++
	if v.width == 0 {
		v.offsets = append(v.offsets, int32(len(v.data)))
	}
}

// EndList adds a list of the values that were added to Element since the last.
func (v *Vector) EndList() {
	v.offsets = append(v.offsets, int32(v.Element.length))
	v.length++
}

// arrowData returns the values, which share the vector's memory until it is reset.
func (v *Vector) arrowData() arrow.ArrayData {
	buffers := []*memory.Buffer{nil}
	if len(v.nulls) > 0 {
		valid := make([]byte, (v.length+7)/8)
		bitutil.SetBitsTo(valid, 0, int64(v.length), true)
		for _, row := range v.nulls {
			bitutil.ClearBit(valid, int(row))
		}
		buffers[0] = memory.NewBufferBytes(valid)
	}
	if v.width == 0 {
		buffers = append(buffers, memory.NewBufferBytes(arrow.Int32Traits.CastToBytes(v.offsets)))
	}
	var children []arrow.ArrayData
	switch v.Kind {
	case arrow.LIST:
		children = []arrow.ArrayData{v.Element.arrowData()}
	case arrow.BOOL:
		bits := make([]byte, (v.length+7)/8)
		for row, b := range v.data {
			bits[row/8] |= b << (row % 8)
		}
		buffers = append(buffers, memory.NewBufferBytes(bits))
	default:
		buffers = append(buffers, memory.NewBufferBytes(v.data))
	}
	return array.NewData(v.typ, v.length, buffers, children, len(v.nulls), 0)
}

// reset empties the vector, and keeps its memory unless that is more than some bytes.
func (v *Vector) reset(keep int) {
	v.length, v.data, v.nulls = 0, v.data[:0], v.nulls[:0]
	if cap(v.data) > keep {
		v.data = nil
	}
	if v.width == 0 {
		v.offsets = v.offsets[:1]
	}
	if v.Element != nil {
		v.Element.reset(keep)
	}
}
