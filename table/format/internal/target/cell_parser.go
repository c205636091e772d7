package target

import (
	"bytes"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
)

// CellParser turns the cells of one column into values.
type CellParser struct {
	text.Parser
	// Nulls are more spellings of NULL. For a string or binary column they count only without quotes.
	Nulls []string
	// RawBinary has a binary column take a cell's own bytes, and not base64, unless they are \x and hex digits. Recoded
	// says that only those of ASCII are still the file's.
	RawBinary, Recoded bool

	numbers text.Parser // for JSON's own numbers, which neither follow nor show the column's conventions
	scratch []byte
	one     column.Vector // holds a value on its way from Append to AppendColumn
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
	case c.Kind == Nested && t.IsNested():
		return p.ParseNested(dst, value)
	case t.Kind == schema.JSON || t.IsNested():
	case c.Kind == Nested || c.Kind == Lenient:
		return fault.Invalidf("%s is nested, which needs a column of type json, or a list, struct or map, not %s", text.Quote(value), t)
	case t.Kind == schema.Binary && (c.Kind == Number || c.Kind == Bool):
		return fault.Invalidf("%s is not a string of base64, which a binary column takes", value)
	case c.Kind == Number:
		p.numbers.Options = text.Options{Exact: p.Exact, Zone: p.Zone, Unit: p.Unit, RuledOut: text.Comma}
		return p.numbers.Parse(dst, value)
	case t.Kind == schema.Binary && p.RawBinary:
		return p.appendRaw(dst, value)
	}
	return p.Parse(dst, value)
}

func (p *CellParser) appendRaw(dst *column.Vector, value []byte) error {
	switch digits, isHex := bytes.CutPrefix(value, []byte(`\x`)); {
	case isHex && len(digits)%2 == 0 && len(bytes.Trim(digits, "0123456789abcdefABCDEF")) == 0:
		return p.Parse(dst, value)
	case p.Recoded && !text.IsASCII(value):
		return fault.Invalidf("the bytes of a binary value cannot be read through an encoding; export the file as UTF-8, and give no --encoding")
	case len(value) > limit.ValueBytes:
		return fault.Invalidf("a value of %d bytes is over the limit of %d MiB", len(value), limit.ValueBytes>>20)
	}
	dst.AppendBytes(value)
	return nil
}

// IsNullString reports whether a cell of src is NULL even to a string column.
func (p *CellParser) IsNullString(src []byte, c Cell) bool {
	return p.isNull(src[c.Start:c.End], c.Kind, schema.Of(schema.String))
}

func (p *CellParser) isNull(value []byte, kind CellKind, t schema.Type) bool {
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

// AppendColumn is Append for many cells, and far faster. With an error it returns the index of the cell at fault;
// the values from there on are unspecified.
func (p *CellParser) AppendColumn(dst *column.Vector, src []byte, cells []Cell) (int, error) {
	t := dst.Type
	for i := 0; len(p.Nulls) > 0 && i < len(cells); i++ {
		if c := &cells[i]; c.Literal() && (t.Kind != schema.JSON || c.Kind == Bare) && p.isNull(src[c.Start:c.End], c.Kind, t) {
			c.Kind = Null
		}
	}
	switch t.Kind {
	case schema.Bool:
		return appendFixed(p, dst, src, cells, func(b []byte, _ byte) (bool, bool) { return text.Bool(b) })
	case schema.Int32:
		return appendFixed(p, dst, src, cells, func(b []byte, _ byte) (int32, bool) {
			n, ok := text.PlainInt(b)
			return int32(n), ok && n == int64(int32(n))
		})
	case schema.Int64:
		return appendFixed(p, dst, src, cells, func(b []byte, _ byte) (int64, bool) { return text.PlainInt(b) })
	case schema.Float32:
		return appendFixed(p, dst, src, cells, text.PlainFloat[float32])
	case schema.Float64:
		return appendFixed(p, dst, src, cells, text.PlainFloat[float64])
	case schema.Decimal:
		return appendFixed(p, dst, src, cells, func(b []byte, mark byte) (column.Int128, bool) { return text.PlainDecimal(b, mark, t) })
	case schema.Date:
		return appendFixed(p, dst, src, cells, func(b []byte, _ byte) (int32, bool) {
			days, ok := text.PlainDate(b)
			return int32(days), ok
		})
	case schema.Timestamp, schema.TimestampTZ:
		zoned := t.Kind == schema.TimestampTZ
		return appendFixed(p, dst, src, cells, func(b []byte, _ byte) (int64, bool) { return text.PlainTimestamp(b, zoned) })
	case schema.UUID:
		return appendFixed(p, dst, src, cells, func(b []byte, _ byte) (column.Int128, bool) { return text.UUID(b) })
	case schema.String:
		return p.appendStrings(dst, src, cells)
	}
	for i, c := range cells {
		if err := p.Append(dst, src, c); err != nil {
			return i, err
		}
	}
	return 0, nil
}

// appendFixed is AppendColumn for a type of fixed width. It leaves to Append the cells that the fast parser plain cannot read.
func appendFixed[T column.Fixed](p *CellParser, dst *column.Vector, src []byte, cells []Cell, plain func(text []byte, mark byte) (T, bool)) (int, error) {
	first := dst.Extend(len(cells), 0)
	values, columnMark := column.Values[T](dst)[first:][:len(cells)], p.Mark()
	var zero T
	for i, c := range cells {
		if c.Literal() {
			mark := columnMark
			if c.Kind == Number {
				mark = '.'
			}
			var ok bool
			if values[i], ok = plain(src[c.Start:c.End], mark); ok {
				continue
			}
		}
		if c.Kind > Null {
			p.one.Reset(dst.Type)
			if err := p.Append(&p.one, src, c); err != nil {
				return i, err
			}
			values[i], columnMark = column.Values[T](&p.one)[0], p.Mark()
			if !p.one.IsNull(0) {
				continue
			}
		}
		values[i] = zero
		dst.SetNull(first + i)
	}
	return 0, nil
}

// A string of up to shortValue bytes is copied as an array of that size, which compiles to a move instead of a call.
const shortValue = 16

func (p *CellParser) appendStrings(dst *column.Vector, src []byte, cells []Cell) (bad int, err error) {
	size := shortValue // no value is longer than its cell
	for _, c := range cells {
		size += int(c.End - c.Start)
	}
	at := len(dst.Data)
	first := dst.Extend(len(cells), size)
	ends, data := dst.Offsets[first+1:][:len(cells)], dst.Data
	for i, c := range cells {
		start, n := int(c.Start), int(c.End-c.Start)
		switch {
		case c.Literal() && n <= shortValue && start+shortValue <= len(src):
			*(*[shortValue]byte)(data[at:]) = [shortValue]byte(src[start:])
			at += n
		case c.Literal() && n <= limit.ValueBytes:
			at += copy(data[at:], src[start:start+n])
		case c.Kind <= Null:
			dst.SetNull(first + i)
		default:
			p.one.Reset(dst.Type)
			if err := p.Append(&p.one, src, c); err != nil {
				dst.Truncate(first + i)
				return i, err
			}
			at += copy(data[at:], p.one.Data)
		}
		ends[i] = int32(at)
	}
	dst.Data = data[:at]
	return 0, nil
}
