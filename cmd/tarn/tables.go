package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tarnlake/tarn/server/command"
	"github.com/tarnlake/tarn/table"
)

func (a *app) tablesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:        "tables",
		SuggestFor: []string{"ls", "list", "show"},
		Short:      "List the lake's tables",
		Long:       "List the lake's tables and views: with their sizes on a terminal, and otherwise a name to a line.",
		Example:    "  tarn tables",
	}
	l := listFlags(a, cmd, "table string, index string, commit int64, size string, changed timestamptz", func(d table.Description) []any {
		if d.Query != "" {
			return []any{d.Table, "(plain view)", nil, nil, d.Time}
		}
		return []any{d.Table, string(d.Index), d.Commit, bytesText(d.LiveBytes), d.Time}
	})
	cmd.RunE = a.onLake(reading, func(ctx context.Context, lake *table.Lake, _ []string) error {
		if l.json || isTerminal(a.stdout.file) {
			return l.printAll(command.Tables(ctx, lake))
		}
		names, err := command.TableNames(ctx, lake)
		if err != nil {
			return err
		}
		for _, name := range names {
			if _, err := fmt.Fprintln(a.stdout, name); err != nil {
				return err
			}
		}
		return nil
	})
	return cmd
}

func (a *app) renameCommand() *cobra.Command {
	return &cobra.Command{
		Use:        "rename OLD NEW",
		SuggestFor: []string{"mv", "move"},
		Short:      "Give a table or view another name",
		Long: "Give a table or view another name. It keeps its history, tombstones, streams, consumers, tags and views, and\n" +
			"running writers follow it. To rename a column, see tarn alter.",
		Example: "  tarn rename videos clips",
		RunE: a.onLake(writing, func(ctx context.Context, lake *table.Lake, args []string) error {
			if err := lake.Rename(ctx, args[0], args[1]); err != nil {
				return err
			}
			a.say("renamed %s to %s", args[0], args[1])
			return nil
		}),
	}
}

func (a *app) dropCommand() *cobra.Command {
	return &cobra.Command{
		Use:        "drop TABLE",
		SuggestFor: []string{"rm", "remove"},
		Short:      "Remove a table or view for good",
		Long:       "Remove a table or view with its history, streams, consumers and tags. This cannot be undone.",
		Example:    "  tarn drop videos",
		RunE: a.onLake(writing, func(ctx context.Context, lake *table.Lake, args []string) error {
			var tags []table.Tag
			if t, err := lake.Table(ctx, args[0]); err == nil {
				tags, _ = t.Tags(ctx) // a table that cannot be read can still be dropped
			}
			if err := lake.Drop(ctx, args[0]); err != nil {
				return err
			}
			a.say("dropped %s", args[0])
			a.warnOfDroppedTags(args[0], tags)
			return nil
		}),
	}
}

// warnOfDroppedTags is for someone who took a tag for a backup.
func (a *app) warnOfDroppedTags(name string, tags []table.Tag) {
	if len(tags) > 0 {
		names := mapSlice(tags, func(t table.Tag) string { return fmt.Sprintf("%q (commit %d)", t.Name, t.Commit) })
		a.say("tarn: warning: dropping %s also removed its %s for good: %s; only a backup still has those rows",
			name, count(len(tags), "tag"), strings.Join(names, ", "))
	}
}
