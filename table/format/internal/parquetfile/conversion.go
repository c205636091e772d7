package parquetfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/big"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
)

// conversion turns a leaf's stored values into the column type that they stand for.
type conversion struct {
	typ schema.Type
	// convert turns stored values into typ, and may reuse their memory. It is nil if the layouts are the same.
	convert func(v *column.Vector, exact bool) (*column.Vector, error)
	exact   *conversion // to uuid or time, where typ is the string that they are otherwise read as
	untyped bool        // it holds only NULLs, and says nothing of their type
}

// to returns the conversion for values that are bound for a column of type t.
func (c conversion) to(t schema.Type) conversion {
	switch {
	case c.exact == nil:
	case c.exact.typ == t:
		return *c.exact
	case c.exact.typ.Kind == schema.UUID && t.Kind == schema.Binary:
		return conversion{typ: t}
	}
	return c
}

func (c conversion) apply(v *column.Vector, exact bool) (_ *column.Vector, err error) {
	if c.convert != nil {
		if v, err = c.convert(v, exact); err != nil {
			return nil, err
		}
	}
	v.Type = c.typ
	return v, nil
}

// conversionOf follows a leaf's annotation. It ignores one that it does not know, or that does not suit the physical type.
func conversionOf(e *format.SchemaElement, l *leaf) conversion {
	if l.physical == format.Int96 {
		return asFixed(schema.Of(schema.Timestamp), julianTimestamp)
	}
	kind := l.stored.Kind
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
		c := asText(func([]byte, *column.Vector, int) []byte { return nil })
		c.untyped = true
		return c
	case *format.IntType:
		if isInteger && !t.IsSigned && t.BitWidth >= 32 {
			return unsigned(kind)
		}
	case *format.DecimalType:
		if isInteger || kind == schema.Binary {
			return decimal(int(t.Precision), int(t.Scale))
		}
	case *format.TimestampType:
		if kind == schema.Int64 && t.Unit.Value != nil {
			return timestamp(units[t.Unit.Value.Duration()], t.IsAdjustedToUTC)
		}
	case *format.TimeType:
		if isInteger && t.Unit.Value != nil {
			unit := units[t.Unit.Value.Duration()]
			return orExact(schema.Time, func(v *column.Vector, to schema.Type, exact bool) (*column.Vector, error) {
				return cast.Clocks(v, unit, to, exact)
			})
		}
	case *format.UUIDType:
		if l.width == 16 {
			return orExact(schema.UUID, func(v *column.Vector, to schema.Type, _ bool) (_ *column.Vector, err error) {
				if v, err = cast.UUIDs(v); err != nil {
					return nil, err
				}
				return cast.Vector(v, to, false)
			})
		}
	case *format.Float16Type:
		if l.width == 2 {
			return asFixed(schema.Of(schema.Float32), func(v *column.Vector, i int, _ bool) (float32, error) {
				return cast.Float16(binary.LittleEndian.Uint16(v.Bytes(i))), nil
			})
		}
	}
	if e.ConvertedType.Valid && e.ConvertedType.V == deprecated.Interval && l.width == 12 {
		return asText(appendInterval)
	}
	return conversion{typ: schema.Of(kind)}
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

func asFixed[T column.Fixed](t schema.Type, value func(v *column.Vector, row int, exact bool) (T, error)) conversion {
	return conversion{typ: t, convert: func(v *column.Vector, exact bool) (_ *column.Vector, err error) {
		defer v.Free()
		out := column.Get(t)
		out.Extend(v.Len, 0)
		out.Valid = append(out.Valid, v.Valid...)
		values := column.Values[T](out)
		for i := range values {
			if v.IsNull(i) {
				continue
			}
			if values[i], err = value(v, i, exact); err != nil {
				return nil, &fault.Row{Row: i, Err: err}
			}
		}
		return out, nil
	}}
}

