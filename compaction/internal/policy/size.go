package policy

import (
	"time"

	"github.com/tarnlake/tarn/internal/manifest"
)

// groupSize is a file group's size, as base and logs.
type groupSize struct {
	BaseBytes, LogBytes int64
	BaseRows            int // live ones: tombstones count only as bytes
	LogBlocks           int
	LogDeletes          int
}

// sizeOf measures a file group.
func sizeOf(t *manifest.Table, g manifest.FileGroup) groupSize {
	var size groupSize
	for i := range g.Blocks {
		b := &g.Blocks[i]
		if isBase(t, g, i) {
			size.BaseBytes += b.Bytes
			size.BaseRows += b.Rows - b.Deletes
		} else {
			size.LogBytes += b.Bytes
			size.LogDeletes += b.Deletes
			size.LogBlocks++
		}
	}
	return size
}

// isBase reports whether block i holds folded state, or is a Parquet run that serves as such.
func isBase(t *manifest.Table, g manifest.FileGroup, i int) bool {
	b := &g.Blocks[i]
	if t.Index == manifest.NoIndex {
		return b.File.Kind == manifest.Parquet && (b.Folded || b.Bytes >= smallBytes(t, groupSize{}))
	}
	return b.Folded || i == 0 && b.File.Kind == manifest.Parquet
}

// foldBytes is the size of logs at which a file group that is being written to is folded.
func foldBytes(t *manifest.Table, size groupSize) int64 {
	if t.Index == manifest.NoIndex {
		return t.Settings.BucketSize
	}
	least := int64(minFoldBytes)
	if t.Index == manifest.ExtensibleIndex { // only a fold can grow a bucket
		least = min(least, t.Settings.BucketSize)
	}
	return max(size.BaseBytes/2, least)
}

// Backlog says how far maintenance is behind on a file group. Past 1, writers are slowed down.
func Backlog(t *manifest.Table, g manifest.FileGroup) float64 {
	const leastBytes = 16 << 20 // any fold takes long enough for a writer to add a few MiB
	size := sizeOf(t, g)
	tolerated := max(foldBytes(t, size)*3/2, leastBytes)
	return max(float64(size.LogBytes)/float64(tolerated), float64(size.LogBlocks)/(2*maxLogBlocks))
}

// Delay is the pause before each commit for a backlog. It rises from zero with no step, so that writers
// settle at the rate that maintenance keeps up with, and it is capped, so that they are never blocked.
func Delay(backlog float64) time.Duration {
	const unit, most = 10 * time.Millisecond, 250 * time.Millisecond
	over := max(backlog-1, 0)
	return time.Duration(min(over*over*float64(unit), float64(most)))
}
