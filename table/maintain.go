package table

import (
	"context"
	"time"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/filter"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/table/internal/publish"
)

// Maintain does now, for every table, whatever background maintenance has due.
func (l *Lake) Maintain(ctx context.Context) error { return l.eng().Change(ctx, l.eng().Service.Once) }

// Maintain does now whatever background maintenance has due for the table. A program that writes and soon
// exits calls it to leave the table healthy.
func (t *Table) Maintain(ctx context.Context) error {
	return t.unstaged(ctx, "maintenance", func(ctx context.Context) error { return t.eng().Service.Settle(ctx, t.id()) })
}

// CompactOptions say what to compact. The zero value is the whole table.
type CompactOptions struct {
	// Where is a filter on partition columns, and Params are the values of its ? marks. It takes each partition that
	// may have a matching row, and so the whole table if a partition column is outside the key.
	Where  string
	Params []any
}

// Compact folds all that is committed into base files, whether or not maintenance would. Writers and readers
// go on meanwhile, and no answer changes.
func (t *Table) Compact(ctx context.Context, o CompactOptions) error {
	return t.unstaged(ctx, "maintenance", func(ctx context.Context) error {
		partitions, err := t.partitions(ctx, o)
		if err != nil {
			return err
		}
		return t.eng().Service.Compact(ctx, t.id(), partitions)
	})
}

// partitions returns the test for the partitions to compact, or nil for all.
func (t *Table) partitions(ctx context.Context, o CompactOptions) (func(string) bool, error) {
	head, err := t.eng().Log.Head(ctx, t.id())
	if err != nil {
		return nil, err
	}
	s := head.Schema()
	f, err := filter.Parse(o.Where, o.Params, s)
	if f == nil {
		return nil, err
	}
	for _, id := range f.Columns() {
		if _, ok := s.PartitionFieldOf(id); !ok {
			return nil, fault.Invalidf("compaction takes whole partitions, and %q is not a partition column", s.ByID(id).Name)
		}
	}
	return f.PossibleIn, nil
}

// Grow doubles the buckets of an extensible table now, without waiting for them to outgrow bucket-size.
func (t *Table) Grow(ctx context.Context) error {
	return t.unstaged(ctx, "maintenance", func(ctx context.Context) error { return t.eng().Service.Grow(ctx, t.id()) })
}

// CleanOptions say how much history to keep.
type CleanOptions struct {
	// Retain, if not nil, stands in for the table's setting retain, this once.
	Retain *time.Duration
}

// Cleaned is the outcome of a Clean.
type Cleaned struct {
	Oldest  int64    // the oldest commit that can now be read, tagged ones aside
	Expired int64    // how many commits expired
	Files   int      // how many files were removed
	Bytes   int64    // their size
	Holders []Holder // what still keeps history
}

// Holder is something that keeps history from being cleaned.
type Holder struct {
	Kind   string `json:"kind"` // "tag", "consumer", "view", "reader" or "publication"
	Name   string `json:"name"`
	Commit int64  `json:"commit"` // the oldest that it needs
}

// Clean expires old commits now, and removes the files that nothing needs.
func (t *Table) Clean(ctx context.Context, o CleanOptions) (c Cleaned, err error) {
	if o.Retain != nil && *o.Retain < 0 {
		return c, fault.Invalidf("retain cannot be negative (%s)", o.Retain)
	}
	err = t.unstaged(ctx, "maintenance", func(ctx context.Context) error {
		// Expiring published snapshots writes a file, so on a full disk it must not stand in the way.
		unpublished := publish.Expire(ctx, t.eng(), t.id(), o.Retain)
		done, err := t.eng().Service.Clean(ctx, t.id(), o.Retain)
		if err == nil && !disk.IsFull(unpublished) {
			err = unpublished
		}
		c = Cleaned{done.Oldest, done.Expired, done.Files, done.Bytes, holdersOf(done.Holders)}
		return err
	})
	return c, err
}

func holdersOf(holders []manifest.Holder) []Holder {
	public := make([]Holder, len(holders))
	for i, h := range holders {
		public[i] = Holder{string(h.Kind), h.Name, h.Commit}
	}
	return public
}
