package text

import (
	"slices"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/internal/schema"
)

// CheckDefault refuses a default that is no value of its column's type, and otherwise gives it its stored text.
func CheckDefault(c *schema.Column) error {
	if !c.Default.Set {
		return nil
	}
	v := column.New(c.Type)
	if err := Parse(v, []byte(c.Default.Text), Options{}); err != nil {
		return fault.Invalidf("the default of column %q: %w", c.Name, err)
	}
	return SetDefault(c, v)
}

// SetDefault makes the one value of v the default of c, whose type it has.
func SetDefault(c *schema.Column, v *column.Vector) error {
	switch {
	case v.IsNull(0):
		c.Default = schema.Default{}
	case holdsStruct(v):
		return fault.Invalidf("the default of column %q cannot hold a struct, whose fields may change", c.Name)
	default:
		wide := column.New(withFloat64(v.Type)) // so that it has the same value once the column is widened
		wide.AppendConverted(v)
		c.Default = schema.Default{Set: true, Text: string(Append(nil, wide, 0))}
	}
	if size := len(c.Default.Text); size > limit.DefaultBytes {
		return fault.Invalidf("the default of column %q takes %d bytes, and the limit is %d", c.Name, size, limit.DefaultBytes)
	}
	return nil
}

func withFloat64(t schema.Type) schema.Type {
	if t.Kind == schema.Float32 {
		return schema.Of(schema.Float64)
	}
	return t.MapFields(func(f schema.Field) schema.Field {
		f.Type = withFloat64(f.Type)
		return f
	})
}

func holdsStruct(v *column.Vector) bool {
	return v.Type.Kind == schema.Struct && v.Nulls() < v.Len || slices.ContainsFunc(v.Children, holdsStruct)
}

// DefaultValue returns a vector, for the caller to free, whose one row is a checked default as a type that its column has
// had.
func DefaultValue(d schema.Default, t schema.Type) *column.Vector {
	v := column.Get(t)
	if !d.Set || Parse(v, []byte(d.Text), Options{}) != nil {
		v.AppendNulls(1)
	}
	return v
}
