// Package expiry deletes the rows of a table whose time, in the column expire-by, is expire-after old.
//
// It is a delete by a filter like any other, so a row that is updated meanwhile makes it start over, and views, consumers and
// published tables follow it. It stores nothing: what is due follows from the settings and the clock.
package expiry

import (
	"context"
	"time"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/filter"
	"github.com/tarnlake/tarn/internal/lex"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
	"github.com/tarnlake/tarn/scan"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/internal/write"
	"github.com/tarnlake/tarn/txnlog"
)

// where returns the filter of a snapshot's rows that have expired, or "" if none can. Where partitions follow their time, it
// passes only whole ones.
func where(at manifest.Snapshot, now time.Time) string {
	settings, s := at.Table.Settings, at.Schema()
	c := s.ByID(settings.ExpireBy)
	if !settings.Expires() || c == nil || !c.Type.IsTime() { // an earlier commit may lack the column
		return ""
	}
	oldest := now.Add(-settings.ExpireAfter)
	firstKept := oldest.UnixMicro() + 1
	if c.Type.Kind == schema.Date {
		firstKept = schema.Day.Ordinal(schema.Timestamp, oldest.UnixMicro()) + 1
	}
	if field, ok := s.PartitionFieldOf(c.ID); ok {
		firstKept, _ = field.Transform.Bounds(c.Type.Kind, firstKept)
	}
	bound := column.New(c.Type)
	bound.AppendInt(firstKept)
	return lex.QuoteName(c.Name) + " < " + lex.QuoteString(string(text.Append(nil, bound, 0)))
}

// Count returns how many of a snapshot's rows would be deleted now.
func Count(ctx context.Context, eng *engine.Engine, at manifest.Snapshot) (int64, error) {
	f, err := filter.Parse(where(at, eng.Now()), nil, at.Schema())
	if f == nil {
		return 0, err
	}
	return eng.Reader.Count(ctx, at, scan.Query{Filter: f})
}

func expire(ctx context.Context, eng *engine.Engine, id manifest.TableID) error {
	_, err := write.RetryPinned(ctx, eng, id, func(pin *txnlog.Pin) (r write.Result, err error) {
		if expired := where(pin.Snapshot, eng.Now()); expired != "" {
			r, err = write.Expire(ctx, eng, pin, expired)
		}
		return r, err
	})
	return err
}
