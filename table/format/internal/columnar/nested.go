package columnar

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table/format/internal/target"
)

// convertNested returns the values of a nested array in c's type, which is nested too.
func (r Reader) convertNested(a arrow.Array, from schema.Type, c target.Column) (*column.Vector, error) {
	leaveOut := r.leaveOut[c.Name]
	timed := (r.Text.Zone != nil || r.Text.Unit != 0) && slices.ContainsFunc(timeKinds, c.Type.Holds)
	if leaveOut == nil && !timed {
		return cast.Array(a, c.Type, false)
	}
	v, err := cast.Array(a, from, false)
	if err != nil {
		return nil, err
	}
	if timed || from.Kind != c.Type.Kind {
		return r.throughText(v, c)
	}
	return cast.Vector(withoutUnknown(v, c.Type, nil, leaveOut), c.Type, false)
}

var timeKinds = []schema.Kind{schema.Date, schema.Time, schema.Timestamp, schema.TimestampTZ}

// withoutUnknown returns v, which is at a path, without the fields that type to lacks. The two share memory.
func withoutUnknown(v *column.Vector, to schema.Type, path []byte, leaveOut func(path []byte)) *column.Vector {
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
			child := withoutUnknown(v.Children[i], to.Fields()[at].Type, inner, leaveOut)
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
