package command

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format"
)

// Write is what the flags of write say.
type Write struct {
	Input  format.Options
	Loader table.LoaderOptions
	Stream string
	Claim  bool
	JSON   bool
}

// Flags returns the flags, which fill w.
func (w *Write) Flags() []Flag {
	o, in := &w.Loader, &w.Input
	return slices.Concat([]Flag{
		Flag{Name: "commit-every", Usage: "commit after so many `ROWS`, or a duration such as 5s (give it twice for both)", Set: w.setCommitEvery}.
			excluding("overwrite", "read-at", "epoch"),
		Names(&o.Groups, "group", "write only the key and the columns of these `GROUPS`"),
		Number(&o.ReadAt, "read-at", "be a transaction that read at this `COMMIT`: fail if the same values changed since"),
		toggle(&o.Overwrite, "overwrite", "first clear the table, or the partitions that --where names").excluding("group"),
		Name(&o.Where, "where", "the partitions to overwrite, as a `FILTER`").needing("overwrite"),
		toggle(&in.Evolve, "evolve", "add unknown columns, and widen those that are too narrow").excluding("ignore-unknown"),
		toggle(&in.IgnoreUnknown, "ignore-unknown", "leave out the columns that the table lacks"),
		Name(&o.Rejects, "rejects", "put bad records in this `TABLE`, which is made if need be, and go on"),
		Number(&o.MaxRejects, "max-rejects", "fail if more than `N` records are bad (default no limit)").needing("rejects"),
		parsed(&in.TimeUnit, parseTimeUnit, "time-unit", "the `UNIT` that a number counts since 1970 in a time column: s, ms, us or ns"),
		Name(&w.Stream, "stream", "write as the stream of this `NAME`, and fence its earlier writer"),
		Number(&o.Checkpoint.Epoch, "epoch", "be the stream's epoch `N`, which is applied once however often it is written").needing("stream"),
		parsed(&o.Checkpoint.State, func(s string) ([]byte, error) { return []byte(s), nil }, "state", "store this `TEXT` with the rows, such as offsets").
			needing("stream"),
		toggle(&o.Prepare, "prepare", "make the epoch durable, and leave it invisible until tarn stream commit").
			needing("stream", "epoch").excluding("overwrite", "read-at", "rejects"),
		toggle(&o.Resume, "resume", "skip the rows that the stream's last load committed").needing("stream").excluding("overwrite", "epoch"),
		toggle(&w.Claim, "claim", "make the stream the only writer of its groups").needing("stream"),
		toggle(&w.JSON, "json", "print a line of JSON as each commit lands"),
	}, InputFlags(in), []Flag{
		text(&in.PositionColumn, "position-column", "fill this `COLUMN` with each change-capture message's log position"),
		toggle(&in.ApplyTruncate, "apply-truncate", "clear the table at a captured TRUNCATE or DROP TABLE, and go on"),
		toggle(&in.IgnoreDDL, "ignore-ddl", "warn of captured DDL that changes rows, and go on"),
		toggle(&in.FullBeforeImages, "full-before-images", "the PostgreSQL source logs whole old rows (REPLICA IDENTITY FULL)"),
		Choice(&in.DecimalHandling, "decimal-handling", "Debezium's `MODE` for decimals: %s (default by content)", "precise", "string"),
		Choice(&in.BinaryHandling, "binary-handling", "Debezium's `MODE` for bytes: %s (default by content)", "base64", "hex"),
	})
}

func (w *Write) setCommitEvery(text string) error {
	if rows, err := strconv.ParseInt(text, 10, 64); err == nil && rows > 0 {
		w.Loader.EveryRows = rows
	} else if d, err := table.ParseDuration(text); err == nil && d > 0 {
		w.Loader.Every = d
	} else {
		return errors.New("give a number of rows such as 10000, or a duration such as 5s")
	}
	return nil
}

func parseTimeUnit(text string) (time.Duration, error) {
	if !slices.Contains([]string{"s", "ms", "us", "ns"}, text) {
		return 0, errors.New("use s, ms, us or ns")
	}
	return time.ParseDuration("1" + text)
}

// OpenStream gives the loader its stream, if one is named, and so fences that one's earlier writer.
func (w *Write) OpenStream(ctx context.Context, t *table.Table) (err error) {
	if w.Stream != "" {
		w.Loader.Stream, err = t.OpenStream(ctx, w.Stream, table.StreamOptions{Groups: w.Loader.Groups, Claim: w.Claim})
	}
	return err
}

// Commit is a line of write --json.
type Commit struct {
	Commit   int64  `json:"commit"`
	Rows     int64  `json:"rows"`
	Skipped  bool   `json:"skipped"`
	Epoch    *int64 `json:"epoch,omitempty"`
	Prepared bool   `json:"prepared,omitempty"`
	Rejected *int64 `json:"rejected,omitempty"` // with --rejects
}

// Report returns the line for one of the write's commits.
func (w *Write) Report(c table.Commit) Commit {
	line := Commit{Commit: c.Number, Rows: c.Rows, Skipped: c.Skipped, Epoch: c.Epoch, Prepared: c.Prepared}
	if w.Loader.Rejects != "" {
		line.Rejected = &c.Rejected
	}
	return line
}
