package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"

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
		Short:      "Upsert, append or delete rows from files, a pipe or a Kafka topic",
		Long: `Write files to a table, all in one commit. A FILE may be a folder, or - for stdin, and may be
compressed. In a table with a key each row is an upsert, which leaves the columns that the
file lacks as they are. A column _op gives other ops: +I, +U, -U or -D.

With kafka://HOST:PORT/TOPIC for its FILE, it writes each of the topic's messages exactly once,
until stopped. --stream is then kafka-TOPIC by default, and --commit-every 200ms.

Bad input commits nothing, unless --rejects names a table for the bad records. With
--commit-every the earlier commits stay, as do a pipe's rows before the bad one, and Ctrl-C
or SIGTERM commits the rows that are waiting.`,
		Example: `  tarn write videos videos.parquet more.csv.gz
  tail -f events.jsonl | tarn write events - --commit-every 1s --rejects bad_events
  tarn write videos counters.csv --group stats --stream counters --epoch 7
  tarn write logs huge.csv --stream backfill --resume --commit-every 1000000
  tarn write logs day.csv --overwrite --where "day = '2024-03-01'"
  tarn write orders binlog.jsonl --format debezium --position-column position
  tarn write clicks kafka://localhost:9092/clicks --evolve --offset-column offset`,
	}
	var f writeFlags
	o, flags := &f.loader, cmd.Flags()
	flags.Var(commitEveryFlag(o), "commit-every", "commit after so many `ROWS`, or a duration such as 5s (give it twice for both)")
	flags.Var(names(&o.Groups), "group", "write only the key and the columns of these `GROUPS`")
	flags.Var(optional(&o.ReadAt, parseNumber), "read-at", "be a transaction that read at this `COMMIT`: fail if the same values changed since")
	flags.BoolVar(&o.Overwrite, "overwrite", false, "first clear the table, or the partitions that --where names")
	flags.Var(nonBlank(&o.Where), "where", "the partitions to overwrite, as a `FILTER`")
	flags.BoolVar(&f.input.Evolve, "evolve", false, "add unknown columns, and widen those that are too narrow")
	flags.BoolVar(&f.input.IgnoreUnknown, "ignore-unknown", false, "leave out the columns that the table lacks")
	flags.Var(nonBlank(&o.Rejects), "rejects", "put bad records in this `TABLE`, which is made if need be, and go on")
	flags.Var(optional(&o.MaxRejects, parseNumber), "max-rejects", "fail if more than `N` records are bad (default no limit)")
	flags.Var(parsed(&f.input.TimeUnit, parseTimeUnit), "time-unit", "the `UNIT` that a number counts since 1970 in a time column: s, ms, us or ns")
	flags.Var(nonBlank(&f.stream), "stream", "write as the stream of this `NAME`, and fence its earlier writer")
	flags.Var(optional(&o.Checkpoint.Epoch, parseNumber), "epoch", "be the stream's epoch `N`, which is applied once however often it is written")
	flags.Var(parsed(&o.Checkpoint.State, func(s string) ([]byte, error) { return []byte(s), nil }), "state", "store this `TEXT` with the rows, such as offsets")
	flags.BoolVar(&o.Prepare, "prepare", false, "make the epoch durable, and leave it invisible until tarn stream commit")
	flags.BoolVar(&o.Resume, "resume", false, "skip the rows that the stream's last load committed")
	flags.BoolVar(&f.claim, "claim", false, "make the stream the only writer of its groups")
	flags.BoolVar(&f.json, "json", false, "print a line of JSON as each commit lands")
	a.inputFlags(cmd, &f.input)
	flags.StringVar(&f.input.PositionColumn, "position-column", "", "fill this `COLUMN` with each change-capture message's log position")
	flags.BoolVar(&f.input.ApplyTruncate, "apply-truncate", false, "clear the table at a captured TRUNCATE or DROP TABLE, and go on")
	flags.BoolVar(&f.input.IgnoreDDL, "ignore-ddl", false, "warn of captured DDL that changes rows, and go on")
	flags.BoolVar(&f.input.FullBeforeImages, "full-before-images", false, "the PostgreSQL source logs whole old rows (REPLICA IDENTITY FULL)")
	choiceFlag(cmd, &f.input.DecimalHandling, "decimal-handling", "Debezium's `MODE` for decimals: %s (default by content)", "precise", "string")
	choiceFlag(cmd, &f.input.BinaryHandling, "binary-handling", "Debezium's `MODE` for bytes: %s (default by content)", "base64", "hex")
	completeFlag(cmd, "stream", a.completeFrom(streamNames))
	topic := newTopicFlags(cmd)

	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		return cmp.Or(
			topic.check(cmd, args),
			needs(cmd, "epoch", "prepare"),
			needs(cmd, "overwrite", "where"),
			needs(cmd, "escape", "quote"),
			needs(cmd, "rejects", "max-rejects"),
			needs(cmd, "evolve", "exact-types"),
			excludes(cmd, "evolve", "ignore-unknown"),
			excludes(cmd, "commit-every", "overwrite", "read-at", "epoch"),
			excludes(cmd, "prepare", "overwrite", "read-at", "rejects"),
			excludes(cmd, "resume", "overwrite", "epoch"),
			excludes(cmd, "overwrite", "group"),
		)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if isTopic(args[1]) {
			return a.writeTopic(cmd.Context(), args[0], args[1], f, topic)
		}
		in, err := format.Open(args[1:], f.input)
		if err != nil {
			return err
		}
		defer in.Close()
		how := writing
		if f.commitsAsItGoes() {
			how = serving
		}
		return a.withLake(how, func(lake *table.Lake) error {
			t, err := lake.Table(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return (&load{app: a, writeFlags: f, lake: lake, table: t, in: in}).run(cmd.Context())
		})
	}
	return cmd
}

