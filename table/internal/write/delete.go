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
	for keys, err := range eng.Reader.Scan(ctx, at, scan.Query{Columns: slices.Sorted(slices.Values(s.Key)), Filter: f}) {
		if err != nil {
			return Result{}, err
		}
		err = w.accept(ctx, deletesOf(keys, s), nil, false)
		keys.Free()
		if err != nil {
			return Result{}, err
		}
	}
	return w.commit(ctx, Checkpoint{})
}

// deletesOf returns a delete with no ordering value for each key. The columns are in order of id.
func deletesOf(keys *column.Batch, s *schema.Schema) *input {
	in := &input{changes: changes{rows: keys.Rows, ids: slices.Sorted(slices.Values(s.Key)), vectors: keys.Columns, borrowed: true}}
	in.number(change.Shape{Delete: true, Groups: s.AllGroups()})
	return in
}
