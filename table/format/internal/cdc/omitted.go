package cdc

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/tarnlake/tarn/internal/jsonscan"
)

// Unavailable is Debezium's placeholder for a value that the source did not log, as PostgreSQL does not log a large one
// that an update leaves alone.
const Unavailable = "__debezium_unavailable_value"

// placeholders are the forms that Unavailable takes: text, bytes, an hstore, a UUID, and arrays of these or of numbers.
var placeholders = func() []string {
	numbers := make([]string, len(Unavailable))
	for i, c := range []byte(Unavailable) {
		numbers[i] = strconv.Itoa(int(c))
	}
	const text = `"` + Unavailable + `"`
	const hstore = "{" + text + ":" + text + "}"
	const uuid = `"b68a35a7-17ad-35b3-af2a-ae46edb4545a"` // of version 3, from the text
	forms := []string{hstore, strconv.Quote(hstore), "[" + uuid + "]", "[" + strings.Join(numbers, ",") + "]"}
	for _, form := range []string{Unavailable, base64.StdEncoding.EncodeToString([]byte(Unavailable)), hex.EncodeToString([]byte(Unavailable))} {
		forms = append(forms, `"`+form+`"`, `["`+form+`"]`)
	}
	return forms
}()

func (*debezium) isPlaceholder(v jsonscan.Value) bool {
	const longest = 1 << 10
	if len(v.Raw) < len(Unavailable) || len(v.Raw) > longest {
		return false
	}
	raw := v.Raw
	if v.Kind != jsonscan.String && bytes.ContainsAny(raw, " \n") {
		raw = jsonscan.AppendCompact(nil, raw)
	}
	return oneOf(raw, placeholders...)
}

func (d *debezium) isDefault(name string, v jsonscan.Value) bool {
	t := d.schema.row.fields[name]
	return t != nil && t.initial != nil && bytes.Equal(t.initial, jsonscan.AppendCompact(nil, v.Raw))
}

// isZero reports whether v is null, or the zero of its type in any of the forms that Debezium writes.
func isZero(v jsonscan.Value) bool {
	if v.Kind == jsonscan.Object { // a decimal with its scale, or a structured time
		for key, part := range v.Members() {
			name := content(key)
			epoch := oneOf(name, "year", "month", "day") && oneOf(part.Raw, "1970", "1")
			if !epoch && !oneOf(name, "scale", "precision", "zoneId") && !isZero(part) {
				return false
			}
		}
		return true
	}
	text := content(v)
	if clock, ok := bytes.CutPrefix(text, []byte("1970-01-01")); ok {
		text = bytes.TrimLeft(clock, "T ")
	}
	return len(bytes.Trim(text, "0.:+-Z[]{}")) == 0 || oneOf(text, "false", "AA==", "P0Y0M0DT0H0M0S")
}
