package fromparquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/big"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
)

func asFixed[T column.Fixed](t schema.Type, value func(v *column.Vector, row int, exact bool) (T, error)) meaning {
	return meaning{typ: t, convert: func(v *column.Vector, exact bool) (_ *column.Vector, err error) {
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

func asText(value func(dst []byte, v *column.Vector, row int) []byte) meaning {
	t := schema.Of(schema.String)
	return meaning{typ: t, convert: func(v *column.Vector, _ bool) (*column.Vector, error) {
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

func unsigned(kind schema.Kind) meaning {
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
func decimal(precision, scale int) meaning {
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

func timestamp(unit arrow.TimeUnit, instant bool) meaning {
	t := schema.Of(schema.Timestamp)
	if instant {
		t = schema.Of(schema.TimestampTZ)
	}
	return meaning{typ: t, convert: func(v *column.Vector, exact bool) (*column.Vector, error) {
		return cast.Timestamps(v, unit, exact)
	}}
}

// julianTimestamps reads Impala's nanoseconds and Julian day. Spark lets its microseconds wrap around when it
// writes a far year, and wrapping here undoes that.
var julianTimestamps = asFixed(schema.Of(schema.Timestamp), func(v *column.Vector, i int, exact bool) (int64, error) {
	const unixEpochDay, microsPerDay = 2440588, 86400e6
	b := v.Bytes(i)
	nanos, day := int64(binary.LittleEndian.Uint64(b)), int64(int32(binary.LittleEndian.Uint32(b[8:])))
	if exact && nanos%1000 != 0 {
		return 0, errors.New("the time has digits finer than a microsecond, which a key or ordering column cannot hold; round it first")
	}
	return (day-unixEpochDay)*microsPerDay + nanos/1000, nil
}).convert

func appendInterval(dst []byte, v *column.Vector, row int) []byte {
	part := func(i int) uint32 { return binary.LittleEndian.Uint32(v.Bytes(row)[4*i:]) }
	return cast.AppendInterval(dst, arrow.MonthDayNanoInterval{Months: int32(part(0)), Days: int32(part(1)), Nanoseconds: int64(part(2)) * 1e6})
}
