package table

import (
	"context"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/filter"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/scan"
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
	if err := pin.Table.CheckHoldsRows(); err != nil {
		return err
	}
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
