package registry

import (
	"encoding/json"
	"fmt"

	"golang.org/x/text/encoding/charmap"
)

// avroDecoder reads messages that are one of some types: the branches of a union, or else the schema's one type.
type avroDecoder struct {
	isUnion bool
	types   []*avroType
	schemas []string // of each type
}

func newAvro(text string, imports []imported) (*avroDecoder, error) {
	names := avroNames{}
	for _, other := range imports {
		if _, err := names.parse([]byte(other.text), ""); err != nil {
			return nil, fmt.Errorf("its reference %s: %w", other.name, err)
		}
	}
	root, err := names.parse([]byte(text), "")
	if err != nil {
		return nil, err
	}
	d := &avroDecoder{isUnion: root.kind == "union", types: []*avroType{root}}
	if d.isUnion {
		d.types = root.parts
	}
	for _, t := range d.types {
		d.schemas = append(d.schemas, t.connect(new(expansion)).String())
	}
	return d, nil
}

func (d *avroDecoder) appendJSON(dst, payload []byte) ([]byte, string, error) {
	r, branch := avroReader{output: output{json: dst}, rest: payload, start: len(dst)}, 0
	if d.isUnion {
		branch = r.index(len(d.types))
	}
	if r.err == nil {
		r.value(d.types[branch], 0)
	}
	if len(r.rest) > 0 {
		r.fail("%d bytes are left over", len(r.rest))
	}
	if r.err != nil {
		return nil, "", r.err
	}
	return r.json, d.schemas[branch], nil
}

// withoutNull returns the other branch of a union with null, and any other type as it is.
func (t *avroType) withoutNull() *avroType {
	switch {
	case t.kind != "union" || len(t.parts) == 0 || len(t.parts) > 2:
		return t
	case t.parts[0].kind == "null" || len(t.parts) == 1:
		return t.parts[len(t.parts)-1]
	case t.parts[1].kind == "null":
		return t.parts[0]
	}
	return t
}

// connect returns the type of the JSON that t's values are written as.
func (t *avroType) connect(e *expansion) (c connectType) {
	t = t.withoutNull()
	switch {
	case t.logical.connect.Type != "":
		return t.logical.connect
	case t.kind == "union":
		return irregularType
	case t.kind == "array":
		c = connectType{Type: "array", Items: new(t.parts[0].connect(e))}
	case t.kind == "map":
		c = connectType{Type: "map", Keys: &stringType, Values: new(t.parts[0].connect(e))}
	case avroScalars[t.kind] != "":
		c.Type = avroScalars[t.kind]
	default:
		c = e.record(t.name, len(t.parts), func(i int) connectType {
			field := t.parts[i].connect(e)
			field.Field, field.Default = t.fields[i].name, t.parts[i].withoutNull().defaultJSON(t.fields[i].initial)
			return field
		})
	}
	c.Name, c.Parameters = t.stated.connectName(), attribute[map[string]string](t.stated, "connect.parameters")
	return c
}

// defaultJSON returns a field's default as a value of the field is written, or nil if it is null, nested or not of the field's type.
func (t *avroType) defaultJSON(stated json.RawMessage) json.RawMessage {
	var r avroReader
	switch t.kind {
	case "boolean", "float", "double", "string", "enum":
		return stated // the column checks it
	case "int", "long":
		var n *int64
		if json.Unmarshal(stated, &n) == nil && n != nil {
			r.integer(t, *n)
		}
	case "bytes", "fixed":
		var text *string
		if json.Unmarshal(stated, &text) == nil && text != nil {
			var raw []byte
			if raw, r.err = charmap.ISO8859_1.NewEncoder().Bytes([]byte(*text)); t.kind == "bytes" || int64(len(raw)) == t.size {
				r.binary(t, raw)
			}
		}
	}
	if r.err != nil {
		return nil
	}
	return r.json
}
