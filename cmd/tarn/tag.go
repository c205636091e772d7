package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tarnlake/tarn/table"
)

func (a *app) tagCommand() *cobra.Command {
	return commandSet("tag", "Name commits, and keep them from expiring", a.tagAddCommand(), a.tagListCommand(), a.tagDropCommand())
}

func (a *app) tagAddCommand() *cobra.Command {
	var at table.At
	cmd := &cobra.Command{
		Use:     "add TABLE NAME",
		Short:   "Name a commit, by default the newest",
		Example: "  tarn tag add videos before-backfill",
		RunE: a.onTable(writing, func(ctx context.Context, t *table.Table, args []string) error {
			commit, err := t.AddTag(ctx, args[0], at)
			return a.sayOnSuccess(err, "tagged commit %d of %s as %s", commit, t.Name(), args[0])
		}),
	}
	a.atFlag(cmd, &at, "at", "what to name")
	return cmd
}

func (a *app) tagListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list TABLE", Short: "List a table's tags", Example: "  tarn tag list videos"}
	l := listFlags(a, cmd, "tag string, commit int64, time timestamptz", func(t table.Tag) []any { return []any{t.Name, t.Commit, t.Time} })
	cmd.RunE = a.onTable(reading, func(ctx context.Context, t *table.Table, _ []string) error { return l.printAll(t.Tags(ctx)) })
	return cmd
}

func (a *app) tagDropCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "drop TABLE TAG",
		Short:   "Remove a tag, and let its commit expire",
		Example: "  tarn tag drop videos before-backfill",
		RunE: a.onTable(writing, func(ctx context.Context, t *table.Table, args []string) error {
			return a.sayOnSuccess(t.DropTag(ctx, args[0]), "dropped tag %s of %s", args[0], t.Name())
		}),
	}
}
