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

// partsOf returns the kind of an Arrow list, struct or map, and its fields under tarn's names. Any other type gives 0.
func partsOf(t arrow.DataType) (Kind, []arrow.Field) {
	if extension, ok := t.(arrow.ExtensionType); ok {
		t = extension.StorageType()
	}
	switch t := t.(type) {
	case *arrow.MapType:
		key, value := t.KeyField(), t.ItemField()
		key.Name, value.Name = KeyName, ValueName
		return Map, []arrow.Field{key, value}
	case arrow.ListLikeType:
		element := t.ElemField()
		element.Name = ElementName
		return List, []arrow.Field{element}
	case *arrow.StructType:
		return Struct, t.Fields()
	}
	return 0, nil
}

// nestedTypeOf returns the list, struct or map for an Arrow type that is inside so many others. There is none for a
// union, for a struct without usable names, or for what is too deep.
func nestedTypeOf(t arrow.NestedType, depth int) (Type, bool) {
	kind, parts := partsOf(t)
	if kind == 0 || depth >= limit.TypeDepth {
		return Type{}, false
	}
	fields := make([]Field, len(parts))
	for i, part := range parts {
		fields[i] = Field{Name: part.Name, Type: fieldTypeOf(part, depth+1)}
	}
	nested, err := NestedOf(kind, fields)
	return nested, err == nil
}

// fieldTypeOf returns the exact type of a part of a nested type. As in JSON, what no type holds has its text.
func fieldTypeOf(part arrow.Field, depth int) Type {
	t, err := typeWithin(part, true, depth)
	if err != nil {
		return Of(String)
	}
	return t
}
