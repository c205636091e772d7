package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/view"
)

func (a *app) viewCommand() *cobra.Command {
	return commandSet("view", "Keep GROUP BY queries as tables", a.viewCreateCommand(), a.viewRefreshCommand(), a.viewListCommand())
}

func (a *app) viewCreateCommand() *cobra.Command {
	spec := view.Spec{Settings: map[string]string{}}
	cmd := &cobra.Command{
		Use:   "create NAME --from TABLE --group-by COLUMNS --select AGGREGATES",
		Short: "Create a view and fill it",
		Long: `Create a view: a table, keyed by the columns it groups by, that maintenance keeps equal to
its query. Read it with scan and get, and remove it with drop.`,
		Example: "  tarn view create totals --from sales --group-by shop --select 'count(*) as n, sum(amount) as total'",
		PreRunE: required("from", "group-by", "select"),
		RunE: a.onLake(writing, func(ctx context.Context, lake *table.Lake, args []string) error {
			_, err := view.Create(ctx, lake, args[0], spec)
			return a.sayOnSuccess(err, "created view %s of %s", args[0], spec.From)
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&spec.From, "from", "", "the `TABLE` or view to read")
	flags.Var(names(&spec.GroupBy), "group-by", "the `COLUMNS` to group by, or periods of a time: hour(ts), day(ts), month(ts) or year(ts)")
	flags.StringVar(&spec.Select, "select", "", "the `AGGREGATES`: count, sum, avg, min and max, each with an optional 'as name'")
	flags.StringVar(&spec.Where, "where", "", "a `FILTER` on the source's rows")
	settingFlag(cmd, func(name, value string) { spec.Settings[name] = value })
	return cmd
}

func (a *app) viewRefreshCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "refresh VIEW",
		Short:   "Bring a view up to date with its source",
		Example: "  tarn view refresh totals",
		RunE: a.onTable(writing, func(ctx context.Context, t *table.Table, _ []string) error {
			r, err := view.Refresh(ctx, t)
			if err != nil {
				return err
			}
			a.say("%s is at commit %d of its source; wrote %s", t.Name(), r.Position, count(r.Rows, "group"))
			a.maintain(ctx, t)
			return nil
		}),
	}
}

func (a *app) viewListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the views, and how far each lags", Example: "  tarn view list"}
	const columns = "view string, from string, group_by string, select string, where string, position int64, lag int64"
	l := listFlags(a, cmd, columns, func(v view.Status) []any {
		return []any{v.Name, v.From, strings.Join(v.GroupBy, ","), v.Select, orNull(v.Where), v.Position, v.Lag}
	})
	cmd.RunE = a.onLake(reading, func(ctx context.Context, lake *table.Lake, _ []string) error { return l.printAll(view.List(ctx, lake)) })
	return cmd
}
