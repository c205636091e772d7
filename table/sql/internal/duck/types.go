//go:build cgo

package duck

import (
	"fmt"

	api "github.com/duckdb/duckdb-go-bindings"

	"github.com/tarnlake/tarn/internal/schema"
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
}

// TypeName returns a type's name in SQL.
func TypeName(t schema.Type) string {
	if t.Kind == schema.Decimal {
		return fmt.Sprintf("DECIMAL(%d,%d)", t.Precision, t.Scale)
	}
	return duckTypes[t.Kind].name
}

// logicalType returns a type that the caller destroys.
func logicalType(t schema.Type) api.LogicalType {
	if t.Kind == schema.Decimal {
		return api.CreateDecimalType(t.Precision, t.Scale)
	}
	logical := api.CreateLogicalType(duckTypes[t.Kind].id)
	if t.Kind == schema.JSON {
		api.LogicalTypeSetAlias(logical, "JSON")
	}
	return logical
}

// outlet says how a column of a result leaves DuckDB: as which type, and either by which reader or, if there is
// none, after a cast in SQL.
type outlet struct {
	schema.Type
	read reader
}

// outletOf uses up a logical type.
func outletOf(t api.LogicalType) outlet {
	defer api.DestroyLogicalType(&t)
	of := func(k schema.Kind, read reader) outlet { return outlet{schema.Of(k), read} }
	switch id := api.GetTypeId(t); id {
	case api.TypeTinyInt:
		return of(schema.Int32, widened[int8, int32])
	case api.TypeUTinyInt:
		return of(schema.Int32, widened[uint8, int32])
	case api.TypeSmallInt:
		return of(schema.Int32, widened[int16, int32])
	case api.TypeUSmallInt:
		return of(schema.Int32, widened[uint16, int32])
	case api.TypeUInteger:
		return of(schema.Int64, widened[uint32, int64])
	case api.TypeUBigInt:
		return outlet{schema.Type{Kind: schema.Decimal, Precision: 20}, decimals[uint64]}
	case api.TypeHugeInt: // a sum of integers
		return outlet{schema.Type{Kind: schema.Decimal, Precision: schema.MaxPrecision}, hugeInts}
	case api.TypeDecimal:
		return decimalOutlet(t)
	case api.TypeVarchar:
		if api.LogicalTypeGetAlias(t) == "JSON" {
			return of(schema.JSON, byteStrings)
		}
		return of(schema.String, byteStrings)
	case api.TypeBlob:
		return of(schema.Binary, byteStrings)
	case api.TypeSQLNull:
		return of(schema.String, nulls)
	case api.TypeTimestampS, api.TypeTimestampMS:
		return of(schema.Timestamp, nil)
	case api.TypeTimestampNS:
		return of(schema.Timestamp, nanoseconds)
	case api.TypeTimestampTZNS:
		return of(schema.TimestampTZ, nanoseconds)
	case api.TypeList, api.TypeArray, api.TypeStruct, api.TypeMap, api.TypeUnion, api.TypeVariant:
		return of(schema.JSON, nil)
	default:
		for k := schema.Bool; k <= schema.JSON; k++ {
			if duckTypes[k].id == id {
				return of(k, verbatim)
			}
		}
		return of(schema.String, nil)
	}
}

func decimalOutlet(t api.LogicalType) outlet {
	o := outlet{schema.Type{Kind: schema.Decimal, Precision: api.DecimalWidth(t), Scale: api.DecimalScale(t)}, verbatim}
	switch api.DecimalInternalType(t) {
	case api.TypeSmallInt:
		o.read = decimals[int16]
	case api.TypeInteger:
		o.read = decimals[int32]
	case api.TypeBigInt:
		o.read = decimals[int64]
	}
	return o
}
