package command

import (
	"context"
	"errors"
	"slices"

	"github.com/tarnlake/tarn/source"
	"github.com/tarnlake/tarn/table"
)

// Description is all that describe says of a table.
type Description struct {
	table.Description
	Columns     []Column             `json:"columns"`
	Key         []string             `json:"key"`
	PartitionBy []string             `json:"partition_by"`
	Settings    map[string]string    `json:"settings"`
	Files       []table.FileGroup    `json:"file_groups"`
	Mirror      *source.Status       `json:"mirror,omitempty"`
	Topics      []source.TopicStatus `json:"topics,omitempty"`
}

// Column is a column of a [Description].
type Column struct {
	Name      string  `json:"name"`
	Type      string  `json:"type"`
	Group     string  `json:"group,omitempty"` // none for a key column
	Orders    bool    `json:"ordering,omitempty"`
	Aggregate string  `json:"aggregate,omitempty"`
	Default   *string `json:"default,omitempty"`
}

const defaultGroup = "default"

// Describe returns the description of the table with a name.
func Describe(ctx context.Context, lake *table.Lake, name string) (d Description, err error) {
	t, err := lake.Table(ctx, name)
	if err != nil {
		return d, err
	}
	if _, replica := lake.Replica(); !replica { // only the writer knows how its sources are doing
		if d.Mirror, err = mirrorOf(ctx, lake, name); err != nil {
			return d, err
		}
		if d.Topics, err = source.Topics(ctx, lake, name); err != nil {
			return d, err
		}
	}
	spec, err := t.Spec(ctx)
	if err != nil {
		return d, err
	}
	if d.Description, err = t.Describe(ctx); err != nil {
		return d, err
	}
	d.Key, d.PartitionBy, d.Settings, d.Files = orEmpty(spec.Key), orEmpty(spec.PartitionBy), spec.Settings, orEmpty(d.FileGroups)
	for _, f := range spec.Schema.Fields() {
		c := Column{Name: f.Name, Type: table.TypeName(f), Aggregate: spec.Aggregates[f.Name]}
		if value, ok := table.DefaultOf(f); ok {
			c.Default = &value
		}
		if !slices.Contains(spec.Key, f.Name) {
			c.Group, c.Orders = defaultGroup, f.Name == spec.OrderBy
		}
		for _, g := range spec.Groups {
			if slices.Contains(g.Columns, f.Name) {
				c.Group, c.Orders = g.Name, f.Name == g.OrderBy
			}
		}
		d.Columns = append(d.Columns, c)
	}
	return d, nil
}

// mirrorOf returns the status of the mirror that keeps a table, or nil.
func mirrorOf(ctx context.Context, lake *table.Lake, name string) (*source.Status, error) {
	all, err := source.Mirrors(ctx, lake)
	for _, s := range all {
		if slices.Contains(s.Tables, name) {
			return &s, nil
		}
	}
	return nil, err
}

// TableNames returns the names of the lake's tables, without tarn's own.
func TableNames(ctx context.Context, lake *table.Lake) ([]string, error) {
	names, err := lake.Tables(ctx)
	return slices.DeleteFunc(names, func(name string) bool { return name == source.StateTable }), err
}

// Tables describes each of [TableNames], as tarn tables --json does.
func Tables(ctx context.Context, lake *table.Lake) (all []table.Description, _ error) {
	names, err := TableNames(ctx, lake)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		var d table.Description
		t, err := lake.Table(ctx, name)
		if err == nil {
			d, err = t.Describe(ctx)
		}
		switch {
		case err == nil:
			all = append(all, d)
		case !errors.Is(err, table.ErrNotFound): // else it was dropped meanwhile
			return nil, err
		}
	}
	return all, nil
}

// orEmpty makes JSON give [] for a nil slice.
func orEmpty[T any](values []T) []T { return append([]T{}, values...) }
