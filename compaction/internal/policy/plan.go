package policy

import (
	"cmp"
	"iter"
	"slices"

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
	for partition, groups := range partitions {
		for _, g := range groups {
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
func Restore(t *manifest.Table, partition string, g manifest.FileGroup) []Plan {
	if t.Index != manifest.NoIndex {
		return []Plan{{Fold, partition, g}}
	}
	var plans []Plan
	var start int
	var bytes int64
	for i := range g.Blocks {
		bytes += g.Blocks[i].Bytes
		if bytes >= t.Settings.BucketSize/2 || i == len(g.Blocks)-1 {
			plans = append(plans, planFor(Fold, partition, g, g.Blocks[start:i+1]))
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
	groups := t.Groups(p.Partition)
	at, _ := slices.BinarySearchFunc(groups, p.Inputs.Bucket, func(g manifest.FileGroup, b manifest.Bucket) int {
		return cmp.Or(cmp.Compare(g.Bucket.Mod, b.Mod), cmp.Compare(g.Bucket.Rem, b.Rem))
	})
	g := groups[at]
	if n := len(Foldable(g).Blocks); n < len(g.Blocks) {
		return g.Blocks[n].First - 1, g.Blocks[n].Time
	}
	return t.Commit, now
}
