package write

import (
	"cmp"
	"context"
	"slices"

	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/filter"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/scan"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/txnlog"
)

// Delete removes the rows that match a filter, in one commit, or in the stage if that is not nil.
func Delete(ctx context.Context, eng *engine.Engine, id manifest.TableID, stage *Stage, where string, params []any) (Result, error) {
	d := deletion{eng: eng, stage: stage, where: where, params: params}
	r, err := engine.Call(ctx, eng, func(ctx context.Context) (Result, error) {
		if err := eng.Writable(); err != nil {
			return Result{}, err
		}
		if stage != nil {
			at, release, err := stage.snapshot(ctx, false)
			if err != nil {
				return Result{}, err
			}
			defer release()
			d.at = at
			return d.run(ctx)
		}
		return RetryPinned(ctx, eng, id, func(pin *txnlog.Pin) (Result, error) {
			d.pin, d.at, d.retried = pin, pin.Snapshot, d.pin != nil
			return d.run(ctx)
		})
	})
	return r, stage.Spoil(err)
}

// deletion is one attempt at a delete by a filter.
type deletion struct {
	eng     *engine.Engine
	at      manifest.Snapshot
	stage   *Stage      // nil unless it is in a transaction
	pin     *txnlog.Pin // of at, unless it is in a transaction
	where   string
	params  []any
	kind    manifest.CommitKind // 0 for an ordinary delete
	retried bool
}

func (d deletion) parse() (*filter.Filter, error) {
	f, err := filter.Parse(d.where, d.params, d.at.Schema())
	if err = cmp.Or(d.at.Table.CheckHoldsRows(), err); err == nil && f == nil {
		err = fault.Invalidf("a delete needs a filter; use true to delete every row")
	}
	return f, err
}

func (d deletion) run(ctx context.Context) (Result, error) {
	f, err := d.parse()
	if err != nil {
		return Result{}, err
	}
	s := d.at.Schema()
	if outsidePartitioning(f, s) == nil {
		// Without a key it depends on no row, so it need not race a busy writer again.
		o := Options{Overwrite: true, Where: d.where, Params: d.params, Stage: d.stage, inCommitOrder: d.retried && !s.Keyed()}
		return Once(ctx, d.eng, d.at.Table.ID, o, nil, Checkpoint{})
	}
	return d.deleteRows(ctx, f)
}

// deleteRows deletes the rows that pass f, which is the deletion's filter, without an overwrite.
func (d deletion) deleteRows(ctx context.Context, f *filter.Filter) (Result, error) {
	switch {
	case d.at.Schema().Keyed():
		return d.write(ctx, Options{}, func(w *Writer) error { return w.deleteMatching(ctx, d.at, f) })
	case d.stage != nil:
		return d.stage.deleteRows(ctx, d.where, d.params, nil)
	}
	tx, err := Begin(ctx, d.eng, TxOptions{Plain: true})
	if err != nil {
		return Result{}, err
	}
	defer tx.Close()
	stage := tx.add(d.at.Table.Name, d.pin)
	stage.all.options.kind, stage.deletions.restarts = d.kind, true
	if r, err := stage.deleteRows(ctx, d.where, d.params, nil); err != nil || r.Skipped {
		return Result{Number: d.at.Commit, Skipped: true}, err
	}
	results, err := tx.Commit(ctx, Checkpoint{})
	return results[stage.name], err
}

// write commits what fill gives a writer that has read at the deletion's commit.
func (d deletion) write(ctx context.Context, o Options, fill func(*Writer) error) (Result, error) {
	o.ReadAt, o.Stage, o.kind = &d.at.Commit, d.stage, d.kind
	w, err := begin(ctx, d.eng, d.at.Table.ID, o)
	if err != nil {
		return Result{}, err
	}
	defer w.end(nil)
	if err := fill(w); err != nil {
		return Result{}, err
	}
	return w.commit(ctx, Checkpoint{})
}

// clearOwnGroups stands in for an overwrite where the table has groups that the writer is not bound to, and must leave alone.
func (w *Writer) clearOwnGroups(ctx context.Context) error {
	at, release, err := w.options.Stage.Snapshot(ctx)
	if err != nil {
		return err
	}
	defer release()
	return w.deleteMatching(ctx, at, w.partitions.within)
}

// deleteMatching deletes, for the writer's groups, each row of a snapshot that passes a filter.
func (w *Writer) deleteMatching(ctx context.Context, at manifest.Snapshot, f *filter.Filter) error {
	for keys, err := range w.eng.Reader.Scan(ctx, at, scan.Query{Columns: w.sortedKey(), Filter: f}) {
		if err == nil {
			err = w.deleteKeys(ctx, keys)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) sortedKey() []schema.ColumnID { return slices.Sorted(slices.Values(w.schema.Key)) }

// deleteKeys deletes, for the writer's groups, the keys in a batch of the sortedKey, which it frees.
func (w *Writer) deleteKeys(ctx context.Context, keys *column.Batch) error {
	defer keys.Free()
	in := &input{changes: changes{rows: keys.Rows, ids: w.sortedKey(), vectors: keys.Columns, borrowed: true}}
	in.number(change.Shape{Delete: true, Groups: cmp.Or(w.bound, w.schema.AllGroups())})
	return w.accept(ctx, in, nil, false)
}
