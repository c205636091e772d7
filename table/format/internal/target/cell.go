package target

import (
	"bytes"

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
