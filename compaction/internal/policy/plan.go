package policy

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/tarnlake/tarn/internal/manifest"
)

// Kind is what a plan does with its inputs.
type Kind uint8

// The kinds of plan.
const (
	Merge  Kind = iota + 1 // copy a run of log blocks into one, keeping every change
	Fold                   // replace the inputs by their state; a bucket that is too big grows on the way
	Double                 // Fold into the bucket's two children, whatever its size
	Index                  // build bloom filters for one Parquet block
)

// Plan is one piece of maintenance, on some blocks of one file group.
type Plan struct {
	Kind      Kind
	Partition string
	Inputs    manifest.FileGroup
}

// Bytes returns the size of the plan's inputs.
func (p Plan) Bytes() int64 { return bytesOf(p.Inputs.Blocks) }

func planFor(kind Kind, partition string, g manifest.FileGroup, blocks []manifest.Block) Plan {
	return Plan{kind, partition, manifest.FileGroup{Bucket: g.Bucket}.With(blocks...)}
}

func bytesOf(blocks []manifest.Block) (n int64) {
	for i := range blocks {
		n += blocks[i].Bytes
	}
	return n
}

// Batches cuts plans into runs of at most so many, each ending with the plan that brings it to so many bytes.
func Batches(plans []Plan, bytes int64, count int) iter.Seq[[]Plan] {
	return func(yield func([]Plan) bool) {
		for rest := plans; len(rest) > 0; {
			n := 0
			for sum := int64(0); n < min(len(rest), count) && sum < bytes; n++ {
				sum += rest[n].Bytes()
			}
			if !yield(rest[:n]) {
				return
			}
			rest = rest[n:]
		}
	}
}

// Each collects the plans that plan gives for each file group of some partitions.
func Each(partitions iter.Seq2[string, []manifest.FileGroup], plan func(string, manifest.FileGroup) []Plan) (plans []Plan) {
	for partition, fileGroups := range partitions {
		for _, g := range fileGroups {
			plans = append(plans, plan(partition, g)...)
		}
	}
	return plans
}

// WorstFirst orders plans by how far behind their inputs are.
func WorstFirst(t *manifest.Table, plans []Plan) {
	slices.SortStableFunc(plans, func(a, b Plan) int {
		return cmp.Compare(Backlog(t, b.Inputs), Backlog(t, a.Inputs))
	})
}

// Restore returns the folds that together rewrite a whole file group.
func Restore(t *manifest.Table, g manifest.FileGroup) []Plan {
	if t.Index != manifest.NoIndex {
		return []Plan{{Kind: Fold, Inputs: g}}
	}
	var plans []Plan
	var start int
	var bytes int64
	for i := range g.Blocks {
		bytes += g.Blocks[i].Bytes
		if bytes >= t.Settings.BucketSize/2 || i == len(g.Blocks)-1 {
			plans = append(plans, planFor(Fold, "", g, g.Blocks[start:i+1]))
			start, bytes = i+1, 0
		}
	}
	return plans
}

// Foldable returns the part of a file group that a fold may take: up to the commit of its first inline block.
// A fold's inputs are kept for as long as history is, and inline ones would fill the timeline's cap that long.
func Foldable(g manifest.FileGroup) manifest.FileGroup {
	n := firstInline(g)
	for n > 0 && n < len(g.Blocks) && g.Blocks[n-1].Last >= g.Blocks[n].First {
		n--
	}
	return manifest.FileGroup{Bucket: g.Bucket, Blocks: g.Blocks[:n:n]}
}

// FoldPoint returns the commit at which a plan on a Foldable part folds, and the time as of which tombstones may
// expire. That is the time of the first change that the fold leaves out, because a tombstone that had not expired
// then must still be able to reject that change.
func FoldPoint(t *manifest.Table, p Plan, now int64) (commit, asOf int64) {
	fileGroups := t.Groups(p.Partition)
	at, _ := slices.BinarySearchFunc(fileGroups, p.Inputs.Bucket, func(g manifest.FileGroup, b manifest.Bucket) int {
		return cmp.Or(cmp.Compare(g.Bucket.Mod, b.Mod), cmp.Compare(g.Bucket.Rem, b.Rem))
	})
	g := fileGroups[at]
	if n := len(Foldable(g).Blocks); n < len(g.Blocks) {
		return g.Blocks[n].First - 1, g.Blocks[n].Time
	}
	return t.Commit, now
}

// fileGroupSize is a file group's size, as base and logs.
type fileGroupSize struct {
	BaseBytes, LogBytes int64
	BaseRows            int // live ones: tombstones count only as bytes
	LogBlocks           int
	LogRows, LogDeletes int
	Keys                int // about the least that it has, live or not: those of its base, or of its largest block without a repeated key
}

// sizeOf measures a file group.
func sizeOf(t *manifest.Table, g manifest.FileGroup) fileGroupSize {
	var size fileGroupSize
	for i := range g.Blocks {
		b := &g.Blocks[i]
		if b.Folded && b.Deletes == 0 { // the files of a base share no key
			size.Keys = max(size.Keys, size.BaseRows+b.Rows)
		} else if b.Unique || b.Folded {
			size.Keys = max(size.Keys, b.Rows)
		}
		if isBase(t, g, i) {
			size.BaseBytes += b.Bytes
			size.BaseRows += b.Rows - b.Deletes
		} else {
			size.LogBytes += b.Bytes
			size.LogRows += b.Rows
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
		return b.File.Kind == manifest.Parquet && (b.Folded || b.Bytes >= smallBytes(t, fileGroupSize{}))
	}
	return b.Folded || i == 0 && b.File.Kind == manifest.Parquet
}

// foldBytes is the size of logs at which a file group that is being written to is folded.
func foldBytes(t *manifest.Table, size fileGroupSize) int64 {
	if t.Index == manifest.NoIndex {
		return t.Settings.BucketSize
	}
	least := int64(minFoldBytes)
	if t.Index == manifest.ExtensibleIndex { // only a fold can grow a bucket
		least = min(least, t.Settings.BucketSize)
	}
	return max(size.BaseBytes/2, least)
}

// foldRows is the number of changes in the logs at which a keyed file group that is being written to is folded, however
// few bytes they take. A scan folds them all, so beyond a million they may only be a few for each key.
func foldRows(size fileGroupSize) int {
	return max(min(busyChangesPerKey*size.Keys, 1<<20), quietChangesPerKey*size.Keys, minBusyChanges)
}

// Backlog says how far maintenance is behind on a file group. Past 1, writers are slowed down.
func Backlog(t *manifest.Table, g manifest.FileGroup) float64 {
	const leastBytes, leastRows = 16 << 20, 4 << 20 // any fold takes long enough for a writer to add a few MiB
	size := sizeOf(t, g)
	tolerated := max(foldBytes(t, size)*3/2, leastBytes)
	backlog := max(float64(size.LogBytes)/float64(tolerated), float64(size.LogBlocks)/(2*maxLogBlocks))
	if t.Index == manifest.NoIndex {
		return backlog
	}
	return max(backlog, float64(size.LogRows)/float64(max(foldRows(size)*3/2, leastRows)))
}

// Delay is the pause before each commit for a backlog. It rises from zero with no step, so that writers
// settle at the rate that maintenance keeps up with, and it is capped, so that they are never blocked.
func Delay(backlog float64) time.Duration {
	const unit, most = 10 * time.Millisecond, 250 * time.Millisecond
	over := max(backlog-1, 0)
	return time.Duration(min(over*over*float64(unit), float64(most)))
}
