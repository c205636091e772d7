package typed

import (
	"bytes"
	"encoding"
	"errors"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"unsafe"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
)

// variableCodec is for a Go type that a vector holds as bytes. load may keep the bytes it is given.
func variableCodec(k schema.Kind, store func(unsafe.Pointer) ([]byte, error), load func(unsafe.Pointer, []byte) error) codec {
	return codec{
		typ: schema.Of(k),
		encode: func(dst *column.Vector, values []unsafe.Pointer) error {
			for _, p := range values {
				if p == nil {
					dst.AppendNulls(1)
					continue
				}
				value, err := store(p)
				if err != nil {
					return err
				}
				if len(dst.Data)+len(value) > math.MaxInt32 {
					return errors.New("the rows hold over 2 GiB in this column; write fewer at a time")
				}
				dst.AppendBytes(value)
			}
			return nil
		},
		decode: func(values []unsafe.Pointer, src *column.Vector, from int) (err error) {
			offsets := src.Offsets[from : from+len(values)+1]
			data := bytes.Clone(src.Data[offsets[0]:offsets[len(values)]])
			for i := 0; i < len(values) && err == nil; i++ {
				if values[i] != nil {
					start, end := offsets[i]-offsets[0], offsets[i+1]-offsets[0]
					err = load(values[i], data[start:end:end])
				}
			}
			return err
		},
	}
}

func stringCodec() codec {
	return variableCodec(schema.String,
		func(p unsafe.Pointer) ([]byte, error) {
			s := *(*string)(p)
			return unsafe.Slice(unsafe.StringData(s), len(s)), nil
		},
		func(p unsafe.Pointer, value []byte) error {
			*(*string)(p) = unsafe.String(unsafe.SliceData(value), len(value))
			return nil
		})
}

// bytesCodec stores an empty slice as the bytes of zero, and reads those back as nil.
func bytesCodec(k schema.Kind, zero []byte) codec {
	return variableCodec(k,
		func(p unsafe.Pointer) ([]byte, error) {
			if value := *(*[]byte)(p); len(value) > 0 {
				return value, nil
			}
			return zero, nil
		},
		func(p unsafe.Pointer, value []byte) error {
			if !bytes.Equal(value, zero) {
				*(*[]byte)(p) = value
			}
			return nil
		})
}

func arrayCodec(size int) codec {
	return variableCodec(schema.Binary,
		func(p unsafe.Pointer) ([]byte, error) { return unsafe.Slice((*byte)(p), size), nil },
		func(p unsafe.Pointer, value []byte) error {
			if len(value) != size {
				return fmt.Errorf("it has %d bytes", len(value))
			}
			copy(unsafe.Slice((*byte)(p), size), value)
			return nil
		})
}

func ratCodec() codec {
	return variableCodec(schema.String,
		func(p unsafe.Pointer) ([]byte, error) {
			x := (*big.Rat)(p)
			digits, finite := x.FloatPrec()
			if !finite {
				return nil, fmt.Errorf("%s has no exact decimal form", x)
			}
			return []byte(x.FloatString(digits)), nil
		},
		func(p unsafe.Pointer, value []byte) error { return (*big.Rat)(p).UnmarshalText(value) })
}

func textCodec(t reflect.Type) codec {
	return variableCodec(schema.String,
		func(p unsafe.Pointer) ([]byte, error) {
			return reflect.NewAt(t, p).Interface().(encoding.TextMarshaler).MarshalText()
		},
		func(p unsafe.Pointer, value []byte) error {
			return reflect.NewAt(t, p).Interface().(encoding.TextUnmarshaler).UnmarshalText(value)
		})
}

func jsonCodec(t reflect.Type) codec {
	var has jsonParts
	has.add(t, map[reflect.Type]bool{})
	return variableCodec(schema.JSON,
		func(p unsafe.Pointer) ([]byte, error) { return marshal(reflect.NewAt(t, p), has) },
		func(p unsafe.Pointer, value []byte) error {
			return unmarshal(value, reflect.NewAt(t, p), has.skipped || has.anys && mayRound(value))
		})
}

// jsonParts is what a type has, at any depth, that needs more than encoding/json does.
type jsonParts struct {
	anys      bool // an interface
	skipped   bool // a field tagged tarn:"-"
	recursive bool // a type within itself, so that a value may be of any depth
}

// add looks at a type. Of the types that it has met, within says whether t is a part of them.
func (has *jsonParts) add(t reflect.Type, within map[reflect.Type]bool) {
	if inside, met := within[t]; met {
		has.recursive = has.recursive || inside
		return
	}
	within[t] = true
	defer func() { within[t] = false }()
	switch t.Kind() {
	case reflect.Interface:
		has.anys = true
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		has.add(t.Elem(), within)
	case reflect.Struct:
		for f := range t.Fields() {
			if f.Tag.Get("tarn") == "-" {
				has.skipped = true
			} else if inJSON(f) {
				has.add(f.Type, within)
			}
		}
	}
}

// inJSON reports whether encoding/json looks at a field.
func inJSON(f reflect.StructField) bool {
	return (f.IsExported() || embedsStruct(f)) && f.Tag.Get("json") != "-"
}

func embedsStruct(f reflect.StructField) bool {
	return f.Anonymous && (f.Type.Kind() == reflect.Struct || f.Type.Kind() == reflect.Pointer && f.Type.Elem().Kind() == reflect.Struct)
}
