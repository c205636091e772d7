package txnlog

import (
	"context"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog/internal/owner"
)

// RowCounts returns a table's counts. They are zero if the owner is of a release that keeps none.
func (l *Log) RowCounts(ctx context.Context, id manifest.TableID) manifest.RowCounts {
	r, _ := call(ctx, l, owner.CountRows, id, owner.CountRowsRequest{}) // the counts only serve metrics
	return r.Counts
}

// CountRejected adds to the count of the rows that were meant for a table, and were set aside.
func (l *Log) CountRejected(ctx context.Context, id manifest.TableID, rows int64) {
	if rows > 0 {
		_, _ = call(ctx, l, owner.CountRows, id, owner.CountRowsRequest{Rejected: rows}) // no reason to fail a write that has committed
	}
}
