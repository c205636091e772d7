package write

import (
	"cmp"
	"context"
	"slices"

	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/filter"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/scan"
	"github.com/tarnlake/tarn/table/internal/engine"
)

// Delete removes the rows that match a filter, in one commit, or in the stage if that is not nil.
func Delete(ctx context.Context, eng *engine.Engine, id manifest.TableID, stage *Stage, where string, params []any) (Result, error) {
	r, err := engine.Call(ctx, eng, func(ctx context.Context) (Result, error) {
		if stage != nil {
			at, release, err := stage.snapshot(ctx, false)
			if err != nil {
				return Result{}, err
			}
			defer release()
			return deleteAt(ctx, eng, at, stage, where, params)
		}
		return Retry(ctx, func() (Result, error) {
			pin, err := eng.Log.Pin(ctx, id)
			if err != nil {
				return Result{}, err
			}
			defer pin.Release()
			return deleteAt(ctx, eng, pin.Snapshot, nil, where, params)
		})
	})
	return r, stage.Spoil(err)
}

func deleteAt(ctx context.Context, eng *engine.Engine, at manifest.Snapshot, stage *Stage, where string, params []any) (Result, error) {
	id, s := at.Table.ID, at.Schema()
	f, err := filter.Parse(where, params, s)
	if err = cmp.Or(at.Table.CheckHoldsRows(), err); err != nil {
		return Result{}, err
	}
	if f == nil {
		return Result{}, fault.Invalidf("a delete needs a filter; use true to delete every row")
	}
	other := outsidePartitioning(f, s)
	if other == nil {
		return Once(ctx, eng, id, Options{Overwrite: true, Where: where, Params: params, Stage: stage}, nil, Checkpoint{})
	}
	if !s.Keyed() {
		return Result{}, fault.Invalidf("table %q has no key, so only whole partitions can be deleted, and %q is not a partition column",
			at.Table.Name, other.Name)
	}
	w, err := begin(ctx, eng, id, Options{ReadAt: &at.Commit, Stage: stage})
	if err != nil {
		return Result{}, err
	}
	defer w.end(nil)
	if err := w.deleteMatching(ctx, at, f); err != nil {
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
	key, groups := slices.Sorted(slices.Values(w.schema.Key)), cmp.Or(w.bound, w.schema.AllGroups())
	for keys, err := range w.eng.Reader.Scan(ctx, at, scan.Query{Columns: key, Filter: f}) {
		if err != nil {
			return err
		}
		in := &input{changes: changes{rows: keys.Rows, ids: slices.Clone(key), vectors: keys.Columns, borrowed: true}}
		in.number(change.Shape{Delete: true, Groups: groups})
		err = w.accept(ctx, in, nil, false)
		keys.Free()
		if err != nil {
			return err
		}
	}
	return nil
}
