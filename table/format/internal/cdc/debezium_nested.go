package cdc

import (
	"bytes"
	"cmp"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/jsonscan"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
)

// nestedType returns the exact type of an array, a struct or a map, or the zero Type if only json holds it.
func (t *connectType) nestedType() (nested schema.Type) {
	switch {
	case t.items != nil:
		nested, _ = schema.ListOf(t.items.partType())
	case t.values != nil:
		nested, _ = schema.MapOf(t.keys.partType(), t.values.partType())
	default:
		fields := make([]schema.Field, len(t.names))
		for i, name := range t.names {
			fields[i] = schema.Field{Name: name, Type: t.fields[name].partType()}
		}
		nested, _ = schema.StructOf(fields)
	}
	return nested
}

// partType returns the type that holds what appendJSON makes of a part of a nested value.
func (t *connectType) partType() schema.Type {
	switch {
	case t == nil:
		return schema.Of(schema.JSON)
	case t.encoding == asBits:
		return schema.Of(schema.String)
	default:
		return t.columnType(true)
	}
}

// guessedParts returns the type of a value for a nested column that came with no schema. Its leaves are guessed as
// columns are.
func (d *debezium) guessedParts(f *field, to schema.Type) *connectType {
	if f.parts == nil || f.parts.nested != to {
		f.parts = d.guessedPart(f, to)
	}
	return f.parts
}

func (d *debezium) guessedPart(f *field, to schema.Type) *connectType {
	t, fields := &connectType{nested: to}, to.Fields()
	switch to.Kind {
	case schema.List:
		t.items = d.guessedPart(f, fields[0].Type)
	case schema.Map:
		t.keys, t.values = d.guessedPart(f, fields[0].Type), d.guessedPart(f, fields[1].Type)
	case schema.Struct:
		t.fields = map[string]*connectType{}
		for _, part := range fields {
			t.fields[part.Name] = d.guessedPart(f, part.Type)
		}
	default:
		leaf := &field{parser: f.parser}
		return &connectType{guess: func(v jsonscan.Value) (connectType, error) { return leaf.guess(to, v, d.decimals) }}
	}
	return t
}

// appendJSON appends v with each encoded value inside it decoded: a number for a decimal, and text for a date or time.
// A nil t leaves v as it is.
func (t *connectType) appendJSON(dst []byte, v jsonscan.Value) ([]byte, error) {
	switch {
	case t == nil:
	case t.guess != nil:
		guessed, err := t.guess(v)
		if err != nil {
			return nil, err
		}
		return guessed.appendJSON(dst, v)
	case t.encodes(v):
		decoded, err := t.appendDecoded(nil, v)
		if t.encoding == asDecimal || t.encoding == asBits {
			return append(dst, decoded...), err
		}
		return jsonscan.AppendQuoted(dst, decoded), err
	case v.Kind == jsonscan.String && t.embedded:
		if embedded, err := jsonscan.Parse(content(v)); err == nil {
			return jsonscan.AppendCompact(dst, embedded.Raw), nil
		}
	case v.Kind == jsonscan.Array:
		return t.appendArray(dst, v)
	case v.Kind == jsonscan.Object:
		return t.appendObject(dst, v)
	}
	return append(dst, v.Raw...), nil
}

// appendArray is appendJSON for an array, which is also how a map comes whose keys are not strings.
func (t *connectType) appendArray(dst []byte, v jsonscan.Value) (_ []byte, err error) {
	dst = append(dst, '[')
	index := 0
	for element := range v.Elements() {
		if t.values != nil {
			dst, err = t.appendEntry(dst, element)
		} else {
			dst, err = t.items.appendJSON(dst, element)
		}
		if err != nil {
			return nil, fault.Within(text.ElementStep(index), err)
		}
		dst, index = append(dst, ','), index+1
	}
	return append(bytes.TrimSuffix(dst, []byte(",")), ']'), nil
}

func (t *connectType) appendEntry(dst []byte, entry jsonscan.Value) (_ []byte, err error) {
	key, value, ok := text.SplitEntry(entry)
	if !ok {
		return append(dst, entry.Raw...), nil
	}
	if dst, err = t.keys.appendJSON(append(dst, '['), key); err == nil {
		dst, err = t.values.appendJSON(append(dst, ','), value)
	}
	return append(dst, ']'), err
}

func (t *connectType) appendObject(dst []byte, v jsonscan.Value) (_ []byte, err error) {
	dst = append(dst, '{')
	for key, value := range v.Members() {
		name := content(key)
		dst, err = cmp.Or(t.values, t.fields[string(name)]).appendJSON(append(append(dst, key.Raw...), ':'), value)
		if err != nil && t.values != nil {
			return nil, fault.Within(text.KeyStep(name), err)
		} else if err != nil {
			return nil, fault.Within(text.FieldStep(string(name)), err)
		}
		dst = append(dst, ',')
	}
	return append(bytes.TrimSuffix(dst, []byte(",")), '}'), nil
}
