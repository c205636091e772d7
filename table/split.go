package table

import (
	"context"
	"iter"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/scan"
	"github.com/tarnlake/tarn/table/internal/engine"
)

// Split is a part of a scan that can be read apart from the others, from any goroutine, while its snapshot is open.
type Split struct {
	snapshot *Snapshot
	fields   *arrow.Schema
	split    *scan.Split
}

// Splits cuts a scan into parts for the caller's own goroutines. Together they hold each row once. The query
// can have no Limit and no Stats.
func (s *Snapshot) Splits(ctx context.Context, q Query) iter.Seq2[*Split, error] {
	eng := s.table().eng()
	return engine.Seq(ctx, eng, func(ctx context.Context, emit func(*Split) error) error {
		if q.Limit != 0 || q.Stats != nil {
			return fault.Invalidf("splits are read apart from each other, so their query can have no Limit or Stats")
		}
		return q.run(ctx, s.pinForRead, func(snap manifest.Snapshot, bound scan.Query) error {
			fields := snap.Schema().Arrow(bound.Columns)
			for split, err := range eng.Reader.Splits(ctx, snap, bound) {
				if err == nil {
					err = emit(&Split{s, fields, split})
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
	})
}

// Read returns the split's rows, which may be none. The caller should Release them.
func (s *Split) Read(ctx context.Context) (arrow.RecordBatch, error) {
	return engine.Call(ctx, s.snapshot.table().eng(), func(ctx context.Context) (arrow.RecordBatch, error) {
		if err := s.snapshot.handle().BeginRead(); err != nil {
			return nil, err
		}
		defer s.snapshot.handle().EndRead()
		batch, err := s.split.Read(ctx)
		if err != nil {
			return nil, err
		}
		return batch.ToArrow(s.fields), nil
	})
}
