package typed

import (
	"context"
	"reflect"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
	"github.com/tarnlake/tarn/table"
)

// evolve adds the groups, columns and fields that a table lacks for a struct. wanted has a column for each of its fields.
func evolve(ctx context.Context, t *table.Table, rows reflect.Type, wanted *arrow.Schema, exactTypes bool) error {
	var failure error
	for before := -1; ; {
		added, err := additions(ctx, t, rows, wanted, exactTypes)
		switch {
		case err != nil || len(added) == 0:
			return err
		case len(added) == before: // so it was not that another program added some at the same time
			return failure
		}
		if _, failure = t.Alter(ctx, added...); failure == nil {
			return nil
		}
		before = len(added)
	}
}

// additions refuses a struct that would not fit the table even with them, so that it leaves the table as it is.
func additions(ctx context.Context, t *table.Table, rows reflect.Type, wanted *arrow.Schema, exactTypes bool) (added []table.Alteration, _ error) {
	fields, err := fieldsOf(rows)
	if err != nil {
		return nil, err
	}
	spec, err := t.Spec(ctx)
	if err != nil {
		return nil, err
	}
	columns, err := schema.ColumnsOf(spec.Schema, false)
	if err != nil {
		return nil, err
	}
	all := spec.Schema.Fields()
	var missing []missingColumn
	for i, f := range fields {
		if c, err := f.findColumn(columns); err == nil {
			g := growth{exactTypes: exactTypes}
			if grown := g.grow(schema.QuoteField(c.Name), c.Type, f.goType); g.added != nil {
				at := spec.Schema.FieldIndices(c.Name)[0]
				added, all[at].Type = append(added, g.added...), grown.Arrow()
			}
			continue
		}
		missing, all = append(missing, missingColumn{f, wanted.Field(i)}), append(all, wanted.Field(i))
	}
	added = append(added, addColumns(&spec, missing)...)
	spec.Schema = arrow.NewSchema(all, nil)
	if _, err := newMapping(fields, spec); err != nil {
		return nil, fault.Invalidf("%s does not fit table %q, even with columns added: %w", rows, t.Name(), err)
	}
	return added, nil
}

// missingColumn is a field that the table has no column for.
type missingColumn struct {
	field
	wanted arrow.Field
}

// addColumns returns the alterations that add some columns and their new groups, and gives spec the groups that it will then have.
func addColumns(spec *table.Spec, missing []missingColumn) (added []table.Alteration) {
	for _, m := range missing {
		if m.group == "" || m.group == schema.DefaultGroup {
			added = append(added, table.AddColumn(m.wanted, ""))
			continue
		}
		at := slices.IndexFunc(spec.Groups, func(g table.Group) bool { return g.Name == m.group })
		if at < 0 {
			group, ordering := table.Group{Name: m.group}, (*arrow.Field)(nil)
			if i := slices.IndexFunc(missing, func(other missingColumn) bool { return other.group == m.group && other.order }); i >= 0 {
				ordering, group.OrderBy = &missing[i].wanted, missing[i].wanted.Name
			}
			at, spec.Groups, added = len(spec.Groups), append(spec.Groups, group), append(added, table.AddGroup(m.group, ordering))
		}
		group := &spec.Groups[at]
		group.Columns = append(group.Columns, m.wanted.Name)
		if group.OrderBy != m.wanted.Name { // AddGroup adds that one
			added = append(added, table.AddColumn(m.wanted, m.group))
		}
	}
	return added
}

// growth gathers the fields that a nested column lacks for a Go type.
type growth struct {
	exactTypes bool
	added      []table.Alteration
}

// grow returns the type at a path with the fields of t added. What does not fit is left for the mapping to refuse.
func (g *growth) grow(path string, have schema.Type, t reflect.Type) schema.Type {
	fields := slices.Clone(have.Fields())
	switch {
	case !have.IsNested() || goesAsJSON(t, have.Kind) || nestedKind(t) != have.Kind:
		return have
	case have.Kind != schema.Struct:
		last := &fields[len(fields)-1]
		element, _ := valueWithin(t.Elem(), fieldPath{})
		last.Type = g.grow(path+text.FieldStep(last.Name), last.Type, element)
	default:
		own, _ := partsOf(t)
		for _, f := range own {
			if at := f.findField(have); at >= 0 {
				fields[at].Type = g.grow(path+text.FieldStep(fields[at].Name), fields[at].Type, f.goType)
			} else if typ := f.partType(g.exactTypes, nil); typ.Valid() {
				g.added = append(g.added, table.AddColumn(typ.Field(path+text.FieldStep(f.columnName())), ""))
				fields = append(fields, schema.Field{Name: f.columnName(), Type: typ})
			}
		}
	}
	grown, err := schema.NestedOf(have.Kind, fields)
	if err != nil {
		return have
	}
	return grown
}
