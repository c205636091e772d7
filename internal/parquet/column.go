package parquet

import (
	"encoding/binary"
	"slices"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/parquet/page"
	"github.com/tarnlake/tarn/internal/schema"
)

// Column is one column of a file.
type Column struct {
	ID       schema.ColumnID // the field id, or 0 for none
	Name     string
	Type     schema.Type
	Required bool // it holds no NULL
}

// Options returns how the column's chunks must be encoded.
func (c Column) Options() page.Options {
	return page.Options{Effort: page.Small, Levels: !c.Required, AppendHeader: appendPageHeader}
}

func physical(t schema.Type) format.Type {
	switch t = page.Stored(t); {
	case t.Kind == schema.Bool:
		return format.Boolean
	case t.Kind == schema.Float32:
		return format.Float
	case t.Kind == schema.Float64:
		return format.Double
	case t.IsInt128():
		return format.FixedLenByteArray
	case t.Width() == 4:
		return format.Int32
	case t.Width() == 8:
		return format.Int64
	default:
		return format.ByteArray
	}
}

func (c Column) element() format.SchemaElement {
	e := format.SchemaElement{
		Name: c.Name, FieldID: int32(c.ID), Type: thrift.New(physical(c.Type)), RepetitionType: thrift.New(format.Optional),
	}
	if c.Required {
		e.RepetitionType = thrift.New(format.Required)
	}
	micros := format.TimeUnit{Value: &format.MicroSeconds{}}
	switch t := c.Type; t.Kind {
	case schema.String:
		e.LogicalType.Value, e.ConvertedType = &format.StringType{}, thrift.New(deprecated.UTF8)
	case schema.JSON:
		e.LogicalType.Value, e.ConvertedType = &format.JsonType{}, thrift.New(deprecated.Json)
	case schema.Date:
		e.LogicalType.Value, e.ConvertedType = &format.DateType{}, thrift.New(deprecated.Date)
	case schema.Timestamp:
		e.LogicalType.Value = &format.TimestampType{Unit: micros} // the converted type would mean an instant
	case schema.TimestampTZ:
		e.LogicalType.Value = &format.TimestampType{IsAdjustedToUTC: true, Unit: micros}
		e.ConvertedType = thrift.New(deprecated.TimestampMicros)
	case schema.Time:
		e.LogicalType.Value = &format.TimeType{Unit: micros}
	case schema.UUID:
		e.LogicalType.Value, e.TypeLength = &format.UUIDType{}, thrift.New(int32(t.Width()))
	case schema.Decimal:
		e.Precision, e.Scale = thrift.New(int32(t.Precision)), thrift.New(int32(t.Scale))
		e.LogicalType.Value = &format.DecimalType{Precision: e.Precision.V, Scale: e.Scale.V}
		e.ConvertedType = thrift.New(deprecated.Decimal)
		if e.Type.V == format.FixedLenByteArray {
			e.TypeLength = thrift.New(int32(page.DecimalBytes(t.Precision)))
		}
	}
	return e
}

// Check returns an error unless v can be written as that many rows of the column.
func (c Column) Check(v *column.Vector, rows int) error {
	switch {
	case !sameLayout(v.Type, c.Type) || v.Len != rows:
		return fault.Invalidf("column %q needs %d values of type %s, and was given %d of type %s", c.Name, rows, c.Type, v.Len, v.Type)
	case c.Required && v.Nulls() > 0:
		return fault.Invalidf("column %q cannot hold NULL", c.Name)
	}
	return nil
}

func sameLayout(a, b schema.Type) bool {
	if !a.IsNested() && !b.IsNested() {
		return a.Width() == b.Width()
	}
	return a == b || a.Kind == b.Kind && slices.EqualFunc(a.Fields(), b.Fields(), func(f, g schema.Field) bool { return sameLayout(f.Type, g.Type) })
}

// Types of Thrift's compact protocol. A field starts with its type and, above that, how far its number is from
// the previous field's. Headers are written by hand since parquet-go marshals by reflection, and takes longer for a
// header (1.9 µs) than encoding a page of integers does (1.2 µs).
const (
	thriftTrue   = 1
	thriftFalse  = 2
	thriftInt32  = 5
	thriftStruct = 12
	thriftStop   = 0
)

// appendFields appends consecutive fields that are 32-bit integers.
func appendFields(dst []byte, values ...int32) []byte {
	for _, value := range values {
		dst = binary.AppendVarint(append(dst, 1<<4|thriftInt32), int64(value))
	}
	return dst
}

// appendPageHeader appends a PageHeader.
func appendPageHeader(dst []byte, h page.Header, dictionary bool) []byte {
	if dictionary {
		dst = appendFields(dst, int32(format.DictionaryPage), h.Raw, h.Size, int32(h.Sum))
		dst = appendFields(append(dst, 3<<4|thriftStruct), h.Rows, int32(format.Plain))
		return append(dst, thriftStop, thriftStop)
	}
	compressed := byte(thriftTrue)
	if h.Codec == page.Uncompressed {
		compressed = thriftFalse
	}
	dst = appendFields(dst, int32(format.DataPageV2), h.Raw, h.Size, int32(h.Sum))
	dst = appendFields(append(dst, 4<<4|thriftStruct), h.Count(), h.Nulls, h.Rows, int32(h.Encoding), h.Levels-h.Repeats, h.Repeats)
	return append(dst, 1<<4|compressed, thriftStop, thriftStop)
}
