package cdc

import (
	"bytes"
	"cmp"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/jsonscan"
	"github.com/tarnlake/tarn/internal/schema"
)

// encoding is how Kafka Connect's JSON writes a value that is not simply itself.
type encoding uint8

const (
	asItself     encoding = iota
	asBytes               // in base64
	asBits                // little-endian bytes
	asDecimal             // the big-endian bytes of the unscaled value
	asUnsigned            // 64 bits without a sign, written as if they had one
	asDate                // days since 1970
	asTimestamp           // units since 1970
	asClock               // units since midnight
	asLocalText           // text that ends in Z, although it has no zone
	asStructured          // an object with a field for each part of a date or time
)

// connectType is a field's type, in the schema that comes with a message.
type connectType struct {
	encoding  encoding
	kind      schema.Kind
	exact     schema.Kind // the kind if exact types are asked for, where that is another
	unit      arrow.TimeUnit
	scale     int
	digits    int    // of a decimal; 0 if unknown
	zonedTime bool   // a time of day with a zone, which stays text
	embedded  bool   // JSON that comes inside a string
	initial   []byte // the default, as compact JSON

	items        *connectType            // of an array
	fields       map[string]*connectType // of a struct
	names        []string                // of those, in order
	keys, values *connectType            // of a map
	nested       schema.Type             // the exact type of an array, a struct or a map, if it has one

	guess func(jsonscan.Value) (connectType, error) // in place of all else, for a leaf of a value that came with no schema
}

// connectTypes is keyed by a field's logical name, or failing that its type. Logical types that are not here, such as
// enums, durations, geometry and vectors, are what their plain type says.
var connectTypes = map[string]connectType{
	"boolean": {kind: schema.Bool}, "string": {kind: schema.String}, "bytes": {encoding: asBytes, kind: schema.Binary},
	"int8": {kind: schema.Int32}, "int16": {kind: schema.Int32}, "int32": {kind: schema.Int32}, "int64": {kind: schema.Int64},
	"float": {kind: schema.Float32}, "float32": {kind: schema.Float32}, "double": {kind: schema.Float64}, "float64": {kind: schema.Float64},
	"array": {kind: schema.JSON}, "map": {kind: schema.JSON}, "struct": {kind: schema.JSON},

	"org.apache.kafka.connect.data.Decimal":   {encoding: asDecimal, kind: schema.Decimal},
	"org.apache.kafka.connect.data.Date":      {encoding: asDate, kind: schema.Date},
	"org.apache.kafka.connect.data.Time":      {encoding: asClock, kind: schema.String, exact: schema.Time, unit: arrow.Millisecond},
	"org.apache.kafka.connect.data.Timestamp": {encoding: asTimestamp, kind: schema.Timestamp, unit: arrow.Millisecond},
	"io.debezium.data.VariableScaleDecimal":   {encoding: asDecimal, kind: schema.String},
	"io.debezium.data.Bits":                   {encoding: asBits, kind: schema.Binary},
	"io.debezium.data.Json":                   {kind: schema.JSON, embedded: true},
	"io.debezium.data.Uuid":                   {kind: schema.String, exact: schema.UUID},
	"io.debezium.time.Date":                   {encoding: asDate, kind: schema.Date},
	"io.debezium.time.Time":                   {encoding: asClock, kind: schema.String, exact: schema.Time, unit: arrow.Millisecond},
	"io.debezium.time.MicroTime":              {encoding: asClock, kind: schema.String, exact: schema.Time, unit: arrow.Microsecond},
	"io.debezium.time.NanoTime":               {encoding: asClock, kind: schema.String, exact: schema.Time, unit: arrow.Nanosecond},
	"io.debezium.time.Timestamp":              {encoding: asTimestamp, kind: schema.Timestamp, unit: arrow.Millisecond},
	"io.debezium.time.MicroTimestamp":         {encoding: asTimestamp, kind: schema.Timestamp, unit: arrow.Microsecond},
	"io.debezium.time.NanoTimestamp":          {encoding: asTimestamp, kind: schema.Timestamp, unit: arrow.Nanosecond},
	"io.debezium.time.IsoDate":                {encoding: asLocalText, kind: schema.Date},
	"io.debezium.time.IsoTime":                {encoding: asLocalText, kind: schema.String, exact: schema.Time},
	"io.debezium.time.IsoTimestamp":           {encoding: asLocalText, kind: schema.Timestamp},
	"io.debezium.time.ZonedTime":              {kind: schema.String, zonedTime: true},
	"io.debezium.time.ZonedTimestamp":         {kind: schema.TimestampTZ},

	"io.debezium.time.StructuredDate":           {encoding: asStructured, kind: schema.Date},
	"io.debezium.time.StructuredTime":           {encoding: asStructured, kind: schema.String, exact: schema.Time},
	"io.debezium.time.StructuredZonedTime":      {encoding: asStructured, kind: schema.String, zonedTime: true},
	"io.debezium.time.StructuredTimestamp":      {encoding: asStructured, kind: schema.Timestamp},
	"io.debezium.time.StructuredZonedTimestamp": {encoding: asStructured, kind: schema.TimestampTZ},
}

