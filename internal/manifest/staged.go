package manifest

import (
	"iter"
	"slices"

	"github.com/tidwall/btree"
)

// A transaction reads its own writes through a staged snapshot: its blocks follow the table's, as if they were of the
// snapshot's commit. Their Chain differs from any that they will have once they are committed.

// Clear returns the snapshot without the rows of some partitions. Like Stage, it leaves s as it is, but must not run beside
// another such call for s.
func (s Snapshot) Clear(named func(partition string) bool) Snapshot {
	next := s.Stage(nil)
	for partition := range s.Partitions() {
		if named(partition) {
			next.staged.Set(partition, nil)
		}
	}
	return next
}

// Stage returns the snapshot with more blocks after its own.
func (s Snapshot) Stage(parts []Part) Snapshot {
	if s.staged == nil {
		s.staged = new(btree.Map[string, []FileGroup])
	} else {
		s.staged = s.staged.Copy()
	}
	for _, part := range parts {
		if len(part.Blocks) == 0 {
			continue
		}
		fileGroups := s.layout(part)
		for _, b := range part.Blocks {
			b.First, b.Last, b.Until, b.Time, b.Staged = s.Commit, s.Commit, Forever, s.Table.Time, true
			join(fileGroups, b, func(*Block) {})
		}
		s.staged.Set(part.Partition, fileGroups)
	}
	return s
}

// layout returns a copy of the file groups that a part's blocks join, which shares no room to append in.
func (s Snapshot) layout(part Part) []FileGroup {
	fileGroups := slices.Clone(s.Groups(part.Partition))
	for i := range fileGroups {
		fileGroups[i].Blocks = slices.Clip(fileGroups[i].Blocks)
	}
	if _, whole := s.staged.Get(part.Partition); len(fileGroups) > 0 && !whole && s.Commit != s.Table.Commit {
		fileGroups = withMissingBuckets(fileGroups)
	}
	return s.Table.layout(fileGroups, part)
}

// withMissingBuckets adds to the file groups of an earlier commit those that had no blocks then, and puts all in order.
func withMissingBuckets(fileGroups []FileGroup) []FileGroup {
	present, divided := map[Bucket]bool{}, map[Bucket]bool{}
	for _, g := range fileGroups {
		present[g.Bucket] = true
		for mod := g.Bucket.Mod; mod%2 == 0; mod /= 2 {
			divided[Bucket{mod / 2, g.Bucket.Rem % (mod / 2)}] = true
		}
	}
	for open := Buckets(int(oddPart(fileGroups[0].Bucket.Mod))); len(open) > 0; open = open[1:] {
		if b := open[0]; divided[b] {
			children := b.Children()
			open = append(open, children[:]...)
		} else if !present[b] {
			fileGroups = append(fileGroups, FileGroup{Bucket: b})
		}
	}
	slices.SortFunc(fileGroups, func(a, b FileGroup) int { return compareBuckets(a.Bucket, b.Bucket) })
	return fileGroups
}

// union yields, in order and once each, the names of two sorted lists.
func union(many iter.Seq[string], more []string) iter.Seq[string] {
	return func(yield func(string) bool) {
		rest := more
		for name := range many {
			for ; len(rest) > 0 && rest[0] <= name; rest = rest[1:] {
				if rest[0] < name && !yield(rest[0]) {
					return
				}
			}
			if !yield(name) {
				return
			}
		}
		slices.Values(rest)(yield)
	}
}
