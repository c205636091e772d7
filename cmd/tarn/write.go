package main

import (
	"cmp"
	"errors"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format"
)

type writeFlags struct {
	input  format.Options
	loader table.LoaderOptions
	stream string
	claim  bool
	json   bool
}

func (a *app) writeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:        "write TABLE FILE...",
		SuggestFor: []string{"insert", "upsert", "load", "import", "put"},
		Short:      "Upsert, append or delete rows from files or a pipe",
		Long: `Write files to a table, all in one commit. A FILE may be a folder, or - for stdin, and may be
compressed. In a table with a key each row is an upsert, which leaves the columns that the
file lacks as they are. A column _op gives other ops: +I, +U, -U or -D.

Bad input commits nothing. With --commit-every the earlier commits stay, and Ctrl-C or
SIGTERM commits the rows that are waiting.`,
		Example: `  tarn write videos videos.parquet more.csv.gz
  tail -f events.jsonl | tarn write events - --commit-every 1s
  tarn write videos counters.csv --group stats --stream counters --epoch 7
  tarn write logs huge.csv --stream backfill --resume --commit-every 1000000
  tarn write logs day.csv --overwrite --where "day = '2024-03-01'"
  tarn write orders binlog.jsonl --format debezium --position-column position`,
	}
	var f writeFlags
	o, flags := &f.loader, cmd.Flags()
	flags.Var(every(o), "commit-every", "commit after so many `ROWS`, or a duration such as 5s (give it twice for both)")
	flags.Var(names(&o.Groups), "group", "write only the key and the columns of these `GROUPS`")
	flags.Var(optional(&o.ReadAt, parseNumber), "read-at", "be a transaction that read at this `COMMIT`: fail if the same values changed since")
	flags.BoolVar(&o.Overwrite, "overwrite", false, "first clear the table, or the partitions that --where names")
	flags.Var(nonBlank(&o.Where), "where", "the partitions to overwrite, as a `FILTER`")
	flags.BoolVar(&f.input.Evolve, "evolve", false, "add unknown columns, and widen those that are too narrow")
	flags.Var(nonBlank(&f.stream), "stream", "write as the stream of this `NAME`, and fence its earlier writer")
	flags.Var(optional(&o.Checkpoint.Epoch, parseNumber), "epoch", "be the stream's epoch `N`, which is applied once however often it is written")
	flags.Var(parsed(&o.Checkpoint.State, func(s string) ([]byte, error) { return []byte(s), nil }), "state", "store this `TEXT` with the rows, such as offsets")
	flags.BoolVar(&o.Prepare, "prepare", false, "make the epoch durable, and leave it invisible until tarn stream commit")
	flags.BoolVar(&o.Resume, "resume", false, "skip the rows that the stream's last load committed")
	flags.BoolVar(&f.claim, "claim", false, "make the stream the only writer of its groups")
	flags.BoolVar(&f.json, "json", false, "print a line of JSON as each commit lands")
	a.inputFlags(cmd, &f.input)
	flags.StringVar(&f.input.PositionColumn, "position-column", "", "fill this `COLUMN` with each change-capture message's log position")
	completeFlag(cmd, "stream", a.completeFrom(streamNames))

	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		return cmp.Or(
			needs(cmd, "stream", "epoch", "state", "prepare", "resume", "claim"),
			needs(cmd, "epoch", "prepare"),
			needs(cmd, "overwrite", "where"),
			excludes(cmd, "commit-every", "overwrite", "read-at", "epoch"),
			excludes(cmd, "prepare", "overwrite", "read-at"),
			excludes(cmd, "resume", "overwrite", "epoch"),
			excludes(cmd, "overwrite", "group"),
		)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		in, err := format.Open(args[1:], f.input)
		if err != nil {
			return err
		}
		defer in.Close()
		how := writing
		if f.commitsAsItGoes() {
			how = serving
		}
		return a.withTable(cmd.Context(), how, args[0], func(t *table.Table) error {
			return (&load{app: a, writeFlags: f, table: t, in: in}).run(cmd.Context())
		})
	}
	return cmd
}

func (f writeFlags) commitsAsItGoes() bool { return f.loader.EveryRows > 0 || f.loader.Every > 0 }

// every is the flag --commit-every.
func every(o *table.LoaderOptions) parser {
	return func(text string) error {
		if rows, err := strconv.ParseInt(text, 10, 64); err == nil && rows > 0 {
			o.EveryRows = rows
		} else if d, err := table.ParseDuration(text); err == nil && d > 0 {
			o.Every = d
		} else {
			return errors.New("give a number of rows such as 10000, or a duration such as 5s")
		}
		return nil
	}
}
