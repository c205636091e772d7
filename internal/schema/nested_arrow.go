package schema

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/limit"
)

func (n *nesting) arrowType() arrow.DataType {
	fields := make([]arrow.Field, len(n.fields))
	for i, f := range n.fields {
		if fields[i] = f.Type.Field(f.Name); f.Type.IsNested() {
			fields[i].Metadata = arrow.Metadata{} // the column's mark holds for all that is within it
		}
	}
	switch n.kind {
	case List:
		fields[0].Name = "item"
		return arrow.ListOfField(fields[0])
	case Map:
		fields[0].Nullable = false
		return arrow.MapOfFields(fields[0], fields[1])
	default:
		return arrow.StructOf(fields...)
	}
}

// nestedTypeOf returns the list, struct or map for an Arrow type that is inside so many others. There is none for a
// union, for a struct without usable names, or for what is too deep.
func nestedTypeOf(t arrow.NestedType, depth int) (Type, bool) {
	var kind Kind
	parts := t.Fields()
	switch t := t.(type) {
	case *arrow.MapType:
		kind, parts = Map, []arrow.Field{t.KeyField(), t.ItemField()}
		parts[0].Name, parts[1].Name = KeyName, ValueName
	case arrow.ListLikeType:
		kind, parts[0].Name = List, ElementName
	case *arrow.StructType:
		kind = Struct
	}
	if kind == 0 || depth >= limit.TypeDepth {
		return Type{}, false
	}
	fields := make([]Field, len(parts))
	for i, part := range parts {
		inner, err := typeWithin(part, true, depth+1)
		if err != nil {
			inner = Of(String) // as in JSON, what no type holds has its text
		}
		fields[i] = Field{Name: part.Name, Type: inner}
	}
	nested, err := NestedOf(kind, fields)
	return nested, err == nil
}
