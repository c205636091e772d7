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

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format"
)

// feed prints changes. It acknowledges a commit only once all of it has left the process, so that a reader which
// is cut off sees a commit again rather than never.
type feed struct {
	table        *table.Table
	query        table.ChangeQuery
	output       *output
	acknowledges bool

	destination io.Writer
	writer      *format.Writer
	schema      *arrow.Schema // the writer's
	rows        int64
	printed     *int64 // the last commit that the writer has whole, unless it is acknowledged
}

// deliverEvery bounds what a consumer that is catching up sees again after a crash.
const deliverEvery = time.Second

func (f *feed) run(ctx context.Context) error {
	if f.query.Follow && f.output.toStdout() {
		var stop func()
		ctx, stop = f.output.app.stdout.whileOpen(ctx)
		defer stop()
	}
	f.output.inPlace = f.query.Follow
	err := f.output.to(func(destination io.Writer) error {
		f.destination = destination
		err := f.copy(ctx)
		if f.query.Follow && errors.Is(err, context.Canceled) {
			err = nil // that is how following ends
		}
		switch {
		case f.writer == nil:
			return err
		case err == nil:
			return cmp.Or(f.writer.Close(), f.sync())
		case f.rows > 0:
			return cmp.Or(err, f.deliver(ctx))
		}
		return err
	})
	if err != nil {
		return err
	}
	return f.acknowledge(ctx)
}

func (f *feed) copy(ctx context.Context) error {
	delivered := time.Now()
	for b, err := range f.table.Changes(ctx, f.query) {
		if err != nil {
			return err
		}
		if err := f.write(b); err != nil {
			return err
		}
		if b.Last {
			f.printed = &b.Commit
		}
		// An empty batch that is not the last of a commit comes only when none is ready.
		waits := f.query.Follow && b.Behind == 0 && (b.Last || b.Rows.NumRows() == 0)
		if waits || b.Last && f.rows > 0 && time.Since(delivered) > deliverEvery {
			if err := f.deliver(ctx); err != nil {
				return err
			}
			delivered = time.Now()
		}
	}
	return nil
}

func (f *feed) write(b table.ChangeBatch) (err error) {
	switch s := b.Rows.Schema(); {
	case f.writer == nil:
		f.writer, err = f.output.newWriter(f.destination, s)
	case s != f.schema && !s.Equal(f.schema):
		err = f.changeColumns(s, b.Commit)
	}
	if err != nil {
		return err
	}
	f.schema, f.rows = b.Rows.Schema(), f.rows+b.Rows.NumRows()
	return f.writer.Write(b.Rows)
}

// changeColumns follows a schema change, where the format can say it.
func (f *feed) changeColumns(s *arrow.Schema, commit int64) (err error) {
	chosen := f.output.chosenFormat()
	sameColumns := len(f.query.Columns) > 0 ||
		slices.EqualFunc(s.Fields(), f.schema.Fields(), func(a, b arrow.Field) bool { return a.Name == b.Name })
	keepsHeader := sameColumns && (chosen == format.CSV || chosen == format.Spreadsheet)
	if !keepsHeader && chosen != format.JSONL && chosen != format.Table {
		return fmt.Errorf("the columns of %s changed, which %s cannot say midway; go on with --from %d, or use --format jsonl",
			f.table.Name(), chosen, commit-1)
	}
	if err := f.writer.Close(); err != nil {
		return err
	}
	to := &struct{ io.Writer }{f.destination}
	if f.writer, err = f.output.newWriter(to, s); err != nil || !keepsHeader {
		return err
	}
	to.Writer = io.Discard // for the second header
	err = f.writer.Flush()
	to.Writer = f.destination
	return err
}

// deliver passes on what is printed, and acknowledges it if it can be read before the output is complete.
func (f *feed) deliver(ctx context.Context) error {
	if err := f.writer.Flush(); err != nil {
		return err
	}
	if chosen := f.output.chosenFormat(); chosen == format.Parquet || chosen == format.JSON || !f.output.toStdout() && !f.output.inPlace {
		return nil
	}
	if err := f.sync(); err != nil {
		return err
	}
	return f.acknowledge(ctx)
}

// sync keeps an acknowledgement from outliving its rows, where those go to a file.
func (f *feed) sync() error {
	if file, ok := f.destination.(interface{ Sync() error }); ok && f.acknowledges && f.printed != nil {
		return file.Sync()
	}
	return nil
}

func (f *feed) acknowledge(ctx context.Context) error {
	if !f.acknowledges || f.printed == nil {
		return nil
	}
	commit := *f.printed
	f.printed = nil
	return f.table.Ack(context.WithoutCancel(ctx), f.query.Consumer, commit)
}
