package manifest

import (
	"iter"
	"maps"
	"math"
	"slices"
)

// Conversion is the part of a commit that converts columns. It replaces all blocks of the table, and those of its prepared
// epochs, by ones that have the new types. The commit's own Parts then follow.
type Conversion struct {
	// Began is the commit that was converted. If it is no longer the newest, or the prepared epochs are others, the outcome
	// is Stale. Maintenance makes no difference.
	Began int64 `cbor:"Began"`
	// State has the table's rows and tombstones, as a fold writes them.
	State []PartitionState `cbor:"State,omitzero"`
	// Folded is what a transaction wrote before it converted, which State includes. It is kept only for reading the commit's
	// changes. In a table with a key it has the old types, since only its keys are read.
	Folded   []Part           `cbor:"Folded,omitzero"`
	Prepared []ConvertedEpoch `cbor:"Prepared,omitzero"`
	// Hold, if set, keeps other commits waiting after a Stale outcome, as that of a transaction does.
	Hold *Transaction `cbor:"Hold,omitzero"`
}

// PartitionState is all file groups of a partition.
type PartitionState struct {
	Partition  string      `cbor:"Partition"`
	FileGroups []FileGroup `cbor:"FileGroups"`
}

// ConvertedEpoch has the new parts of a prepared epoch.
type ConvertedEpoch struct {
	Stream string `cbor:"Stream"`
	Epoch  int64  `cbor:"Epoch"`
	Was    FileID `cbor:"Was"` // see Changes.FirstFile
	Parts  []Part `cbor:"Parts"`
}

// FirstFile tells one set of changes from another. It is zero if they have no block.
func (c *Changes) FirstFile() FileID {
	for b := range BlocksOf(c.Parts) {
		return b.File.ID
	}
	return FileID{}
}

// BlocksOf yields every block of some parts.
func BlocksOf(parts []Part) iter.Seq[*Block] {
	return func(yield func(*Block) bool) {
		for _, part := range parts {
			for i := range part.Blocks {
				if !yield(&part.Blocks[i]) {
					return
				}
			}
		}
	}
}

// Parts returns all blocks of the conversion, if there is one.
func (c *Conversion) Parts() []Part {
	if c == nil {
		return nil
	}
	parts := slices.Clone(c.Folded)
	for _, p := range c.State {
		for _, g := range p.FileGroups {
			parts = append(parts, Part{Partition: p.Partition, Blocks: g.Blocks})
		}
	}
	for _, e := range c.Prepared {
		parts = append(parts, e.Parts...)
	}
	return parts
}

// Covers reports whether the conversion is of all that t holds.
func (c *Conversion) Covers(t *Table) bool {
	prepared := 0
	for name, s := range t.Streams {
		for _, p := range s.Prepared {
			if c.partsOf(name, p) != nil {
				prepared++
			} else if p.FirstFile() != (FileID{}) {
				return false
			}
		}
	}
	return c.Began == t.Commit && prepared == len(c.Prepared)
}

func (c *Conversion) partsOf(stream string, p Prepared) []Part {
	for _, e := range c.Prepared {
		if e.Stream == stream && e.Epoch == *p.Epoch && e.Was == p.FirstFile() {
			return e.Parts
		}
	}
	return nil
}

// foldedAt returns the file groups as the state at a commit. mark completes each block.
func (p PartitionState) foldedAt(commit int64, mark func(*Block)) []FileGroup {
	fileGroups := make([]FileGroup, len(p.FileGroups))
	for i, g := range p.FileGroups {
		fileGroups[i].Bucket = g.Bucket
		for seq, b := range g.Blocks {
			b.Bucket, b.Folded, b.First, b.Last, b.Seq, b.Until = g.Bucket, true, commit, commit, seq, Forever
			mark(&b)
			fileGroups[i] = fileGroups[i].With(b)
		}
	}
	return fileGroups
}

// Converted returns the snapshot with a conversion's state in place of its blocks. It is like Stage.
func (s Snapshot) Converted(c *Conversion) Snapshot {
	s = s.Clear(func(string) bool { return true })
	for _, p := range c.State {
		s.staged.Set(p.Partition, p.foldedAt(s.Commit, func(b *Block) { b.Staged = true }))
	}
	return s
}

// AllGroups is Groups, but has a file group for every bucket, even those that had no blocks at the snapshot's commit.
func (s Snapshot) AllGroups(partition string) []FileGroup {
	return s.Stage(nil).layout(Part{Partition: partition})
}

// convert applies all of a conversion but its Folded.
func (a *applier) convert(c *Conversion) {
	var old []string
	for partition := range a.Partitions() {
		old = append(old, partition)
	}
	for _, partition := range old {
		a.clear(partition, false)
	}
	for _, p := range c.State {
		fileGroups := p.foldedAt(a.Commit, func(b *Block) { b.Born = a.Version })
		a.count(fileGroups, 1)
		a.SetGroups(p.Partition, fileGroups)
	}
	for _, name := range slices.Sorted(maps.Keys(a.Streams)) {
		s := a.Streams[name]
		s.Prepared = slices.Clone(s.Prepared)
		for i := range s.Prepared {
			if parts := c.partsOf(name, s.Prepared[i]); parts != nil {
				a.replaceParts(&s.Prepared[i].Changes, parts)
				a.Streams = edited(a.Streams, map[string]*Stream{name: &s})
			}
		}
	}
}

// replaceParts gives a prepared epoch other parts, and releases the files that those do not name.
func (a *applier) replaceParts(c *Changes, parts []Part) {
	kept := map[FileID]bool{}
	for b := range BlocksOf(parts) {
		kept[b.File.ID] = true
	}
	for b := range BlocksOf(c.Parts) {
		if !kept[b.File.ID] {
			a.retire("", *b, 0)
		}
	}
	c.Parts = parts
}

// retireFolded retires the blocks that a commit wrote and its conversion has folded. They go to the buckets that its other blocks
// did, so that a key's changes are in one file group.
func (a *applier) retireFolded(parts []Part) {
	seq := math.MinInt32
	for _, part := range parts {
		fileGroups := a.layout(a.Groups(part.Partition), Part{})
		for i := range fileGroups {
			fileGroups[i].Blocks = nil
		}
		for _, b := range part.Blocks {
			b.First, b.Last, b.Seq, b.Time, b.Born = a.Commit, a.Commit, seq, a.Time, a.Version
			seq++
			join(fileGroups, b, func(member *Block) { a.retire(part.Partition, *member, a.Commit) })
		}
	}
}
