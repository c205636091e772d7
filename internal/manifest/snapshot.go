package manifest

import (
	"iter"
	"maps"
	"slices"

	"github.com/tarnlake/tarn/internal/schema"
)

// Snapshot is a table at one commit.
type Snapshot struct {
	Table  *Table // the newest state when the snapshot was taken
	Commit int64
	// Retired has, by partition, the blocks that are no longer in Table but whose Until is above the oldest
	// commit that the snapshot was taken for. Blocks that a merged log block replaced are not among them.
	Retired map[string][]Block
}

// At returns the same table at another commit, which must be one that the snapshot was taken for.
func (s Snapshot) At(commit int64) Snapshot {
	s.Commit = commit
	return s
}

// Schema returns the schema at the snapshot's commit.
func (s Snapshot) Schema() *schema.Schema { return s.Table.SchemaAt(s.Commit) }

// Partitions yields, in order, every partition that may have rows.
func (s Snapshot) Partitions() iter.Seq[string] {
	return func(yield func(string) bool) {
		retired := slices.Sorted(maps.Keys(s.Retired))
		for partition := range s.Table.Partitions() {
			for ; len(retired) > 0 && retired[0] <= partition; retired = retired[1:] {
				if retired[0] < partition && !yield(retired[0]) {
					return
				}
			}
			if !yield(partition) {
				return
			}
		}
		slices.Values(retired)(yield)
	}
}

// Groups returns a partition's file groups. A key that none of their buckets holds has no row.
func (s Snapshot) Groups(partition string) []FileGroup {
	current := s.Table.Groups(partition)
	if s.Commit == s.Table.Commit {
		return current
	}
	var fileGroups []FileGroup
	var retired []Block
	for _, b := range s.Retired[partition] {
		if b.Serves(s.Commit) {
			retired = append(retired, b)
		}
	}
	for _, g := range current {
		// A keyed file group's blocks ascend by First, so those that serve are a prefix, whose Chain holds.
		n := len(g.Blocks)
		for n > 0 && g.Blocks[n-1].First > s.Commit {
			n--
		}
		prefix := g.Blocks[:n:n]
		if len(retired) > 0 || s.Table.Index == NoIndex {
			for _, b := range prefix {
				if b.Serves(s.Commit) {
					retired = append(retired, b)
				}
			}
		} else if n > 0 {
			fileGroups = append(fileGroups, FileGroup{g.Bucket, prefix})
		}
	}
	return append(fileGroups, regroup(retired)...)
}

// Written returns the blocks of a partition that may hold changes of the snapshot's commit, by bucket.
func (s Snapshot) Written(partition string) []FileGroup {
	var blocks []Block
	for _, b := range s.Retired[partition] {
		if b.Wrote(s.Commit) {
			blocks = append(blocks, b)
		}
	}
	for _, g := range s.Table.Groups(partition) {
		for i := len(g.Blocks) - 1; i >= 0 && (g.Blocks[i].Folded || g.Blocks[i].Last >= s.Commit); i-- {
			if g.Blocks[i].Wrote(s.Commit) {
				blocks = append(blocks, g.Blocks[i])
			}
		}
	}
	return regroup(blocks)
}

func regroup(blocks []Block) []FileGroup {
	slices.SortStableFunc(blocks, compareBlocks)
	var fileGroups []FileGroup
	at := map[Bucket]int{}
	for _, b := range blocks {
		i, ok := at[b.Bucket]
		if !ok {
			i, at[b.Bucket] = len(fileGroups), len(fileGroups)
			fileGroups = append(fileGroups, FileGroup{Bucket: b.Bucket})
		}
		fileGroups[i] = fileGroups[i].With(b)
	}
	return fileGroups
}
