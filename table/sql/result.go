//go:build cgo

package sql

import (
	"iter"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/sql/internal/duck"
)

// Result is what came of one statement. It is for one goroutine.
type Result struct {
	// Statement is its kind, such as "SELECT", "INSERT" or "CREATE TABLE".
	Statement string
	// Schema is that of its rows, or nil if it is of a kind that gives none.
	Schema *arrow.Schema
	// Table names the table that it was to change, if any, and Commit is the outcome. That is Skipped if there was
	// nothing to do, as for an UPDATE of no rows or a DROP TABLE IF EXISTS of no table.
	Table  string
	Commit table.Commit
	// Staged reports that the change waits for the COMMIT of its transaction. Its Commit then has no Number.
	Staged bool
	// Commits has, for a COMMIT, the commit of each table that the transaction created, altered or wrote.
	Commits map[string]table.Commit
	// DroppedTags are the tags that went with a table that was dropped or replaced.
	DroppedTags []table.Tag
	// Expired is set by an ALTER TABLE that sets expire-by or expire-after: how many rows maintenance will now delete.
	Expired *int64

	run    *run
	rows   *duck.Rows
	fail   func(error) error // rolls back its transaction, and says in an error what became of the script
	failed bool
}

// Rows yields the statement's rows, once, and only within the iteration of [DB.Run] that gave the result. The query
// runs as they are read. No batch is empty. A batch is valid until the next iteration, or from Retain until Release.
func (r *Result) Rows() iter.Seq2[arrow.RecordBatch, error] {
	return func(yield func(arrow.RecordBatch, error) bool) {
		rows := r.rows
		r.rows = nil
		if rows == nil {
			if r.Schema != nil {
				yield(nil, fault.Errorf(fault.ErrClosed, "the rows of this statement were read, or the script has gone on"))
			}
			return
		}
		defer rows.Close()
		for batch, err := range rows.Batches() {
			if r.failed = err != nil; r.failed {
				err = r.fail(err)
			}
			if !yield(batch, err) {
				return
			}
		}
	}
}

// Stats counts what the statement has read of the lake's tables so far.
func (r *Result) Stats() table.ScanStats {
	if r.run == nil {
		return table.ScanStats{}
	}
	s := &r.run.stats
	return table.ScanStats{Rows: s.Rows.Load(), Splits: s.Splits.Load(), BucketsRead: s.Buckets.Load(), BytesRead: s.Bytes.Load()}
}

func (r *Result) close() {
	if r.rows != nil {
		r.rows.Close()
		r.rows = nil
	}
}
