package target

import (
	"bytes"
	"strings"

	"github.com/tarnlake/tarn/internal/jsonscan"
)

// CellKind says how a cell was written.
type CellKind uint8

// The kinds of cell. The text of those from Bare to Number can be used as it stands.
const (
	Missing CellKind = iota // a field that a JSON object does not have
	Null
	Bare    // CSV with no quotes; not empty
	Quoted  // CSV, within its quotes
	String  // JSON, within its quotes
	Bool    // JSON
	Number  // JSON, or NaN or Infinity
	Doubled // Quoted, with doubled quotes
	Escaped // String, with backslashes
	Nested  // a JSON object or array
	Lenient // the same but for a NaN or an Infinity in it, and so not JSON

	Backslashed       // with the escapes of MySQL and PostgreSQL, or with bytes that are not UTF-8
	BackslashedQuoted // the same within quotes, which may be doubled
)

// Cell locates one value in the text of a CSV or JSON file.
type Cell struct {
	Start, End int32
	Kind       CellKind
}

// Literal reports whether the cell is a value that its text spells with no escapes.
func (c Cell) Literal() bool { return c.Kind-Bare <= Number-Bare }

// Text returns a cell's content, which may lie in scratch.
func (c Cell) Text(text []byte, scratch *[]byte) (_ []byte, err error) {
	text = text[c.Start:c.End]
	switch c.Kind {
	case Escaped:
		*scratch, err = jsonscan.AppendUnescaped((*scratch)[:0], text)
		return *scratch, err
	case Backslashed, BackslashedQuoted:
		*scratch = appendUnescaped((*scratch)[:0], text, c.Kind == BackslashedQuoted)
		return *scratch, nil
	case Doubled:
		out := (*scratch)[:0]
		for at := bytes.IndexByte(text, '"'); at >= 0; at = bytes.IndexByte(text, '"') {
			out, text = append(out, text[:at+1]...), text[at+2:]
		}
		*scratch = append(out, text...)
		return *scratch, nil
	}
	return text, nil
}

// appendUnescaped undoes the escapes of MySQL and PostgreSQL. They differ only in \0 before a digit, where MySQL's
// reading holds, since PostgreSQL never writes it.
func appendUnescaped(dst, text []byte, quoted bool) []byte {
	const letters, controls = "0bfnrtvZ", "\x00\b\f\n\r\t\v\x1a"
	for at := 0; at < len(text); at++ {
		b := text[at]
		if b == '"' && quoted {
			at++
		} else if b == '\\' {
			at++
			b = text[at]
			if i := strings.IndexByte(letters, b); i >= 0 {
				b = controls[i]
			} else if value, n := leadingDigits(text[at:], 8, 3); n > 0 {
				b, at = value, at+n-1
			} else if value, n := leadingDigits(text[at+1:], 16, 2); n > 0 && b == 'x' {
				b, at = value, at+n
			}
		}
		dst = append(dst, b)
	}
	return dst
}

// leadingDigits returns the value of the digits that text starts with, up to most of them, and their number.
func leadingDigits(text []byte, base, most int) (value byte, n int) {
	for ; n < min(most, len(text)); n++ {
		digit := strings.IndexByte("0123456789abcdef"[:base], text[n]|text[n]&0x40>>1)
		if digit < 0 {
			break
		}
		value = value*byte(base) + byte(digit)
	}
	return value, n
}

var jsonKinds = [...]CellKind{jsonscan.Null: Null, jsonscan.Bool: Bool, jsonscan.Number: Number, jsonscan.String: String,
	jsonscan.Object: Nested, jsonscan.Array: Nested}

// CellOf returns the cell of v.Raw that holds v.
func CellOf(v jsonscan.Value) Cell {
	c := Cell{End: int32(len(v.Raw)), Kind: jsonKinds[v.Kind]}
	if c.Kind == String {
		c.Start, c.End = 1, c.End-1
		if v.Escaped {
			c.Kind = Escaped
		}
	}
	return c
}
