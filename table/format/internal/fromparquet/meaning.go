package fromparquet

import (
	"encoding/binary"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
)

// meaning says what a leaf's stored values stand for.
type meaning struct {
	typ schema.Type
	// convert turns stored values into typ, and may reuse their memory. It is nil if the layouts are the same.
	convert func(v *column.Vector, exact bool) (*column.Vector, error)
	uuid    bool // the text stands for bytes, which a binary column takes instead
}

func (m meaning) apply(v *column.Vector, exact bool) (_ *column.Vector, err error) {
	if m.convert != nil {
		if v, err = m.convert(v, exact); err != nil {
			return nil, err
		}
	}
	v.Type = m.typ
	return v, nil
}

// stored is the type of vector that holds each physical type as it is.
var stored = map[format.Type]schema.Kind{
	format.Boolean: schema.Bool, format.Int32: schema.Int32, format.Int64: schema.Int64,
	format.Float: schema.Float32, format.Double: schema.Float64,
	format.ByteArray: schema.Binary, format.FixedLenByteArray: schema.Binary, format.Int96: schema.Binary,
}

// meaningOf ignores an annotation that it does not know, or that does not suit the physical type.
func meaningOf(e *format.SchemaElement) (meaning, error) {
	physical, length := e.Type.V, int32(0)
	kind, known := stored[physical]
	if physical == format.FixedLenByteArray {
		length = e.TypeLength.V
	}
	if !known || physical == format.FixedLenByteArray && length <= 0 {
		return meaning{}, damaged("its field %q has no valid type", e.Name)
	}
	if physical == format.Int96 {
		return meaning{typ: schema.Of(schema.Timestamp), convert: julianTimestamps}, nil
	}
	isInteger := kind == schema.Int32 || kind == schema.Int64
	switch t := logicalType(e).(type) {
	case *format.StringType, *format.EnumType:
		if kind == schema.Binary {
			kind = schema.String
		}
	case *format.JsonType:
		if kind == schema.Binary {
			kind = schema.JSON
		}
	case *format.DateType:
		if kind == schema.Int32 {
			kind = schema.Date
		}
	case *format.NullType:
		return asText(func([]byte, *column.Vector, int) []byte { return nil }), nil
	case *format.IntType:
		if isInteger && !t.IsSigned && t.BitWidth >= 32 {
			return unsigned(kind), nil
		}
	case *format.DecimalType:
		if isInteger || kind == schema.Binary {
			return decimal(int(t.Precision), int(t.Scale)), nil
		}
	case *format.TimestampType:
		if kind == schema.Int64 && t.Unit.Value != nil {
			return timestamp(units[t.Unit.Value.Duration()], t.IsAdjustedToUTC), nil
		}
	case *format.TimeType:
		if isInteger && t.Unit.Value != nil {
			unit := units[t.Unit.Value.Duration()]
			return asText(func(dst []byte, v *column.Vector, i int) []byte { return cast.AppendClock(dst, v.Int(i), unit) }), nil
		}
	case *format.UUIDType:
		if length == 16 {
			text := func(v *column.Vector, _ bool) (*column.Vector, error) { return cast.UUIDs(v) }
			return meaning{typ: schema.Of(schema.String), convert: text, uuid: true}, nil
		}
	case *format.Float16Type:
		if length == 2 {
			return asFixed(schema.Of(schema.Float32), func(v *column.Vector, i int, _ bool) (float32, error) {
				return cast.Float16(binary.LittleEndian.Uint16(v.Bytes(i))), nil
			}), nil
		}
	}
	if e.ConvertedType.Valid && e.ConvertedType.V == deprecated.Interval && length == 12 {
		return asText(appendInterval), nil
	}
	return meaning{typ: schema.Of(kind)}, nil
}

var units = map[time.Duration]arrow.TimeUnit{
	time.Millisecond: arrow.Millisecond, time.Microsecond: arrow.Microsecond, time.Nanosecond: arrow.Nanosecond,
}

// logicalType returns a field's annotation, translating the older kind.
func logicalType(e *format.SchemaElement) format.LogicalTypeValue {
	if e.LogicalType.Value != nil || !e.ConvertedType.Valid {
		return e.LogicalType.Value
	}
	millis, micros := format.TimeUnit{Value: new(format.MilliSeconds)}, format.TimeUnit{Value: new(format.MicroSeconds)}
	return map[deprecated.ConvertedType]format.LogicalTypeValue{
		deprecated.UTF8:            new(format.StringType),
		deprecated.Enum:            new(format.EnumType),
		deprecated.Json:            new(format.JsonType),
		deprecated.Date:            new(format.DateType),
		deprecated.Decimal:         &format.DecimalType{Precision: e.Precision.V, Scale: e.Scale.V},
		deprecated.TimeMillis:      &format.TimeType{Unit: millis},
		deprecated.TimeMicros:      &format.TimeType{Unit: micros},
		deprecated.TimestampMillis: &format.TimestampType{IsAdjustedToUTC: true, Unit: millis},
		deprecated.TimestampMicros: &format.TimestampType{IsAdjustedToUTC: true, Unit: micros},
		deprecated.Uint32:          &format.IntType{BitWidth: 32},
		deprecated.Uint64:          &format.IntType{BitWidth: 64},
	}[e.ConvertedType.V]
}