func (f writeFlags) commitsAsItGoes() bool { return f.loader.EveryRows > 0 || f.loader.Every > 0 }

// commitEveryFlag reads --commit-every.
func commitEveryFlag(o *table.LoaderOptions) flagFunc {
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

// load is one run of write. It keeps count of its commits, so that however it ends it can say what was written.
type load struct {
	writeFlags
	app   *app
	lake  *table.Lake
	table *table.Table
	in    *format.Input

	mu            sync.Mutex // commits that a timer makes are reported on another goroutine
	commits, rows int64
	rejected      int64
	first         int64
	last          table.Commit
	printErr      error
}

// commitRecord is a line of write --json.
type commitRecord struct {
	Commit   int64  `json:"commit"`
	Rows     int64  `json:"rows"`
	Skipped  bool   `json:"skipped"`
	Epoch    *int64 `json:"epoch,omitempty"`
	Prepared bool   `json:"prepared,omitempty"`
	Rejected *int64 `json:"rejected,omitempty"` // with --rejects
}

func (l *load) run(ctx context.Context) (err error) {
	if l.stream != "" {
		l.loader.Stream, err = l.table.OpenStream(ctx, l.stream, table.StreamOptions{Groups: l.loader.Groups, Claim: l.claim})
		if err != nil {
			return fmt.Errorf("%w; nothing was written", err)
		}
	}
	l.loader.OnCommit = l.onCommit
	stop := l.showProgress()
	err = l.in.Load(ctx, l.table, l.loader)
	stop()

	switch interrupted := ctx.Err() != nil && errors.Is(err, context.Cause(ctx)) || errors.Is(err, context.Canceled); {
	case err == nil:
		l.app.say("%s", l.summary())
	case interrupted && l.commitsAsItGoes():
		l.app.say("stopped; %s", l.written())
	case interrupted:
		return fmt.Errorf("interrupted; %s", l.kept())
	case errors.Is(err, table.ErrUncertain):
		return err
	default:
		if l.claim {
			return fmt.Errorf("%w; %s, and the claim stays until `tarn stream drop`", err, l.kept())
		}
		return fmt.Errorf("%w; %s", err, l.kept())
	}
	if l.commits > 0 {
		l.app.maintain(ctx, l.table)
	}
	if l.rejected > 0 {
		if rejects, err := l.lake.Table(ctx, l.loader.Rejects); err == nil { // it may have been dropped since
			l.app.maintain(ctx, rejects)
		}
	}
	if l.printErr != nil {
		return fmt.Errorf("the rows were written, but not the report of them: %w", l.printErr)
	}
	return nil
}

func (l *load) onCommit(c table.Commit) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.rejected += c.Rejected
	if !c.Skipped {
		l.last = c
	}
	if !c.Skipped && !c.Prepared {
		l.commits++
		if l.commits == 1 {
			l.first = c.Number
		}
		l.rows += c.Rows
	}
	// The load matters more than its report, so it goes on when that cannot be printed.
	if l.json && l.printErr == nil {
		record := commitRecord{Commit: c.Number, Rows: c.Rows, Skipped: c.Skipped, Epoch: c.Epoch, Prepared: c.Prepared}
		if l.loader.Rejects != "" {
			record.Rejected = &c.Rejected
		}
		l.printErr = printJSON(l.app.stdout, record)
	}
}

