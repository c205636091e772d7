package registry

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
)

// avroType is a type of an Avro schema. It is read for no more than decoding needs, since registries take schemas that a strict parser
// refuses, such as one with a default of the wrong type.
type avroType struct {
	kind    string // a primitive's name, or "record", "enum", "fixed", "array", "map" or "union"
	logical logicalType
	stated  attributes

	name        string      // the full one, of a record, an enum or a fixed
	parts       []*avroType // a record's fields, a union's branches, or what an array or a map holds
	fields      []avroField
	symbols     []string
	size, scale int64
}

type avroField struct {
	name    string
	label   string // as JSON has it before a value
	initial json.RawMessage
}

// attributes is an object of a schema.
type attributes map[string]json.RawMessage

// attribute returns the zero value for one that is missing or of another shape.
func attribute[T any](of attributes, name string) (value T) {
	_ = json.Unmarshal(of[name], &value)
	return value
}

// number takes one in quotes too.
func (a attributes) number(name string) int64 {
	n, _ := attribute[json.Number](a, name).Int64()
	return n
}

// connectName returns the name that Kafka Connect or Debezium has for a logical type, if any.
func (a attributes) connectName() string {
	if name := attribute[string](a, "connect.name"); isConnectName(name) {
		return name
	}
	return ""
}

// avroScalars has the type in Kafka Connect's notation of each kind that has no parts. That has none for null.
var avroScalars = map[string]string{
	"null": "null", "boolean": "boolean", "int": "int32", "long": "int64", "float": "float", "double": "double",
	"string": "string", "enum": "string", "bytes": "bytes", "fixed": "bytes",
}

// logicalType is a meaning that Avro gives to a plain type.
type logicalType struct {
	name    string // without its unit
	unit    time.Duration
	connect connectType
}

// logicalTypes is keyed by a logical type and the type that it is on.
var logicalTypes = map[[2]string]logicalType{
	{"date", "int"}:                    {"date", 0, dateType},
	{"time-millis", "int"}:             {"time", time.Millisecond, timeType},
	{"time-micros", "long"}:            {"time", time.Microsecond, timeType},
	{"timestamp-millis", "long"}:       {"timestamp", time.Millisecond, instantType},
	{"timestamp-micros", "long"}:       {"timestamp", time.Microsecond, instantType},
	{"timestamp-nanos", "long"}:        {"timestamp", time.Nanosecond, instantType},
	{"local-timestamp-millis", "long"}: {"local-timestamp", time.Millisecond, localType},
	{"local-timestamp-micros", "long"}: {"local-timestamp", time.Microsecond, localType},
	{"local-timestamp-nanos", "long"}:  {"local-timestamp", time.Nanosecond, localType},
	{"uuid", "string"}:                 {"", 0, uuidType},
	{"uuid", "fixed"}:                  {"uuid", 0, uuidType},
	{"decimal", "bytes"}:               {name: "decimal"},
	{"decimal", "fixed"}:               {name: "decimal"},
	{"big-decimal", "bytes"}:           {"big-decimal", 0, anyScaleType},
	{"duration", "fixed"}:              {"duration", 0, stringType},
}

// logicalOf returns none for a logical type that is unknown or invalid, as Avro's rule is.
func logicalOf(t *avroType) logicalType {
	l, precision := logicalTypes[[2]string{attribute[string](t.stated, "logicalType"), t.kind}], t.stated.number("precision")
	switch {
	case l.name == "decimal" && precision > 0 && 0 <= t.scale && t.scale <= precision:
		l.connect = decimalType(int(precision), int(t.scale))
	case l.name == "decimal", t.stated.connectName() != "", l.name == "uuid" && t.size != 16, l.name == "duration" && t.size != 12:
		return logicalType{}
	}
	return l
}

// avroNames has the named types that have been read so far, by their full names.
type avroNames map[string]*avroType

func fullName(namespace, name string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return strings.TrimPrefix(name, ".")
	}
	return namespace + "." + name
}

// parse reads a type, which is an object, a union's list of branches, or a name.
func (names avroNames) parse(text json.RawMessage, namespace string) (_ *avroType, err error) {
	t := new(avroType)
	var parts []json.RawMessage
	switch {
	case json.Unmarshal(text, &t.stated) == nil:
		t.kind, t.size, t.scale = attribute[string](t.stated, "type"), t.stated.number("size"), t.stated.number("scale")
		t.logical = logicalOf(t)
	case json.Unmarshal(text, &parts) == nil:
		t.kind = "union"
	case json.Unmarshal(text, &t.kind) != nil:
		return nil, fmt.Errorf("%.60q is no type of Avro's", text)
	}
	switch name := attribute[string](t.stated, "name"); {
	case name != "" && slices.Contains([]string{"record", "error", "enum", "fixed"}, t.kind):
		t.name = fullName(*cmp.Or(attribute[*string](t.stated, "namespace"), &namespace), name)
		names[t.name], namespace = t, t.name[:max(strings.LastIndexByte(t.name, '.'), 0)]
		t.symbols = attribute[[]string](t.stated, "symbols")
		for _, field := range attribute[[]attributes](t.stated, "fields") {
			name := attribute[string](field, "name")
			var label output
			label.string([]byte(name))
			parts, t.fields = append(parts, field["type"]), append(t.fields, avroField{name, string(label.json) + ":", field["default"]})
		}
	case t.kind == "array":
		parts = append(parts, t.stated["items"])
	case t.kind == "map":
		parts = append(parts, t.stated["values"])
	case parts == nil && avroScalars[t.kind] == "":
		if named := cmp.Or(names[fullName(namespace, t.kind)], names[t.kind]); named != nil {
			return named, nil
		}
		return nil, fmt.Errorf("it does not define the type %q", t.kind)
	}
	t.parts = make([]*avroType, len(parts))
	for i, part := range parts {
		if t.parts[i], err = names.parse(part, namespace); err != nil {
			return nil, err
		}
	}
	return t, nil
}
