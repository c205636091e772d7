package policy

import (
	"iter"
	"slices"

	"github.com/tarnlake/tarn/internal/manifest"
)

const (
	fanIn = 16

	// MaxMergeBytes bounds one merged file, so that inline blocks never wait long for their own merge.
	MaxMergeBytes = 32 << 20

	// MaxInlineBytes is the size of a table's inline blocks at which all are moved to a file. It is well below the
	// lake's cap on them, past which each small commit costs a file.
	MaxInlineBytes = 1 << 20
)

// smallBytes is the size under which a block is worth merging. Larger ones are few by the time of the next
// fold, and merging them would only write them once more. A row counts as at least a byte, however it compresses.
func smallBytes(t *manifest.Table, size fileGroupSize) int64 {
	return max(foldBytes(t, size)/(maxLogBlocks/2), 64<<10)
}

func isInline(b manifest.Block) bool { return b.File.Kind == manifest.Inline }

// Inline reports whether a file group has inline blocks, and whether so many blocks have come since the first of them
// that they are due to be merged.
func Inline(g manifest.FileGroup) (some, due bool) {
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

// InlineMerges returns the merges that move all inline blocks of some partitions to files.
func InlineMerges(partitions iter.Seq2[string, []manifest.FileGroup]) []Plan {
	return Each(partitions, func(partition string, g manifest.FileGroup) []Plan { return mergesOf(partition, g, isInline) })
}

// InlineMergesIfDue is InlineMerges if the table's inline blocks are too large, or any file group's too many. It is
// all or none, because an inline file stays until the last of its blocks has gone. For a quiet table a smaller size
// is enough, or many such tables could fill the cap between them.
func InlineMergesIfDue(t *manifest.Table, partitions iter.Seq2[string, []manifest.FileGroup], quiet bool) []Plan {
	due := t.InlineBytes >= MaxInlineBytes || quiet && t.InlineBytes >= MaxInlineBytes/8
	for _, fileGroups := range partitions {
		due = due || slices.ContainsFunc(fileGroups, func(g manifest.FileGroup) bool {
			_, tooMany := Inline(g)
			return tooMany
		})
	}
	if !due {
		return nil
	}
	return InlineMerges(partitions)
}

// AllSmallBlockMerges is SmallBlockMerges for every file group of some partitions.
func AllSmallBlockMerges(t *manifest.Table, partitions iter.Seq2[string, []manifest.FileGroup], after int64) []Plan {
	return Each(partitions, func(partition string, g manifest.FileGroup) []Plan { return SmallBlockMerges(t, partition, g, after) })
}

// SmallBlockMerges returns the merges of a file group's small blocks that are in files, and from commits after the
// given one. Consecutive blocks are merged when there are fanIn of them and none is much larger than the rest, so a
// change is rewritten about once for each sixteenfold growth of its block.
func SmallBlockMerges(t *manifest.Table, partition string, g manifest.FileGroup, after int64) []Plan {
	if len(g.Blocks) < fanIn {
		return nil
	}
	small := smallBytes(t, sizeOf(t, g))
	mergeable := func(i int) bool {
		b := &g.Blocks[i]
		return b.Bytes < small && int64(b.Rows) < small && b.First > after && b.File.Kind != manifest.Inline && !isBase(t, g, i)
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

// SparseFileMerges returns the merges that empty the log files of which less than half is still in use, after folds
// of other file groups, if those waste enough space. Only blocks from commits after the given one are moved.
func SparseFileMerges(t *manifest.Table, after int64) []Plan {
	used := map[manifest.File]int64{}
	var total, wasted int64
	for _, fileGroups := range t.Partitions() {
		for _, g := range fileGroups {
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
	return Each(t.Partitions(), func(partition string, g manifest.FileGroup) []Plan {
		return mergesOf(partition, g, func(b manifest.Block) bool {
			_, sparse := used[b.File]
			return sparse && b.First > after
		})
	})
}

// mergesOf returns a merge for each longest range of consecutive blocks that pick accepts.
func mergesOf(partition string, g manifest.FileGroup, pick func(manifest.Block) bool) []Plan {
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
