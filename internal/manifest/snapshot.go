package manifest

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"sort"

	"github.com/tidwall/btree"

	"github.com/tarnlake/tarn/internal/schema"
)

// Snapshot is a table at one commit.
type Snapshot struct {
	Table  *Table // the newest state when the snapshot was taken
	Commit int64
	// Retired has, by partition, the blocks that are no longer in Table but whose Until is above the oldest
	// commit that the snapshot was taken for. Blocks that a merged log block replaced are not among them.
	// SetRetired puts them in order.
	Retired map[string][]Block

	staged *btree.Map[string, []FileGroup] // the partitions that a transaction has changed, in place of the table's
}

// SetRetired sets s.Retired. A fold or an overwrite retires all of a keyed file group up to a commit, so the blocks of
// one bucket with one Until are a file group as it once was. They are put side by side and chained, which lets Groups
// find that file group at any commit without sorting or copying it.
func (s *Snapshot) SetRetired(retired []Retired) {
	s.Retired = map[string][]Block{}
	for _, r := range retired {
		s.Retired[r.Partition] = append(s.Retired[r.Partition], r.Block)
	}
	if s.Table.Index == NoIndex {
		return
	}
	servesNone := func(b *Block) int64 { return min(max(b.First-b.Until+1, 0), 1) }
	for _, blocks := range s.Retired {
		slices.SortStableFunc(blocks, func(a, b Block) int {
			return cmp.Or(cmp.Compare(a.Until, b.Until), compareBuckets(a.Bucket, b.Bucket), cmp.Compare(servesNone(&a), servesNone(&b)), compareBlocks(a, b))
		})
		for g := range retiredFileGroups(blocks) {
			FileGroup{g.Bucket, g.Blocks[:0]}.With(g.Blocks...)
		}
	}
}

// retiredFileGroups yields the file groups in a keyed partition's retired blocks.
func retiredFileGroups(blocks []Block) iter.Seq[FileGroup] {
	return func(yield func(FileGroup) bool) {
		for len(blocks) > 0 {
			first := &blocks[0]
			n := sort.Search(len(blocks), func(i int) bool { return blocks[i].Until != first.Until || blocks[i].Bucket != first.Bucket })
			if !yield(FileGroup{first.Bucket, blocks[:n:n]}) {
				return
			}
			blocks = blocks[n:]
		}
	}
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
	others := slices.Sorted(maps.Keys(s.Retired))
	if s.staged != nil {
		others = slices.Collect(union(slices.Values(s.staged.Keys()), others))
	}
	return union(func(yield func(string) bool) {
		s.Table.Partitions()(func(partition string, _ []FileGroup) bool { return yield(partition) })
	}, others)
}

// Groups returns a partition's file groups. A key that none of their buckets holds has no row.
func (s Snapshot) Groups(partition string) []FileGroup {
	if s.staged != nil {
		if fileGroups, ok := s.staged.Get(partition); ok {
			return fileGroups
		}
	}
	current := s.Table.Groups(partition)
	if s.Commit == s.Table.Commit {
		return current
	}
	if s.Table.Index == NoIndex {
		var blocks []Block
		for _, g := range append([]FileGroup{{Blocks: s.Retired[partition]}}, current...) {
			for i := range g.Blocks {
				if g.Blocks[i].Serves(s.Commit) {
					blocks = append(blocks, g.Blocks[i])
				}
			}
		}
		return regroup(blocks)
	}
	var fileGroups []FileGroup
	add := func(g FileGroup) {
		// A keyed file group's blocks ascend by First, so those that serve are a prefix, whose Chain holds.
		if len(g.Blocks) > 0 && g.Blocks[0].Serves(s.Commit) {
			n := sort.Search(len(g.Blocks), func(i int) bool { return g.Blocks[i].First > s.Commit })
			fileGroups = append(fileGroups, FileGroup{g.Bucket, g.Blocks[:n:n]})
		}
	}
	for _, g := range current {
		add(g)
	}
	for g := range retiredFileGroups(s.Retired[partition]) {
		add(g)
	}
	return fileGroups
}

// Written returns the blocks of a partition that may hold changes of the snapshot's commit, by bucket.
func (s Snapshot) Written(partition string) []FileGroup {
	var blocks []Block
	retired := s.Retired[partition]
	for i := range retired {
		if retired[i].Wrote(s.Commit) {
			blocks = append(blocks, retired[i])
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
