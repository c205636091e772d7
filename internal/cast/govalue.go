package cast

import (
	"database/sql/driver"
	"encoding"
	"encoding/json"
	"errors"
	"math"
	"math/big"
	"reflect"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
)

// Value appends a Go value to dst, or leaves dst as it was. Nil is NULL, and a pointer is followed. A string
// is read as text, so for a binary column it is base64. Maps, slices and structs go into json and nested columns, and a
// time.Duration since midnight into a time column.
func Value(dst *column.Vector, value any, exact bool) error {
	err := appendValue(dst, value, exact, 0)
	if err == nil {
		return nil
	}
	if bad, ok := errors.AsType[*fault.Row](err); ok {
		err = bad.Err
	}
	return &fault.Row{Row: dst.Len, Err: err}
}

// maxIndirections ends a cycle of pointers.
const maxIndirections = 16

func appendValue(dst *column.Vector, value any, exact bool, depth int) error {
	r := reflect.ValueOf(value)
	if k := r.Kind(); k == reflect.Invalid || (k == reflect.Pointer || k == reflect.Map || k == reflect.Slice) && r.IsNil() {
		dst.AppendNulls(1)
		return nil
	}
	if depth > maxIndirections {
		return refuse(0, "a %T refers to itself, or leads through too many pointers", value)
	}
	switch x := value.(type) {
	case time.Time:
		return appendTime(dst, x, exact)
	case *time.Time:
		return appendTime(dst, *x, exact)
	case arrow.Date32:
		return appendFixed(dst, schema.Of(schema.Date), int32(x))
	case arrow.Timestamp:
		return appendFixed(dst, schema.Of(schema.Timestamp), int64(x))
	case time.Duration:
		if dst.Type.Kind == schema.Time {
			return appendClock(dst, int64(x), arrow.Nanosecond, exact)
		}
	case arrow.Time64:
		if dst.Type.Kind == schema.Time {
			return appendClock(dst, int64(x), arrow.Microsecond, exact)
		}
	case decimal128.Num: // has no scale of its own, so it takes the column's
		t := schema.Type{Kind: schema.Decimal, Precision: schema.MaxPrecision, Scale: dst.Type.Scale}
		return appendFixed(dst, t, column.Int128{Lo: x.LowBits(), Hi: x.HighBits()})
	case *big.Rat:
		if digits, finite := x.FloatPrec(); finite {
			return appendBytes(dst, schema.JSON, []byte(x.FloatString(digits)), exact)
		}
		return refuse(0, "%s has no exact decimal form", x)
	case json.RawMessage:
		return appendBytes(dst, schema.JSON, x, exact)
	case driver.Valuer:
		if dst.Type.Kind == schema.Binary && isBytes(r) {
			break
		}
		inner, err := x.Value()
		if err != nil {
			return err
		}
		return appendValue(dst, inner, exact, depth+1)
	}
	switch {
	case r.CanInt():
		return appendInt(dst, r.Int())
	case r.CanUint() && r.Uint() <= math.MaxInt64:
		return appendInt(dst, int64(r.Uint()))
	case r.CanUint():
		return appendFixed(dst, unsigned64, column.Int128{Lo: r.Uint()})
	case r.Kind() == reflect.Float32:
		return appendFixed(dst, schema.Of(schema.Float32), float32(r.Float()))
	case r.Kind() == reflect.Float64:
		return appendFixed(dst, schema.Of(schema.Float64), r.Float())
	case r.Kind() == reflect.Bool:
		return appendFixed(dst, schema.Of(schema.Bool), r.Bool())
	case r.Kind() == reflect.String:
		return text.Parse(dst, []byte(r.String()), text.Options{Exact: exact})
	default:
		return appendComposite(dst, r, exact, depth)
	}
}

