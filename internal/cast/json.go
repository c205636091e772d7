package cast

import (
	"bytes"
	"math"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/jsonscan"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
)

const hex = "0123456789abcdef"

// AppendJSON appends one value, or NULL, as JSON. What JSON has no type for (a time, bytes, NaN) is a
// string that holds the value's text.
func AppendJSON(dst []byte, v *column.Vector, row int) []byte {
	if v.IsNull(row) {
		return append(dst, "null"...)
	}
	switch v.Type.Kind {
	case schema.String:
		return jsonscan.AppendQuoted(dst, v.Bytes(row))
	case schema.Bool, schema.Int32, schema.Int64, schema.Decimal, schema.JSON:
		return text.Append(dst, v, row)
	case schema.Float32, schema.Float64:
		if math.Abs(v.Float(row)) <= math.MaxFloat64 {
			return text.Append(dst, v, row)
		}
	}
	return append(text.Append(append(dst, '"'), v, row), '"')
}

// QuoteKey makes the JSON value at json[at:] a string, as the key of an object must be.
func QuoteKey(json []byte, at int) []byte {
	if at < len(json) && json[at] == '"' {
		return json
	}
	return jsonscan.AppendQuoted(json[:at], bytes.Clone(json[at:]))
}

// UUIDs returns the usual text of 16-byte values.
func UUIDs(v *column.Vector) (*column.Vector, error) {
	return build(vectorRows{v}, schema.String, func(dst []byte, row int) []byte {
		for i, b := range v.Bytes(row) {
			if i == 4 || i == 6 || i == 8 || i == 10 {
				dst = append(dst, '-')
			}
			dst = append(dst, hex[b>>4], hex[b&15])
		}
		return dst
	})
}
