package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/spf13/cobra"

	"github.com/tarnlake/tarn/server/command"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format"
)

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
	var f command.Write
	flags := f.Flags()
	a.attachInput(&f.Input)
	addFlags(cmd, flags...)
	completeFlag(cmd, "stream", a.completeFrom(streamNames))
	topic := newTopicFlags(cmd)

	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		return cmp.Or(topic.check(cmd, args), checkFlags(flags, func(name string) bool {
			return given(cmd, name) || name == "stream" && isTopic(args[1]) // a topic has one by default
		}))
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if isTopic(args[1]) {
			return a.writeTopic(cmd.Context(), args[0], args[1], f, topic)
		}
		in, err := format.Open(args[1:], f.Input)
		if err != nil {
			return err
		}
		defer in.Close()
		how := writing
		if commitsAsItGoes(f.Loader) {
			how = serving
		}
		return a.withLake(how, func(lake *table.Lake) error {
			t, err := lake.Table(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			if f.Input.Evolve && len(f.Loader.Groups) == 0 {
				a.warnIfMirrored(cmd.Context(), lake, t.Name())
			}
			return (&load{app: a, Write: f, lake: lake, table: t, in: in}).run(cmd.Context())
		})
	}
	return cmd
}

func commitsAsItGoes(o table.LoaderOptions) bool { return o.EveryRows > 0 || o.Every > 0 }

// load is one run of write. It keeps count of its commits, so that however it ends it can say what was written.
type load struct {
	command.Write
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

func (l *load) run(ctx context.Context) error {
	if err := l.OpenStream(ctx, l.table); err != nil {
		return fmt.Errorf("%w; nothing was written", err)
	}
	l.Loader.OnCommit = l.onCommit
	stop := l.showProgress()
	err := l.in.Load(ctx, l.table, l.Loader)
	stop()

	switch interrupted := ctx.Err() != nil && errors.Is(err, context.Cause(ctx)) || errors.Is(err, context.Canceled); {
	case err == nil:
		l.app.say("%s", l.summary())
	case interrupted && commitsAsItGoes(l.Loader):
		l.app.say("stopped; %s", l.written())
	case interrupted:
		return fmt.Errorf("interrupted; %s", l.kept())
	case errors.Is(err, table.ErrUncertain):
		return err
	default:
		if l.Claim {
			return fmt.Errorf("%w; %s, and the claim stays until `tarn stream drop`", err, l.kept())
		}
		return fmt.Errorf("%w; %s", err, l.kept())
	}
	if l.commits > 0 {
		l.app.maintain(ctx, l.table)
	}
	if l.rejected > 0 {
		if rejects, err := l.lake.Table(ctx, l.Loader.Rejects); err == nil { // it may have been dropped since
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
	if l.JSON && l.printErr == nil {
		l.printErr = printJSON(l.app.stdout, l.Report(c))
	}
}

func (l *load) showProgress() (stop func()) {
	_, size := l.in.Progress()
	if l.JSON && isTerminal(l.app.stdout.file) || size < 0 && isTerminal(l.app.stdin) {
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
	switch epoch := l.Loader.Checkpoint.Epoch; {
	case l.last.Prepared:
		return fmt.Sprintf("prepared %s for %s as epoch %d of stream %s", count(l.last.Rows, "row"), l.table.Name(), *epoch, l.Stream)
	case l.commits > 0 || l.rejected > 0:
		return l.written()
	case epoch != nil:
		return fmt.Sprintf("skipped epoch %d of stream %s, which is already committed", *epoch, l.Stream)
	case l.Input.SourceTable != "" && !l.Loader.Resume:
		return fmt.Sprintf("there are no rows of the source table %q; nothing was written", l.Input.SourceTable)
	case l.Loader.Resume:
		return fmt.Sprintf("stream %s has all of these rows already; nothing was written", l.Stream)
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
	return fmt.Sprintf(", and rejected %s to %s", count(l.rejected, "bad record"), l.Loader.Rejects)
}

func (l *load) commitsText() string {
	if l.commits == 1 {
		return fmt.Sprintf("as commit %d", l.first)
	}
	return fmt.Sprintf("in %s, %d to %d", count(l.commits, "commit"), l.first, l.last.Number)
}
