package typed

import (
	"bytes"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"unicode/utf8"

	"github.com/tarnlake/tarn/internal/cast"
)

// marshal is json.Marshal, but it refuses text that is not UTF-8 or nests too deep, and if the value's type calls for it,
// writes what storable returns.
func marshal(v reflect.Value, has jsonParts) (text []byte, err error) {
	adapt := has.skipped || has.anys
	if adapt {
		v, _, err = storable(v, 0)
	} else if has.recursive {
		err = cast.CheckNesting(v)
	}
	if err != nil {
		return nil, err
	}
	text, err = json.Marshal(v.Interface())
	if err == nil && !adapt && bytes.Contains(text, []byte(`\ufffd`)) { // what it writes for a byte that is not UTF-8
		_, _, err = storable(v, 0)
	}
	return text, err
}

// maxDepth ends the walk of a value that holds itself.
const maxDepth = 30_000

// storable returns a value that encoding/json writes as it would v, but without the fields tagged tarn:"-", and with an
// exponent on each large float in an any, so that it is not read as an integer. It refuses text that is not UTF-8. It
// never changes v: if need be, it returns a value of another type, and says so.
func storable(v reflect.Value, depth int) (_ reflect.Value, changed bool, err error) {
	switch t := v.Type(); {
	case depth > maxDepth:
		return v, false, errors.New("it nests too deep, or holds itself")
	case (t == reflect.TypeFor[map[string]any]() || t == reflect.TypeFor[any]()) && isPlain(v.Interface(), 0):
		return v, false, nil
	case t.Kind() == reflect.Pointer || t.Kind() == reflect.Interface:
		if v.IsNil() {
			return v, false, nil
		}
		if v.Elem().Type() == reflect.TypeFor[float64]() && t.Kind() == reflect.Interface && math.Abs(v.Elem().Float()) > 1<<53 {
			return reflect.ValueOf(json.Number(strconv.FormatFloat(v.Elem().Float(), 'e', -1, 64))), true, nil
		}
		return storable(v.Elem(), depth+1)
	}
	switch own := withMethods(v).(type) {
	case json.Marshaler:
		return v, false, nil
	case encoding.TextMarshaler:
		text, _ := own.MarshalText() // json.Marshal reports a failure
		return v, false, checkUTF8(string(text))
	}
	switch v.Kind() {
	case reflect.String:
		err = checkUTF8(v.String())
	case reflect.Struct:
		return storableStruct(v, depth, false)
	case reflect.Map:
		return storableMap(v, depth)
	case reflect.Slice, reflect.Array:
		return storableList(v, depth)
	}
	return v, false, err
}

// isPlain finds, without reflection, that storable has nothing to do for the usual contents of an any.
func isPlain(value any, depth int) bool {
	const deepest = 16
	plain := depth < deepest
	switch value := value.(type) {
	case nil, bool, int, int64:
	case float64:
		return math.Abs(value) <= 1<<53
	case string:
		return utf8.ValidString(value)
	case []any:
		for _, item := range value {
			plain = plain && isPlain(item, depth+1)
		}
	case map[string]any:
		for key, item := range value {
			plain = plain && utf8.ValidString(key) && isPlain(item, depth+1)
		}
	default:
		return false
	}
	return plain
}

// withMethods returns v with the methods that encoding/json would find, or nil if it has none.
func withMethods(v reflect.Value) any {
	if v.CanAddr() {
		v = v.Addr()
	}
	if v.NumMethod() == 0 || !v.CanInterface() {
		return nil
	}
	return v.Interface()
}

func checkUTF8(text string) error {
	if !utf8.ValidString(text) {
		return fmt.Errorf("%.40q is not UTF-8, which JSON needs; hold other bytes in a []byte", text)
	}
	return nil
}

// forAny returns v as an any must hold it to keep the methods of its address.
func forAny(v reflect.Value) any {
	if v.CanAddr() {
		v = v.Addr()
	}
	return v.Interface()
}

func storableList(v reflect.Value, depth int) (reflect.Value, bool, error) {
	var list []any
	for i := 0; i < v.Len() && v.Type().Elem() != reflect.TypeFor[byte](); i++ {
		item, changed, err := storable(v.Index(i), depth+1)
		if err != nil {
			return v, false, err
		}
		for changed && len(list) < v.Len() {
			list = append(list, forAny(v.Index(len(list))))
		}
		if changed {
			list[i] = forAny(item)
		}
	}
	if list == nil {
		return v, false, nil
	}
	return reflect.ValueOf(list), true, nil
}

func storableMap(v reflect.Value, depth int) (reflect.Value, bool, error) {
	out, copied := v, false
	for key, value := range v.Seq2() {
		item, changed, err := storable(value, depth+1)
		if err == nil && key.Kind() == reflect.String {
			err = checkUTF8(key.String())
		} else if err == nil {
			_, _, err = storable(key, depth+1)
		}
		if err != nil {
			return v, false, err
		}
		if changed && !copied {
			out, copied = reflect.MakeMap(reflect.MapOf(v.Type().Key(), reflect.TypeFor[any]())), true
			for key, value := range v.Seq2() {
				out.SetMapIndex(key, value)
			}
		}
		if changed {
			out.SetMapIndex(key, reflect.ValueOf(forAny(item)))
		}
	}
	return out, copied, nil
}

// storableStruct makes a struct type with the fields that are kept, and their tags, and so leaves the naming of fields
// to encoding/json. One that is embedded is always made anew, since reflect cannot embed methods.
func storableStruct(v reflect.Value, depth int, embedded bool) (_ reflect.Value, changed bool, err error) {
	var fields []reflect.StructField
	var values []reflect.Value
	for f, value := range v.Fields() {
		fieldChanged, embeds := false, embedsStruct(f)
		switch {
		case f.Tag.Get("tarn") == "-":
			changed = true
			continue
		case !inJSON(f), embeds && !reflect.Indirect(value).IsValid():
			continue
		case depth > maxDepth:
			return storable(v, depth)
		case embeds:
			value, fieldChanged, err = storableStruct(reflect.Indirect(value), depth+1, true)
			f.Name = "Embedded_" + f.Name
		default:
			var item reflect.Value
			if item, fieldChanged, err = storable(value, depth+1); fieldChanged {
				value = reflect.ValueOf(new(forAny(item)))
			}
		}
		if err != nil {
			return v, false, err
		}
		changed = changed || fieldChanged
		fields = append(fields, reflect.StructField{Name: f.Name, Type: value.Type(), Tag: f.Tag, Anonymous: embeds})
		values = append(values, value)
	}
	if !changed && !embedded {
		return v, false, nil
	}
	out := reflect.New(reflect.StructOf(fields)).Elem()
	for i, value := range values {
		out.Field(i).Set(value)
	}
	return out, changed, nil
}
