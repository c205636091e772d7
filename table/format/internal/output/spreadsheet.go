package output

import (
	"bytes"
	"io"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
)

// spreadsheetDigits is how many significant digits a spreadsheet keeps of a number.
const spreadsheetDigits = 15

// NewSpreadsheet returns a writer of CSV in which an apostrophe precedes whatever a spreadsheet would run
// or change.
func NewSpreadsheet(out io.Writer, columns []Column) *Lines {
	l := newLines(out)
	l.head = []byte(byteOrderMark) // without it, Excel reads the file in a legacy code page
	for i, c := range columns {
		if i > 0 {
			l.head = append(l.head, ',')
		}
		l.head = appendSpreadsheetText(l.head, []byte(c.Name))
	}
	l.head = append(l.head, "\r\n"...)
	l.encoder = delimited(spreadsheetCell, "\r\n")
	return l
}

func spreadsheetCell(v *column.Vector) cell {
	switch v.Type.Kind {
	case schema.String, schema.JSON:
		return func(dst []byte, v *column.Vector, row int) []byte { return appendSpreadsheetText(dst, v.Bytes(row)) }
	case schema.List, schema.Struct, schema.Map:
		return nestedCell(spreadsheetSpecial)
	case schema.Binary:
		return func(dst []byte, v *column.Vector, row int) []byte {
			return appendSpreadsheetText(dst, text.Append(nil, v, row))
		}
	case schema.Int64, schema.Decimal:
		return func(dst []byte, v *column.Vector, row int) []byte {
			at := len(dst)
			dst = text.Append(dst, v, row)
			if digits := bytes.Trim(dst[at:], "-0."); len(digits)-bytes.Count(digits, []byte(".")) > spreadsheetDigits {
				return slices.Insert(dst, at, '\'')
			}
			return dst
		}
	case schema.Float32, schema.Float64:
		return func(dst []byte, v *column.Vector, row int) []byte {
			if math.IsInf(v.Float(row), 0) { // a sign before a word starts a formula
				dst = append(dst, '\'')
			}
			return text.Append(dst, v, row)
		}
	case schema.Date, schema.Timestamp, schema.TimestampTZ:
		return func(dst []byte, v *column.Vector, row int) []byte {
			if text.Infinite(v, row) < 0 {
				dst = append(dst, '\'')
			}
			return text.Append(dst, v, row)
		}
	default:
		return text.Append
	}
}

func appendSpreadsheetText(dst, value []byte) []byte {
	if startsFormula(value) || looksTyped(value) {
		value = append([]byte{'\''}, value...)
	}
	return appendField(dst, value, spreadsheetSpecial)
}

// In some locales a semicolon or a tab starts a new cell, and so could start a formula.
const spreadsheetSpecial = ",\"\r\n;\t"

// startsFormula reports whether a spreadsheet would run value. It counts a leading apostrophe too, so that
// removing one always gives the value back.
func startsFormula(value []byte) bool {
	first, _ := utf8.DecodeRune(bytes.TrimLeft(value, " \u00a0\u3000"+byteOrderMark))
	return first < ' ' || strings.ContainsRune("=+-@'＝＋－＠", first)
}

var months = strings.Fields("january february march april may june july august september october november december")

// looksTyped reports whether a spreadsheet would take text for a number, a date, a time, a boolean or an
// error: 00501, 1E5, 3/4, SEPT2, true.
func looksTyped(value []byte) bool {
	const longest = 64
	if len(value) > longest {
		return false
	}
	if !bytes.ContainsAny(value, "0123456789") {
		word := bytes.TrimSpace(value)
		return bytes.EqualFold(word, []byte("true")) || bytes.EqualFold(word, []byte("false")) ||
			bytes.EqualFold(word, []byte("#N/A"))
	}
	separates := func(r rune) bool { return strings.ContainsRune("0123456789 .,:/+-%()", r) || unicode.Is(unicode.Sc, r) }
	for word := range strings.FieldsFuncSeq(strings.ToLower(string(value)), separates) {
		isMonth := len(word) >= 3 && slices.ContainsFunc(months, func(m string) bool { return strings.HasPrefix(m, word) })
		if !isMonth && word != "e" && word != "am" && word != "pm" {
			return false
		}
	}
	return true
}
