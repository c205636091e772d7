package table

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/scan"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/txnlog"
)

// changeFeed reads a table's changes in (from, to] commit by commit, and follows the table as it grows. It always
// has a pin at or before from, so that what it has yet to read cannot expire.
type changeFeed struct {
	eng         *engine.Engine
	table       manifest.TableID
	from, to    int64 // to is manifest.Forever for no bound
	snapshot    bool  // start with the rows of the last commit that is ready, instead of after from
	follow      bool
	mode        scan.Mode
	columns     []string // none is all
	newConsumer string   // a consumer to make at from, once the query is known to be good
	emit        func(ChangeBatch) error

	pin    *txnlog.Pin
	query  scan.Query    // for the schema at the pin's commit
	fields *arrow.Schema // of the batches that query gives
}

// run passes each batch to emit, and stops at its first error.
func (f *changeFeed) run(ctx context.Context) error {
	defer f.replacePin(nil)
	if err := f.start(ctx); err != nil {
		return err
	}
	for {
		if err := f.catchUp(ctx); err != nil || !f.follow || f.from >= f.to {
			return err
		}
		newest, err := f.wait(ctx)
		if err != nil {
			return err
		}
		if err := f.pinThrough(ctx, min(newest, f.to)); err != nil {
			return err
		}
	}
}

func (f *changeFeed) start(ctx context.Context) error {
	last := f.to
	if f.follow && last != manifest.Forever { // that commit may be yet to come
		head, err := f.eng.Log.Head(ctx, f.table)
		if err != nil {
			return err
		}
		last = min(last, max(head.Commit, f.from))
	}
	if f.snapshot {
		f.from = last
	}
	if err := f.pinThrough(ctx, last); err != nil {
		return err
	}
	if f.newConsumer != "" {
		if _, err := f.eng.Log.AddConsumer(ctx, f.table, f.newConsumer, f.from); err != nil {
			return err
		}
	}
	switch {
	case f.snapshot:
		f.from = f.pin.Commit
		return f.send(f.from, f.inserts(ctx))
	case f.from == f.pin.Commit:
		return f.sendBatch(f.from, f.noChanges(), false)
	}
	return nil
}

// pinThrough pins the commits from the position to last, and prepares to read them in the schema of last.
func (f *changeFeed) pinThrough(ctx context.Context, last int64) error {
	pin, err := f.eng.Log.PinRange(ctx, f.table, f.from, last)
	if err != nil {
		return err
	}
	f.replacePin(pin)
	if s := pin.Schema(); s != f.query.Schema {
		if f.query.Columns, err = f.project(s); err != nil {
			return err
		}
		f.query.Schema = s
		f.fields = arrow.NewSchema(append([]arrow.Field{
			{Name: change.CommitField, Type: arrow.PrimitiveTypes.Int64},
			{Name: change.OpField, Type: arrow.BinaryTypes.String},
		}, s.Arrow(f.query.Columns).Fields()...), nil)
	}
	return nil
}

// project resolves names once. From then on the columns are known by id, so they survive a rename.
func (f *changeFeed) project(s *schema.Schema) ([]schema.ColumnID, error) {
	if len(f.columns) == 0 || f.query.Schema == nil {
		return s.Project(f.columns)
	}
	for i, id := range f.query.Columns {
		if s.ByID(id) == nil {
			return nil, fault.Invalidf("column %q was dropped after commit %d; read on from there without it", f.columns[i], f.from)
		}
	}
	return f.query.Columns, nil
}

func (f *changeFeed) replacePin(pin *txnlog.Pin) {
	if f.pin != nil {
		f.pin.Release()
	}
	f.pin = pin
}

// catchUp sends the commits that are pinned.
func (f *changeFeed) catchUp(ctx context.Context) error {
	for commit, err := range f.eng.Log.Commits(ctx, f.table, f.from+1, f.pin.Commit) {
		if err == nil && commit.Number > f.from+1 {
			break
		} else if err == nil {
			err = f.send(commit.Number, f.eng.Reader.Changes(ctx, f.pin.Snapshot, commit, f.mode, f.query))
		}
		if errors.As(err, new(cast.Misfit)) {
			return fmt.Errorf("the changes of commit %d cannot be read across a later conversion: %w; read up to the commit before that first",
				commit.Number, err)
		} else if err != nil {
			return err
		}
		f.from = commit.Number
	}
	if f.from < f.pin.Commit { // a replica's pin does not keep the writer from expiring them
		return fault.Errorf(ErrExpired, "commit %d of table %q has expired before its changes were read; start again from a snapshot, or raise the setting retain",
			f.from+1, f.pin.Table.Name)
	}
	return nil
}

// wait returns the table's newest commit as soon as that is past the position. Meanwhile it keeps no file that
// maintenance replaces.
func (f *changeFeed) wait(ctx context.Context) (int64, error) {
	f.pin.ReleaseFiles(f.from)
	head, err := f.eng.Log.Wait(ctx, f.table, f.from)
	if err != nil {
		return 0, err
	}
	return head.Commit, nil
}

// inserts yields the rows of the pinned commit as changes.
func (f *changeFeed) inserts(ctx context.Context) iter.Seq2[scan.Changed, error] {
	return func(yield func(scan.Changed, error) bool) {
		for batch, err := range f.eng.Reader.Scan(ctx, f.pin.Snapshot, f.query) {
			if err != nil {
				yield(scan.Changed{}, err)
				return
			}
			if !yield(scan.Changed{Ops: make([]change.Op, batch.Rows), Batch: batch}, nil) {
				return
			}
		}
	}
}

func (f *changeFeed) noChanges() scan.Changed {
	return scan.Changed{Batch: column.GetBatch(f.query.Schema.Types(f.query.Columns))}
}

// send emits the changes of one commit. It reads one batch ahead, to know which is the last.
func (f *changeFeed) send(commit int64, changes iter.Seq2[scan.Changed, error]) error {
	var previous scan.Changed
	for next, err := range changes {
		if err == nil && previous.Batch != nil {
			err = f.sendBatch(commit, previous, false)
		}
		if err != nil {
			return err
		}
		previous = next
	}
	if previous.Batch == nil {
		previous = f.noChanges()
	}
	return f.sendBatch(commit, previous, true)
}

func (f *changeFeed) sendBatch(commit int64, changed scan.Changed, last bool) error {
	commits, ops := column.Get(schema.Of(schema.Int64)), column.Get(schema.Of(schema.String))
	commits.Extend(len(changed.Ops), 0)
	ops.Extend(len(changed.Ops), 2*len(changed.Ops))
	numbers := column.Values[int64](commits)
	for i, op := range changed.Ops {
		numbers[i], ops.Offsets[i+1] = commit, int32(2*i+copy(ops.Data[2*i:], op.String()))
	}
	batch := column.Batch{Rows: len(changed.Ops), Columns: append([]*column.Vector{commits, ops}, changed.Columns...)}
	rows := batch.ToArrow(f.fields)
	defer rows.Release()
	return f.emit(ChangeBatch{Commit: commit, Rows: rows, Last: last, Behind: f.pin.Commit - commit})
}
