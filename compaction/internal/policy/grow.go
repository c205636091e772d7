package policy

import (
	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/internal/manifest"
)

const (
	// minBucketRows ends the growth of a bucket that a few huge rows keep over its size.
	minBucketRows = 4
	// maxChildren bounds the files that one fold has open. A bucket that needs more grows again.
	maxChildren = 32
)

// CanDouble reports whether a bucket's children would be within the limit on buckets.
func CanDouble(b manifest.Bucket) bool { return 2*int(b.Mod) <= limit.Buckets }

// MayGrow reports whether a file group is big enough for its live rows to be worth counting for Children.
func MayGrow(t *manifest.Table, g manifest.FileGroup) bool {
	return t.Index == manifest.ExtensibleIndex && bytesOf(g.Blocks) > t.Settings.BucketSize
}

// Children returns the buckets into which a file group with so many live rows is folded: its own, or as many
// levels below as bring each under bucket-size. Child i holds the hashes with hash/Mod%len == i.
func Children(t *manifest.Table, g manifest.FileGroup, liveRows int) []manifest.Bucket {
	n := 1
	if t.Index == manifest.ExtensibleIndex {
		size := rowBytes(g, liveRows) * float64(liveRows)
		for size > float64(n)*float64(t.Settings.BucketSize) && liveRows >= 2*n*minBucketRows &&
			n < maxChildren && 2*n*int(g.Bucket.Mod) <= limit.Buckets {
			n *= 2
		}
	}
	children := make([]manifest.Bucket, n)
	for i := range children {
		children[i] = manifest.Bucket{Mod: g.Bucket.Mod * uint32(n), Rem: g.Bucket.Rem + g.Bucket.Mod*uint32(i)}
	}
	return children
}

// rowBytes estimates the size of a row in a base file: from the Parquet blocks if they are a fair sample.
func rowBytes(g manifest.FileGroup, liveRows int) float64 {
	var all, parquet struct{ bytes, rows float64 }
	for i := range g.Blocks {
		b := &g.Blocks[i]
		if b.Deletes == b.Rows {
			continue
		}
		all.bytes, all.rows = all.bytes+float64(b.Bytes), all.rows+float64(b.Rows-b.Deletes)
		if b.File.Kind == manifest.Parquet {
			parquet.bytes, parquet.rows = parquet.bytes+float64(b.Bytes), parquet.rows+float64(b.Rows)
		}
	}
	if parquet.rows > float64(liveRows)/8 {
		return parquet.bytes / parquet.rows
	}
	return all.bytes / max(all.rows, 1)
}
