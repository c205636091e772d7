package text

import (
	"unicode/utf8"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/jsonscan"
	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/internal/schema"
)

// parseNested reads a list, a struct or a map from JSON text.
func (p *Parser) parseNested(dst *column.Vector, text []byte) error {
	if !utf8.Valid(text) {
		return fault.Invalidf("%s is not UTF-8", Quote(text))
	}
	value, err := ScanNested(text)
	if err != nil {
		return fault.Invalidf("%s is not JSON, which a %s is written as (%w)", Quote(text), kindName(dst.Type), err)
	}
	return p.ParseNested(dst, value.Raw)
}

// ScanNested returns the JSON of a nested value's text, in which NaN and the infinities need no quotes.
func ScanNested(text []byte) (jsonscan.Value, error) {
	if value, err := jsonscan.Parse(text); err == nil {
		return value, nil
	}
	return jsonscan.Parse(QuoteNotFinite(text))
}

// ParseNested is Parse for a nested vector and one value that is known to be valid JSON and UTF-8. A struct's fields
// go by name, and a missing one is NULL. A map is an object, or an array of [key, value] or {"key":…,"value":…}. An
// error inside the value is a *fault.Inside.
//
// The fields need not share any convention, so none is learnt from them.
func (p *Parser) ParseNested(dst *column.Vector, json []byte) error {
	row, inner := dst.Len, nestedParser{Parser: *p, given: p.Options, src: json}
	_, err := inner.value(dst, 0)
	p.scratch = inner.scratch
	if err == nil {
		err = CheckSize(dst, row)
	}
	if err != nil {
		dst.Truncate(row)
	}
	return err
}

// CheckSize refuses a nested value that is over the limit.
func CheckSize(v *column.Vector, row int) error {
	if size := v.RangeSize(row, row+1); size > limit.ValueBytes {
		return fault.Invalidf("a value of %d bytes is over the limit of %d MiB", size, limit.ValueBytes>>20)
	}
	return nil
}

// CheckKeys refuses a map that has a key twice.
func CheckKeys(v *column.Vector, row int) error {
	if key := v.RepeatedKey(row); key >= 0 {
		return fault.Invalidf("the map has the key %s twice", Quote(Append(nil, v.Children[0], key)))
	}
	return nil
}

// ErrNullKey refuses a map with a NULL key.
var ErrNullKey = fault.Invalidf("a map's key cannot be NULL")

// UnknownField is a value for a field that its struct lacks. Its class is Invalid.
type UnknownField struct {
	Name   string
	Struct schema.Type
}

func (e *UnknownField) Error() string {
	hint := fault.Suggest(e.Name, e.Struct.FieldNames())
	if hint == "" {
		hint = "; add it, or let the write evolve the table"
	}
	return "unknown field " + Quote([]byte(e.Name)) + hint
}

func (e *UnknownField) Unwrap() error { return fault.ErrInvalid }

// nestedParser reads JSON that is known to be valid, in one pass. Its methods take the position in src at which a value
// starts, and return the position after it.
type nestedParser struct {
	Parser
	given Options // with which each leaf starts
	src   []byte
	path  []byte // of the field being read; kept only for LeaveOut
}

func (p *nestedParser) value(dst *column.Vector, at int) (end int, err error) {
	switch kind, opener := dst.Type.Kind, p.src[at]; {
	case opener == 'n':
		dst.AppendNulls(1)
		return at + len("null"), nil
	case !dst.Type.IsNested():
		value, end, _ := jsonscan.Scan(p.src, at)
		return end, p.leaf(dst, value)
	case kind == schema.List && opener == '[':
		end, err = p.elements(dst, at)
	case kind == schema.Struct && opener == '{':
		end, err = p.fields(dst, at)
	case kind == schema.Map && (opener == '{' || opener == '['):
		end, err = p.entries(dst, at)
	default:
		value, _, _ := jsonscan.Scan(p.src, at)
		if kind == schema.List {
			return 0, fault.Invalidf("%s is not an array, which a list takes", Quote(value.Raw))
		}
		return 0, fault.Invalidf("%s is not an object, which a %s takes", Quote(value.Raw), kindName(dst.Type))
	}
	if err != nil {
		return 0, err
	}
	dst.AppendNested()
	if dst.Type.Kind == schema.Map {
		return end, CheckKeys(dst, dst.Len-1)
	}
	return end, nil
}

// next steps from an opening bracket, or the end of a member, to the start of the next member. If there is none, it
// returns the position after the closing bracket.
func (p *nestedParser) next(at int) (_ int, more bool) {
	at = jsonscan.SkipSpace(p.src, at)
	if c := p.src[at]; c != ']' && c != '}' {
		at = jsonscan.SkipSpace(p.src, at+1)
	}
	if c := p.src[at]; c == ']' || c == '}' {
		return at + 1, false
	}
	return at, true
}

func kindName(t schema.Type) string {
	return [...]string{"list", "struct", "map"}[t.Kind-schema.List]
}

func (p *nestedParser) leaf(dst *column.Vector, value jsonscan.Value) error {
	p.Options = p.given
	p.NoDefaults = p.NoDefaults && dst.Type.IsTime() // a time still needs its zone, and a number has a point
	switch kind := dst.Type.Kind; {
	case kind == schema.JSON:
		return p.Parse(dst, value.Raw)
	case value.Kind >= jsonscan.Object:
		return fault.Invalidf("%s is nested, and not %s", Quote(value.Raw), WithArticle(dst.Type))
	case kind == schema.Binary && value.Kind != jsonscan.String:
		return fault.Invalidf("%s is not a string of base64, which a binary field takes", value.Raw)
	case value.Kind == jsonscan.Number && appendPlainNumber(dst, value.Raw):
		return nil
	case value.Kind == jsonscan.Number:
		p.RuledOut = Comma
	}
	text, err := value.Text()
	if err != nil {
		return fault.Invalidf("%w", err)
	}
	if dst.Type.Kind == schema.String {
		return appendBytes(dst, text)
	}
	err = p.Parse(dst, text)
	if doubt, ok := err.(*Ambiguity); ok { //nolint:errorlint // Parse does not wrap it
		doubt.Open = false // no other row can settle it
	}
	return err
}

