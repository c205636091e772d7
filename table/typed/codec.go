package typed

import (
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"math/big"
	"reflect"
	"slices"
	"time"
	"unsafe"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
)

// codec moves Go values of one type to and from a vector. A nil address stands for NULL.
type codec struct {
	typ schema.Type // the vector's
	// encode appends to dst. When it fails, dst.Len is the row of the bad value.
	encode func(dst *column.Vector, values []unsafe.Pointer) error
	// decode sets values, which are zero, from src's rows from the given one on.
	decode func(values []unsafe.Pointer, src *column.Vector, from int) error
}

// codecOf returns the codec between a Go type and a column's type. If to is zero, it chooses the column type that
// suits t best. If exact, it refuses digits finer than a microsecond.
func codecOf(t reflect.Type, to schema.Type, exact bool) (codec, error) {
	if to.IsNested() {
		return nestedCodec(t, to)
	}
	c, fits := nativeCodec(t, to, exact)
	switch {
	case c.encode != nil && (to.Kind == 0 || slices.Contains(fits, to.Kind)):
		return c, nil
	case t == reflect.TypeFor[big.Rat]():
		return codec{}, fmt.Errorf("a big.Rat needs a decimal column, as the tag `tarn:\",decimal(9,2)\"` gives it")
	case hasJSON(t) && (to.Kind == 0 || to.Kind == schema.JSON):
		return jsonCodec(t), nil
	case to.Kind == 0:
		return codec{}, fmt.Errorf(`no column type holds a %s; to leave it out, tag it tarn:"-"`, t)
	default:
		return codec{}, fmt.Errorf("a Go %s does not go with a column of type %s", t, to)
	}
}

// nativeCodec returns the codec of a type that is not stored as JSON, and the kinds of column that it fits.
func nativeCodec(t reflect.Type, to schema.Type, exact bool) (codec, []schema.Kind) {
	isBytes := (t.Kind() == reflect.Slice || t.Kind() == reflect.Array) && t.Elem().Kind() == reflect.Uint8
	textual := []schema.Kind{schema.String, schema.Decimal, schema.Date, schema.Time, schema.UUID}
	switch {
	case t == reflect.TypeFor[time.Duration]() && to.Kind == schema.Time:
		return durationCodec(exact), []schema.Kind{schema.Time}
	case isUUID(t) && to.Kind == schema.UUID:
		return uuidCodec(), []schema.Kind{schema.UUID}
	}
	if c := integerCodec(t.Kind()); c.encode != nil {
		if to.Scale > 0 {
			return c, nil
		}
		return c, []schema.Kind{schema.Int32, schema.Int64, schema.Decimal}
	}
	floats := []schema.Kind{schema.Float32, schema.Float64, schema.Decimal}
	switch {
	case t.Kind() == reflect.Bool:
		return fixedCodec[bool](schema.Bool), []schema.Kind{schema.Bool}
	case t.Kind() == reflect.Float32:
		return fixedCodec[float32](schema.Float32), floats
	case t.Kind() == reflect.Float64:
		return fixedCodec[float64](schema.Float64), floats
	case t.Kind() == reflect.String:
		return stringCodec(), append(textual, schema.JSON)
	case isTime(t):
		return timeCodec(to.Kind == schema.Date, exact), []schema.Kind{schema.Date, schema.Timestamp, schema.TimestampTZ}
	case t == reflect.TypeFor[big.Rat]() && to.Kind == schema.Decimal:
		return ratCodec(), []schema.Kind{schema.Decimal}
	case t == reflect.TypeFor[big.Rat]():
		return codec{}, nil
	case t == reflect.TypeFor[json.RawMessage]():
		return bytesCodec(schema.JSON, []byte("null")), []schema.Kind{schema.JSON}
	case hasText(t) && (!isBytes || to.Kind != schema.Binary):
		return textCodec(t), textual
	case isBytes && t.Kind() == reflect.Array:
		return arrayCodec(t.Len()), []schema.Kind{schema.Binary}
	case isBytes:
		return bytesCodec(cmp.Or(to.Kind, schema.Binary), nil), []schema.Kind{schema.Binary, schema.String, schema.JSON}
	default:
		return codec{}, nil
	}
}

func isTime(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t.ConvertibleTo(reflect.TypeFor[time.Time]())
}

// isUUID reports whether t is an array of 16 bytes, as the UUID of every package is.
func isUUID(t reflect.Type) bool {
	return t.Kind() == reflect.Array && t.Len() == 16 && t.Elem().Kind() == reflect.Uint8
}

func hasText(t reflect.Type) bool {
	p := reflect.PointerTo(t)
	return p.Implements(reflect.TypeFor[encoding.TextMarshaler]()) && p.Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

// hasJSON reports whether encoding/json can write something of a type, and read it back.
func hasJSON(t reflect.Type) bool {
	if hasText(t) || reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()) {
		return true
	}
	switch t.Kind() {
	case reflect.Chan, reflect.Func, reflect.Complex64, reflect.Complex128, reflect.UnsafePointer, reflect.Pointer:
		return false
	case reflect.Interface:
		return t.NumMethod() == 0
	case reflect.Struct:
		return slices.ContainsFunc(reflect.VisibleFields(t), reflect.StructField.IsExported)
	default:
		return true
	}
}
