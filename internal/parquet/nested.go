package parquet

import (
	"slices"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/tarnlake/tarn/internal/parquet/page"
	"github.com/tarnlake/tarn/internal/schema"
)

// Layout returns the root of the column's nodes.
func (c Column) Layout() *page.Node {
	return page.Layout(schema.Field{ID: c.ID, Name: c.Name, Type: c.Type})
}

// repeatedNames are those of the groups that lie between a list or a map and its fields.
var repeatedNames = map[schema.Kind]string{schema.List: "list", schema.Map: "key_value"}

// leaf is a part of a file that has chunks: a column that is not nested, or a leaf of one that is.
type leaf struct {
	path []string
	typ  schema.Type
}

// declare adds a column, or a field of the groups that a path names, to the footer's schema.
func (f *Footer) declare(c Column, path []string) {
	path = append(slices.Clip(path), c.Name)
	e, fields := c.element(), c.Type.Fields()
	if !c.Type.IsNested() {
		f.schema, f.leaves = append(f.schema, e), append(f.leaves, leaf{path, c.Type})
		return
	}
	e.Type, e.NumChildren = thrift.Null[format.Type]{}, thrift.New(int32(len(fields)))
	if name, repeats := repeatedNames[c.Type.Kind]; repeats {
		outer := e
		outer.NumChildren, outer.LogicalType.Value, outer.ConvertedType = thrift.New[int32](1), &format.ListType{}, thrift.New(deprecated.List)
		if c.Type.Kind == schema.Map {
			outer.LogicalType.Value, outer.ConvertedType = &format.MapType{}, thrift.New(deprecated.Map)
		}
		f.schema, path = append(f.schema, outer), append(path, name)
		e.Name, e.FieldID, e.RepetitionType = name, 0, thrift.New(format.Repeated)
	}
	f.schema = append(f.schema, e)
	for i, field := range fields {
		f.declare(Column{ID: field.ID, Name: field.Name, Type: field.Type, Required: i == 0 && c.Type.Kind == schema.Map}, path)
	}
}
