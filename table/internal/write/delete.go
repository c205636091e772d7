package write

import (
	"context"
	"errors"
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

// Delete removes the rows that match a filter, in one commit.
func Delete(ctx context.Context, eng *engine.Engine, id manifest.TableID, where string, params []any) (Result, error) {
	return engine.Call(ctx, eng, func(ctx context.Context) (Result, error) {
		return Retry(ctx, func() (Result, error) { return deleteOnce(ctx, eng, id, where, params) })
	})
}

func deleteOnce(ctx context.Context, eng *engine.Engine, id manifest.TableID, where string, params []any) (Result, error) {
	pin, err := eng.Log.Pin(ctx, id)
	if err != nil {
		return Result{}, err
	}
	defer pin.Release()
	s := pin.Schema()
	f, err := filter.Parse(where, params, s)
	if err != nil {
		return Result{}, err
	}
	if f == nil {
		return Result{}, fault.Invalidf("a delete needs a filter; use true to delete every row")
	}
	other := outsidePartitioning(f, s)
	if other == nil {
		result, err := Once(ctx, eng, id, Options{Overwrite: true, Where: where, Params: params}, nil, Checkpoint{})
		if errors.Is(err, fault.ErrConflict) {
			err = retryableConflict{err}
		}
		return result, err
	}
	if !s.Keyed() {
		return Result{}, fault.Invalidf("table %q has no key, so only whole partitions can be deleted, and %q is not a partition column",
			pin.Table.Name, other.Name)
	}
	w, err := begin(ctx, eng, id, Options{ReadAt: &pin.Commit})
	if err != nil {
		return Result{}, err
	}
	defer w.end(nil)
	for keys, err := range eng.Reader.Scan(ctx, pin.Snapshot, scan.Query{Columns: slices.Sorted(slices.Values(s.Key)), Filter: f}) {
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