func (l *load) showProgress() (stop func()) {
	_, size := l.in.Progress()
	if l.json && isTerminal(l.app.stdout.file) || size < 0 && isTerminal(l.app.stdin) {
		return func() {} // the bar would be drawn over other text
	}
	return l.app.showProgress("writing "+l.table.Name(), func() progress {
		p := progressOf(l.in)
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.commits > 0 {
			p.note += ", " + count(l.rows, "row") + " committed"
		}
		return p
	})
}

func (l *load) summary() string {
	switch epoch := l.loader.Checkpoint.Epoch; {
	case l.last.Prepared:
		return fmt.Sprintf("prepared %s for %s as epoch %d of stream %s", count(l.last.Rows, "row"), l.table.Name(), *epoch, l.stream)
	case l.commits > 0 || l.rejected > 0:
		return l.written()
	case epoch != nil:
		return fmt.Sprintf("skipped epoch %d of stream %s, which is already committed", *epoch, l.stream)
	case l.input.SourceTable != "" && !l.loader.Resume:
		return fmt.Sprintf("there are no rows of the source table %q; nothing was written", l.input.SourceTable)
	case l.loader.Resume:
		return fmt.Sprintf("stream %s has all of these rows already; nothing was written", l.stream)
	}
	return "there are no rows; nothing was written"
}

func (l *load) written() string {
	if l.commits == 0 {
		return l.kept()
	}
	return fmt.Sprintf("wrote %s to %s %s%s", count(l.rows, "row"), l.table.Name(), l.commitsText(), l.rejectsText())
}

// kept says what stays of a load that failed.
func (l *load) kept() string {
	switch {
	case l.commits > 0:
		return fmt.Sprintf("kept the %s committed earlier %s%s", count(l.rows, "row"), l.commitsText(), l.rejectsText())
	case l.rejected > 0:
		return fmt.Sprintf("wrote no rows to %s%s", l.table.Name(), l.rejectsText())
	}
	return "nothing was written"
}

func (l *load) rejectsText() string {
	if l.rejected == 0 {
		return ""
	}
	return fmt.Sprintf(", and rejected %s to %s", count(l.rejected, "bad record"), l.loader.Rejects)
}

func (l *load) commitsText() string {
	if l.commits == 1 {
		return fmt.Sprintf("as commit %d", l.first)
	}
	return fmt.Sprintf("in %s, %d to %d", count(l.commits, "commit"), l.first, l.last.Number)
}
