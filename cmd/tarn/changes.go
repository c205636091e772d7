package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/spf13/cobra"

	"github.com/tarnlake/tarn/server/command"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format"
)

func (a *app) changesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "changes TABLE",
		Short: "Print how rows changed, commit by commit",
		Long: `Print how rows changed, commit by commit, with the columns _commit and _op before the
table's. A new row is +I and a removed one -D. A changed row is -U and then +U in retract
mode, and +U alone in upsert mode. Append mode gives the new rows of a table without a key.`,
		Example: `  tarn changes videos --from 10 --to 12
  tarn changes videos --consumer search-index --mode upsert --follow --format jsonl
  tarn changes videos --from snapshot | tarn write copy -`,
	}
	var f command.Changes
	flags, q := f.Flags(), &f.Query
	addFlags(cmd, flags...)
	completeFlag(cmd, "columns", a.completeFrom(columnNames))
	out := a.outputFlags(cmd)
	completeFlag(cmd, "consumer", a.completeFrom(consumerNames))

	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		return checkFlags(flags, func(name string) bool { return given(cmd, name) })
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		how := reading
		if q.Consumer != "" {
			how = writing
		}
		return a.withTable(cmd.Context(), how, args[0], func(t *table.Table) error {
			p := &changePrinter{table: t, query: *q, output: out, acknowledges: q.Consumer != "" && !f.NoAck}
			return p.run(cmd.Context())
		})
	}
	return cmd
}

// changePrinter prints changes. It acknowledges a commit only once all of it has left the process, so that a reader
// which is cut off sees a commit again rather than never.
type changePrinter struct {
	table        *table.Table
	query        table.ChangeQuery
	output       *output
	acknowledges bool

	destination io.Writer
	writer      *format.Writer
	schema      *arrow.Schema // the writer's
	rows        int64
	printed     *int64 // the last commit that was written whole; nil once it is acknowledged
}

// flushEvery bounds what a consumer that is catching up sees again after a crash.
const flushEvery = time.Second

func (p *changePrinter) run(ctx context.Context) error {
	if p.query.Follow && p.output.toStdout() {
		var stop func()
		ctx, stop = p.output.app.stdout.whileOpen(ctx)
		defer stop()
	}
	p.output.inPlace = p.query.Follow
	err := p.output.withDestination(func(destination io.Writer) error {
		p.destination = destination
		err := p.copy(ctx)
		if p.query.Follow && errors.Is(err, context.Canceled) {
			err = nil // that is how following ends
		}
		switch {
		case p.writer == nil:
			return err
		case err == nil:
			return cmp.Or(p.writer.Close(), p.sync())
		case p.rows > 0:
			return cmp.Or(err, p.flush(ctx))
		}
		return err
	})
	if err != nil {
		return err
	}
	return p.acknowledge(ctx)
}

func (p *changePrinter) copy(ctx context.Context) error {
	flushed := time.Now()
	for b, err := range p.table.Changes(ctx, p.query) {
		if err != nil {
			return err
		}
		if err := p.write(b); err != nil {
			return err
		}
		if b.Last {
			p.printed = &b.Commit
		}
		// An empty batch that is not the last of a commit comes only when none is ready.
		waits := p.query.Follow && b.Behind == 0 && (b.Last || b.Rows.NumRows() == 0)
		if waits || b.Last && p.rows > 0 && time.Since(flushed) > flushEvery {
			if err := p.flush(ctx); err != nil {
				return err
			}
			flushed = time.Now()
		}
	}
	return nil
}

func (p *changePrinter) write(b table.ChangeBatch) (err error) {
	switch s := b.Rows.Schema(); {
	case p.writer == nil:
		p.writer, err = p.output.newWriter(p.destination, s)
	case s != p.schema && !s.Equal(p.schema):
		err = p.changeColumns(s, b.Commit)
	}
	if err != nil {
		return err
	}
	p.schema, p.rows = b.Rows.Schema(), p.rows+b.Rows.NumRows()
	return p.writer.Write(b.Rows)
}

// changeColumns follows a schema change, where the format can say it.
func (p *changePrinter) changeColumns(s *arrow.Schema, commit int64) (err error) {
	chosen := p.output.chosenFormat()
	sameColumns := len(p.query.Columns) > 0 ||
		slices.EqualFunc(s.Fields(), p.schema.Fields(), func(a, b arrow.Field) bool { return a.Name == b.Name })
	keepsHeader := sameColumns && (chosen == format.CSV || chosen == format.Spreadsheet)
	if !keepsHeader && chosen != format.JSONL && chosen != format.Table {
		return fmt.Errorf("the columns of %s changed, which %s cannot say midway; go on with --from %d, or use --format jsonl",
			p.table.Name(), chosen, commit-1)
	}
	if err := p.writer.Close(); err != nil {
		return err
	}
	to := &struct{ io.Writer }{p.destination}
	if p.writer, err = p.output.newWriter(to, s); err != nil || !keepsHeader {
		return err
	}
	to.Writer = io.Discard // for the second header
	err = p.writer.Flush()
	to.Writer = p.destination
	return err
}

// flush sends on what is printed, and acknowledges it if the format lets a reader use an unfinished output.
func (p *changePrinter) flush(ctx context.Context) error {
	if err := p.writer.Flush(); err != nil {
		return err
	}
	if chosen := p.output.chosenFormat(); chosen == format.Parquet || chosen == format.JSON || !p.output.toStdout() && !p.output.inPlace {
		return nil
	}
	if err := p.sync(); err != nil {
		return err
	}
	return p.acknowledge(ctx)
}

// sync makes rows that go to a file durable, so that a crash cannot keep their acknowledgement and lose them.
func (p *changePrinter) sync() error {
	if file, ok := p.destination.(interface{ Sync() error }); ok && p.acknowledges && p.printed != nil {
		return file.Sync()
	}
	return nil
}

func (p *changePrinter) acknowledge(ctx context.Context) error {
	if !p.acknowledges || p.printed == nil {
		return nil
	}
	commit := *p.printed
	p.printed = nil
	return p.table.Ack(context.WithoutCancel(ctx), p.query.Consumer, commit)
}
