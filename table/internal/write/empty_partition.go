package write

import (
	"context"
	"slices"
	"sync"

	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/mor"
)

// A write into a partition that has no rows chooses the partition's buckets. If it is of whole rows, it leaves one
// base file in each, however many runs it took.

const (
	// encodedRatio is roughly what is left of a row once it is encoded.
	encodedRatio = 0.6
	// guessedGrowth is how many times its size so far a write of unknown size is taken to be. A high guess is the
	// cheaper mistake: small buckets are joined more easily than a large one is cut.
	guessedGrowth = 8
)

// chooseBuckets gives an empty partition as many buckets as the write is expected to fill. rows are the run's in that
// partition.
func (o *output) chooseBuckets(t *targetPartition, r *run, rows []int32) {
	keys, rowBytes := len(rows), r.rowBytes*encodedRatio
	if o.bucketsFor(t.bytes+float64(keys)*rowBytes, t.keys+keys) > o.table.Buckets {
		r.keys.Sort(rows)
		keys = len(r.keys.Runs(nil, rows)) - 1 // many changes to few keys need no more buckets
	}
	t.bytes, t.keys = t.bytes+float64(keys)*rowBytes, t.keys+keys
	times := 1.0
	switch {
	case r.last:
	case o.expectedRows >= o.rows:
		times = float64(o.expectedRows) / float64(o.rows)
	case len(t.blocks) == 0 || o.finalBuckets(t) > len(t.buckets):
		times = guessedGrowth
	}
	if n := o.bucketsFor(t.bytes*times, t.keys); n > len(t.buckets) {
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

func (o *output) finalBuckets(t *targetPartition) int { return o.bucketsFor(t.bytes, t.keys) }

// foldable reports whether the commit's changes to a key can be replaced by their fold, whatever they land on.
// Upserts of whole rows can: in each group the winner hides the others, or is as stale as they are.
func (o *output) foldable(t *targetPartition, s *schema.Schema) bool {
	return t.empty && !o.partial && s.Keyed() && !s.Aggregates()
}

// foldsLater reports whether a run is one of several that foldEmptyPartitions will join.
func (o *output) foldsLater(r *run, t *targetPartition) bool {
	return o.foldable(t, r.schema) && (!r.first || !r.last)
}

// segmentsInNextFile returns how many of a run's segments go into the next log file. All do, unless they are to be
// folded: a fold reads a part of every run, and would otherwise need the indexes and dictionaries of all their rows.
func (o *output) segmentsInNextFile(r *run, segments []segment) int {
	rows := 0
	for i, s := range segments {
		if !o.foldsLater(r, s.target) {
			break
		}
		rows += len(s.rows)
		if float64(rows)*r.rowBytes >= float64(o.sizes.large/8) {
			return i + 1
		}
	}
	return len(segments)
}

// foldEmptyPartitions turns the log blocks of each partition that was empty, and got enough rows, into a base file
// for each bucket.
func (o *output) foldEmptyPartitions(ctx context.Context, s *schema.Schema) error {
	folded := false
	for _, t := range o.targets {
		if t == nil || o.inline != nil || !o.foldable(t, s) || len(s.Columns) != o.columns {
			continue
		}
		buckets := t.buckets
		if t.bytes > 0 {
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

func (o *output) worthFolding(t *targetPartition, buckets int) bool {
	var bytes int64
	for _, b := range t.blocks {
		bytes += b.Bytes
	}
	return float64(bytes) >= encodedRatio*float64(buckets*o.sizes.large) &&
		slices.ContainsFunc(t.blocks, func(b manifest.Block) bool { return b.File.Kind == manifest.Log })
}

// foldsAtOnce is how many buckets are folded side by side, so that one computes while another sorts on a single core
// or waits for the disk. They have the memory that the runs had.
const foldsAtOnce = 2

// foldBuckets returns the base files that some log blocks fold to. The runs of a large write have left the system's
// cache, so while some buckets are folded the disk reads the next, and frees the files of those before.
func (o *output) foldBuckets(ctx context.Context, s *schema.Schema, logs []manifest.Block, buckets []manifest.Bucket) ([]manifest.Block, error) {
	var mu sync.Mutex
	fetched := map[manifest.File]bool{}
	readers := map[manifest.File]int{} // at least how many more folds, in any partition, will read each file
	for b := range o.blocks {
		readers[b.File] += max(len(buckets)/int(b.Bucket.Mod), 1)
	}
	var fileWork sync.WaitGroup
	defer fileWork.Wait()
	// eachFile does some work, in the background, on those of a bucket's files that are due for it.
	eachFile := func(bucket manifest.Bucket, due func(manifest.File) bool, work func(manifest.File)) {
		mu.Lock()
		defer mu.Unlock()
		var files []manifest.File
		for _, b := range fileGroupOf(logs, bucket).Blocks {
			if due(b.File) {
				files = append(files, b.File)
			}
		}
		fileWork.Go(func() {
			for _, f := range files {
				work(f)
			}
		})
	}
	bases := make([][]manifest.Block, len(buckets))
	err := inParallel(len(buckets), foldsAtOnce, func(i int) (err error) {
		if i+foldsAtOnce < len(buckets) {
			eachFile(buckets[i+foldsAtOnce], func(f manifest.File) bool {
				first := !fetched[f]
				fetched[f] = true
				return first
			}, func(f manifest.File) { o.eng.Store.Prefetch(o.table.ID, f) })
		}
		if bases[i], err = o.foldBucket(ctx, s, fileGroupOf(logs, buckets[i])); err != nil {
			return err
		}
		eachFile(buckets[i], func(f manifest.File) bool {
			readers[f]--
			return readers[f] == 0 && f.Kind == manifest.Log
		}, o.remove)
		return nil
	})
	return slices.Concat(bases...), err
}

// fileGroupOf returns the file group that some blocks would make in a bucket.
func fileGroupOf(blocks []manifest.Block, bucket manifest.Bucket) manifest.FileGroup {
	g := manifest.FileGroup{Bucket: bucket}
	for i, b := range blocks {
		if b.Bucket.Overlaps(bucket) {
			b.Mixed, b.Bucket, b.Seq, b.Until = !bucket.Contains(b.Bucket), bucket, i, manifest.Forever
			g = g.With(b)
		}
	}
	return g
}

// foldBucket writes a file group's base file and returns its block, unless it has no rows.
func (o *output) foldBucket(ctx context.Context, s *schema.Schema, g manifest.FileGroup) ([]manifest.Block, error) {
	if len(g.Blocks) == 1 && g.Blocks[0].File.Kind == manifest.Parquet && !g.Blocks[0].Mixed {
		return g.Blocks, nil
	}
	f, err := o.create(manifest.Parquet, s, mor.ColumnsOf(s, s.All()), o.sizes.large)
	if err != nil {
		return nil, err
	}
	defer f.Abort()
	for folded, err := range o.eng.Reader.Fold(ctx, manifest.Snapshot{Table: o.table, Commit: o.table.Commit}, s, g, 0) {
		if err == nil {
			err = f.Append(folded.Live.Len, folded.Live.Shapes, folded.Live.Read)
		}
		if err != nil {
			return nil, err
		}
	}
	if f.Rows() == 0 {
		return nil, nil
	}
	file, err := o.complete(f)
	return []manifest.Block{{File: file, Rows: f.Rows(), Bytes: file.Size, Bucket: g.Bucket, Unique: true}}, err
}
