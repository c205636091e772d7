package cast

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/limit"
)

// A stack that overflows ends the program, so what is walked by recursion is measured first. One level of JSON can take
// several steps (an interface, a pointer, an embedded struct), and its exact limit is checked on the text.
const mostSteps = 8 * limit.JSONDepth

var errNested = fmt.Errorf("it nests more than %d levels deep, or holds itself", limit.JSONDepth)

// CheckNesting refuses a Go value that is too deep to be given to json.Marshal.
func CheckNesting(v reflect.Value) error {
	if valueTooDeep(v, mostSteps) {
		return errNested
	}
	return nil
}

func valueTooDeep(v reflect.Value, steps int) bool {
	if steps == 0 || isFlat(v.Kind()) || writesItself(v) {
		return steps == 0
	}
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return valueTooDeep(v.Elem(), steps-1)
	case reflect.Struct:
		for f, field := range v.Fields() {
			if (f.IsExported() || f.Anonymous) && f.Tag.Get("json") != "-" && valueTooDeep(field, steps-1) {
				return true
			}
		}
	default:
		if isFlat(v.Type().Elem().Kind()) {
			return false
		}
		for _, item := range v.Seq2() {
			if valueTooDeep(item, steps-1) {
				return true
			}
		}
	}
	return false
}

func isFlat(k reflect.Kind) bool {
	return !slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Interface, reflect.Struct, reflect.Map, reflect.Slice, reflect.Array}, k)
}

// writesItself reports whether json.Marshal leaves a value to one of its methods.
func writesItself(v reflect.Value) bool {
	t := v.Type()
	if v.CanAddr() && t.Kind() != reflect.Pointer {
		t = reflect.PointerTo(t)
	}
	return t.Implements(reflect.TypeFor[json.Marshaler]()) || t.Implements(reflect.TypeFor[encoding.TextMarshaler]())
}

func typeTooDeep(t arrow.DataType, steps int) bool {
	if steps == 0 {
		return true
	}
	switch t := t.(type) {
	case arrow.ExtensionType:
		return typeTooDeep(t.StorageType(), steps-1)
	case *arrow.DictionaryType:
		return typeTooDeep(t.ValueType, steps-1)
	case arrow.NestedType:
		return slices.ContainsFunc(t.Fields(), func(f arrow.Field) bool { return typeTooDeep(f.Type, steps-1) })
	}
	return false
}
