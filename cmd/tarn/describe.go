package main

import (
	"context"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tarnlake/tarn/table"
)

// description is all that describe says of a table.
type description struct {
	table.Description
	Columns     []columnRecord    `json:"columns"`
	Key         []string          `json:"key"`
	PartitionBy []string          `json:"partition_by"`
	Settings    map[string]string `json:"settings"`
	Groups      []table.FileGroup `json:"file_groups"`
}

type columnRecord struct {
	Name      string `json:"name"`
	Type      string `json:"type"`
	Group     string `json:"group,omitempty"` // none for a key column
	Orders    bool   `json:"ordering,omitempty"`
	Aggregate string `json:"aggregate,omitempty"`
}

const defaultGroup = "default"

func (a *app) describeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:        "describe TABLE",
		SuggestFor: []string{"schema", "info", "status"},
		Short:      "Show a table's columns, settings, buckets and health",
		Example: `  tarn describe videos
  tarn describe videos --json`,
	}
	asJSON := cmd.Flags().Bool("json", false, "print one line of JSON")
	cmd.RunE = a.onTable(reading, func(ctx context.Context, t *table.Table, _ []string) error {
		d, err := describe(ctx, t)
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(a.stdout, d)
		}
		_, err = io.WriteString(a.stdout, d.text())
		return err
	})
	return cmd
}

func describe(ctx context.Context, t *table.Table) (d description, err error) {
	spec, err := t.Spec(ctx)
	if err != nil {
		return d, err
	}
	if d.Description, err = t.Describe(ctx); err != nil {
		return d, err
	}
	d.Key, d.PartitionBy, d.Settings, d.Groups = listed(spec.Key), listed(spec.PartitionBy), spec.Settings, listed(d.FileGroups)
	for _, f := range spec.Schema.Fields() {
		c := columnRecord{Name: f.Name, Type: table.TypeName(f), Aggregate: spec.Aggregates[f.Name]}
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
