package typed

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table"
)

// mapping pairs a struct's fields with a table's columns. The struct's layout is inspected only while it is made.
type mapping struct {
	columns []*mappedField
	names   []string
	byName  map[string]*mappedField
	key     []schema.Column // the table's, whether or not the struct has its fields
}

// mappedField is a field and what the table says of its column.
type mappedField struct {
	field
	codec         codec
	name, group   string
	isKey, orders bool
}

func newMapping(fields []field, spec table.Spec) (*mapping, error) {
	columns, err := schema.ColumnsOf(spec.Schema, spec.ExactTypes)
	if err != nil {
		return nil, err
	}
	m := &mapping{byName: map[string]*mappedField{}}
	for _, name := range spec.Key {
		m.key = append(m.key, columns[spec.Schema.FieldIndices(name)[0]])
	}
	for _, f := range fields {
		c, err := mapField(f, columns, spec)
		if err != nil {
			return nil, fmt.Errorf("field %s: %w", f.goName, err)
		}
		if other := m.byName[c.name]; other != nil {
			return nil, fmt.Errorf("fields %s and %s are both column %q", other.goName, f.goName, c.name)
		}
		m.columns, m.names = append(m.columns, c), append(m.names, c.name)
		m.byName[c.name] = c
	}
	return m, nil
}

func mapField(f field, columns []schema.Column, spec table.Spec) (*mappedField, error) {
	column, err := f.findColumn(columns)
	if err != nil {
		return nil, err
	}
	c := &mappedField{field: f, name: column.Name, group: schema.DefaultGroup}
	c.isKey, c.orders = slices.Contains(spec.Key, c.name), spec.OrderBy == c.name
	for _, g := range spec.Groups {
		if g.OrderBy == c.name || slices.Contains(g.Columns, c.name) {
			c.group, c.orders = g.Name, c.orders || g.OrderBy == c.name
		}
	}
	transform, partitions := schema.PartitionColumns(spec.PartitionBy, spec.Schema.HasField)[c.name]
	for _, role := range []struct {
		option       string
		claimed, has bool
	}{
		{"key", f.key, c.isKey},
		{"partition", f.partition, partitions},
		{"partition=" + f.transform.String(), f.transform != schema.Identity, f.transform == transform},
		{"order", f.order, c.orders},
		{"group=" + f.group, f.group != "", f.group == c.group},
		{f.aggregate, f.aggregate != "", f.aggregate == spec.Aggregates[c.name]},
		{f.typ.String(), f.typ.Valid(), f.typ == column.Type || f.typ.WidensTo(column.Type) || f.typ.IsNested() && f.typ.Kind == column.Type.Kind},
		{"default=" + f.initial.Text, f.initial.Set, f.initial.Set && isDefaultOf(f.initial, spec.Schema, column)},
	} {
		if role.claimed && !role.has {
			return nil, fmt.Errorf("its tag says %q, which is not so of column %q (%s)", role.option, c.name, column.Type)
		}
	}
	c.codec, err = codecOf(f.goType, column.Type, c.isKey || c.orders)
	return c, err
}

// isDefaultOf reports whether d spells the default that a column has in a table's schema.
func isDefaultOf(d schema.Default, s *arrow.Schema, c schema.Column) bool {
	tagged, _ := table.DefaultOf(d.On(c.Type.Field(c.Name)))
	stored, ok := table.DefaultOf(s.Field(s.FieldIndices(c.Name)[0]))
	return ok && tagged == stored
}

func (f field) findColumn(columns []schema.Column) (schema.Column, error) {
	loose := func(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }
	var names []string
	var similar []schema.Column
	name := f.columnName()
	for _, c := range columns {
		if c.Name == name {
			return c, nil
		}
		names = append(names, c.Name)
		if f.column == "" && loose(c.Name) == loose(name) {
			similar = append(similar, c)
		}
	}
	if len(similar) == 1 {
		return similar[0], nil
	}
	return schema.Column{}, fmt.Errorf(`there is no column %q (add one, or tag the field tarn:"-")%s`, name, fault.Suggest(name, names))
}

func (m *mapping) named(names []string) ([]*mappedField, error) {
	columns := make([]*mappedField, len(names))
	for i, name := range names {
		if columns[i] = m.byName[name]; columns[i] == nil {
			return nil, fault.Invalidf("the struct has no field for a column %q%s", name, fault.Suggest(name, m.names))
		}
	}
	return columns, nil
}

func (m *mapping) filter(keep func(*mappedField) bool) []*mappedField {
	return slices.DeleteFunc(slices.Clone(m.columns), func(c *mappedField) bool { return !keep(c) })
}
