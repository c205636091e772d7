package write

import (
	"context"
	"sync"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/mor"
)

// foldBuckets returns the base files that some log blocks fold to. The runs of a large load have left the system's
// cache, so while one bucket is folded the disk reads the next, and frees the files of those before.
func (o *output) foldBuckets(ctx context.Context, s *schema.Schema, logs []manifest.Block, buckets []manifest.Bucket) (bases []manifest.Block, err error) {
	readers := map[manifest.File]int{} // at least as many as are yet to come, in any partition
	for b := range o.blocks {
		readers[b.File] += max(len(buckets)/int(b.Bucket.Mod), 1)
	}
	fetched := map[manifest.File]bool{}
	var done manifest.FileGroup
	next := groupOf(logs, buckets[0])
	for i := 0; i < len(buckets) && err == nil; i++ {
		g := next
		if next = (manifest.FileGroup{}); i+1 < len(buckets) {
			next = groupOf(logs, buckets[i+1])
		}
		var beside sync.WaitGroup
		beside.Go(func() {
			for _, b := range next.Blocks {
				if !fetched[b.File] {
					fetched[b.File] = true
					o.eng.Store.Prefetch(o.table.ID, b.File)
				}
			}
			for _, b := range done.Blocks {
				if readers[b.File]--; readers[b.File] == 0 && b.File.Kind == manifest.Log {
					o.remove(b.File)
				}
			}
		})
		bases, err = o.foldBucket(ctx, bases, s, g)
		beside.Wait()
		done = g
	}
	return bases, err
}

// groupOf returns the file group that some blocks would make in a bucket.
func groupOf(blocks []manifest.Block, bucket manifest.Bucket) manifest.FileGroup {
	g := manifest.FileGroup{Bucket: bucket}
	for i, b := range blocks {
		if b.Bucket.Overlaps(bucket) {
			b.Mixed, b.Bucket, b.Seq, b.Until = !bucket.Contains(b.Bucket), bucket, i, manifest.Forever
			g = g.With(b)
		}
	}
	return g
}

// foldBucket appends the block of a group's base file to blocks, unless the group has no rows.
func (o *output) foldBucket(ctx context.Context, blocks []manifest.Block, s *schema.Schema, g manifest.FileGroup) ([]manifest.Block, error) {
	if len(g.Blocks) == 1 && g.Blocks[0].File.Kind == manifest.Parquet && !g.Blocks[0].Mixed {
		return append(blocks, g.Blocks[0]), nil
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
		return blocks, nil
	}
	file, err := o.complete(f)
	return append(blocks, manifest.Block{File: file, Rows: f.Rows(), Bytes: file.Size, Bucket: g.Bucket, Unique: true}), err
}
