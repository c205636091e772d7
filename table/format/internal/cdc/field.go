package cdc

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/jsonscan"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table/format/internal/target"
)

// field is a column of the source table.
type field struct {
	name    string
	column  int // in the target, or what else Find returned
	parser  target.CellParser
	scratch []byte

	// What the values so far have shown, where Debezium's messages leave it open.
	unit     arrow.TimeUnit // of its times; seconds, which Debezium does not use, until it is known
	decimals string         // DecimalPrecise or DecimalString
	binary   string         // BinaryBase64 or BinaryHex
	parts    *connectType   // of a nested column
}

// appendPlain appends a value that needs no knowledge of its maker.
func (f *field) appendPlain(dst *column.Vector, v jsonscan.Value) error {
	switch kind := dst.Type.Kind; {
	case v.Kind == jsonscan.String && dst.Type.IsTime() && isZeroDate(v.Raw[1:]):
		dst.AppendNulls(1)
		return nil
	case kind == schema.Int32 || kind == schema.Int64 || kind == schema.Decimal:
		v = asNumber(v)
	}
	return f.parser.Append(dst, v.Raw, target.CellOf(v))
}

// isZeroDate reports whether text starts with a date whose month or day is 00, which MySQL allows for "unknown".
func isZeroDate(text []byte) bool {
	return len(text) >= len("0000-00-00") && text[4] == '-' && text[7] == '-' && (string(text[5:7]) == "00" || string(text[8:10]) == "00")
}

// asNumber returns a boolean as 1 or 0, and any other value as it is. MySQL's booleans are small integers, and one
// column may come in both forms.
func asNumber(v jsonscan.Value) jsonscan.Value {
	switch string(v.Raw) {
	case `true`, `"true"`:
		return jsonscan.Value{Raw: []byte("1"), Kind: jsonscan.Number}
	case `false`, `"false"`:
		return jsonscan.Value{Raw: []byte("0"), Kind: jsonscan.Number}
	default:
		return v
	}
}

// appendEmbedded is appendPlain for a maker that sends a JSON column's value inside a string.
func (f *field) appendEmbedded(dst *column.Vector, v jsonscan.Value) error {
	if dst.Type.Kind == schema.JSON && v.Kind == jsonscan.String && f.parser.Parse(dst, content(v)) == nil {
		return nil
	}
	return f.appendPlain(dst, v)
}

// appendText appends the value that text stands for, and keeps text's memory for the next.
func (f *field) appendText(dst *column.Vector, text []byte) error {
	f.scratch = text[:0]
	switch {
	case dst.Type.Kind == schema.JSON:
		return f.appendEmbedded(dst, jsonscan.Value{Raw: jsonscan.AppendQuoted(nil, text), Kind: jsonscan.String, Escaped: true})
	case dst.Type.IsTime() && isZeroDate(text):
		dst.AppendNulls(1)
		return nil
	}
	return f.parser.Parse(dst, text)
}

// appendBytes appends raw bytes, which any column but a binary one reads as text.
func (f *field) appendBytes(dst *column.Vector, raw []byte) error {
	if dst.Type.Kind == schema.Binary {
		dst.AppendBytes(raw)
		return nil
	}
	return f.parser.Parse(dst, raw)
}
