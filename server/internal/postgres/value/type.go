package value

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/tarnlake/tarn/table"
)

// Type is one of PostgreSQL's.
type Type struct {
	OID      uint32
	Name     string // in pg_type
	Spelling string // in SQL
	Size     int16  // in bytes, or -1 if it varies
	Category string
	cast     string // DuckDB's name for it, or empty if a value is left as a string, to be read as its place demands

	Element, Array *Type // one of them is nil
}

// Types are all that the server knows, arrays too.
var Types []*Type

var byOID = map[uint32]*Type{}

func define(oid, arrayOID uint32, name, spelling string, size int16, category, cast string) *Type {
	t := &Type{OID: oid, Name: name, Spelling: spelling, Size: size, Category: category, cast: cast}
	t.Array = &Type{OID: arrayOID, Name: "_" + name, Spelling: spelling + "[]", Size: -1, Category: "A", Element: t}
	Types, byOID[oid], byOID[arrayOID] = append(Types, t, t.Array), t, t.Array
	return t
}

// The types. Columns have only those of the first paragraph; the others are taken as parameters.
var (
	Bool        = define(pgtype.BoolOID, pgtype.BoolArrayOID, "bool", "boolean", 1, "B", "BOOLEAN")
	Int4        = define(pgtype.Int4OID, pgtype.Int4ArrayOID, "int4", "integer", 4, "N", "INTEGER")
	Int8        = define(pgtype.Int8OID, pgtype.Int8ArrayOID, "int8", "bigint", 8, "N", "BIGINT")
	Float4      = define(pgtype.Float4OID, pgtype.Float4ArrayOID, "float4", "real", 4, "N", "FLOAT")
	Float8      = define(pgtype.Float8OID, pgtype.Float8ArrayOID, "float8", "double precision", 8, "N", "DOUBLE")
	Numeric     = define(pgtype.NumericOID, pgtype.NumericArrayOID, "numeric", "numeric", -1, "N", "DECIMAL")
	Text        = define(pgtype.TextOID, pgtype.TextArrayOID, "text", "text", -1, "S", "")
	Bytea       = define(pgtype.ByteaOID, pgtype.ByteaArrayOID, "bytea", "bytea", -1, "U", "BLOB")
	Date        = define(pgtype.DateOID, pgtype.DateArrayOID, "date", "date", 4, "D", "DATE")
	Time        = define(pgtype.TimeOID, pgtype.TimeArrayOID, "time", "time without time zone", 8, "D", "TIME")
	Timestamp   = define(pgtype.TimestampOID, pgtype.TimestampArrayOID, "timestamp", "timestamp without time zone", 8, "D", "TIMESTAMP")
	TimestampTZ = define(pgtype.TimestamptzOID, pgtype.TimestamptzArrayOID, "timestamptz", "timestamp with time zone", 8, "D", "TIMESTAMPTZ")
	UUID        = define(pgtype.UUIDOID, pgtype.UUIDArrayOID, "uuid", "uuid", 16, "U", "UUID")
	JSON        = define(pgtype.JSONOID, pgtype.JSONArrayOID, "json", "json", -1, "U", "JSON")

	int2     = define(pgtype.Int2OID, pgtype.Int2ArrayOID, "int2", "smallint", 2, "N", "INTEGER") // psycopg's for a small int
	OID      = define(pgtype.OIDOID, pgtype.OIDArrayOID, "oid", "oid", 4, "N", "BIGINT")
	jsonb    = define(pgtype.JSONBOID, pgtype.JSONBArrayOID, "jsonb", "jsonb", -1, "U", "JSON")
	interval = define(pgtype.IntervalOID, pgtype.IntervalArrayOID, "interval", "interval", 16, "T", "INTERVAL")
	_        = define(pgtype.VarcharOID, pgtype.VarcharArrayOID, "varchar", "character varying", -1, "S", "")
	_        = define(pgtype.BPCharOID, pgtype.BPCharArrayOID, "bpchar", "character", -1, "S", "")
	_        = define(pgtype.NameOID, pgtype.NameArrayOID, "name", "name", 64, "S", "")
	_        = define(pgtype.QCharOID, pgtype.QCharArrayOID, "char", `"char"`, 1, "Z", "")
)

// Declared returns the type that a client gives a parameter, or nil if it leaves that to the server. A type that the server
// lacks is one whose text is passed on.
func Declared(id uint32) *Type {
	if t := byOID[id]; t != nil || id == 0 || id == pgtype.UnknownOID {
		return t
	}
	return &Type{OID: id, Spelling: "an unknown type"}
}

// Named returns the type that one word names and that is no array, or nil.
func Named(name string) *Type {
	if at := slices.IndexFunc(Types, func(t *Type) bool { return t.Name == name || t.Spelling == name }); at >= 0 && Types[at].Array != nil {
		return Types[at]
	} else if name == "decimal" {
		return Numeric
	}
	return nil
}

// Column is a field as a client sees it.
type Column struct {
	Name     string
	Type     *Type
	Modifier int32 // a numeric's precision and scale, or -1
}

// ColumnOf returns the column for a field.
func ColumnOf(f arrow.Field) Column {
	c := Column{Name: f.Name, Type: scalarOf(f), Modifier: -1}
	if list, ok := f.Type.(*arrow.ListType); ok && !arrow.IsNested(list.Elem().ID()) {
		c.Type, f = scalarOf(list.ElemField()).Array, list.ElemField()
	}
	if d, ok := f.Type.(*arrow.Decimal128Type); ok {
		c.Modifier = (d.Precision<<16 | d.Scale) + 4
	}
	return c
}

func scalarOf(f arrow.Field) *Type {
	switch t := f.Type.(type) {
	case *arrow.BooleanType:
		return Bool
	case *arrow.Int32Type:
		return Int4
	case *arrow.Int64Type:
		return Int8
	case *arrow.Float32Type:
		return Float4
	case *arrow.Float64Type:
		return Float8
	case *arrow.Decimal128Type:
		return Numeric
	case *arrow.BinaryType:
		return Bytea
	case *arrow.Date32Type:
		return Date
	case *arrow.Time64Type:
		return Time
	case *arrow.FixedSizeBinaryType:
		return UUID
	case *arrow.MonthDayNanoIntervalType:
		return interval
	case *arrow.TimestampType:
		if t.TimeZone == "" {
			return Timestamp
		}
		return TimestampTZ
	case *arrow.StringType:
		if f.Metadata.Len() == 0 || table.TypeName(f) != "json" {
			return Text
		}
	}
	return JSON
}
