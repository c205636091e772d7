package table

import (
	"context"
	"iter"
	"time"

	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/txnlog"
)

// LogEntry is the record of one commit.
type LogEntry struct {
	Commit int64     `json:"commit"`
	Time   time.Time `json:"time"`
	Kind   string    `json:"kind"`  // "create", "write", "transaction", "overwrite", "restore", "alter" or "refresh"
	Rows   int64     `json:"rows"`  // the changes that it was given
	Bytes  int64     `json:"bytes"` // what they took on disk
	Stream string    `json:"stream,omitempty"`
	Epoch  *int64    `json:"epoch,omitempty"`
}

// Log yields the commits that have not expired, oldest first.
func (t *Table) Log(ctx context.Context) iter.Seq2[LogEntry, error] {
	return engine.Seq(ctx, t.eng(), func(ctx context.Context, emit func(LogEntry) error) error {
		if err := t.handle().Unbound("reading the log"); err != nil {
			return err
		}
		for c, err := range t.eng().Log.Commits(ctx, t.id(), 0, txnlog.Newest) {
			if err != nil {
				return err
			}
			entry := LogEntry{Commit: c.Number, Time: timeOf(c.Time), Kind: c.Kind.String(), Rows: c.Rows, Bytes: c.Bytes, Stream: c.Stream}
			if c.Epoch != nil {
				entry.Epoch = new(*c.Epoch)
			}
			if err := emit(entry); err != nil {
				return err
			}
		}
		return nil
	})
}

// timeOf converts a time of the timeline, where 0 is never.
func timeOf(microseconds int64) time.Time {
	if microseconds == 0 {
		return time.Time{}
	}
	return time.UnixMicro(microseconds).UTC()
}
