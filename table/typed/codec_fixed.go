package typed

import (
	"fmt"
	"math"
	"reflect"
	"time"
	"unsafe"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
)

// fixedCodec is for a Go type that a vector holds as it is.
func fixedCodec[V column.Fixed](k schema.Kind) codec {
	return codec{
		typ: schema.Of(k),
		encode: func(dst *column.Vector, values []unsafe.Pointer) error {
			first := dst.Extend(len(values), 0)
			out := column.Values[V](dst)[first:]
			for i, p := range values {
				if p == nil {
					dst.SetNull(first + i)
				} else {
					out[i] = *(*V)(p)
				}
			}
			return nil
		},
		decode: func(values []unsafe.Pointer, src *column.Vector, from int) error {
			in := column.Values[V](src)[from:]
			for i, p := range values {
				if p != nil {
					*(*V)(p) = in[i]
				}
			}
			return nil
		},
	}
}

// convertingCodec is for a Go type G that a vector holds as V.
func convertingCodec[G any, V column.Fixed](t schema.Type, store func(G) (V, error), load func(V) (G, error)) codec {
	return codec{
		typ: t,
		encode: func(dst *column.Vector, values []unsafe.Pointer) (err error) {
			first := dst.Extend(len(values), 0)
			out := column.Values[V](dst)[first:]
			for i, p := range values {
				if p == nil {
					dst.SetNull(first + i)
				} else if out[i], err = store(*(*G)(p)); err != nil {
					dst.Truncate(first + i)
					return err
				}
			}
			return nil
		},
		decode: func(values []unsafe.Pointer, src *column.Vector, from int) (err error) {
			in := column.Values[V](src)[from:]
			for i := 0; i < len(values) && err == nil; i++ {
				if values[i] != nil {
					*(*G)(values[i]), err = load(in[i])
				}
			}
			return err
		},
	}
}

// integerCodec returns the zero codec for a kind that is no integer.
func integerCodec(k reflect.Kind) codec {
	switch k {
	case reflect.Int8:
		return narrowCodec[int8, int32](schema.Int32)
	case reflect.Int16:
		return narrowCodec[int16, int32](schema.Int32)
	case reflect.Uint8:
		return narrowCodec[uint8, int32](schema.Int32)
	case reflect.Uint16:
		return narrowCodec[uint16, int32](schema.Int32)
	case reflect.Int32:
		return fixedCodec[int32](schema.Int32)
	case reflect.Uint32:
		return narrowCodec[uint32, int64](schema.Int64)
	case reflect.Int:
		return narrowCodec[int, int64](schema.Int64)
	case reflect.Int64:
		return fixedCodec[int64](schema.Int64)
	case reflect.Uint:
		return unsignedCodec[uint]()
	case reflect.Uint64:
		return unsignedCodec[uint64]()
	default:
		return codec{}
	}
}

func narrowCodec[G int8 | int16 | uint8 | uint16 | uint32 | int, V int32 | int64](k schema.Kind) codec {
	return convertingCodec(schema.Of(k),
		func(x G) (V, error) { return V(x), nil },
		func(x V) (G, error) {
			if V(G(x)) != x {
				return 0, fmt.Errorf("%d is out of range", x)
			}
			return G(x), nil
		})
}

func unsignedCodec[G uint | uint64]() codec {
	return convertingCodec(schema.Type{Kind: schema.Decimal, Precision: 20},
		func(x G) (column.Int128, error) { return column.Int128{Lo: uint64(x)}, nil },
		func(x column.Int128) (G, error) {
			if x != (column.Int128{Lo: uint64(G(x.Lo))}) {
				return 0, fmt.Errorf("%s is out of range", text.AppendDecimal(nil, x, 0))
			}
			return G(x.Lo), nil
		})
}

// timeCodec gives times back in UTC. For a date column, midnight in the time's own zone names that day.
func timeCodec(date, exact bool) codec {
	const secondsPerDay, mostSeconds = 24 * 60 * 60, math.MaxInt64 / 1_000_000
	return convertingCodec(schema.Of(schema.TimestampTZ),
		func(t time.Time) (int64, error) {
			if date {
				if _, offset := t.Zone(); (t.Unix()+int64(offset))%secondsPerDay == 0 {
					t = t.Add(time.Duration(offset) * time.Second)
				}
			}
			switch seconds := t.Unix(); {
			case seconds >= mostSeconds || seconds < -mostSeconds:
				return 0, fmt.Errorf("the year %d is out of range", t.Year())
			case exact && t.Nanosecond()%1000 != 0:
				return 0, fmt.Errorf("%s has digits finer than a microsecond, which a key or ordering column cannot lose; use Truncate(time.Microsecond)",
					t.Format(time.RFC3339Nano))
			}
			return t.UnixMicro(), nil
		},
		func(micros int64) (time.Time, error) { return time.UnixMicro(micros).UTC(), nil })
}

// durationCodec is for a time of day, as the time since midnight.
func durationCodec(exact bool) codec {
	return convertingCodec(schema.Of(schema.Time),
		func(d time.Duration) (int64, error) {
			switch {
			case d < 0 || !text.IsTimeOfDay(d.Microseconds()):
				return 0, fmt.Errorf("%s is not a time of day, from 0 to 24h", d)
			case exact && d%time.Microsecond != 0:
				return 0, fmt.Errorf("%s has digits finer than a microsecond, which a key or ordering column cannot lose; use Truncate(time.Microsecond)", d)
			}
			return d.Microseconds(), nil
		},
		func(micros int64) (time.Duration, error) { return time.Duration(micros) * time.Microsecond, nil })
}

func uuidCodec() codec {
	return convertingCodec(schema.Of(schema.UUID),
		func(bytes [16]byte) (column.Int128, error) { return column.UUIDOf(bytes[:]), nil },
		func(x column.Int128) (bytes [16]byte, _ error) {
			column.AppendUUID(bytes[:0], x)
			return bytes, nil
		})
}
