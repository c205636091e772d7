//go:build cgo

package duck

import (
	"encoding/hex"
	"errors"
	"fmt"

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
	return fmt.Sprintf("CASE WHEN typeof(%s) IN ('VARCHAR', 'JSON') THEN %s WHEN %s THEN CAST(%[1]s AS %[4]s) END", expression, FromJSON(expression, name, t), fits, to)
}

// FromJSON returns SQL for the value of a nested column that a string spells. The string is read as input is.
func FromJSON(expression, name string, t schema.Type) string {
	json := fmt.Sprintf("%s(CAST(%s AS VARCHAR), %s, %s)", completeJSON, expression, lex.QuoteString(t.String()), lex.QuoteString(name))
	return fmt.Sprintf("%s::JSON::%s::%s", json, TypeName(bytesAsText(t)), TypeName(t))
}

func bytesAsText(t schema.Type) schema.Type {
	if t.Kind == schema.Binary {
		return schema.Of(schema.String)
	}
	return t.MapFields(func(f schema.Field) schema.Field { return schema.Field{Name: f.Name, Type: bytesAsText(f.Type)} })
}

// escapeBytes returns v with the strings that DuckDB casts to its bytes in their place, at any depth. It changes v.
func escapeBytes(v *column.Vector) *column.Vector {
	for i, child := range v.Children {
		v.Children[i] = escapeBytes(child)
	}
	if v.Type.Kind != schema.Binary {
		return v
	}
	out := column.New(schema.Of(schema.String))
	for row := range v.Len {
		var escaped []byte
		for _, b := range v.Bytes(row) {
			escaped = hex.AppendEncode(append(escaped, `\x`...), []byte{b})
		}
		if out.AppendBytes(escaped); v.IsNull(row) {
			out.SetNull(row)
		}
	}
	return out
}

// runCompleteJSON reads strings as tarn reads its input, and gives each value as JSON that DuckDB's cast takes, which
// wants every field.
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
	} else if err != nil {
		return err
	}
	values = escapeBytes(values)
	var json []byte
	for row := range n {
		json = text.AppendJSON(json[:0], values, row)
		api.UnsafeVectorAssignStringElementLen(result, api.IdxT(row), json)
	}
	return nil
}

// constantString returns an argument that is the same in all rows, of which there is at least one. A NULL is empty.
func constantString(arguments api.DataChunk, at api.IdxT) string {
	if src := sourceOf(api.DataChunkGetVector(arguments, at), 1); src.has(0) {
		return string(vectorData[duckString](src.Vector, 1)[0].bytes())
	}
	return ""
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

// IsCastFunction reports whether a folded name is that of a function which only CheckedCast and FromJSON may call.
func IsCastFunction(name string) bool { return name == checkFields || name == completeJSON }
