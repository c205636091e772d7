package typed

import (
	"context"
	"reflect"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table"
)

// evolve adds the columns that a table lacks for a struct. wanted has a column for each of its fields.
func evolve(ctx context.Context, t *table.Table, rows reflect.Type, wanted *arrow.Schema) error {
	var failure error
	for before := -1; ; {
		added, err := additions(ctx, t, rows, wanted)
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
func additions(ctx context.Context, t *table.Table, rows reflect.Type, wanted *arrow.Schema) (added []table.Alteration, _ error) {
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
	for i, f := range fields {
		if _, err := f.findColumn(columns); err == nil {
			continue
		}
		added, all = append(added, table.AddColumn(wanted.Field(i), f.group)), append(all, wanted.Field(i))
		if at := slices.IndexFunc(spec.Groups, func(g table.Group) bool { return g.Name == f.group }); at >= 0 {
			spec.Groups[at].Columns = append(spec.Groups[at].Columns, f.columnName())
		}
	}
	spec.Schema = arrow.NewSchema(all, nil)
	if _, err := newMapping(fields, spec); err != nil {
		return nil, fault.Invalidf("%s does not fit table %q, even with columns added: %w", rows, t.Name(), err)
	}
	return added, nil
}
