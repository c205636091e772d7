package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tarnlake/tarn/table"
)

func (a *app) deleteCommand() *cobra.Command {
	var where string
	cmd := &cobra.Command{
		Use:   "delete TABLE --where FILTER",
		Short: "Delete the rows that match a filter",
		Long: `Delete the rows that match a filter, in one transaction. A filter that names only
partition columns drops those partitions without reading them. In a table without a key,
any other rewrites the files that hold matching rows. History keeps the rows; see erase.`,
		Example: `  tarn delete videos --where 'views = 0'
  tarn delete logs --where "day < '2024-01-01'"`,
		RunE: a.onTable(writing, func(ctx context.Context, t *table.Table, _ []string) error {
			switch commit, err := t.Delete(ctx, where); {
			case err != nil:
				return err
			case commit.Skipped:
				a.say("no row of %s matches", t.Name())
			case commit.Rows == 0:
				a.say("deleted what matches from %s, by whole partitions, as commit %d", t.Name(), commit.Number)
			default:
				a.say("deleted %s from %s as commit %d", count(commit.Rows, "row"), t.Name(), commit.Number)
			}
			a.maintain(ctx, t)
			return nil
		}),
	}
	cmd.Flags().Var(nonBlank(&where), "where", "the SQL `FILTER`")
	cmd.PreRunE = required("where")
	return cmd
}
