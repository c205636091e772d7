package cast

import (
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
)

// KnownFields returns v without the fields, at any depth, that type to lacks. The two share memory. leaveOut is given
// the path of each such field.
func KnownFields(v *column.Vector, to schema.Type, leaveOut func(path []byte)) *column.Vector {
	return knownFields(v, to, nil, leaveOut)
}

func knownFields(v *column.Vector, to schema.Type, path []byte, leaveOut func(path []byte)) *column.Vector {
	if !to.IsNested() || v.Type.Kind != to.Kind {
		return v
	}
	var fields []schema.Field
	kept := *v
	kept.Children = nil
	for i, f := range v.Type.Fields() {
		inner := path
		if to.Kind == schema.Struct {
			inner = append(append(path, '.'), f.Name...)
		}
		if at := to.FindField(f.Name); at < 0 {
			leaveOut(inner)
		} else {
			child := knownFields(v.Children[i], to.Fields()[at].Type, inner, leaveOut)
			fields, kept.Children = append(fields, schema.Field{Name: f.Name, Type: child.Type}), append(kept.Children, child)
		}
	}
	if len(fields) == 0 { // a struct needs one
		fields, kept.Children = to.Fields()[:1], []*column.Vector{column.New(to.Fields()[0].Type)}
		kept.Children[0].AppendNulls(v.Len)
	}
	kept.Type, _ = schema.NestedOf(to.Kind, fields) // a part of a valid type is valid
	return &kept
}
