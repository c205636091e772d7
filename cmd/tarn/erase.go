package main

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tarnlake/tarn/table"
)

func (a *app) eraseCommand() *cobra.Command {
	var o table.EraseOptions
	var wait *time.Duration
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "erase TABLE --where FILTER",
		Short: "Delete rows, and remove every byte of them from the lake",
		Long: `Delete the rows that match a filter, and the tombstones whose keys do. Then expire all earlier
history of the table and its views, and remove the rows' bytes from their files, their published
tables and the timeline. A remote is purged when the lake is next shipped. This cannot be undone.

If a tag, consumer, reader or prepared epoch still holds the rows, it names that and exits with
status 3. Run it again to finish, also after a crash. It does not reach backups, other tables
(that of --rejects too) or the disk's free blocks.`,
		Example: `  tarn erase users --where "email = 'ada@example.org'"`,
		RunE: a.onTable(writing, func(ctx context.Context, t *table.Table, _ []string) error {
			if wait != nil {
				o.Wait = cmp.Or(*wait, -1)
			}
			e, err := t.Erase(ctx, o)
			if e.Rows+e.Tombstones > 0 {
				a.say("deleted %s and %s from %s as commit %d", count(e.Rows, "row"), count(e.Tombstones, "tombstone"), t.Name(), e.Commit)
			} else if err == nil {
				a.say("no row or tombstone of %s matches now", t.Name())
			}
			if err != nil {
				return err
			}
			a.sayPurged(e)
			if asJSON {
				return printJSON(a.stdout, e)
			}
			return nil
		}),
	}
	cmd.Flags().Var(nonBlank(&o.Where), "where", "the SQL `FILTER`")
	cmd.Flags().Var(optional(&wait, table.ParseDuration), "wait", "give readers and consumers that hold the rows this `DURATION` to move on (default 5s)")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print what was purged as a line of JSON")
	cmd.PreRunE = required("where")
	return cmd
}

func (a *app) sayPurged(e table.Erased) {
	a.say("purged %s: expired %s, removed %s (%s) and rewrote the timeline", e.Table, count(e.Commits, "commit"), count(e.Files, "file"), bytesText(e.Bytes))
	if len(e.Views) > 0 {
		a.say("purged its views: %s", strings.Join(e.Views, ", "))
	}
	if len(e.Published) > 0 {
		a.say("purged the earlier published snapshots of: %s", strings.Join(e.Published, ", "))
	}
	for _, url := range e.PendingRemotes {
		a.say("the purge of the remote %s is pending: its earlier moments have the rows until tarn backup or service --replicate next ships to it", url)
	}
}
