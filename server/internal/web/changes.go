package web

import (
	"context"
	"time"

	"github.com/tarnlake/tarn/server/command"
	"github.com/tarnlake/tarn/server/internal/core"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format"
)

func readChanges(r *request) (err error) {
	f := &feed{request: r, out: rowWriter{reply: &r.reply}}
	if f.table, err = r.tableWith(append(f.Flags(), formatParam(&f.out.format))...); err != nil {
		return err
	}
	if f.Query.Consumer != "" { // whose position is stored in the lake, and keeps its history
		if err := r.CheckWrite(r.client.account); err != nil {
			return err
		}
	}
	if f.Query.Follow && f.Query.To == nil && !f.readableUnfinished() {
		return invalidf("%s can be read only once it is whole, and following never ends; use jsonl, csv or arrow", f.out.format)
	}
	cancel := r.endWithUser()
	defer cancel(nil)
	if f.Query.Follow {
		defer context.AfterFunc(r.serving, func() { cancel(errStopping) })()
	}
	f.overdue = time.AfterFunc(r.Limits.Statement, func() { cancel(core.StatementTime(r.Limits.Statement)) })
	defer f.overdue.Stop()
	return r.explain(f.send())
}

// feed sends a table's changes.
type feed struct {
	command.Changes
	request *request
	table   *table.Table
	out     rowWriter
	// overdue cancels a feed that has not caught up for as long as a statement may take. A follower that is slower than the
	// writers would otherwise hold ever more history.
	overdue *time.Timer
	whole   *int64 // the last commit that was written whole, until it is acknowledged
}

// acknowledgeEvery bounds what a consumer that is catching up sees again after it is cut off.
const acknowledgeEvery = time.Second

func (f *feed) readableUnfinished() bool {
	return f.out.format != format.Parquet && f.out.format != format.JSON
}

func (f *feed) send() error {
	delivered, waiting := time.Now(), false
	for b, err := range f.table.Changes(f.request.ctx, f.Query) {
		if waiting {
			f.overdue.Reset(f.request.Limits.Statement)
		}
		if err == nil {
			err = f.write(b)
		}
		// An empty batch that is not the last of a commit comes only when none is ready.
		waiting = err == nil && f.Query.Follow && b.Behind == 0 && (b.Last || b.Rows.NumRows() == 0)
		if err == nil && f.readableUnfinished() && (waiting || b.Last && time.Since(delivered) > acknowledgeEvery) {
			err, delivered = f.deliver(f.out.flush), time.Now()
		}
		if err != nil {
			return err
		}
		if waiting {
			f.overdue.Stop()
		}
	}
	if err := f.out.close(); err != nil || !f.acknowledges() {
		return err
	}
	return f.deliver(f.out.reply.flush)
}

func (f *feed) write(b table.ChangeBatch) error {
	if s := b.Rows.Schema(); f.out.schema != nil && s != f.out.schema && !s.Equal(f.out.schema) {
		if !f.out.canChangeColumns() {
			return invalidf("the columns of %s changed, which %s cannot say midway; go on with from=%d", f.table.Name(), f.out.format, b.Commit-1)
		}
		if err := f.out.start(s); err != nil {
			return err
		}
	}
	if b.Last {
		f.whole = &b.Commit
	}
	return f.out.write(b.Rows)
}

func (f *feed) acknowledges() bool { return f.Query.Consumer != "" && !f.NoAck && f.whole != nil }

// deliver acknowledges the commits that are whole, once flush has sent them.
func (f *feed) deliver(flush func() error) error {
	if err := flush(); err != nil || !f.acknowledges() {
		return err
	}
	commit := *f.whole
	f.whole = nil
	return f.table.Ack(f.request.ctx, f.Query.Consumer, commit)
}