func asText(value func(dst []byte, v *column.Vector, row int) []byte) conversion {
	t := schema.Of(schema.String)
	return conversion{typ: t, convert: func(v *column.Vector, _ bool) (*column.Vector, error) {
		defer v.Free()
		out := column.Get(t)
		var text []byte
		for i := range v.Len {
			if v.IsNull(i) {
				out.AppendNulls(1)
				continue
			}
			text = value(text[:0], v, i)
			out.AppendBytes(text)
		}
		return out, nil
	}}
}

// orExact returns a conversion to strings that can give values of kind k instead.
func orExact(k schema.Kind, convert func(v *column.Vector, to schema.Type, exact bool) (*column.Vector, error)) conversion {
	as := func(t schema.Type) conversion {
		return conversion{typ: t, convert: func(v *column.Vector, exact bool) (*column.Vector, error) { return convert(v, t, exact) }}
	}
	c := as(schema.Of(schema.String))
	c.exact = new(as(schema.Of(k)))
	return c
}

func unsigned(kind schema.Kind) conversion {
	if kind == schema.Int32 {
		return asFixed(schema.Of(schema.Int64), func(v *column.Vector, i int, _ bool) (int64, error) {
			return int64(uint32(v.Int(i))), nil
		})
	}
	return asFixed(schema.Type{Kind: schema.Decimal, Precision: 20}, func(v *column.Vector, i int, _ bool) (column.Int128, error) {
		return column.Int128{Lo: uint64(v.Int(i))}, nil
	})
}

// decimal gives text where a column has no room for the precision or the scale.
func decimal(precision, scale int) conversion {
	t, err := schema.DecimalOf(precision, scale)
	if err != nil {
		return asText(func(dst []byte, v *column.Vector, i int) []byte {
			if v.Type.IsInteger() {
				return cast.AppendScaled(dst, big.NewInt(v.Int(i)), scale)
			}
			return cast.AppendScaled(dst, cast.Unscaled(v.Bytes(i)), scale)
		})
	}
	return asFixed(t, func(v *column.Vector, i int, _ bool) (x column.Int128, _ error) {
		if v.Type.IsInteger() {
			return column.Int128{Lo: uint64(v.Int(i)), Hi: v.Int(i) >> 63}, nil
		}
		for at, b := range v.Bytes(i) {
			if at == 0 && b >= 0x80 {
				x = column.Int128{Lo: 1<<64 - 1, Hi: -1}
			}
			if x.Hi<<8>>8 != x.Hi {
				return x, fmt.Errorf("the value has more digits than the file's %s", t)
			}
			x = column.Int128{Lo: x.Lo<<8 | uint64(b), Hi: x.Hi<<8 | int64(x.Lo>>56)}
		}
		return x, nil
	})
}

func timestamp(unit arrow.TimeUnit, instant bool) conversion {
	t := schema.Of(schema.Timestamp)
	if instant {
		t = schema.Of(schema.TimestampTZ)
	}
	return conversion{typ: t, convert: func(v *column.Vector, exact bool) (*column.Vector, error) {
		return cast.Timestamps(v, unit, exact)
	}}
}

// julianTimestamp reads Impala's nanoseconds and Julian day. Spark lets its microseconds wrap around when it
// writes a far year, and wrapping here undoes that.
func julianTimestamp(v *column.Vector, i int, exact bool) (int64, error) {
	const unixEpochDay, microsPerDay = 2440588, 86400e6
	b := v.Bytes(i)
	nanos, day := int64(binary.LittleEndian.Uint64(b)), int64(int32(binary.LittleEndian.Uint32(b[8:])))
	if exact && nanos%1000 != 0 {
		return 0, errors.New("the time has digits finer than a microsecond, which a key or ordering column cannot hold; round it first")
	}
	return (day-unixEpochDay)*microsPerDay + nanos/1000, nil
}

func appendInterval(dst []byte, v *column.Vector, row int) []byte {
	part := func(i int) uint32 { return binary.LittleEndian.Uint32(v.Bytes(row)[4*i:]) }
	return cast.AppendInterval(dst, arrow.MonthDayNanoInterval{Months: int32(part(0)), Days: int32(part(1)), Nanoseconds: int64(part(2)) * 1e6})
}
