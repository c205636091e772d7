package cdc

import (
	"errors"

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

// Declare adds a struct's fields to columns, with the types that AppendPlain gives them.
func (s *Schema) Declare(columns *infer.Columns) {
	known, dialect := columns.Known, debezium{schema: connectSchema{row: connectType(*s)}}
	var names []string
	var types []schema.Type
	for _, name := range s.names {
		switch t := s.fields[name]; {
		case t == nil || !target.CanAdd(name):
		case t.encoding == asBits:
			names, types = append(names, name), append(types, t.partType())
		default:
			names, types = append(names, name), append(types, t.columnType(known.ExactTypes))
		}
	}
	columns.Declare(names, types)
	for i, name := range names {
		if known.TypeOf(name).Kind == 0 {
			columns.DeclareDefault(name, dialect.defaultOf(name, types[i], known.Warnings))
		}
	}
}
