package text

import (
	"bytes"
	"math"
	"strconv"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/jsonscan"
	"github.com/tarnlake/tarn/internal/schema"
)

// AppendJSON appends one value, or NULL, as JSON. What JSON has no type for (a time, bytes, NaN) is a
// string that holds the value's text.
func AppendJSON(dst []byte, v *column.Vector, row int) []byte {
	if v.IsNull(row) {
		return append(dst, "null"...)
	}
	switch v.Type.Kind {
	case schema.String:
		return jsonscan.AppendQuoted(dst, v.Bytes(row))
	case schema.Bool, schema.Int32, schema.Int64, schema.Decimal, schema.JSON, schema.List, schema.Struct, schema.Map:
		return Append(dst, v, row)
	case schema.Float32, schema.Float64:
		if math.Abs(v.Float(row)) <= math.MaxFloat64 {
			return Append(dst, v, row)
		}
	}
	return append(Append(append(dst, '"'), v, row), '"')
}

// QuoteNotFinite returns JSON in which each bare NaN or infinity has become the string that AppendJSON writes for it. If
// there is none, it returns json itself.
func QuoteNotFinite(json []byte) []byte {
	var quoted []byte
	copied := 0
	for at, end := 0, 0; at < len(json); at = end {
		switch end = at + 1; json[at] {
		case '"':
			end, _, _ = jsonscan.ScanString(json, at)
		case '-', 'N', 'n', 'I', 'i':
			for end < len(json) && json[end]|0x20-'a' < 26 {
				end++
			}
			if x, ok := NotFinite(json[at:end]); ok {
				quoted = append(append(quoted, json[copied:at]...), '"')
				quoted, copied = append(AppendFloat(quoted, x, 64), '"'), end
			}
		}
	}
	if quoted == nil {
		return json
	}
	return append(quoted, json[copied:]...)
}

// QuoteKey makes the JSON value at json[at:] a string, as the key of an object must be.
func QuoteKey(json []byte, at int) []byte {
	if at < len(json) && json[at] == '"' {
		return json
	}
	return jsonscan.AppendQuoted(json[:at], bytes.Clone(json[at:]))
}

// appendNested appends a list as an array, and a struct or a map as an object.
func appendNested(dst []byte, v *column.Vector, row int) []byte {
	opener, start := byte('{'), len(dst)
	switch from, to := v.Span(row, row+1); v.Type.Kind {
	case schema.List:
		opener = '['
		for i := from; i < to; i++ {
			dst = AppendJSON(append(dst, ','), v.Children[0], i)
		}
	case schema.Map:
		for i := from; i < to; i++ {
			dst = QuoteKey(AppendJSON(append(dst, ','), v.Children[0], i), len(dst)+1)
			dst = AppendJSON(append(dst, ':'), v.Children[1], i)
		}
	default:
		for i, f := range v.Type.Fields() {
			dst = jsonscan.AppendQuoted(append(dst, ','), []byte(f.Name))
			dst = AppendJSON(append(dst, ':'), v.Children[i], row)
		}
	}
	if len(dst) == start {
		dst = append(dst, ',')
	}
	dst[start] = opener          // in place of the first comma
	return append(dst, opener+2) // '[' and '{' are each two below their closer
}

// FieldStep is the part of a path that leads to a struct's field.
func FieldStep(name string) string { return "." + schema.QuoteField(name) }

// ElementStep is the part of a path that leads to a list's element, counted from 0.
func ElementStep(index int) string { return "[" + strconv.Itoa(index) + "]" }

// KeyStep is the part of a path that leads to the entry of a map whose key has the given text.
func KeyStep(key []byte) string { return "[" + Quote(key) + "]" }
