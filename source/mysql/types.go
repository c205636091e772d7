package mysql

import (
	"fmt"
	"slices"
	"strings"
)

// columnType is a type as a statement or the server's catalog spells it.
type columnType struct {
	name      string   // in lower case, and "" if it is not known
	arguments []string // a length, a precision and a scale, or labels
	unsigned  bool
}

// tarnTypes has the type that holds every value of each of the server's, where that does not depend on its arguments.
var tarnTypes = map[string]string{
	"tinyint": "int32", "smallint": "int32", "mediumint": "int32", "int": "int32", "bigint": "int64", "year": "int32",
	"float": "float32", "double": "float64", "decimal": "", "bit": "int64",
	"date": "date", "datetime": "timestamp", "timestamp": "timestamptz", "time": "", // which runs from -838 to 838 hours
	"char": "string", "varchar": "string", "tinytext": "string", "text": "string", "mediumtext": "string", "longtext": "string",
	"enum": "string", "set": "string", "json": "json", "vector": "list<float32>",
	"binary": "binary", "varbinary": "binary", "tinyblob": "binary", "blob": "binary", "mediumblob": "binary", "longblob": "binary",
	"geometry": "binary", "point": "binary", "linestring": "binary", "polygon": "binary",
	"multipoint": "binary", "multilinestring": "binary", "multipolygon": "binary", "geomcollection": "binary",
}

var typeSynonyms = map[string]string{"integer": "int", "bool": "tinyint", "boolean": "tinyint", "numeric": "decimal", "dec": "decimal"}

func parseType(text string) columnType { return readType(tokenize(text, 0)) }

func readType(s *tokens) (t columnType) {
	t.name = strings.ToLower(s.next().text)
	if name, ok := typeSynonyms[t.name]; ok {
		t.name = name
	} else if _, known := tarnTypes[t.name]; !known {
		t.name = ""
	}
	for more := s.accept("("); more; more = s.accept(",") {
		t.arguments = append(t.arguments, s.next().text)
		if s.accept(")") {
			break
		}
	}
	for {
		if s.accept("UNSIGNED") || s.accept("ZEROFILL") {
			t.unsigned = true
		} else if !s.accept("SIGNED") {
			return t
		}
	}
}

func (t columnType) String() string {
	text, arguments := t.name, slices.Clone(t.arguments)
	for i, argument := range arguments {
		if t.hasLabels() {
			arguments[i] = quoteText(argument)
		}
	}
	if len(arguments) > 0 {
		text += "(" + strings.Join(arguments, ",") + ")"
	}
	if t.unsigned {
		text += " unsigned"
	}
	return text
}

func (t columnType) hasLabels() bool { return t.name == "enum" || t.name == "set" }
func (t columnType) isInteger() bool {
	return strings.HasSuffix(t.name, "int") && !strings.HasSuffix(t.name, "point")
}

func (t columnType) argument(i, otherwise int) int {
	if i < len(t.arguments) {
		return number(t.arguments[i])
	}
	return otherwise
}

// tarnType returns the type that holds every value, or "" if there is none.
func (t columnType) tarnType() string {
	switch {
	case t.name == "int" && t.unsigned:
		return "int64"
	case t.name == "bigint" && t.unsigned, t.name == "bit" && t.argument(0, 1) == 64:
		return "decimal(20,0)"
	case t.name == "bit" && t.argument(0, 1) == 1:
		return "bool"
	case t.name == "decimal" && t.argument(0, 10) <= 38:
		return fmt.Sprintf("decimal(%d,%d)", t.argument(0, 10), t.argument(1, 0))
	}
	return tarnTypes[t.name]
}
