package cast

import (
	"math"
	"math/big"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/x448/float16"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
)

// maxVectorBytes is the most variable-width data that 32-bit offsets can cut.
const maxVectorBytes = math.MaxInt32

// borrowed lists the Arrow types that are laid out as a vector is.
var borrowed = map[arrow.Type]schema.Kind{
	arrow.BOOL: schema.Bool, arrow.INT32: schema.Int32, arrow.INT64: schema.Int64,
	arrow.FLOAT32: schema.Float32, arrow.FLOAT64: schema.Float64,
	arrow.STRING: schema.String, arrow.BINARY: schema.Binary,
	arrow.DATE32: schema.Date, arrow.DATE64: schema.Timestamp, arrow.TIMESTAMP: schema.Timestamp,
	arrow.TIME32: schema.Int32, arrow.TIME64: schema.Int64, arrow.DURATION: schema.Int64,
}

var unsigned64 = schema.Type{Kind: schema.Decimal, Precision: 20}

// loadFlat is load for an array that has no children.
func loadFlat(a arrow.Array) (*column.Vector, error) {
	if kind, ok := borrowed[a.DataType().ID()]; ok {
		if t, ok := a.DataType().(*arrow.TimestampType); ok && t.TimeZone != "" {
			kind = schema.TimestampTZ
		}
		v := column.Borrow(a, schema.Of(kind))
		return v, checkOffsets(v.Offsets)
	}
	int32s := schema.Of(schema.Int32)
	switch a := a.(type) {
	case *array.Int8:
		return loadFixed(a, int32s, func(i int) int32 { return int32(a.Value(i)) }), nil
	case *array.Int16:
		return loadFixed(a, int32s, func(i int) int32 { return int32(a.Value(i)) }), nil
	case *array.Uint8:
		return loadFixed(a, int32s, func(i int) int32 { return int32(a.Value(i)) }), nil
	case *array.Uint16:
		return loadFixed(a, int32s, func(i int) int32 { return int32(a.Value(i)) }), nil
	case *array.Uint32:
		return loadFixed(a, schema.Of(schema.Int64), func(i int) int64 { return int64(a.Value(i)) }), nil
	case *array.Uint64:
		return loadFixed(a, unsigned64, func(i int) column.Int128 { return column.Int128{Lo: a.Value(i)} }), nil
	case *array.Float16:
		return loadFixed(a, schema.Of(schema.Float32), func(i int) float32 { return Float16(a.Value(i).Uint16()) }), nil
	case *array.Decimal32:
		return loadDecimal(a, func(i int) *big.Int { return big.NewInt(int64(a.Value(i))) })
	case *array.Decimal64:
		return loadDecimal(a, func(i int) *big.Int { return big.NewInt(int64(a.Value(i))) })
	case *array.Decimal128:
		t := a.DataType().(*arrow.Decimal128Type)
		if own, err := schema.DecimalOf(int(t.Precision), int(t.Scale)); err == nil {
			return column.Borrow(a, own), nil
		}
		return loadDecimal(a, func(i int) *big.Int { return a.Value(i).BigInt() })
	case *array.Decimal256:
		return loadDecimal(a, func(i int) *big.Int { return a.Value(i).BigInt() })
	case *array.MonthInterval:
		return loadIntervals(a, func(i int) arrow.MonthDayNanoInterval {
			return arrow.MonthDayNanoInterval{Months: int32(a.Value(i))}
		})
	case *array.DayTimeInterval:
		return loadIntervals(a, func(i int) arrow.MonthDayNanoInterval {
			return arrow.MonthDayNanoInterval{Days: a.Value(i).Days, Nanoseconds: int64(a.Value(i).Milliseconds) * 1e6}
		})
	case *array.MonthDayNanoInterval:
		return loadIntervals(a, a.Value)
	case interface{ Value(int) string }:
		return build(a.(arrow.Array), schema.String, func(dst []byte, i int) []byte { return append(dst, a.Value(i)...) })
	case interface{ Value(int) []byte }:
		return build(a.(arrow.Array), schema.Binary, func(dst []byte, i int) []byte { return append(dst, a.Value(i)...) })
	default:
		return nil, refuse(0, "no column type holds the Arrow type %s; convert it to a string or a number", a.DataType())
	}
}

func checkOffsets(offsets []int32) error {
	previous := int32(0)
	for i, offset := range offsets {
		if offset < previous {
			return malformed(max(i-1, 0), "its offsets descend")
		}
		previous = offset
	}
	return nil
}

func loadFixed[T column.Fixed](a arrow.Array, t schema.Type, value func(int) T) *column.Vector {
	v := column.New(t)
	v.Extend(a.Len(), 0)
	values := column.Values[T](v)
	for i := range values {
		values[i] = value(i)
	}
	for i := 0; a.NullN() > 0 && i < v.Len; i++ {
		if a.IsNull(i) {
			v.SetNull(i)
		}
	}
	return v
}

// rows is what build needs of an array or a vector.
type rows interface {
	Len() int
	IsNull(i int) bool
}

type vectorRows struct{ *column.Vector }

func (v vectorRows) Len() int { return v.Vector.Len }

// build returns a variable-width vector with src's NULLs, and elsewhere what value appends.
func build(src rows, kind schema.Kind, value func(dst []byte, row int) []byte) (*column.Vector, error) {
	v := column.New(schema.Of(kind))
	v.Extend(src.Len(), 0)
	for i := range v.Len {
		if src.IsNull(i) {
			v.SetNull(i)
		} else if v.Data = value(v.Data, i); len(v.Data) > maxVectorBytes {
			return nil, &fault.Row{Row: i, Err: errTooLarge}
		}
		v.Offsets[i+1] = int32(len(v.Data))
	}
	return v, nil
}

// loadDecimal gives decimals as JSON numbers, which have room for any precision and scale.
func loadDecimal(a arrow.Array, value func(int) *big.Int) (*column.Vector, error) {
	scale := int(a.DataType().(arrow.DecimalType).GetScale())
	return build(a, schema.JSON, func(dst []byte, i int) []byte { return AppendScaled(dst, value(i), scale) })
}

// Float16 returns the number that has the given IEEE half-precision bits.
func Float16(bits uint16) float32 { return float16.Frombits(bits).Float32() }
