package policy

import (
	"iter"
	"slices"

	"github.com/tarnlake/tarn/internal/manifest"
)

const (
	fanIn = 16

	// MaxMergeBytes bounds one merged file, so that merging is never long away from the inline blocks.
	MaxMergeBytes = 32 << 20

	// DrainBytes is the size of a table's inline blocks at which all are moved to a file: early enough to be
	// done before the lake's cap, past which each small commit costs a file.
	DrainBytes = 1 << 20
)

// smallBytes is the size under which a block is worth merging. Larger ones are few by the time of the next
// fold, and merging them would only write them once more.
func smallBytes(t *manifest.Table, w Weight) int64 {
	return max(foldBytes(t, w)/(maxLogBlocks/2), 64<<10)
}

func isInline(b manifest.Block) bool { return b.File.Kind == manifest.Inline }

// Inline reports whether a group has inline blocks, and whether so many blocks have come since the first of
// them that they are due to be merged.
func Inline(g manifest.FileGroup) (some, crowded bool) {
	first := firstInline(g)
	return first < len(g.Blocks), len(g.Blocks)-first >= fanIn
}

func firstInline(g manifest.FileGroup) int {
	first := 0
	for first < len(g.Blocks) && g.Blocks[first].File.Kind != manifest.Inline {
		first++
	}
	return first
}

// Drain returns the merges that move all inline blocks of some partitions to files.
func Drain(partitions iter.Seq2[string, []manifest.FileGroup]) []Plan {
	var plans []Plan
	for partition, groups := range partitions {
		for _, g := range groups {
			plans = append(plans, runs(partition, g, isInline)...)
		}
	}
	return plans
}

// DrainIfDue is Drain if the table's inline blocks are too large or any group's too many. It is all or none,
// because an inline file stays until the last of its blocks has gone. In a lull less is enough, or many
// quiet tables could fill the cap between them.
func DrainIfDue(t *manifest.Table, partitions iter.Seq2[string, []manifest.FileGroup], lull bool) []Plan {
	due := t.InlineBytes >= DrainBytes || lull && t.InlineBytes >= DrainBytes/8
	for _, groups := range partitions {
		due = due || slices.ContainsFunc(groups, func(g manifest.FileGroup) bool {
			_, crowded := Inline(g)
			return crowded
		})
	}
	if !due {
		return nil
	}
	return Drain(partitions)
}

// Tiers returns the merges of a group's small blocks that are in files, and from commits after floor. A run
// is merged when it has fanIn blocks and none dominates, so a change is rewritten about once for each
// sixteenfold growth of its block.
func Tiers(t *manifest.Table, partition string, g manifest.FileGroup, floor int64) []Plan {
	if len(g.Blocks) < fanIn {
		return nil
	}
	small := smallBytes(t, Weigh(t, g))
	mergeable := func(i int) bool {
		b := &g.Blocks[i]
		return b.Bytes < small && b.First > floor && b.File.Kind != manifest.Inline && !isBase(t, g, i)
	}
	var plans []Plan
	for end := len(g.Blocks); end >= fanIn; {
		var sum, largest int64
		start, from := end, end // the longest run that is due, and how far the search went
		for from > 0 && mergeable(from-1) && sum < MaxMergeBytes {
			from--
			sum, largest = sum+g.Blocks[from].Bytes, max(largest, g.Blocks[from].Bytes)
			if n := end - from; n >= fanIn && sum >= largest*fanIn/2 || n >= 4*fanIn {
				start = from
			}
		}
		if start < end {
			plans = append(plans, planFor(Merge, partition, g, g.Blocks[start:end]))
		}
		end = min(from, end-1)
	}
	return plans
}

// Sparse returns the merges that empty log files of which other groups' folds have left under half in use,
// if the table wastes enough on them. Only blocks from commits after floor are moved.
func Sparse(t *manifest.Table, floor int64) []Plan {
	used := map[manifest.File]int64{}
	var total, wasted int64
	for _, groups := range t.Partitions() {
		for _, g := range groups {
			for i := range g.Blocks {
				b := &g.Blocks[i]
				total += b.Bytes
				if b.File.Kind == manifest.Log && !b.Folded {
					used[b.File] += b.Bytes
				}
			}
		}
	}
	for f, n := range used {
		if 2*n < f.Size {
			wasted += f.Size - n
		} else {
			delete(used, f)
		}
	}
	if wasted < max(total/16, minQuietBytes) {
		return nil
	}
	var plans []Plan
	for partition, groups := range t.Partitions() {
		for _, g := range groups {
			plans = append(plans, runs(partition, g, func(b manifest.Block) bool {
				_, sparse := used[b.File]
				return sparse && b.First > floor
			})...)
		}
	}
	return plans
}

// runs returns a merge for each longest run of picked blocks.
func runs(partition string, g manifest.FileGroup, pick func(manifest.Block) bool) []Plan {
	var plans []Plan
	for rest := g.Blocks; ; {
		start := slices.IndexFunc(rest, pick)
		if start < 0 {
			return plans
		}
		end := start + 1
		for end < len(rest) && pick(rest[end]) {
			end++
		}
		plans = append(plans, planFor(Merge, partition, g, rest[start:end]))
		rest = rest[end:]
	}
}
