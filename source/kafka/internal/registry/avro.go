package registry

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/avro"
)

// avroType is a node of an Avro schema, with its references resolved.
type avroType struct {
	*avro.SchemaNode
	logical logicalType
	parts   []*avroType // a record's fields, a union's branches, or what an array or a map holds
	labels  []string    // of a record's fields, as JSON writes them before a value
}

// logicalType is a meaning that Avro gives to a plain type.
type logicalType struct {
	name    string // without its unit
	unit    time.Duration
	connect connectType
}

// logicalTypes is keyed by a logical type and the type that it is on. On any other, Avro's rule is to ignore it.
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

var avroPrimitives = map[string]string{
	"null": "string", "boolean": "boolean", "int": "int32", "long": "int64", "float": "float", "double": "double",
	"string": "string", "enum": "string", "bytes": "bytes", "fixed": "bytes",
}

// avroDecoder reads messages that are one of some types: the branches of a union, or else the schema's one type.
type avroDecoder struct {
	isUnion bool
	types   []*avroType
	schemas []string // of each type
}

func newAvro(text string, imports []imported) (*avroDecoder, error) {
	var cache avro.SchemaCache
	for _, other := range imports {
		if _, err := cache.Parse(other.text, avro.WithLaxNames(nil)); err != nil {
			return nil, fmt.Errorf("its reference %s: %w", other.name, err)
		}
	}
	parsed, err := cache.Parse(text, avro.WithLaxNames(nil))
	if err != nil {
		return nil, err
	}
	names := &avroNames{defined: map[string]*avroType{}}
	root := names.resolve(parsed.Root(), "")
	if names.err != nil {
		return nil, names.err
	}
	d := &avroDecoder{isUnion: root.Type == "union", types: []*avroType{root}}
	if d.isUnion {
		d.types = root.parts
	}
	for _, t := range d.types {
		d.schemas = append(d.schemas, t.connect(new(expansion)).String())
	}
	return d, nil
}

// avroNames has the named types of a schema, as far as that has been read.
type avroNames struct {
	defined map[string]*avroType
	err     error
}

func fullName(namespace, name string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return strings.TrimPrefix(name, ".")
	}
	return namespace + "." + name
}

func (n *avroNames) resolve(node *avro.SchemaNode, namespace string) *avroType {
	t := &avroType{SchemaNode: node, logical: logicalOf(node)}
	switch node.Type {
	case "record", "error", "enum", "fixed":
		name := fullName(node.Namespace, node.Name)
		n.defined[name], namespace = t, name[:max(strings.LastIndexByte(name, '.'), 0)]
		for i := range node.Fields {
			var label output
			label.string([]byte(node.Fields[i].Name))
			t.parts, t.labels = append(t.parts, n.resolve(&node.Fields[i].Type, namespace)), append(t.labels, string(label.json)+":")
		}
	case "union":
		for i := range node.Branches {
			t.parts = append(t.parts, n.resolve(&node.Branches[i], namespace))
		}
	case "array":
		t.parts = []*avroType{n.resolve(node.Items, namespace)}
	case "map":
		t.parts = []*avroType{n.resolve(node.Values, namespace)}
	default:
		if avroPrimitives[node.Type] != "" {
			break
		}
		for _, name := range []string{fullName(namespace, node.Type), node.Type} {
			if named := n.defined[name]; named != nil {
				return named
			}
		}
		n.err = fmt.Errorf("the type %q is used before it is defined", node.Type)
	}
	return t
}

func connectName(node *avro.SchemaNode) string {
	if name, _ := node.Props["connect.name"].(string); isConnectName(name) {
		return name
	}
	return ""
}

func logicalOf(node *avro.SchemaNode) logicalType {
	t := logicalTypes[[2]string{node.LogicalType, node.Type}]
	switch {
	case t.name == "decimal":
		t.connect = decimalType(node.Precision, node.Scale)
	case connectName(node) != "", t.name == "uuid" && node.Size != 16, t.name == "duration" && node.Size != 12:
		return logicalType{}
	}
	return t
}

// withoutNull returns the other branch of a union with null, and any other type as it is.
func (t *avroType) withoutNull() *avroType {
	switch {
	case t.Type != "union" || len(t.parts) == 0 || len(t.parts) > 2:
		return t
	case t.parts[0].Type == "null" || len(t.parts) == 1:
		return t.parts[len(t.parts)-1]
	case t.parts[1].Type == "null":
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
	case t.Type == "union":
		return irregularType
	case t.Type == "array":
		c = connectType{Type: "array", Items: new(t.parts[0].connect(e))}
	case t.Type == "map":
		c = connectType{Type: "map", Keys: &stringType, Values: new(t.parts[0].connect(e))}
	case avroPrimitives[t.Type] != "":
		c.Type = avroPrimitives[t.Type]
	default:
		c = e.record(fullName(t.Namespace, t.Name), len(t.parts), func(i int) connectType {
			field := t.parts[i].connect(e)
			field.Field, field.Default = t.Fields[i].Name, t.parts[i].withoutNull().defaultJSON(t.Fields[i].Default)
			return field
		})
	}
	c.Name = connectName(t.SchemaNode)
	parameters, _ := t.Props["connect.parameters"].(map[string]any)
	c.Parameters = map[string]string{}
	for name, value := range parameters {
		c.Parameters[name] = fmt.Sprint(value)
	}
	return c
}

// defaultJSON returns a field's default as a value of the field is written, or nil if it is null or nested.
func (t *avroType) defaultJSON(value any) json.RawMessage {
	if value == nil || avroPrimitives[t.Type] == "" {
		return nil
	}
	plain := *t.SchemaNode
	plain.LogicalType = ""
	schema, err := plain.Schema()
	if err != nil {
		return nil
	}
	var r avroReader
	if r.rest, r.err = schema.Encode(value); r.err == nil {
		r.value(t, 0)
	}
	if r.err != nil {
		return nil
	}
	return r.json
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
