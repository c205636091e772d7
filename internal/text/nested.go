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
	value, err := jsonscan.Parse(text)
	if err != nil {
		return fault.Invalidf("%s is not JSON, which a %s is written as (%w)", Quote(text), kindName(dst.Type), err)
	}
	return p.ParseNested(dst, value)
}

// ParseNested is Parse for a nested vector and a value that is already scanned, and known to be UTF-8. A struct's fields
// go by name, and a missing one is NULL. A map is an object, or an array of [key, value] or {"key":…,"value":…}. An
// error inside the value is a *fault.Inside.
//
// The fields need not share any convention, so none is learnt from them.
func (p *Parser) ParseNested(dst *column.Vector, value jsonscan.Value) error {
	options, row := p.Options, dst.Len
	options.NoDefaults = false
	inner := nestedParser{Parser{options, p.scratch}, options}
	err := inner.value(dst, value)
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

type nestedParser struct {
	Parser
	given Options // with which each leaf starts
}

func (p *nestedParser) value(dst *column.Vector, value jsonscan.Value) (err error) {
	switch kind := dst.Type.Kind; {
	case value.Kind <= jsonscan.Null:
		dst.AppendNulls(1)
		return nil
	case !dst.Type.IsNested():
		return p.leaf(dst, value)
	case kind == schema.List && value.Kind == jsonscan.Array:
		err = p.elements(dst, value)
	case kind == schema.Struct && value.Kind == jsonscan.Object:
		err = p.fields(dst, value)
	case kind == schema.Map && value.Kind >= jsonscan.Object:
		err = p.entries(dst, value)
	case kind == schema.List:
		return fault.Invalidf("%s is not an array, which a list takes", Quote(value.Raw))
	default:
		return fault.Invalidf("%s is not an object, which a %s takes", Quote(value.Raw), kindName(dst.Type))
	}
	if err != nil {
		return err
	}
	dst.AppendNested()
	if dst.Type.Kind == schema.Map {
		return CheckKeys(dst, dst.Len-1)
	}
	return nil
}

func kindName(t schema.Type) string {
	return [...]string{"list", "struct", "map"}[t.Kind-schema.List]
}

func (p *nestedParser) leaf(dst *column.Vector, value jsonscan.Value) error {
	p.Options = p.given
	switch kind := dst.Type.Kind; {
	case kind == schema.JSON:
		return p.Parse(dst, value.Raw)
	case value.Kind >= jsonscan.Object:
		return fault.Invalidf("%s is nested, and not %s", Quote(value.Raw), WithArticle(dst.Type))
	case kind == schema.Binary && value.Kind != jsonscan.String:
		return fault.Invalidf("%s is not a string of base64, which a binary field takes", value.Raw)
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
		return fault.Invalidf("%s", doubt.Error()) // no other row can settle it
	}
	return err
}

func (p *nestedParser) elements(dst *column.Vector, array jsonscan.Value) error {
	elements := dst.Children[0]
	for element := range array.Elements() {
		index := elements.Len - int(dst.Offsets[dst.Len])
		if err := p.value(elements, element); err != nil {
			return fault.Within(ElementStep(index), err)
		}
		if err := checkGrowth(dst, index); err != nil {
			return err
		}
	}
	return nil
}

// checkGrowth stops, now and then, a list or a map that is already over the limit. A short text can stand for a large
// value, as [{},{}] does for two wide structs.
func checkGrowth(v *column.Vector, index int) error {
	if last := v.Children[len(v.Children)-1]; index%256 == 255 && last.RangeSize(int(v.Offsets[v.Len]), last.Len) > limit.ValueBytes {
		return fault.Invalidf("a %s of over %d values is over the limit of %d MiB", kindName(v.Type), index, limit.ValueBytes>>20)
	}
	return nil
}

func (p *nestedParser) fields(dst *column.Vector, object jsonscan.Value) error {
	fields, at := dst.Type.Fields(), -1
	for quoted, value := range object.Members() {
		name, err := quoted.Text()
		if err != nil {
			return fault.Invalidf("%w", err)
		}
		if at++; at >= len(fields) || fields[at].Name != string(name) {
			at = dst.Type.FieldIndex(asString(name))
		}
		switch {
		case at < 0 && value.Kind == jsonscan.Null: // nothing is lost
		case at < 0:
			return &UnknownField{string(name), dst.Type}
		case dst.Children[at].Len > dst.Len:
			return fault.Invalidf("the object has the field %s twice", Quote(name))
		default:
			if err := p.value(dst.Children[at], value); err != nil {
				return fault.Within(FieldStep(fields[at].Name), err)
			}
		}
	}
	for _, child := range dst.Children {
		child.AppendNulls(dst.Len + 1 - child.Len)
	}
	return nil
}

func (p *nestedParser) entries(dst *column.Vector, entries jsonscan.Value) error {
	for key, value := range entries.Members() {
		if err := p.entry(dst, key, value); err != nil {
			return err
		}
	}
	for entry := range entries.Elements() {
		key, value, ok := splitEntry(entry)
		if !ok {
			return fault.Invalidf("%s is not a key and a value; write a map as an object", Quote(entry.Raw))
		}
		if err := p.entry(dst, key, value); err != nil {
			return err
		}
	}
	return nil
}

// splitEntry reads [key, value] or {"key":…,"value":…}.
func splitEntry(entry jsonscan.Value) (key, value jsonscan.Value, ok bool) {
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

func (p *nestedParser) entry(dst *column.Vector, key, value jsonscan.Value) error {
	if key.Kind == jsonscan.Null {
		return ErrNullKey
	}
	err := p.leaf(dst.Children[0], key)
	if err == nil {
		err = p.value(dst.Children[1], value)
	}
	if err != nil {
		text, _ := key.Text()
		return fault.Within(KeyStep(text), err)
	}
	return checkGrowth(dst, dst.Children[0].Len-1-int(dst.Offsets[dst.Len]))
}
