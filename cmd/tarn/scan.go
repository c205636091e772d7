package main

import (
	"context"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/spf13/cobra"

	"github.com/tarnlake/tarn/server/command"
	"github.com/tarnlake/tarn/table"
)

type scanFlags struct {
	query        table.Query
	at           table.At
	limit        *int64
	count, stats bool
	output       *output
}

func (a *app) scanCommand() *cobra.Command {
	var f scanFlags
	cmd := &cobra.Command{
		Use:        "scan TABLE",
		SuggestFor: []string{"select", "read", "cat", "export", "count"},
		Short:      "Print a table's rows",
		Long:       "Print the rows of one commit, in no particular order.",
		Example: `  tarn scan videos --columns id,views --where "views > 1000 and title like 'cat%'"
  tarn scan videos --at 12 --count
  tarn scan videos --output videos.parquet`,
		RunE: a.onTable(reading, func(ctx context.Context, t *table.Table, _ []string) error { return a.scan(ctx, t, f) }),
	}
	flags := cmd.Flags()
	a.columnsFlag(cmd, &f.query.Columns)
	flags.StringVar(&f.query.Where, "where", "", "give only the rows that match this SQL `FILTER`")
	a.atFlag(cmd, &f.at, "at", "read the table as it was")
	addFlags(cmd, command.Number(&f.limit, "limit", "give at most `N` rows"))
	flags.BoolVar(&f.count, "count", false, "print only the number of rows")
	f.output = a.outputFlags(cmd)
	flags.Var(parsed(&f.query.Threads, parsePositive), "threads", "read with at most `N` threads (default one for each core)")
	flags.BoolVar(&f.stats, "stats", false, "say on stderr, in JSON, how much was read")
	return cmd
}

func (a *app) scan(ctx context.Context, t *table.Table, f scanFlags) error {
	snapshot, err := t.Snapshot(ctx, f.at)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	f.query.Stats = new(table.ScanStats)
	if f.limit != nil {
		f.query.Limit = max(*f.limit, 1) // to a query 0 is no limit; the row is read to check the query, and dropped
	}
	if f.count {
		err = f.printCount(ctx, snapshot)
	} else {
		err = a.printRows(ctx, snapshot, f)
	}
	if err != nil || !f.stats {
		return err
	}
	return printJSON(a.stderr, f.query.Stats)
}

func (f scanFlags) wantsNoRows() bool { return f.limit != nil && *f.limit == 0 }

func (f scanFlags) printCount(ctx context.Context, snapshot *table.Snapshot) error {
	n, err := snapshot.Count(ctx, f.query)
	if err != nil {
		return err
	}
	if f.wantsNoRows() {
		n, f.query.Stats.Rows = 0, 0
	}
	return f.output.withDestination(func(w io.Writer) error {
		_, err := fmt.Fprintln(w, n)
		return err
	})
}

func (a *app) printRows(ctx context.Context, snapshot *table.Snapshot, f scanFlags) error {
	schema, err := snapshot.Schema(f.query.Columns...)
	if err != nil {
		return err
	}
	return f.output.print(schema, func(yield func(arrow.RecordBatch, error) bool) {
		for batch, err := range snapshot.Scan(ctx, f.query) {
			if err == nil && f.wantsNoRows() {
				continue
			}
			if !yield(batch, err) {
				return
			}
		}
		if f.wantsNoRows() {
			f.query.Stats.Rows = 0
		}
	})
}
