package model

import (
	"math/big"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/google/uuid"

	"github.com/tarnlake/tarn/table"
)

func (c column) field() arrow.Field {
	f := arrow.Field{Name: c.name, Nullable: true, Type: map[string]arrow.DataType{
		"bool": arrow.FixedWidthTypes.Boolean, "int32": arrow.PrimitiveTypes.Int32, "int64": arrow.PrimitiveTypes.Int64,
		"float32": arrow.PrimitiveTypes.Float32, "float64": arrow.PrimitiveTypes.Float64,
		"decimal": &arrow.Decimal128Type{Precision: int32(c.typ.precision), Scale: int32(c.typ.scale)},
		"string":  arrow.BinaryTypes.String, "json": arrow.BinaryTypes.String, "binary": arrow.BinaryTypes.Binary,
		"date": arrow.FixedWidthTypes.Date32, "timestamp": &arrow.TimestampType{Unit: arrow.Microsecond},
		"timestamptz": &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"},
	}[c.typ.name]}
	if f.Type == nil {
		f.Type, f.Metadata = c.typ.exactArrowType()
	}
	if c.typ.name == "json" {
		f.Metadata = arrow.NewMetadata([]string{"ARROW:extension:name"}, []string{"arrow.json"})
	}
	if c.initial != nil {
		f = table.WithDefault(f, c.typ.spell(c.initial))
	}
	return f
}

func arrowSchema(columns []column) *arrow.Schema {
	fields := make([]arrow.Field, len(columns))
	for i, c := range columns {
		fields[i] = c.field()
	}
	return arrow.NewSchema(fields, nil)
}

// batchOf returns inputs as a batch, with its columns in random order. Where a row does not carry one of them
// the batch holds an arbitrary value.
func (g *generator) batchOf(l *layout, inputs []input) arrow.RecordBatch {
	columns := l.where(func(c column) bool { return carriedBy(inputs, c) })
	g.Shuffle(len(columns), func(i, j int) { columns[i], columns[j] = columns[j], columns[i] })
	all := slices.Clone(columns)
	const opID, carriedID = -1, -2
	if len(columns) == 0 || slices.ContainsFunc(inputs, func(in input) bool { return in.op != "" }) {
		all = append(all, column{id: opID, name: "_op", typ: valueType{name: "string"}})
	}
	if slices.ContainsFunc(inputs, func(in input) bool { return len(in.carried) < len(columns) }) {
		all = append(all, column{id: carriedID, name: "_carried", typ: valueType{name: "binary"}})
	}
	b := array.NewRecordBuilder(memory.DefaultAllocator, arrowSchema(all))
	defer b.Release()
	for _, in := range inputs {
		mask := make([]byte, (len(all)+7)/8)
		for i, c := range all {
			v, carried := in.carried[c.id]
			switch {
			case c.id == opID:
				v = in.op
				mask[i/8] |= 1 << (i % 8)
			case c.id == carriedID:
				v = string(mask)
			case carried:
				mask[i/8] |= 1 << (i % 8)
			default:
				v = c.typ.nth(i)
			}
			c.typ.appendTo(b.Field(i), v)
		}
	}
	return b.NewRecordBatch()
}

func appendTo(b array.Builder, v value) {
	if v == nil {
		b.AppendNull()
		return
	}
	switch b := b.(type) {
	case *array.BooleanBuilder:
		b.Append(v.(bool))
	case *array.Int32Builder:
		b.Append(int32(v.(int64)))
	case *array.Int64Builder:
		b.Append(v.(int64))
	case *array.Float32Builder:
		b.Append(float32(v.(float64)))
	case *array.Float64Builder:
		b.Append(v.(float64))
	case *array.Decimal128Builder:
		b.Append(decimal128.FromBigInt(v.(*big.Int)))
	case *array.StringBuilder:
		b.Append(v.(string))
	case *array.BinaryBuilder:
		b.AppendString(v.(string))
	case *array.Date32Builder:
		b.Append(arrow.Date32(v.(int64)))
	case *array.Time64Builder:
		b.Append(arrow.Time64(v.(int64)))
	case *array.FixedSizeBinaryBuilder:
		id := uuid.MustParse(v.(string))
		b.Append(id[:])
	case *array.TimestampBuilder:
		b.Append(arrow.Timestamp(v.(int64)))
	}
}

func valueAt(a arrow.Array, i int) value {
	if a.IsNull(i) {
		return nil
	}
	switch a := a.(type) {
	case *array.Boolean:
		return a.Value(i)
	case *array.Int32:
		return int64(a.Value(i))
	case *array.Int64:
		return a.Value(i)
	case *array.Float32:
		return float64(a.Value(i))
	case *array.Float64:
		return a.Value(i)
	case *array.Decimal128:
		return a.Value(i).BigInt()
	case *array.Binary:
		return string(a.Value(i))
	case *array.Date32:
		return int64(a.Value(i))
	case *array.Time64:
		return int64(a.Value(i))
	case *array.FixedSizeBinary:
		return uuid.UUID(a.Value(i)).String()
	case *array.Timestamp:
		return int64(a.Value(i))
	default:
		return strings.Clone(a.ValueStr(i))
	}
}

// textsOf shows each row of a batch, which must have just the given columns.
func textsOf(batch arrow.RecordBatch, columns []column) ([]string, error) {
	same := func(f arrow.Field, c column) bool { return f.Name == c.name && table.TypeName(f) == c.typ.String() }
	if !slices.EqualFunc(batch.Schema().Fields(), columns, same) {
		return nil, wrongf("got a batch of %v, want %v", batch.Schema(), arrowSchema(columns))
	}
	texts, r := make([]string, batch.NumRows()), row{}
	for i := range texts {
		for at, c := range columns {
			r[c.id] = c.typ.valueAt(batch.Column(at), i)
		}
		texts[i] = r.text(columns)
	}
	return texts, nil
}
