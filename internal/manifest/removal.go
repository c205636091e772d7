package manifest

import (
	"slices"

	"github.com/tarnlake/tarn/internal/fault"
)

// Removal deletes rows from a table without a key, by replacing the blocks that hold them.
type Removal struct {
	Partition string    `cbor:"Partition"`
	Inputs    []BlockID `cbor:"Inputs"`
	// ReadAt is the commit at which the inputs were read. One that also has rows of a later commit cannot be replaced.
	ReadAt int64 `cbor:"ReadAt"`
	// Kept has the inputs' rows that stay. Deleted has the others, for reading the commit's changes. With no Deleted, all rows
	// of the inputs go, and those serve in its place.
	Kept    []Block `cbor:"Kept,omitzero"`
	Deleted []Block `cbor:"Deleted,omitzero"`
}

// RemovalParts returns the new blocks of some removals.
func RemovalParts(removals []Removal) (parts []Part) {
	for _, r := range removals {
		parts = append(parts, Part{Partition: r.Partition, Blocks: slices.Concat(r.Kept, r.Deleted)})
	}
	return parts
}

// Overtaken reports, for each of some removals, whether the table no longer has its inputs as they were read.
func (t *Table) Overtaken(removals []Removal) []bool {
	lasts := map[string]map[BlockID]int64{}
	overtaken := make([]bool, len(removals))
	for i, r := range removals {
		if lasts[r.Partition] == nil {
			lasts[r.Partition] = map[BlockID]int64{}
			for _, b := range keylessBlocks(t.Groups(r.Partition)) {
				lasts[r.Partition][b.ID()] = b.Last
			}
		}
		overtaken[i] = slices.ContainsFunc(r.Inputs, func(id BlockID) bool {
			last, ok := lasts[r.Partition][id]
			return !ok || last > r.ReadAt
		})
	}
	return overtaken
}

// keylessBlocks returns the blocks of a partition of a table without a key, which has at most one file group.
func keylessBlocks(fileGroups []FileGroup) []Block {
	if len(fileGroups) == 0 {
		return nil
	}
	return fileGroups[0].Blocks
}

// Blocks returns the blocks of a partition of a table without a key.
func (s Snapshot) Blocks(partition string) []Block { return keylessBlocks(s.Groups(partition)) }

// remove applies a commit's removals.
func (a *applier) remove(removals []Removal) error {
	if len(removals) == 0 {
		return nil
	}
	if a.Index != NoIndex || slices.Contains(a.Overtaken(removals), true) {
		return fault.Conflictf("table %q: its blocks are not as a delete expects", a.Name)
	}
	a.LastRemoval = a.Commit
	for _, partition := range RemovalPartitions(removals) {
		a.removeFrom(partition, removals)
	}
	return nil
}

// RemovalPartitions returns the partitions of some removals, sorted.
func RemovalPartitions(removals []Removal) (partitions []string) {
	for _, r := range removals {
		partitions = append(partitions, r.Partition)
	}
	slices.Sort(partitions)
	return slices.Compact(partitions)
}

// removeFrom applies the removals of one partition. Their new blocks count as folded, since the commit did not write those rows.
func (a *applier) removeFrom(partition string, removals []Removal) {
	folded := func(b Block, seq int) Block {
		b.Bucket, b.Folded, b.First, b.Last, b.Seq, b.Until, b.Time, b.Born = Whole, true, a.Commit, a.Commit, seq, Forever, a.Time, a.Version
		return b
	}
	var blocks []Block
	whole := map[BlockID]bool{} // for each input, whether all its rows go
	for _, r := range removals {
		if r.Partition != partition {
			continue
		}
		for _, id := range r.Inputs {
			whole[id] = len(r.Deleted) == 0
		}
		for _, b := range r.Kept {
			blocks = append(blocks, folded(b, len(blocks)))
		}
		for _, b := range r.Deleted {
			b.Deleted = true
			a.retire(partition, folded(b, 0), a.Commit)
		}
	}
	old := a.Groups(partition)
	for _, b := range keylessBlocks(old) {
		var input bool
		if b.Deleted, input = whole[b.ID()]; input {
			a.retire(partition, b, a.Commit)
		} else {
			blocks = append(blocks, b)
		}
	}
	slices.SortStableFunc(blocks, compareBlocks)
	var made []FileGroup
	if len(blocks) > 0 {
		made = append(made, FileGroup{Bucket: Whole}.With(blocks...))
	}
	a.count(old, -1)
	a.count(made, 1)
	a.SetGroups(partition, made)
}

// Deleted returns the blocks whose rows the snapshot's commit deleted from a partition of a table without a key.
func (s Snapshot) Deleted(partition string) FileGroup {
	g := FileGroup{Bucket: Whole}
	for _, b := range s.Retired[partition] {
		if b.Deleted && b.Until == s.Commit {
			g = g.With(b)
		}
	}
	return g
}

// Without returns the snapshot of a table without a key, less some blocks of a partition. It is like Stage.
func (s Snapshot) Without(partition string, gone map[BlockID]bool) Snapshot {
	blocks := slices.DeleteFunc(slices.Clone(s.Blocks(partition)), func(b Block) bool { return gone[b.ID()] })
	s = s.Stage(nil)
	s.staged.Set(partition, []FileGroup{FileGroup{Bucket: Whole}.With(blocks...)})
	return s
}
