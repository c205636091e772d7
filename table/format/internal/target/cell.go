package target

import (
	"bytes"

	"github.com/tarnlake/tarn/internal/jsonscan"
)

// Kind says how a cell was written.
type Kind uint8

// The kinds of cell. The text of those from Bare to Number can be used as it stands.
const (
	Missing Kind = iota // a field that a JSON object does not have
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

// Cell is a part of a chunk's text.
type Cell struct {
	Start, End int32
	Kind       Kind
}

// Literal reports whether the cell is a value that its text spells with no escapes.
func (c Cell) Literal() bool { return c.Kind-Bare <= Number-Bare }

// Text returns a cell's content, which may lie in scratch.
func (c Cell) Text(text []byte, scratch *[]byte) (_ []byte, err error) {
	switch text = text[c.Start:c.End]; c.Kind {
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
