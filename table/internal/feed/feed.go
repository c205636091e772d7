// Package feed reads a table's changes commit by commit, and follows the table as it grows.
//
// A feed always has a pin at or before its position, so that what it has yet to read cannot expire under it.
package feed

import (
	"context"
	"errors"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/scan"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/txnlog"
)

// Request asks for the changes in (From, To].
type Request struct {
	Table       manifest.TableID
	From, To    int64 // To is manifest.Forever for no bound
	Snapshot    bool  // start with the rows of the last commit that is ready, instead of From
	Follow      bool
	Mode        scan.Mode
	Columns     []string // none is all
	NewConsumer string   // a consumer to make at From, once the request is known to be good
}

// Batch is table.ChangeBatch.
type Batch struct {
	Commit int64
	Rows   arrow.RecordBatch
	Last   bool
	Behind int64
}

type feed struct {
	Request
	eng  *engine.Engine
	emit func(Batch) error

	pin    *txnlog.Pin
	query  scan.Query    // for the schema at the pin's commit
	fields *arrow.Schema // of the batches that query gives
}

// Run passes each batch to emit, and stops at its first error.
func Run(ctx context.Context, eng *engine.Engine, r Request, emit func(Batch) error) error {
	f := &feed{Request: r, eng: eng, emit: emit}
	defer f.replacePin(nil)
	if err := f.start(ctx); err != nil {
		return err
	}
	for {
		if err := f.catchUp(ctx); err != nil || !f.Follow || f.From >= f.To {
			return err
		}
		newest, err := f.wait(ctx)
		if err != nil {
			return err
		}
		if err := f.pinThrough(ctx, min(newest, f.To)); err != nil {
			return err
		}
	}
}

func (f *feed) start(ctx context.Context) error {
	last := f.To
	if f.Follow && last != manifest.Forever { // To may be yet to come
		head, err := f.eng.Log.Head(ctx, f.Table)
		if err != nil {
			return err
		}
		last = min(last, max(head.Commit, f.From))
	}
	if f.Snapshot {
		f.From = last
	}
	if err := f.pinThrough(ctx, last); err != nil {
		return err
	}
	if f.NewConsumer != "" {
		if _, err := f.eng.Log.AddConsumer(ctx, f.Table, f.NewConsumer, f.From); err != nil {
			return err
		}
	}
	switch {
	case f.Snapshot:
		f.From = f.pin.Commit
		return f.send(f.From, f.inserts(ctx))
	case f.From == f.pin.Commit:
		return f.sendBatch(f.From, f.nothing(), false)
	}
	return nil
}

// pinThrough pins the commits from the position to last, and prepares to read them in the schema of last.
func (f *feed) pinThrough(ctx context.Context, last int64) error {
	pin, err := f.eng.Log.PinRange(ctx, f.Table, f.From, last)
	if err != nil {
		return err
	}
	f.replacePin(pin)
	if s := pin.Schema(); s != f.query.Schema {
		if f.query.Columns, err = f.project(s); err != nil {
			return err
		}
		f.query.Schema, f.fields = s, fields(s, f.query.Columns)
	}
	return nil
}

// project resolves names once. From then on the columns are known by id, so they survive a rename.
func (f *feed) project(s *schema.Schema) ([]schema.ColumnID, error) {
	switch {
	case len(f.Columns) == 0:
		return s.Visible(), nil
	case f.query.Schema == nil:
		return s.IDs(f.Columns)
	}
	for i, id := range f.query.Columns {
		if s.ByID(id) == nil {
			return nil, fault.Invalidf("column %q was dropped after commit %d; read on from there without it", f.Columns[i], f.From)
		}
	}
	return f.query.Columns, nil
}

func (f *feed) replacePin(pin *txnlog.Pin) {
	if f.pin != nil {
		f.pin.Release()
	}
	f.pin = pin
}

// catchUp sends the commits that are pinned.
func (f *feed) catchUp(ctx context.Context) error {
	for commit, err := range f.eng.Log.Commits(ctx, f.Table, f.From+1, f.pin.Commit) {
		if err == nil {
			err = f.send(commit.Number, f.eng.Reader.Changes(ctx, f.pin.Snapshot, commit, f.Mode, f.query))
		}
		if err != nil {
			return err
		}
		f.From = commit.Number
	}
	return nil
}

// repinAfter is how long an idle feed keeps one pin, and with it the files that compaction has since replaced.
const repinAfter = time.Minute

// wait returns the table's newest commit as soon as that is past the position.
func (f *feed) wait(ctx context.Context) (int64, error) {
	for {
		if err := f.pinThrough(ctx, f.From); err != nil {
			return 0, err
		}
		limited, cancel := context.WithTimeout(ctx, repinAfter)
		head, err := f.eng.Log.Wait(limited, f.Table, f.From)
		cancel()
		if err == nil {
			return head.Commit, nil
		}
		if ctx.Err() != nil || !errors.Is(err, context.DeadlineExceeded) {
			return 0, err
		}
	}
}
