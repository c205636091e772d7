//go:build cgo

package duck

import (
	"fmt"
	"slices"
	"strings"

	api "github.com/duckdb/duckdb-go-bindings"

	"github.com/tarnlake/tarn/internal/lex"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table/sql/internal/syntax"
)

// duckTypes gives DuckDB's type and its name for each kind of column.
var duckTypes = [...]struct {
	id   api.Type
	name string
}{
	schema.Bool: {api.TypeBoolean, "BOOLEAN"}, schema.Int32: {api.TypeInteger, "INTEGER"}, schema.Int64: {api.TypeBigInt, "BIGINT"},
	schema.Float32: {api.TypeFloat, "FLOAT"}, schema.Float64: {api.TypeDouble, "DOUBLE"}, schema.Decimal: {api.TypeDecimal, "DECIMAL"},
	schema.String: {api.TypeVarchar, "VARCHAR"}, schema.Binary: {api.TypeBlob, "BLOB"}, schema.JSON: {api.TypeVarchar, "JSON"},
	schema.Date: {api.TypeDate, "DATE"}, schema.Timestamp: {api.TypeTimestamp, "TIMESTAMP"},
	schema.TimestampTZ: {api.TypeTimestampTZ, "TIMESTAMP WITH TIME ZONE"},
	schema.Time:        {api.TypeTime, "TIME"}, schema.UUID: {api.TypeUUID, "UUID"},
}

// TypeName returns a type's name in SQL.
func TypeName(t schema.Type) string {
	switch fields := t.Fields(); t.Kind {
	case schema.Decimal:
		return fmt.Sprintf("DECIMAL(%d,%d)", t.Precision, t.Scale)
	case schema.List:
		return TypeName(fields[0].Type) + "[]"
	case schema.Map:
		return "MAP(" + TypeName(fields[0].Type) + ", " + TypeName(fields[1].Type) + ")"
	case schema.Struct:
		parts := Labels(t.FieldNames())
		for i, f := range fields {
			parts[i] = lex.QuoteName(parts[i]) + " " + TypeName(f.Type)
		}
		return "STRUCT(" + strings.Join(parts, ", ") + ")"
	}
	return duckTypes[t.Kind].name
}

// Labels returns what SQL calls some columns, or the fields of a struct. It cannot tell apart names that differ only in
// case, so the later of those get a number.
func Labels(names []string) []string {
	own, taken, labels := map[string]bool{}, map[string]bool{}, slices.Clone(names)
	for _, name := range names {
		own[syntax.Fold(name)] = true
	}
	for i, name := range names {
		for n := 1; taken[syntax.Fold(labels[i])] || labels[i] != name && own[syntax.Fold(labels[i])]; n++ {
			labels[i] = fmt.Sprintf("%s_%d", name, n)
		}
		taken[syntax.Fold(labels[i])] = true
	}
	return labels
}

// logicalType returns a type that the caller destroys.
func logicalType(t schema.Type) api.LogicalType {
	parts := make([]api.LogicalType, len(t.Fields()))
	for i, f := range t.Fields() {
		parts[i] = logicalType(f.Type)
		defer api.DestroyLogicalType(&parts[i])
	}
	switch t.Kind {
	case schema.Decimal:
		return api.CreateDecimalType(t.Precision, t.Scale)
	case schema.List:
		return api.CreateListType(parts[0])
	case schema.Map:
		return api.CreateMapType(parts[0], parts[1])
	case schema.Struct:
		return api.CreateStructType(parts, Labels(t.FieldNames()))
	}
	logical := api.CreateLogicalType(duckTypes[t.Kind].id)
	if t.Kind == schema.JSON {
		api.LogicalTypeSetAlias(logical, "JSON")
	}
	return logical
}

// resultColumn says how to read a column of a result: as which of tarn's types, and with which reader. If there is no
// reader, the query must first cast the column to that type.
type resultColumn struct {
	schema.Type
	read reader
}

// resultColumnOf returns how to read a column of a logical type, which it destroys. Without exactTypes, a time of
// day and a UUID are strings, and nested values json.
func resultColumnOf(t api.LogicalType, exactTypes bool) resultColumn {
	defer api.DestroyLogicalType(&t)
	of := func(k schema.Kind, read reader) resultColumn { return resultColumn{schema.Of(k), read} }
	switch id := api.GetTypeId(t); id {
	case api.TypeTinyInt:
		return of(schema.Int32, readWidened[int8, int32])
	case api.TypeUTinyInt:
		return of(schema.Int32, readWidened[uint8, int32])
	case api.TypeSmallInt:
		return of(schema.Int32, readWidened[int16, int32])
	case api.TypeUSmallInt:
		return of(schema.Int32, readWidened[uint16, int32])
	case api.TypeUInteger:
		return of(schema.Int64, readWidened[uint32, int64])
	case api.TypeUBigInt:
		return resultColumn{schema.Type{Kind: schema.Decimal, Precision: 20}, readDecimals[uint64]}
	case api.TypeHugeInt: // a sum of integers
		return resultColumn{schema.Type{Kind: schema.Decimal, Precision: schema.MaxPrecision}, readHugeInts}
	case api.TypeDecimal:
		return decimalColumn(t)
	case api.TypeVarchar:
		if api.LogicalTypeGetAlias(t) == "JSON" {
			return of(schema.JSON, readJSON)
		}
		return of(schema.String, readBytes)
	case api.TypeBlob:
		return of(schema.Binary, readBytes)
	case api.TypeSQLNull:
		return of(schema.String, readNulls)
	case api.TypeTimestampS, api.TypeTimestampMS:
		return of(schema.Timestamp, nil)
	case api.TypeTimestampNS:
		return of(schema.Timestamp, readNanoseconds)
	case api.TypeTimestampTZNS:
		return of(schema.TimestampTZ, readNanoseconds)
	case api.TypeList, api.TypeArray, api.TypeStruct, api.TypeMap:
		if exactTypes {
			return nestedColumn(t)
		}
		return of(schema.JSON, nil)
	case api.TypeUnion, api.TypeVariant:
		return of(schema.JSON, nil)
	default:
		for k := schema.Bool; k <= schema.UUID; k++ {
			if duckTypes[k].id == id && (k <= schema.JSON || exactTypes) {
				return of(k, readFixed)
			}
		}
		return of(schema.String, nil)
	}
}

func decimalColumn(t api.LogicalType) resultColumn {
	o := resultColumn{schema.Type{Kind: schema.Decimal, Precision: api.DecimalWidth(t), Scale: api.DecimalScale(t)}, readFixed}
	switch api.DecimalInternalType(t) {
	case api.TypeSmallInt:
		o.read = readDecimals[int16]
	case api.TypeInteger:
		o.read = readDecimals[int32]
	case api.TypeBigInt:
		o.read = readDecimals[int64]
	}
	return o
}
