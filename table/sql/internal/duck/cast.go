//go:build cgo

package duck

import (
	"errors"
	"fmt"
	"strings"

	api "github.com/duckdb/duckdb-go-bindings"

	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/lex"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
	"github.com/tarnlake/tarn/table/sql/internal/syntax"
)

// The functions that CheckedCast calls.
const (
	// checkFields takes a list of a value's type, a list of its column's, and the column's name.
	checkFields = "tarn_check_fields"
	// completeJSON takes a string, a column's type and its name.
	completeJSON = "tarn_complete_json"
)

// CheckedCast returns SQL that casts an expression for a nested column. Left to itself, DuckDB would drop the fields
// that the column lacks, and read a string in its own notation, which is not JSON.
func CheckedCast(expression, name string, t schema.Type) string {
	to, fits := TypeName(t), "true"
	if t.Holds(schema.Struct) {
		fits = fmt.Sprintf("%s(cast_to_type(NULL, [%s]), NULL::%s[], %s)", checkFields, expression, to, lex.QuoteString(name))
	}
	json := fmt.Sprintf("%s(CAST(%s AS VARCHAR), %s, %s)", completeJSON, expression, lex.QuoteString(t.String()), lex.QuoteString(name))
	return fmt.Sprintf("CASE WHEN typeof(%s) IN ('VARCHAR', 'JSON') THEN %s WHEN %s THEN CAST(%[1]s AS %[4]s) END", expression, FromJSON(json, t), fits, to)
}

// FromJSON returns SQL for the nested value that a string spells, which is JSON as tarn writes it: with every field, and bytes in base64.
func FromJSON(expression string, t schema.Type) string {
	return decodeBytes("CAST(CAST("+expression+" AS JSON) AS "+TypeName(bytesAsText(t))+")", t)
}

func bytesAsText(t schema.Type) schema.Type {
	if t.Kind == schema.Binary {
		return schema.Of(schema.String)
	}
	return t.MapFields(func(f schema.Field) schema.Field { return schema.Field{Name: f.Name, Type: bytesAsText(f.Type)} })
}

// decodeBytes returns SQL that turns a value of type bytesAsText(t) into one of type t.
func decodeBytes(value string, t schema.Type) string {
	each := func(list, body string) string { return "list_transform(" + list + ", lambda tarn_part: " + body + ")" }
	switch fields := t.Fields(); {
	case !t.Holds(schema.Binary):
		return value
	case t.Kind == schema.Binary:
		return "from_base64(" + value + ")"
	case t.Kind == schema.List:
		return each(value, decodeBytes("tarn_part", fields[0].Type))
	}
	parts := Labels(t.FieldNames())
	for i, f := range t.Fields() {
		parts[i] = lex.QuoteName(parts[i]) + ": " + decodeBytes("tarn_part["+lex.QuoteString(parts[i])+"]", f.Type)
	}
	rebuilt := "{" + strings.Join(parts, ", ") + "}"
	if t.Kind == schema.Map {
		return "map_from_entries(" + each("map_entries("+value+")", rebuilt) + ")"
	}
	return each("["+value+"]", "CASE WHEN tarn_part IS NOT NULL THEN "+rebuilt+" END") + "[1]"
}

// runCompleteJSON reads strings as tarn reads its input, and gives each value as JSON that FromJSON takes.
func runCompleteJSON(arguments api.DataChunk, result api.Vector) error {
	n := int(api.DataChunkGetSize(arguments))
	if n == 0 {
		return nil
	}
	t, err := schema.ParseType(constantString(arguments, 1))
	given := column.New(schema.Of(schema.String))
	if err == nil {
		err = readVector(given, sourceOf(api.DataChunkGetVector(arguments, 0), n), readBytes)
	}
	if err != nil {
		return err
	}
	values, err := cast.Vector(given, t, false)
	if bad, ok := errors.AsType[*fault.Row](err); ok {
		place, cause := fault.Place(constantString(arguments, 2), bad.Err)
		return fmt.Errorf("column %s: %w", place, cause)
	}
	var json []byte
	for row := 0; err == nil && row < n; row++ {
		json = text.AppendJSON(json[:0], values, row)
		api.UnsafeVectorAssignStringElementLen(result, api.IdxT(row), json)
	}
	return err
}

// constantString returns an argument that is the same in all rows, of which there is at least one.
func constantString(arguments api.DataChunk, at api.IdxT) string {
	return string(vectorData[duckString](api.DataChunkGetVector(arguments, at), 1)[0].bytes())
}

// runCheckFields gives true, or fails.
func runCheckFields(arguments api.DataChunk, result api.Vector) error {
	n := int(api.DataChunkGetSize(arguments))
	typeOf := func(i api.IdxT) api.LogicalType { return api.VectorGetColumnType(api.DataChunkGetVector(arguments, i)) }
	if path := droppedField(typeOf(0), typeOf(1)); path != "" && n > 0 {
		return fmt.Errorf("the table has no field %s%s; add it with ALTER TABLE, or leave it out", constantString(arguments, 2), path)
	}
	for i, all := 0, vectorData[bool](result, n); i < n; i++ {
		all[i] = true
	}
	return nil
}

// droppedField returns the path of a field that a cast between two types would drop, or "". It destroys both.
func droppedField(from, to api.LogicalType) string {
	defer api.DestroyLogicalType(&from)
	defer api.DestroyLogicalType(&to)
	switch [2]api.Type{api.GetTypeId(from), api.GetTypeId(to)} {
	case [2]api.Type{api.TypeList, api.TypeList}:
		return droppedField(api.ListTypeChildType(from), api.ListTypeChildType(to))
	case [2]api.Type{api.TypeArray, api.TypeList}:
		return droppedField(api.ArrayTypeChildType(from), api.ListTypeChildType(to))
	case [2]api.Type{api.TypeMap, api.TypeMap}:
		return droppedField(api.MapTypeValueType(from), api.MapTypeValueType(to))
	case [2]api.Type{api.TypeStruct, api.TypeStruct}:
		return droppedFromStruct(from, to)
	}
	return ""
}

func droppedFromStruct(from, to api.LogicalType) string {
	places := map[string]api.IdxT{}
	for i := range api.StructTypeChildCount(to) {
		places[syntax.Fold(api.StructTypeChildName(to, i))] = i
	}
	for i := range api.StructTypeChildCount(from) {
		name := api.StructTypeChildName(from, i)
		at, known := places[syntax.Fold(name)]
		if name == "" { // a row's values go by place
			at, known = i, int(i) < len(places)
		}
		if !known {
			return text.FieldStep(name)
		}
		if path := droppedField(api.StructTypeChildType(from, i), api.StructTypeChildType(to, at)); path != "" {
			return text.FieldStep(name) + path
		}
	}
	return ""
}
