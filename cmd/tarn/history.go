package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tarnlake/tarn/table"
)

func (a *app) logCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:        "log TABLE",
		SuggestFor: []string{"history"},
		Short:      "List a table's commits",
		Long:       "List the commits that have not expired, oldest first.",
		Example:    "  tarn log videos",
	}
	columns := "commit int64, time timestamptz, kind string, rows int64, bytes int64, stream string, epoch int64"
	l := listFlags(a, cmd, columns, func(e table.LogEntry) []any {
		return []any{e.Commit, e.Time, e.Kind, e.Rows, e.Bytes, orNull(e.Stream), numberOrNull(e.Epoch)}
	})
	cmd.RunE = a.onTable(reading, func(ctx context.Context, t *table.Table, _ []string) error { return l.print(t.Log(ctx)) })
	return cmd
}

func (a *app) restoreCommand() *cobra.Command {
	var to table.At
	cmd := &cobra.Command{
		Use:   "restore TABLE --to COMMIT",
		Short: "Bring back the rows of an earlier commit",
		Long: `Bring back the rows of an earlier commit, as a new commit under the current schema.
Streams keep their epochs, so those whose commits are undone are named.`,
		Example: "  tarn restore videos --to before-backfill",
		PreRunE: required("to"),
		RunE: a.onTable(writing, func(ctx context.Context, t *table.Table, _ []string) error {
			stop := a.showProgress("restoring "+t.Name(), nil)
			restored, err := t.Restore(ctx, to)
			stop()
			if err != nil {
				return err
			}
			a.say("restored commit %d of %s as commit %d", restored.From, t.Name(), restored.Commit)
			for _, stream := range restored.Streams {
				a.say("this undid commits of stream %q, whose epoch and state stay as they were", stream)
			}
			a.maintain(ctx, t)
			return nil
		}),
	}
	a.atFlag(cmd, &to, "to", "what to bring back")
	return cmd
}
