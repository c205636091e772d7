package write

import (
	"context"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/scan"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/txnlog"
)

// Expire deletes the pinned commit's rows that match a filter on their time, and counts them even where it drops whole partitions.
// A commit that has changed one of those rows since is a conflict. It may release the pin.
func Expire(ctx context.Context, eng *engine.Engine, pin *txnlog.Pin, where string) (Result, error) {
	d := deletion{eng: eng, at: pin.Snapshot, pin: pin, where: where, kind: manifest.ExpireCommit}
	f, err := d.parse()
	if err != nil {
		return Result{}, err
	}
	if !pin.Schema().Keyed() || f.Divides() != nil {
		return d.deleteRows(ctx, f)
	}
	for partition := range pin.Partitions() {
		if f.PossibleIn(partition) {
			return d.write(ctx, Options{Overwrite: true, Where: where}, func(w *Writer) (err error) {
				w.rows, err = eng.Reader.Count(ctx, d.at, scan.Query{Filter: f})
				return err
			})
		}
	}
	return Result{Number: pin.Commit, Skipped: true}, nil
}
