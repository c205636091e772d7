package target

import (
	"bytes"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/jsonscan"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
)

// CellParser turns the cells of one column into values.
type CellParser struct {
	text.Parser
	// Nulls are more spellings of NULL. In quotes they are text, to a column that holds text.
	Nulls []string

	numbers text.Parser // for JSON's own numbers, which neither follow nor show the column's conventions
	scratch []byte
	one     column.Vector // holds a value on its way from Append to AppendColumn
}

var jsonKinds = [...]Kind{jsonscan.Null: Null, jsonscan.Bool: Bool, jsonscan.Number: Number, jsonscan.String: String,
	jsonscan.Object: Nested, jsonscan.Array: Nested}

// CellOf returns the cell of v.Raw that holds v.
func CellOf(v jsonscan.Value) Cell {
	c := Cell{End: int32(len(v.Raw)), Kind: jsonKinds[v.Kind]}
	if c.Kind == String {
		if c.Start, c.End = 1, c.End-1; v.Escaped {
			c.Kind = Escaped
		}
	}
	return c
}

// Append appends the value of a cell of src to dst. A Missing one gives NULL.
func (p *CellParser) Append(dst *column.Vector, src []byte, c Cell) error {
	t := dst.Type
	if t.Kind == schema.JSON && (c.Kind == String || c.Kind == Escaped) {
		return p.Parse(dst, src[c.Start-1:c.End+1])
	}
	value, err := c.Text(src, &p.scratch)
	switch {
	case err != nil:
		return fault.Invalidf("%w", err)
	case p.isNull(value, c.Kind, t):
		dst.AppendNulls(1)
		return nil
	case t.Kind == schema.JSON:
	case c.Kind == Nested:
		return fault.Invalidf("%s is nested, which needs a column of type json, not %s", text.Quote(value), t)
	case t.Kind == schema.Binary && (c.Kind == Number || c.Kind == Bool):
		return fault.Invalidf("%s is not a string of base64, which a binary column takes", value)
	case c.Kind == Number:
		p.numbers.RuledOut = text.Comma
		return p.numbers.Parse(dst, value)
	}
	return p.Parse(dst, value)
}

func (p *CellParser) isNull(value []byte, kind Kind, t schema.Type) bool {
	if kind <= Null {
		return true
	}
	if t.Kind == schema.String || t.Kind == schema.Binary {
		return kind == Bare && p.SpellsNull(value)
	}
	value = bytes.TrimSpace(value)
	return len(value) == 0 || p.SpellsNull(value)
}

// SpellsNull reports whether value is one of p.Nulls.
func (p *CellParser) SpellsNull(value []byte) bool {
	for _, null := range p.Nulls {
		if string(value) == null {
			return true
		}
	}
	return false
}
