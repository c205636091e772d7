package postgres

import (
	"encoding/base64"
	"fmt"
	"strings"
)

// The oids of built-in types.
const (
	textOID    = 25
	varcharOID = 1043
	numericOID = 1700
)

// builtIn has tarn's type for each of the server's that has an equal, by oid.
var builtIn = map[uint32]string{
	16: "bool", 21: "int32", 23: "int32", 20: "int64", 26: "int64", 700: "float32", 701: "float64",
	18: "string", 19: "string", textOID: "string", 1042: "string", varcharOID: "string", 17: "binary",
	1082: "date", 1083: "time", 1114: "timestamp", 1184: "timestamptz", 2950: "uuid", 114: "json", 3802: "json",
}

// types are the server's, by oid.
type types map[uint32]struct {
	Kind                 string
	Base, Element        uint32 // of a domain, and of an array
	Modifier, Dimensions int32  // of a domain
	Fields               []uint32
	Labels               []string
}

// tarnType returns the type that holds every value of a column, or "" if there is none. The server lets any array have several
// dimensions, but one that is declared with one is taken to have that.
func (all types) tarnType(oid uint32, modifier, dimensions int32) string {
	switch t := all[oid]; {
	case t.Kind == "d":
		return all.tarnType(t.Base, t.Modifier, t.Dimensions)
	case t.Kind == "e":
		return "string"
	case t.Element != 0:
		if element := all.tarnType(t.Element, modifier, 0); element != "" && dimensions <= 1 && !strings.HasPrefix(element, "list") {
			return "list<" + element + ">"
		}
	case oid == numericOID && modifier >= 0:
		// The scale takes 11 bits, and may be negative or above the precision.
		precision, scale := (modifier-4)>>16, (modifier-4)<<21>>21
		if precision = max(precision-min(scale, 0), scale); precision <= 38 {
			return fmt.Sprintf("decimal(%d,%d)", precision, max(scale, 0))
		}
	}
	return builtIn[oid]
}

// spellings returns columnFacts.Spellings for a type.
func (all types) spellings(oid uint32) []string {
	t, ok := all[oid]
	if !ok {
		return nil
	}
	found := t.Labels
	if t.Kind == "c" {
		found = []string{fmt.Sprint(oid, t.Fields)}
	}
	for _, inner := range append([]uint32{t.Base, t.Element}, t.Fields...) {
		found = append(found[:len(found):len(found)], all.spellings(inner)...)
	}
	return found
}

// defaultText turns the server's text of a value into tarn's. Where else they differ, as for a list, tarn refuses the server's.
func defaultText(value *string, typ string) *string {
	if value == nil || typ != "binary" {
		return value
	}
	bytes, _ := new(decoder).bytea([]byte(*value)) // the server wrote it
	return new(base64.StdEncoding.EncodeToString(bytes))
}
