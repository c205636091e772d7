package value

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/google/uuid"

	"github.com/tarnlake/tarn/table/format"
)

var be = binary.BigEndian

// Vector is the values of one column of a batch.
type Vector struct {
	Type *Type
	arrow.Array
}

// VectorOf returns the values of a batch's column, which has a type. It shares the batch's memory.
func VectorOf(batch arrow.RecordBatch, column int, t *Type) (Vector, error) {
	values := batch.Column(column)
	if t != JSON || !arrow.IsNested(values.DataType().ID()) {
		return Vector{t, values}, nil
	}
	field := batch.Schema().Field(column)
	field.Name = "v"
	alone := array.NewRecordBatch(arrow.NewSchema([]arrow.Field{field}, nil), []arrow.Array{values}, batch.NumRows())
	defer alone.Release()
	var lines bytes.Buffer
	w, err := format.NewWriter(&lines, alone.Schema(), format.WriterOptions{Format: format.JSONL})
	if err != nil {
		return Vector{}, err
	}
	if err := errors.Join(w.Write(alone), w.Close()); err != nil {
		return Vector{}, err
	}
	texts := array.NewStringBuilder(memory.DefaultAllocator)
	for line := range bytes.Lines(lines.Bytes()) {
		if values.IsNull(texts.Len()) {
			texts.AppendNull()
		} else {
			texts.BinaryBuilder.Append(line[len(`{"v":`) : len(line)-len("}\n")])
		}
	}
	return Vector{t, texts.NewArray()}, nil
}

// AppendSized appends a value after its length, which for NULL is -1.
func (v Vector) AppendSized(dst []byte, row int, inBinary bool) []byte {
	dst = be.AppendUint32(dst, math.MaxUint32)
	if v.IsNull(row) {
		return dst
	}
	start := len(dst)
	if inBinary {
		dst = v.appendBinary(dst, row)
	} else {
		dst = v.AppendText(dst, row)
	}
	be.PutUint32(dst[start-4:], uint32(len(dst)-start))
	return dst
}

// AppendText appends a value that is not NULL.
func (v Vector) AppendText(dst []byte, row int) []byte {
	switch a := v.Array.(type) {
	case *array.String:
		return append(dst, a.Value(row)...)
	case *array.Boolean:
		if a.Value(row) {
			return append(dst, 't')
		}
		return append(dst, 'f')
	case *array.Int32:
		return strconv.AppendInt(dst, int64(a.Value(row)), 10)
	case *array.Int64:
		return strconv.AppendInt(dst, a.Value(row), 10)
	case *array.Float32:
		return appendFloat(dst, float64(a.Value(row)), 32, 1e6)
	case *array.Float64:
		return appendFloat(dst, a.Value(row), 64, 1e15)
	case *array.Decimal128:
		return decimalAt(a, row).appendText(dst)
	case *array.Binary:
		return hex.AppendEncode(append(dst, `\x`...), a.Value(row))
	case *array.FixedSizeBinary:
		return append(dst, uuid.UUID(a.Value(row)).String()...)
	case *array.Date32:
		return appendDate(dst, int32(a.Value(row)))
	case *array.Time64:
		return appendClock(dst, int64(a.Value(row)))
	case *array.Timestamp:
		return appendTimestamp(dst, int64(a.Value(row)), v.Type == TimestampTZ)
	}
	elements, from, to := v.elements(row)
	dst = append(dst, '{')
	for i := from; i < to; i++ {
		if i > from {
			dst = append(dst, ',')
		}
		dst = elements.appendElement(dst, i)
	}
	return append(dst, '}')
}

func (v Vector) elements(row int) (_ Vector, from, to int) {
	list := v.Array.(*array.List)
	start, end := list.ValueOffsets(row)
	return Vector{v.Type.Element, list.ListValues()}, int(start), int(end)
}

var elementEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func (v Vector) appendElement(dst []byte, row int) []byte {
	if v.IsNull(row) {
		return append(dst, "NULL"...)
	}
	start := len(dst)
	dst = v.AppendText(dst, row)
	if text := dst[start:]; len(text) == 0 || bytes.ContainsAny(text, "{},\"\\ \t\n\v\f\r") || bytes.EqualFold(text, []byte("NULL")) {
		return append(dst[:start], `"`+elementEscapes.Replace(string(text))+`"`...)
	}
	return dst
}

// appendFloat appends the fewest digits that read back, with an exponent if the number is tiny, or at least large.
func appendFloat(dst []byte, x float64, bits int, large float64) []byte {
	switch size := math.Abs(x); {
	case math.IsInf(x, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(x, -1):
		return append(dst, "-Infinity"...)
	case size >= large, size != 0 && float32(size) < 1e-4:
		return strconv.AppendFloat(dst, x, 'e', -1, bits)
	}
	return strconv.AppendFloat(dst, x, 'f', -1, bits)
}

func (v Vector) appendBinary(dst []byte, row int) []byte {
	switch a := v.Array.(type) {
	case *array.String:
		return append(dst, a.Value(row)...)
	case *array.Boolean:
		if a.Value(row) {
			return append(dst, 1)
		}
		return append(dst, 0)
	case *array.Int32:
		return be.AppendUint32(dst, uint32(a.Value(row)))
	case *array.Int64:
		if v.Type == OID {
			return be.AppendUint32(dst, uint32(a.Value(row)))
		}
		return be.AppendUint64(dst, uint64(a.Value(row)))
	case *array.Float32:
		return be.AppendUint32(dst, math.Float32bits(a.Value(row)))
	case *array.Float64:
		return be.AppendUint64(dst, math.Float64bits(a.Value(row)))
	case *array.Decimal128:
		return decimalAt(a, row).appendBinary(dst)
	case *array.Binary:
		return append(dst, a.Value(row)...)
	case *array.FixedSizeBinary:
		return append(dst, a.Value(row)...)
	case *array.Date32:
		return be.AppendUint32(dst, uint32(since2000(int64(a.Value(row)), days2000, math.MaxInt32)))
	case *array.Time64:
		return be.AppendUint64(dst, uint64(a.Value(row)))
	case *array.Timestamp:
		return be.AppendUint64(dst, uint64(since2000(int64(a.Value(row)), days2000*microsPerDay, math.MaxInt64)))
	}
	elements, from, to := v.elements(row)
	var hasNull uint32
	for i := from; i < to; i++ {
		if elements.IsNull(i) {
			hasNull = 1
		}
	}
	dst = be.AppendUint32(be.AppendUint32(be.AppendUint32(dst, uint32(min(to-from, 1))), hasNull), elements.Type.OID)
	if to > from {
		dst = be.AppendUint32(be.AppendUint32(dst, uint32(to-from)), 1) // the one dimension's length and first subscript
	}
	for i := from; i < to; i++ {
		dst = elements.AppendSized(dst, i, true)
	}
	return dst
}
