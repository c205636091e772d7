package registry

import (
	"encoding/json"
	"strconv"
	"strings"
)

// connectType is a type in Kafka Connect's notation.
type connectType struct {
	Type       string            `json:"type"`
	Name       string            `json:"name,omitempty"`  // of a logical type
	Field      string            `json:"field,omitempty"` // the name of the field that has this type
	Parameters map[string]string `json:"parameters,omitempty"`
	Default    json.RawMessage   `json:"default,omitempty"`
	Fields     []connectType     `json:"fields,omitempty"`
	Items      *connectType      `json:"items,omitempty"`
	Keys       *connectType      `json:"keys,omitempty"`
	Values     *connectType      `json:"values,omitempty"`
}

// The types of the text that logical types are written as.
var (
	stringType    = connectType{Type: "string"}
	uuidType      = connectType{Type: "string", Name: "io.debezium.data.Uuid"}
	dateType      = connectType{Type: "string", Name: "io.debezium.time.IsoDate"}
	timeType      = connectType{Type: "string", Name: "io.debezium.time.IsoTime"}
	localType     = connectType{Type: "string", Name: "io.debezium.time.IsoTimestamp"}
	instantType   = connectType{Type: "string", Name: "io.debezium.time.ZonedTimestamp"}
	anyScaleType  = connectType{Type: "struct", Name: "io.debezium.data.VariableScaleDecimal"}
	irregularType = connectType{Type: "struct"} // with no fields, only json holds it
)

func decimalType(precision, scale int) connectType {
	return connectType{Type: "bytes", Name: "org.apache.kafka.connect.data.Decimal", Parameters: map[string]string{
		"connect.decimal.precision": strconv.Itoa(precision), "scale": strconv.Itoa(scale),
	}}
}

// isConnectName reports whether Kafka Connect or Debezium has a logical type of some name.
func isConnectName(name string) bool {
	return strings.HasPrefix(name, "org.apache.kafka.connect.data.") || strings.HasPrefix(name, "io.debezium.")
}

func (t connectType) String() string {
	text, _ := json.Marshal(t) // a default is the only part that could fail, and it was marshalled before
	return string(text)
}

// expansion spells out the named types of one schema, which Kafka Connect's notation cannot refer to.
type expansion struct {
	open   map[string]bool
	fields int
}

// mostFields bounds a schema whose types each use the one before twice.
const mostFields = 100_000

// record returns a struct of some fields, or irregularType for one that holds itself.
func (e *expansion) record(name string, fields int, field func(i int) connectType) connectType {
	e.fields += fields
	if e.open[name] || e.fields > mostFields {
		return irregularType
	}
	if e.open == nil {
		e.open = map[string]bool{}
	}
	e.open[name] = true
	defer delete(e.open, name)
	t := connectType{Type: "struct"}
	for i := range fields {
		t.Fields = append(t.Fields, field(i))
	}
	return t
}
