package schema

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/tarnlake/tarn/internal/fault"
)

// Kind is a column type without its parameters. The numbers are stored in files.
type Kind uint8

// The kinds of column.
const (
	Bool Kind = iota + 1
	Int32
	Int64
	Float32
	Float64
	Decimal // a 128-bit integer, scaled
	String
	Binary
	Date        // days since 1970, in 32 bits
	Timestamp   // microseconds since 1970, with no zone
	TimestampTZ // microseconds since 1970 in UTC
	JSON
	Time // microseconds since midnight, up to and including 24:00
	UUID // a 128-bit integer that sorts as the 16 bytes do: see column.UUIDOf
)

// MaxPrecision is the most digits that a decimal holds.
const MaxPrecision = 38

var kindNames = [...]string{
	Bool: "bool", Int32: "int32", Int64: "int64", Float32: "float32", Float64: "float64", Decimal: "decimal",
	String: "string", Binary: "binary", Date: "date", Timestamp: "timestamp", TimestampTZ: "timestamptz", JSON: "json",
	Time: "time", UUID: "uuid",
}

var kindAliases = map[string]Kind{
	"boolean": Bool, "integer": Int32, "bigint": Int64, "real": Float32, "double": Float64,
	"text": String, "varchar": String, "blob": Binary, "bytes": Binary,
}

// Type is a column's type.
type Type struct {
	Kind      Kind   `cbor:"Kind"`
	Precision uint8  `cbor:"Precision"`       // of a decimal
	Scale     uint8  `cbor:"Scale"`           // of a decimal
	Nested    Nested `cbor:"Nested,omitzero"` // of a list, a struct or a map
}

// Of returns the type of a kind that has no parameters.
func Of(k Kind) Type { return Type{Kind: k} }

// DecimalOf returns decimal(precision, scale).
func DecimalOf(precision, scale int) (Type, error) {
	if precision < 1 || precision > MaxPrecision || scale < 0 || scale > precision {
		return Type{}, fault.Invalidf("decimal(%d,%d) is out of range: the precision must be 1 to %d, and the scale 0 to the precision",
			precision, scale, MaxPrecision)
	}
	return Type{Kind: Decimal, Precision: uint8(precision), Scale: uint8(scale)}, nil
}

// ParseType reads a type's name, such as "int64", "decimal(9,2)" or "list<string>".
func ParseType(text string) (Type, error) { return parseWithin(text, 0) }

func parseFlat(text string) (Type, error) {
	name := strings.ToLower(strings.TrimSpace(text))
	if rest, ok := strings.CutPrefix(name, "decimal"); ok {
		rest, opened := strings.CutPrefix(strings.TrimSpace(rest), "(")
		rest, closed := strings.CutSuffix(rest, ")")
		p, s, scaled := strings.Cut(rest, ",")
		if !scaled {
			s = "0"
		}
		precision, perr := strconv.Atoi(strings.TrimSpace(p))
		scale, serr := strconv.Atoi(strings.TrimSpace(s))
		if !opened || !closed || perr != nil || serr != nil {
			return Type{}, fault.Invalidf("%q needs a precision and a scale, as in decimal(9,2)", text)
		}
		return DecimalOf(precision, scale)
	}
	for k := Bool; k <= UUID; k++ {
		if kindNames[k] == name {
			return Of(k), nil
		}
	}
	if k, ok := kindAliases[name]; ok {
		return Of(k), nil
	}
	if name == "int" || name == "float" {
		return Type{}, fault.Invalidf("the type %q needs its width: %[2]s32 or %[2]s64", text, name)
	}
	return Type{}, fault.Invalidf("unknown type %q (the types are %s, list, struct, map)%s", text, strings.Join(kindNames[1:], ", "), fault.Suggest(name, kindNames[1:]))
}

// Valid reports whether t is a type at all, which one read from a file may not be.
func (t Type) Valid() bool {
	if n := t.Nested; n.nesting != nil {
		return t == Type{Kind: n.kind, Nested: n}
	}
	if t.Kind == Decimal {
		_, err := DecimalOf(int(t.Precision), int(t.Scale))
		return err == nil
	}
	return t.Kind >= Bool && t.Kind <= UUID && t == Of(t.Kind)
}

func (t Type) String() string {
	switch {
	case !t.Valid():
		return fmt.Sprintf("type %d", t.Kind)
	case t.IsNested():
		return t.Nested.text()
	case t.Kind == Decimal:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	}
	return kindNames[t.Kind]
}

// Width is the size of one value in memory, or 0 where it varies, as it does for a nested type.
func (t Type) Width() int {
	switch t.Kind {
	case Bool:
		return 1
	case Int32, Float32, Date:
		return 4
	case Int64, Float64, Timestamp, TimestampTZ, Time:
		return 8
	case Decimal, UUID:
		return 16
	default:
		return 0
	}
}

// IsInteger reports whether values are held as 32- or 64-bit integers, as dates and times are too.
func (t Type) IsInteger() bool {
	return t.Kind == Int32 || t.Kind == Int64 || t.IsTime() || t.Kind == Time
}

// IsInt128 reports whether values are held as 128-bit integers.
func (t Type) IsInt128() bool { return t.Kind == Decimal || t.Kind == UUID }

// IsNumber reports whether t is an integer, a float or a decimal.
func (t Type) IsNumber() bool {
	return t.Kind == Int32 || t.Kind == Int64 || t.IsFloat() || t.Kind == Decimal
}

// IsTime reports whether t is a date or a timestamp of either kind. A time of day is neither.
func (t Type) IsTime() bool { return t.Kind == Date || t.Kind == Timestamp || t.Kind == TimestampTZ }

// IsFloat reports whether t is float32 or float64.
func (t Type) IsFloat() bool { return t.Kind == Float32 || t.Kind == Float64 }

// WidensTo reports whether a column of type t may become one of the wider type with no rewrite.
func (t Type) WidensTo(wider Type) bool {
	switch t.Kind {
	case Int32:
		return wider.Kind == Int64
	case Float32:
		return wider.Kind == Float64
	case Decimal:
		return wider.Kind == Decimal && wider.Scale == t.Scale && wider.Precision > t.Precision
	default:
		return false
	}
}
