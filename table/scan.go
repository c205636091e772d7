package table

import (
	"context"
	"iter"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/scan"
	"github.com/tarnlake/tarn/table/internal/engine"
)

// Scan yields the rows that a query selects, all of one commit, in no particular order. No batch is empty. A
// batch is valid until the next iteration, or from Retain until Release.
func (t *Table) Scan(ctx context.Context, q Query) iter.Seq2[arrow.RecordBatch, error] {
	return scanFrom(ctx, t.eng(), t.pinForRead, q)
}

// Scan is [Table.Scan] at the snapshot's commit.
func (s *Snapshot) Scan(ctx context.Context, q Query) iter.Seq2[arrow.RecordBatch, error] {
	return scanFrom(ctx, s.table().eng(), s.pinForRead, q)
}

// Count returns how many rows Scan would give, reading only what the filter needs.
func (t *Table) Count(ctx context.Context, q Query) (int64, error) {
	return countFrom(ctx, t.eng(), t.pinForRead, q)
}

// Count is [Table.Count] at the snapshot's commit.
func (s *Snapshot) Count(ctx context.Context, q Query) (int64, error) {
	return countFrom(ctx, s.table().eng(), s.pinForRead, q)
}

func scanFrom(ctx context.Context, eng *engine.Engine, from pinFunc, q Query) iter.Seq2[arrow.RecordBatch, error] {
	return engine.Seq(ctx, eng, func(ctx context.Context, emit func(arrow.RecordBatch) error) error {
		return q.run(ctx, from, func(snap manifest.Snapshot, bound scan.Query) error {
			fields := snap.Schema().Arrow(bound.Columns)
			for batch, err := range eng.Reader.Scan(ctx, snap, bound) {
				if err != nil {
					return err
				}
				rows := batch.ToArrow(fields)
				err = emit(rows)
				rows.Release()
				if err != nil {
					return err
				}
			}
			return nil
		})
	})
}

func countFrom(ctx context.Context, eng *engine.Engine, from pinFunc, q Query) (int64, error) {
	return engine.Call(ctx, eng, func(ctx context.Context) (n int64, err error) {
		err = q.run(ctx, from, func(snap manifest.Snapshot, bound scan.Query) error {
			bound.Columns = nil
			n, err = eng.Reader.Count(ctx, snap, bound)
			return err
		})
		return n, err
	})
}
