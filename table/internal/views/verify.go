package views

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/cespare/xxhash/v2"

	"github.com/tarnlake/tarn/index"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/scan"
	"github.com/tarnlake/tarn/table/internal/engine"
)

// Verify computes a view anew at its position, and compares. The caller keeps the source's history from expiring.
//
// The hidden state is left out: how many values a min or max has in reserve depends on what was deleted.
func Verify(ctx context.Context, eng *engine.Engine, id manifest.TableID) error {
	view, err := eng.Log.Pin(ctx, id)
	if err != nil {
		return err
	}
	defer view.Release()
	position := view.Table.View.Position
	if position < 0 { // it has not been filled
		return nil
	}
	source, err := eng.Log.PinAt(ctx, view.Table.View.Source, position)
	if err != nil {
		return err
	}
	defer source.Release()
	r := refresher{eng: eng, view: view.Snapshot, source: source.Snapshot}
	if r.query, err = queryOf(view.Table, r.source); err != nil {
		return err
	}
	stored, err := r.storedDigest(ctx)
	if err != nil {
		return err
	}
	computed, err := r.computedDigest(ctx)
	if err == nil && stored != computed {
		return fault.Corruptf("view %q does not hold what its query gives at commit %d of table %q; drop it and create it again",
			view.Table.Name, position, source.Table.Name)
	}
	return err
}

// digest is a hash of some rows, in any order. It encodes values as keys are, so widening a column does not change
// it.
type digest uint64

func (d *digest) add(columns []*column.Vector) {
	var encoded []byte
	for row := range columns[0].Len {
		encoded = index.AppendKey(encoded[:0], true, columns, row)
		*d += digest(xxhash.Sum64(encoded))
	}
}

func (r *refresher) storedDigest(ctx context.Context) (d digest, _ error) {
	columns := r.view.Schema().All()
	for rows, err := range r.eng.Reader.Scan(ctx, r.view, scan.Query{Columns: columns[:len(columns)-1]}) {
		if err != nil {
			return 0, err
		}
		d.add(rows.Columns)
		rows.Free()
	}
	return d, nil
}

func (r *refresher) computedDigest(ctx context.Context) (d digest, err error) {
	columns := make([]*column.Vector, len(r.query.Outputs)-1)
	err = r.compute(ctx, func(_ context.Context, rows arrow.RecordBatch) error {
		for i := range columns {
			columns[i] = column.Borrow(rows.Column(i), r.query.Outputs[i].Type)
		}
		d.add(columns)
		return nil
	})
	return d, err
}
