package typed

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table"
)

// SpecOf returns the table that T's fields and tags describe. To choose an index or settings, change it and
// give it to [table.Lake.Create].
func SpecOf[T any]() (table.Spec, error) { return specOf[T](Options{}) }

func specOf[T any](o Options) (table.Spec, error) {
	fields, err := fieldsOf(reflect.TypeFor[T]())
	if err != nil {
		return table.Spec{}, err
	}
	var spec table.Spec
	columns := make([]arrow.Field, len(fields))
	for i, f := range fields {
		if o.ExactTypes && f.typ.Kind == 0 {
			f.typ = exactType(f.goType, nil)
		}
		c, err := codecOf(f.goType, f.typ, false)
		if err == nil {
			err = f.addRoles(&spec)
		}
		if err != nil {
			return table.Spec{}, fault.Invalidf("%s: field %s: %w", reflect.TypeFor[T](), f.goName, err)
		}
		columns[i] = f.initial.On(cmp.Or(f.typ, c.typ).Field(f.columnName()))
	}
	spec.Schema = arrow.NewSchema(columns, nil)
	return spec, nil
}

func (f field) addRoles(spec *table.Spec) error {
	name, orderBy := f.columnName(), &spec.OrderBy
	if f.key {
		spec.Key = append(spec.Key, name)
	}
	if f.partition {
		spec.PartitionBy = append(spec.PartitionBy, f.transform.Of(name))
	}
	if f.aggregate != "" {
		if spec.Aggregates == nil {
			spec.Aggregates = map[string]string{}
		}
		spec.Aggregates[name] = f.aggregate
	}
	if f.group != "" && f.group != schema.DefaultGroup {
		at := slices.IndexFunc(spec.Groups, func(g table.Group) bool { return g.Name == f.group })
		if at < 0 {
			at, spec.Groups = len(spec.Groups), append(spec.Groups, table.Group{Name: f.group})
		}
		g := &spec.Groups[at]
		g.Columns, orderBy = append(g.Columns, name), &g.OrderBy
	}
	if f.order {
		if *orderBy != "" {
			return fmt.Errorf("its group is already ordered by %q", *orderBy)
		}
		*orderBy = name
	}
	return nil
}
