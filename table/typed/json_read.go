package typed

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"reflect"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tarnlake/tarn/internal/jsonscan"
)

// unmarshal is json.Unmarshal into the pointer v, but it refuses text that is no characters, and if adapt is set, it
// rounds no number in an any and leaves the fields tagged tarn:"-" zero.
func unmarshal(text []byte, v reflect.Value, adapt bool) (err error) {
	if adapt {
		d := json.NewDecoder(bytes.NewReader(text))
		d.UseNumber()
		err = d.Decode(v.Interface())
		if d.More() {
			err = errors.New("it is not one JSON value")
		}
		settle(v)
	} else {
		err = json.Unmarshal(text, v.Interface())
	}
	if err == nil && !utf8.Valid(text) {
		return errors.New("it is not UTF-8")
	}
	if err == nil && (bytes.Contains(text, []byte(`\ud`)) || bytes.Contains(text, []byte(`\uD`))) {
		_, err = jsonscan.AppendUnescaped(nil, text) // encoding/json replaces half of a surrogate pair
	}
	return err
}

// settle gives each number in an any below v its Go type, and clears the fields tagged tarn:"-".
func settle(v reflect.Value) {
	if _, own := withMethods(v).(json.Unmarshaler); own {
		return
	}
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			settle(v.Elem())
		}
	case reflect.Interface:
		if !v.IsNil() {
			v.Set(reflect.ValueOf(settleAny(v.Interface())))
		}
	case reflect.Slice, reflect.Array:
		for i := 0; i < v.Len() && v.Type().Elem() != reflect.TypeFor[byte](); i++ {
			settle(v.Index(i))
		}
	case reflect.Map:
		if plain, ok := v.Interface().(map[string]any); ok {
			settleAny(plain)
			return
		}
		item := reflect.New(v.Type().Elem()).Elem()
		for key, value := range v.Seq2() {
			item.Set(value)
			settle(item)
			v.SetMapIndex(key, item)
		}
	case reflect.Struct:
		for f, value := range v.Fields() {
			if f.Tag.Get("tarn") == "-" {
				reflect.NewAt(f.Type, value.Addr().UnsafePointer()).Elem().SetZero() // it may be embedded and not exported
			} else if inJSON(f) {
				settle(value)
			}
		}
	}
}

func settleAny(value any) any {
	switch value := value.(type) {
	case json.Number:
		return numberOf(value)
	case []any:
		for i, item := range value {
			value[i] = settleAny(item)
		}
	case map[string]any:
		for key, item := range value {
			value[key] = settleAny(item)
		}
	}
	return value
}

// mayRound reports whether JSON may have a number with an exponent, or with more digits than every float64 keeps.
func mayRound(text []byte) bool {
	digits := 0
	for _, c := range text {
		switch {
		case digits > 15, digits > 0 && (c == 'e' || c == 'E'):
			return true
		case '0' <= c && c <= '9':
			digits++
		case c != '.':
			digits = 0
		}
	}
	return digits > 15
}

// numberOf returns a number as the first of float64, int64, uint64 and json.Number that keeps its digits.
func numberOf(n json.Number) any {
	text := string(n)
	x, err := n.Float64()
	if !mayRound([]byte(text)) {
		return x
	}
	digits := significant(text)
	prints := func(precision int) bool {
		return err == nil && significant(strconv.FormatFloat(x, 'e', precision, 64)) == digits
	}
	// Programs print a float with the fewest digits that tell it apart, or rounded to some count. An integer must come out
	// the same both ways: by the one when it is written again, and by the other when it is converted.
	fewest, rounded := prints(-1), prints(len(digits)-1)
	if strings.ContainsAny(text, ".eE") && (fewest || rounded) || fewest && (math.Abs(x) < 1<<53 || strconv.FormatFloat(x, 'f', 0, 64) == text) {
		return x
	}
	if i, err := n.Int64(); err == nil {
		return i
	}
	if u, err := strconv.ParseUint(text, 10, 64); err == nil {
		return u
	}
	return n
}

// significant returns a number's digits from the first to the last that is not 0.
func significant(number string) string {
	mantissa, _, _ := strings.Cut(strings.ToLower(number), "e")
	return strings.Trim(strings.Replace(mantissa, ".", "", 1), "-0")
}