// parseConnectType returns nil for a type that it does not know.
func parseConnectType(described jsonscan.Value) *connectType {
	t, known := connectTypes[string(content(member(described, "name")))]
	if !known {
		if t, known = connectTypes[string(content(member(described, "type")))]; !known {
			return nil
		}
	}
	parameters := member(described, "parameters")
	t.scale, t.digits = int(integer(member(parameters, "scale"))), int(integer(member(parameters, "connect.decimal.precision")))
	sourceType := strings.ToUpper(string(content(member(parameters, "__debezium.source.column.type"))))
	if t.kind == schema.Int64 && strings.HasPrefix(sourceType, "BIGINT UNSIGNED") {
		t = connectType{encoding: asUnsigned, kind: schema.Decimal, digits: 20}
	}
	if initial := member(described, "default"); !absent(initial) {
		t.initial = jsonscan.AppendCompact(nil, initial.Raw)
	}
	if t.kind == schema.JSON {
		t.addFields(described)
		t.items, t.keys, t.values = parseConnectType(member(described, "items")), parseConnectType(member(described, "keys")), parseConnectType(member(described, "values"))
		t.nested = t.nestedType()
	}
	return &t
}

func (t *connectType) addFields(described jsonscan.Value) {
	for f := range member(described, "fields").Elements() {
		if t.fields == nil {
			t.fields = map[string]*connectType{}
		}
		name := string(content(member(f, "field")))
		t.names, t.fields[name] = append(t.names, name), parseConnectType(f)
	}
}

// connectSchema is the type of a message's row. Messages repeat it, so it is read only when it changes.
type connectSchema struct {
	raw []byte
	row connectType
}

func (s *connectSchema) update(described jsonscan.Value, flattened bool) {
	if bytes.Equal(described.Raw, s.raw) {
		return
	}
	s.raw, s.row = append(s.raw[:0], described.Raw...), connectType{}
	if flattened {
		s.row.addFields(described)
		return
	}
	for image := range member(described, "fields").Elements() {
		if oneOf(content(member(image, "field")), "before", "after") {
			s.row.addFields(image)
		}
	}
}

func (d *debezium) declared(field string, exactTypes bool) (schema.Type, bool) {
	t := d.schema.row.fields[field]
	if t == nil {
		return schema.Type{}, false
	}
	return t.columnType(exactTypes), true
}

// columnType gives a nested type even without exactTypes, as infer.Columns.Declare wants it.
func (t *connectType) columnType(exactTypes bool) schema.Type {
	switch {
	case t.nested.IsNested():
		return t.nested
	case exactTypes && t.exact != 0:
		return schema.Of(t.exact)
	case t.kind != schema.Decimal:
		return schema.Of(t.kind)
	}
	if decimal, err := schema.DecimalOf(cmp.Or(t.digits, schema.MaxPrecision), t.scale); err == nil {
		return decimal
	}
	return schema.Of(schema.String)
}
