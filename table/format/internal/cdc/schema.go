package cdc

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/tarnlake/tarn/internal/jsonscan"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table/format/internal/infer"
	"github.com/tarnlake/tarn/table/format/internal/target"
)

// Schema is the type, in Kafka Connect's notation, of a value that is no message of change capture. A nil one says nothing.
type Schema connectType

// ParseSchema reads a schema's JSON.
func ParseSchema(text string) (*Schema, error) {
	described, err := jsonscan.Parse([]byte(text))
	if err != nil {
		return nil, err
	}
	if t := parseConnectType(described); t != nil {
		return (*Schema)(t), nil
	}
	return nil, errors.New("it names no type of Kafka Connect's")
}

// Unwrap takes a value out of the object that Kafka Connect's converter puts it in, beside its schema. It returns any other as it is.
func Unwrap(v jsonscan.Value) (jsonscan.Value, *Schema) {
	described, payload := member(v, "schema"), member(v, "payload")
	if t := parseConnectType(described); t != nil && payload.Kind != jsonscan.Missing {
		return payload, (*Schema)(t)
	}
	return v, nil
}

// AppendPlain appends a value as JSON that needs no schema, on one line.
func (s *Schema) AppendPlain(dst []byte, v jsonscan.Value) ([]byte, error) {
	return (*connectType)(s).appendJSON(dst, jsonscan.Value{Raw: jsonscan.AppendCompact(nil, v.Raw), Kind: v.Kind, Escaped: v.Escaped})
}

// AppendRow is AppendPlain for an object whose fields go into the columns of a target.
func (s *Schema) AppendRow(dst []byte, row jsonscan.Value, to *target.Target) (_ []byte, err error) {
	if s == nil {
		return jsonscan.AppendCompact(dst, row.Raw), nil
	}
	if bytes.ContainsAny(row.Raw, "\r\n") {
		row.Raw = jsonscan.AppendCompact(nil, row.Raw)
	}
	dst = append(dst, '{')
	for key, value := range row.Members() {
		name := string(content(key))
		if dst, err = s.fields[name].appendPromoted(append(append(dst, key.Raw...), ':'), value, to.TypeOf(name).Kind); err != nil {
			return nil, fmt.Errorf("column %q: %w", name, err)
		}
		dst = append(dst, ',')
	}
	return append(bytes.TrimSuffix(dst, []byte(",")), '}'), nil
}

// appendPromoted is appendJSON for the value of a column. A schema may turn strings into bytes and back, and floats into doubles, and
// JSON's text for the one would be another value of the other.
func (t *connectType) appendPromoted(dst []byte, v jsonscan.Value, to schema.Kind) ([]byte, error) {
	switch {
	case t == nil:
	case v.Kind == jsonscan.String && t.kind == schema.String && t.encoding == asItself && to == schema.Binary:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), content(v)), '"'), nil
	case v.Kind == jsonscan.String && t.encoding == asBytes && to == schema.String:
		raw, err := decodeBase64(v)
		if err == nil && !utf8.Valid(raw) {
			err = fmt.Errorf("the bytes %.40q are not UTF-8, so they need a binary column", raw)
		}
		return jsonscan.AppendQuoted(dst, raw), err
	case v.Kind == jsonscan.Number && t.kind == schema.Float32 && to == schema.Float64:
		x, err := strconv.ParseFloat(string(v.Raw), 32)
		return strconv.AppendFloat(dst, x, 'g', -1, 64), err
	}
	return t.appendJSON(dst, v)
}

// Declare adds a struct's fields to columns, with the types that AppendPlain gives them.
func (s *Schema) Declare(columns *infer.Columns) {
	known, dialect := columns.Known, debezium{schema: connectSchema{row: connectType(*s)}}
	var names []string
	var types []schema.Type
	for _, name := range s.names {
		switch t := s.fields[name]; {
		case !target.CanAdd(name):
		case t == nil: // it has only NULLs
			names, types = append(names, name), append(types, schema.Type{})
		case t.encoding == asBits:
			names, types = append(names, name), append(types, t.partType())
		default:
			names, types = append(names, name), append(types, t.columnType(known.ExactTypes))
		}
	}
	columns.Declare(names, types)
	for i, name := range names {
		if known.TypeOf(name).Kind == 0 && s.fields[name] != nil {
			columns.DeclareDefault(name, dialect.defaultOf(name, types[i], known.Warnings))
		}
	}
}
