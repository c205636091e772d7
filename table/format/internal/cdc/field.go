package cdc

import (
	"bytes"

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

	// What the values so far have shown, of a field that comes with no schema.
	unit     arrow.TimeUnit // the coarsest that its times can have
	decimals decimalForm
}

// appendPlain appends a value that needs no knowledge of its maker.
func (f *field) appendPlain(dst *column.Vector, v jsonscan.Value) error {
	if isDateOrTime(dst.Type) && bytes.HasPrefix(v.Raw, []byte(`"0000-00-00`)) { // MySQL's date that is none
		dst.AppendNulls(1)
		return nil
	}
	return f.parser.Append(dst, v.Raw, target.CellOf(v))
}

// appendEmbedded is appendPlain for a maker that sends a JSON column's value inside a string.
func (f *field) appendEmbedded(dst *column.Vector, v jsonscan.Value) error {
	if dst.Type.Kind == schema.JSON && v.Kind == jsonscan.String && f.parser.Parse(dst, content(v)) == nil {
		return nil
	}
	return f.appendPlain(dst, v)
}

// appendText appends the value that text spells, and keeps text's memory for the next.
func (f *field) appendText(dst *column.Vector, text []byte) error {
	f.scratch = text[:0]
	if dst.Type.Kind == schema.JSON {
		return f.appendEmbedded(dst, jsonscan.Value{Raw: jsonscan.AppendQuoted(nil, text), Kind: jsonscan.String, Escaped: true})
	}
	return f.parser.Parse(dst, text)
}

// appendBytes appends raw bytes, which any column but a binary one reads as text.
func (f *field) appendBytes(dst *column.Vector, content []byte) error {
	if dst.Type.Kind == schema.Binary {
		dst.AppendBytes(content)
		return nil
	}
	return f.parser.Parse(dst, content)
}

func isDateOrTime(t schema.Type) bool {
	return t.Kind == schema.Date || t.Kind == schema.Timestamp || t.Kind == schema.TimestampTZ
}
