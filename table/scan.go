package table

import (
	"context"
	"iter"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/filter"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/scan"
	"github.com/tarnlake/tarn/table/internal/engine"
)

// Query says what to read. The zero value is all of the table at its newest commit.
type Query struct {
	// Columns are those to give, in this order. With none named, all are.
	Columns []string
	// Where is a filter in SQL: comparisons, IN, BETWEEN, LIKE, IS NULL, AND, OR and NOT.
	Where string
	// Params are the values of the ? marks in Where, in order.
	Params []any
	// At is the commit to read.
	At At
	// Limit, if not 0, is the most rows to give.
	Limit int64
	// Threads is the most goroutines to read with. The default is one for each core.
	Threads int
	// Stats, if not nil, is added to when the read ends.
	Stats *ScanStats
}

// ScanStats count the work of reads. Reads that run at the same time each need their own.
type ScanStats struct {
	Rows        int64 `json:"rows"`
	Splits      int64 `json:"splits"`
	BucketsRead int64 `json:"buckets_read"`
	BytesRead   int64 `json:"bytes_read"`
}

// run pins the query's commit, and calls read with the query in the terms of that commit's schema.
func (q Query) run(ctx context.Context, from pinFunc, read func(manifest.Snapshot, scan.Query) error) error {
	if q.Limit < 0 || q.Threads < 0 {
		return fault.Invalidf("a query's limit (%d) and threads (%d) cannot be negative", q.Limit, q.Threads)
	}
	pin, done, err := from(ctx, q.At)
	if err != nil {
		return err
	}
	defer done()
	bound := scan.Query{Limit: q.Limit, Threads: q.Threads}
	if bound.Columns, err = pin.Schema().Project(q.Columns); err != nil {
		return err
	}
	if bound.Filter, err = filter.Parse(q.Where, q.Params, pin.Schema()); err != nil {
		return err
	}
	if q.Stats != nil {
		bound.Stats = new(scan.Stats)
		defer q.Stats.add(bound.Stats)
	}
	return read(pin.Snapshot, bound)
}

func (s *ScanStats) add(more *scan.Stats) {
	s.Rows += more.Rows.Load()
	s.Splits += more.Splits.Load()
	s.BucketsRead += more.Buckets.Load()
	s.BytesRead += more.Bytes.Load()
}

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
