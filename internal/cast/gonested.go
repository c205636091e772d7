package cast

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode"
)

// FieldName returns the name that a Go struct's field has within a nested value, and whether a tag gave it: its tarn
// tag's, or its json tag's, or its own in snake case. It returns "" for a field that is left out, and for an embedded
// struct, whose fields count as the outer one's.
func FieldName(f reflect.StructField) (name string, tagged bool) {
	t := f.Type
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	own, json := f.Tag.Get("tarn"), f.Tag.Get("json")
	embeds := f.Anonymous && own == "" && t.Kind() == reflect.Struct && !t.ConvertibleTo(reflect.TypeFor[time.Time]())
	if !f.IsExported() || embeds || own == "-" || own == "" && json == "-" {
		return "", false
	}
	own, _, _ = strings.Cut(own, ",")
	json, _, _ = strings.Cut(json, ",")
	if name = cmp.Or(own, json); name != "" && name != "-" {
		return name, true
	}
	return SnakeCase(f.Name), false
}

// SnakeCase turns VideoID into video_id, HTTPCode into http_code, and UserIDs into user_ids.
func SnakeCase(name string) string {
	var out []rune
	runes := []rune(name)
	for i, r := range runes {
		if i > 0 && unicode.IsUpper(r) && runes[i-1] != '_' {
			beginsWord := i+1 < len(runes) && unicode.IsLower(runes[i+1]) && string(runes[i+1:]) != "s"
			if beginsWord || !unicode.IsUpper(runes[i-1]) {
				out = append(out, '_')
			}
		}
		out = append(out, unicode.ToLower(r))
	}
	return string(out)
}

// SortedKeys returns a Go map's keys in a fixed order, so that equal maps give equal values.
func SortedKeys(m reflect.Value) []reflect.Value {
	keys := m.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int {
		switch {
		case a.Kind() == reflect.String:
			return strings.Compare(a.String(), b.String())
		case a.CanInt():
			return cmp.Compare(a.Int(), b.Int())
		case a.CanUint():
			return cmp.Compare(a.Uint(), b.Uint())
		case a.CanFloat():
			return cmp.Compare(a.Float(), b.Float())
		default:
			return strings.Compare(fmt.Sprint(a), fmt.Sprint(b))
		}
	})
	return keys
}
