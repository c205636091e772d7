package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tarnlake/tarn/table"
)

func (a *app) compactCommand() *cobra.Command {
	var o table.CompactOptions
	cmd := &cobra.Command{
		Use:   "compact TABLE",
		Short: "Fold all that is committed into base files",
		Long: `Fold all that is committed into base files now. Writers and readers go on, and no answer
changes. Maintenance does this by itself where it pays.`,
		Example: `  tarn compact videos
  tarn compact logs --where "day = '2024-03-01'"`,
		RunE: a.onTable(writing, func(ctx context.Context, t *table.Table, _ []string) error {
			before, after, err := a.rewrite(ctx, t, "compacting", func() error { return t.Compact(ctx, o) })
			return a.sayOnSuccess(err, "compacted %s from %s to %s", t.Name(), filesText(before), filesText(after))
		}),
	}
	cmd.Flags().StringVar(&o.Where, "where", "", "compact only the partitions that match this `FILTER`")
	return cmd
}

func (a *app) growCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "grow TABLE",
		Short:   "Double the buckets of an extensible table",
		Long:    "Double the buckets of an extensible table now, without waiting for them to outgrow bucket-size.",
		Example: "  tarn grow videos",
		RunE: a.onTable(writing, func(ctx context.Context, t *table.Table, _ []string) error {
			before, after, err := a.rewrite(ctx, t, "growing", func() error { return t.Grow(ctx) })
			return a.sayOnSuccess(err, "grew %s from %d to %s", t.Name(), before.Buckets, count(after.Buckets, "bucket"))
		}),
	}
}

// rewrite shows the progress of work that writes about as many bytes as the table has.
func (a *app) rewrite(ctx context.Context, t *table.Table, doing string, work func() error) (before, after table.Description, err error) {
	if before, err = t.Describe(ctx); err != nil {
		return before, after, err
	}
	stop := a.showProgress(doing+" "+t.Name(), func() progress {
		now, _ := t.Describe(ctx) // if it fails, so does the work
		return progress{now.MaintenanceBytes, before.LiveBytes, bytesText(now.MaintenanceBytes) + " written"}
	})
	err = work()
	stop()
	if err == nil {
		after, err = t.Describe(ctx)
	}
	return before, after, err
}

func filesText(d table.Description) string {
	return fmt.Sprintf("%s and %s (%s)", count(d.BaseFiles, "base file"), count(d.LogBlocks, "log block"), bytesText(d.LiveBytes))
}

func (a *app) cleanCommand() *cobra.Command {
	var o table.CleanOptions
	cmd := &cobra.Command{
		Use:   "clean TABLE",
		Short: "Expire old commits, and remove the files that nothing needs",
		Long: `Expire old commits now, remove the files that nothing needs, and name what still keeps
history. Maintenance does this by itself, by the table's setting retain.`,
		Example: "  tarn clean videos --retain 0s",
		RunE: a.onTable(writing, func(ctx context.Context, t *table.Table, _ []string) error {
			c, err := t.Clean(ctx, o)
			if err != nil {
				return err
			}
			a.say("expired %s of %s and removed %s (%s); the oldest commit is %d",
				count(c.Expired, "commit"), t.Name(), count(c.Files, "file"), bytesText(c.Bytes), c.Oldest)
			for _, h := range c.Holders {
				a.say("%s", holderText(h))
			}
			return nil
		}),
	}
	cmd.Flags().Var(optional(&o.Retain, table.ParseDuration), "retain", "keep history for this `DURATION`, such as 0s or 7d (default the table's setting)")
	return cmd
}

func holderText(h table.Holder) string {
	return fmt.Sprintf("%s keeps commit %d", strings.TrimSpace(h.Kind+" "+h.Name), h.Commit)
}