func appendComposite(dst *column.Vector, r reflect.Value, exact bool, depth int) error {
	value, kind := r.Interface(), dst.Type.Kind
	if dst.Type.IsNested() {
		kind = schema.JSON // which is its text
	}
	marshaler, hasText := value.(encoding.TextMarshaler)
	_, hasJSON := value.(json.Marshaler)
	switch {
	case hasText && kind != schema.Binary && kind != schema.JSON:
		content, err := marshaler.MarshalText()
		if err != nil {
			return err
		}
		return text.Parse(dst, content, text.Options{Exact: exact})
	case isBytes(r) && (!hasText || kind == schema.Binary):
		addressable := reflect.New(r.Type()).Elem()
		addressable.Set(r)
		return appendBytes(dst, schema.Binary, addressable.Bytes(), exact)
	case r.Kind() == reflect.Pointer && (kind != schema.JSON || !hasJSON && !hasText):
		return appendValue(dst, r.Elem().Interface(), exact, depth+1)
	case kind == schema.JSON:
		if err := CheckNesting(r); err != nil {
			return err
		}
		content, err := json.Marshal(value)
		if err != nil {
			return err
		}
		return appendBytes(dst, schema.JSON, content, exact)
	default:
		return refuse(0, "a Go %T cannot become %s", value, text.WithArticle(dst.Type))
	}
}

func isBytes(r reflect.Value) bool {
	return (r.Kind() == reflect.Slice || r.Kind() == reflect.Array) && r.Type().Elem().Kind() == reflect.Uint8
}

func appendInt(dst *column.Vector, x int64) error {
	if dst.Type.Kind == schema.Int32 && x == int64(int32(x)) {
		dst.AppendInt(x)
		return nil
	}
	return appendFixed(dst, schema.Of(schema.Int64), x)
}

func appendTime(dst *column.Vector, t time.Time, exact bool) error {
	if exact && t.Nanosecond()%1000 != 0 {
		return tooFine(0, t)
	}
	if dst.Type.Kind == schema.Time {
		return appendTimeOfDay(dst, t, exact)
	}
	// Midnight in the time's own zone names a date too.
	if _, offset := t.Zone(); dst.Type.Kind == schema.Date && (t.Unix()+int64(offset))%secondsPerDay == 0 {
		t = t.Add(time.Duration(offset) * time.Second)
	}
	if _, ok := multiply(t.Unix()+1, 1e6); !ok {
		return refuse(0, "the year %d is out of range for a timestamp", t.Year())
	}
	return appendFixed(dst, schema.Of(schema.TimestampTZ), t.UnixMicro())
}

// appendTimeOfDay takes a time that has no date: the drivers of database/sql put those on 1 January of the year 0, 1 or 1970.
func appendTimeOfDay(dst *column.Vector, t time.Time, exact bool) error {
	if year := t.Year(); t.YearDay() != 1 || year != 0 && year != 1 && year != 1970 {
		return refuse(0, "%s has a date, which a time would lose", t.Format(time.RFC3339Nano))
	}
	hour, minute, second := t.Clock()
	return appendClock(dst, int64((hour*60+minute)*60+second)*1e9+int64(t.Nanosecond()), arrow.Nanosecond, exact)
}

func appendClock(dst *column.Vector, count int64, unit arrow.TimeUnit, exact bool) error {
	one := column.Get(schema.Of(schema.Int64))
	defer one.Free()
	one.AppendInt(count)
	clock, err := Clocks(one, unit, dst.Type, exact)
	if err != nil {
		return err
	}
	return appendConverted(dst, clock, exact)
}

func appendFixed[T column.Fixed](dst *column.Vector, t schema.Type, x T) error {
	if t == dst.Type && t.Kind != schema.Decimal {
		column.Append(dst, x)
		return nil
	}
	one := column.Get(t)
	column.Append(one, x)
	return appendConverted(dst, one, false)
}

func appendBytes(dst *column.Vector, kind schema.Kind, content []byte, exact bool) error {
	if len(content) > maxVectorBytes {
		return errTooLarge
	}
	one := column.Get(schema.Of(kind))
	one.AppendBytes(content)
	return appendConverted(dst, one, exact)
}

// appendConverted appends v to dst, and frees it.
func appendConverted(dst, v *column.Vector, exact bool) error {
	defer v.Free()
	converted, err := Vector(v, dst.Type, exact)
	if err == nil {
		dst.AppendRange(converted, 0, converted.Len)
	}
	return err
}
