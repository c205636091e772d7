package write

import (
	"context"
	"slices"

	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
)

// A load is a write into a partition that has no rows. It chooses the partition's buckets, and if it is of whole
// rows it leaves one base file in each, however many runs it took.

const (
	// storedShare is roughly what is left of a row once it is encoded.
	storedShare = 0.6
	// guessedRest is how many times what it has brought so far a load of unknown size is taken to be. A high guess
	// is the cheaper mistake: small buckets are joined more easily than a large one is cut.
	guessedRest = 8
)

// size routes a load by as many buckets as it is expected to fill. rows are the run's in that partition.
func (o *output) size(t *target, r *run, rows []int32) {
	keys, rowBytes := len(rows), r.rowBytes*storedShare
	if o.bucketsFor(t.stored+float64(keys)*rowBytes, t.keys+keys) > o.table.Buckets {
		r.keys.Sort(rows)
		keys = len(r.keys.Runs(nil, rows)) - 1 // many changes to few keys need no more buckets
	}
	t.stored, t.keys = t.stored+float64(keys)*rowBytes, t.keys+keys
	times := 1.0
	switch {
	case r.last:
	case o.expectedRows >= o.rows:
		times = float64(o.expectedRows) / float64(o.rows)
	case len(t.blocks) == 0 || o.finalBuckets(t) > len(t.buckets):
		times = guessedRest
	}
	if n := o.bucketsFor(t.stored*times, t.keys); n > len(t.buckets) {
		t.buckets = manifest.Buckets(n)
	}
}

// bucketsFor returns the buckets that a new partition of some size needs.
func (o *output) bucketsFor(bytes float64, keys int) int {
	n := o.table.Buckets
	for float64(n)*float64(o.table.Settings.BucketSize) < bytes && 2*n <= min(keys, limit.Buckets) {
		n *= 2
	}
	return n
}

func (o *output) finalBuckets(t *target) int { return o.bucketsFor(t.stored, t.keys) }

// foldable reports whether the commit's changes to a key can be replaced by their fold, whatever they land on.
// Upserts of whole rows can: in each group the winner hides the others, or is as stale as they are.
func (o *output) foldable(t *target, s *schema.Schema) bool {
	return t.empty && !o.partial && s.Keyed() && !s.Aggregates()
}

// foldsLater reports whether a run is one of several that foldLoads will join.
func (o *output) foldsLater(r *run, t *target) bool {
	return o.foldable(t, r.schema) && (!r.last || o.rows > int64(r.rows))
}

// sharingAFile returns how many of a run's segments go into the next log file. All do, unless they are to be folded:
// a fold reads a part of every run, and would otherwise need the indexes and dictionaries of all their rows.
func (o *output) sharingAFile(r *run, segments []segment) int {
	rows := 0
	for i, s := range segments {
		if !o.foldsLater(r, s.target) {
			break
		}
		if rows += len(s.rows); float64(rows)*r.rowBytes >= float64(o.sizes.large/8) {
			return i + 1
		}
	}
	return len(segments)
}

// foldLoads turns the log blocks of each large load into a base file for each bucket.
func (o *output) foldLoads(ctx context.Context, s *schema.Schema) error {
	folded := false
	for _, t := range o.targets {
		if t == nil || o.inline != nil || !o.foldable(t, s) || len(s.Columns) != o.columns {
			continue
		}
		buckets := t.buckets
		if t.stored > 0 {
			buckets = manifest.Buckets(o.finalBuckets(t))
		}
		if !o.worthFolding(t, len(buckets)) {
			continue
		}
		blocks, err := o.foldBuckets(ctx, s, t.blocks, buckets)
		if err != nil {
			return err
		}
		t.blocks, folded = blocks, true
	}
	if folded {
		o.removeUnused()
	}
	return nil
}

func (o *output) worthFolding(t *target, buckets int) bool {
	var bytes int64
	for _, b := range t.blocks {
		bytes += b.Bytes
	}
	return float64(bytes) >= storedShare*float64(buckets*o.sizes.large) &&
		slices.ContainsFunc(t.blocks, func(b manifest.Block) bool { return b.File.Kind == manifest.Log })
}
