package write

import (
	"context"
	"math"
	"slices"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/filter"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/scan"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/txnlog"
)

// Erase commits the deletes of an erase: of the pinned commit's rows that match a filter, and of the tombstones whose keys
// do, which the result's Rows leave out. It is never an overwrite, whose record would keep the filter. It may release the pin.
func Erase(ctx context.Context, eng *engine.Engine, pin *txnlog.Pin, where string, params []any) (r Result, tombstones int64, _ error) {
	d := deletion{eng: eng, at: pin.Snapshot, pin: pin, where: where, params: params, kind: manifest.EraseCommit}
	f, err := d.parse()
	if err != nil {
		return r, 0, err
	}
	if !pin.Schema().Keyed() {
		r, err = d.deleteRows(ctx, f)
		return r, 0, err
	}
	r, err = d.write(ctx, Options{}, func(w *Writer) error {
		if err := w.deleteMatching(ctx, d.at, f); err != nil {
			return err
		}
		rows := w.rows
		err := w.deleteTombstones(ctx, d.at, f.CertainBy(w.schema.Key))
		tombstones = w.rows - rows
		return err
	})
	r.Rows -= tombstones
	return r, tombstones, err
}

// deleteTombstones deletes the keys that have a tombstone and pass a filter on the key. A delete with no ordering value
// leaves none.
func (w *Writer) deleteTombstones(ctx context.Context, at manifest.Snapshot, f *filter.Filter) error {
	if w.schema.OrderedGroups() == 0 {
		return nil
	}
	for partition := range at.Partitions() {
		for _, g := range at.Groups(partition) {
			if !f.PossibleIn(partition) || !slices.ContainsFunc(g.Blocks, func(b manifest.Block) bool { return b.Deletes > 0 }) {
				continue
			}
			for folded, err := range w.eng.Reader.Fold(ctx, at, at.Schema(), g, math.MinInt64) {
				if err == nil && folded.Tombstones.Len > 0 {
					err = w.deletePassing(ctx, folded.Tombstones, f)
				}
				if err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (w *Writer) deletePassing(ctx context.Context, rows *scan.Rows, f *filter.Filter) error {
	ids := w.sortedKey()
	keys := column.GetBatch(w.schema.Types(ids))
	for i, id := range ids {
		if _, err := rows.Read(keys.Columns[i], id); err != nil {
			return err
		}
	}
	passed := f.Select(rows.Len, func(id schema.ColumnID) *column.Vector { return keys.Columns[slices.Index(ids, id)] }).AppendRows(nil, 0, rows.Len, 0)
	if keys.Rows = len(passed); keys.Rows == 0 {
		keys.Free()
		return nil
	}
	for _, v := range keys.Columns {
		v.Keep(passed)
	}
	return w.deleteKeys(ctx, keys)
}
