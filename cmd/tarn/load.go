package main

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format"
)

// load is one run of write. It keeps count of its commits, so that however it ends it can say what was written.
type load struct {
	writeFlags
	app   *app
	table *table.Table
	in    *format.Input

	mu            sync.Mutex // commits that fall due on time land on another goroutine
	commits, rows int64
	first         int64
	last          table.Commit
	unprinted     error
}

// commitRecord is a line of write --json.
type commitRecord struct {
	Commit   int64  `json:"commit"`
	Rows     int64  `json:"rows"`
	Skipped  bool   `json:"skipped"`
	Epoch    *int64 `json:"epoch,omitempty"`
	Prepared bool   `json:"prepared,omitempty"`
}

func (l *load) run(ctx context.Context) (err error) {
	if l.stream != "" {
		l.loader.Stream, err = l.table.OpenStream(ctx, l.stream, table.StreamOptions{Groups: l.loader.Groups, Claim: l.claim})
		if err != nil {
			return fmt.Errorf("%w; nothing was written", err)
		}
	}
	l.loader.OnCommit = l.landed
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
	if l.unprinted != nil {
		return fmt.Errorf("the rows were written, but not the report of them: %w", l.unprinted)
	}
	return nil
}

func (l *load) landed(c table.Commit) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.last = c; !c.Skipped && !c.Prepared {
		if l.commits++; l.commits == 1 {
			l.first = c.Number
		}
		l.rows += c.Rows
	}
	// The load matters more than its report, so it goes on when that cannot be printed.
	if l.json && l.unprinted == nil {
		l.unprinted = printJSON(l.app.stdout, commitRecord{c.Number, c.Rows, c.Skipped, c.Epoch, c.Prepared})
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
	case l.commits > 0:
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
	return fmt.Sprintf("wrote %s to %s %s", count(l.rows, "row"), l.table.Name(), l.commitsText())
}

// kept says what stays of a load that failed.
func (l *load) kept() string {
	if l.commits == 0 {
		return "nothing was written"
	}
	return fmt.Sprintf("kept the %s committed earlier %s", count(l.rows, "row"), l.commitsText())
}

func (l *load) commitsText() string {
	if l.commits == 1 {
		return fmt.Sprintf("as commit %d", l.first)
	}
	return fmt.Sprintf("in %s, %d to %d", count(l.commits, "commit"), l.first, l.last.Number)
}