// appendPlainNumber appends a JSON number if one of the fast parsers reads it.
func appendPlainNumber(dst *column.Vector, number []byte) bool {
	switch dst.Type.Kind {
	case schema.Int32, schema.Int64:
		if n, ok := PlainInt(number); ok && (dst.Type.Kind == schema.Int64 || n == int64(int32(n))) {
			dst.AppendInt(n)
			return true
		}
	case schema.Float64:
		if x, ok := PlainFloat[float64](number, '.'); ok {
			column.Append(dst, x)
			return true
		}
	case schema.Decimal:
		if x, ok := PlainDecimal(number, '.', dst.Type); ok {
			column.Append(dst, x)
			return true
		}
	}
	return false
}

func (p *nestedParser) elements(dst *column.Vector, at int) (_ int, err error) {
	for index := 0; ; index++ {
		var more bool
		if at, more = p.next(at); !more {
			return at, nil
		}
		if at, err = p.value(dst.Children[0], at); err != nil {
			return 0, fault.Within(ElementStep(index), err)
		}
		if err := checkGrowth(dst, index); err != nil {
			return 0, err
		}
	}
}

// checkGrowth stops, now and then, a list or a map that is already over the limit. A short text can stand for a large
// value, as [{},{}] does for two wide structs.
func checkGrowth(v *column.Vector, index int) error {
	if last := v.Children[len(v.Children)-1]; index%256 == 255 && last.RangeSize(int(v.Offsets[v.Len]), last.Len) > limit.ValueBytes {
		return fault.Invalidf("a %s of over %d values is over the limit of %d MiB", kindName(v.Type), index, limit.ValueBytes>>20)
	}
	return nil
}

func (p *nestedParser) fields(dst *column.Vector, at int) (int, error) {
	fields, i := dst.Type.Fields(), -1
	for {
		var more bool
		if at, more = p.next(at); !more {
			break
		}
		quoted, start, _ := jsonscan.ScanName(p.src, at)
		name, err := quoted.Text()
		if err != nil {
			return 0, fault.Invalidf("%w", err)
		}
		if i++; i >= len(fields) || fields[i].Name != string(name) {
			i = dst.Type.FindField(asString(name))
		}
		parent := len(p.path)
		if p.LeaveOut != nil {
			p.path = append(append(p.path, '.'), name...)
		}
		switch {
		case i < 0 && p.LeaveOut == nil && p.src[start] != 'n': // nothing is lost with a null
			return 0, &UnknownField{string(name), dst.Type}
		case i < 0:
			if _, at, _ = jsonscan.Scan(p.src, start); p.LeaveOut != nil {
				p.LeaveOut(p.path)
			}
		case dst.Children[i].Len > dst.Len:
			return 0, fault.Invalidf("the object has the field %s twice", Quote(name))
		default:
			if at, err = p.value(dst.Children[i], start); err != nil {
				return 0, fault.Within(FieldStep(fields[i].Name), err)
			}
		}
		p.path = p.path[:parent]
	}
	for _, child := range dst.Children {
		child.AppendNulls(dst.Len + 1 - child.Len)
	}
	return at, nil
}

func (p *nestedParser) entries(dst *column.Vector, at int) (_ int, err error) {
	for isObject := p.src[at] == '{'; ; {
		var more bool
		if at, more = p.next(at); !more {
			return at, nil
		}
		if isObject {
			key, start, _ := jsonscan.ScanName(p.src, at)
			at, err = p.entry(dst, key, start)
		} else {
			at, err = p.pair(dst, at)
		}
		if err != nil {
			return 0, err
		}
	}
}

// pair reads an entry of a map that is written as an array.
func (p *nestedParser) pair(dst *column.Vector, at int) (int, error) {
	entry, end, _ := jsonscan.Scan(p.src, at)
	key, value, ok := SplitEntry(entry)
	if !ok {
		return 0, fault.Invalidf("%s is not a key and a value; write a map as an object", Quote(entry.Raw))
	}
	whole := p.src
	p.src = value.Raw
	_, err := p.entry(dst, key, 0)
	p.src = whole
	return end, err
}

// SplitEntry reads an entry of a map: [key, value] or {"key":…,"value":…}.
func SplitEntry(entry jsonscan.Value) (key, value jsonscan.Value, ok bool) {
	parts := 0
	for element := range entry.Elements() {
		key, value, parts = value, element, parts+1
	}
	for name, member := range entry.Members() {
		switch parts++; string(name.Raw) {
		case `"key"`:
			key = member
		case `"value"`:
			value = member
		}
	}
	return key, value, parts == 2 && key.Kind != jsonscan.Missing && value.Kind != jsonscan.Missing
}

func (p *nestedParser) entry(dst *column.Vector, key jsonscan.Value, at int) (int, error) {
	if key.Kind == jsonscan.Null {
		return 0, ErrNullKey
	}
	err := p.leaf(dst.Children[0], key)
	if err == nil {
		at, err = p.value(dst.Children[1], at)
	}
	if err != nil {
		text, _ := key.Text()
		return 0, fault.Within(KeyStep(text), err)
	}
	return at, checkGrowth(dst, dst.Children[0].Len-1-int(dst.Offsets[dst.Len]))
}
