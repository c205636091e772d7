package manifest

import (
	"cmp"
	"slices"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/internal/schema"
)

// commit applies the part of an edit that takes a commit number.
func (a *applier) commit(e *Edit) error {
	c := e.Commit
	if c.Number != a.Commit+1 {
		return fault.Corruptf("table %q: commit %d does not follow commit %d", a.Name, c.Number, a.Commit)
	}
	if err := cmp.Or(a.CheckParts(e.Parts), a.CheckParts(e.Conversion.Parts()), a.CheckParts(RemovalParts(e.Removals))); err != nil {
		return err
	}
	a.Commit, a.Time = c.Number, c.Time
	if e.Schema != nil {
		a.alter(*e.Schema)
	}
	if c.Kind == EraseCommit {
		a.LastErase = c.Number
	}
	if err := a.remove(e.Removals); err != nil {
		return err
	}
	for _, partition := range c.Cleared {
		_, refilled := slices.BinarySearch(c.Partitions, partition)
		a.clear(partition, refilled)
	}
	if e.Conversion != nil {
		a.convert(e.Conversion)
	}
	seq := 0
	for _, part := range e.Parts {
		if len(part.Blocks) == 0 {
			continue
		}
		fileGroups := a.layout(a.Groups(part.Partition), part)
		for _, b := range part.Blocks {
			b.First, b.Last, b.Seq, b.Until, b.Time, b.Born = c.Number, c.Number, seq, Forever, c.Time, a.Version
			b.Folded = false
			seq++
			join(fileGroups, b, func(member *Block) { a.countBlock(member, 1) })
		}
		a.SetGroups(part.Partition, fileGroups)
	}
	if e.Conversion != nil {
		a.retireFolded(e.Conversion.Folded)
	}
	return nil
}

// CheckParts refuses blocks that could never join the table.
func (t *Table) CheckParts(parts []Part) error {
	for _, part := range parts {
		for i := range part.Blocks {
			b := &part.Blocks[i]
			if !b.Bucket.valid(t.Buckets) || b.File.Kind < Parquet || b.File.Kind > Inline || b.Start < 0 || b.Rows < 0 {
				return fault.Invalidf("table %q: the block of file %s in bucket %d of %d does not fit the table",
					t.Name, b.File.Name(), b.Bucket.Rem, b.Bucket.Mod)
			}
		}
	}
	return nil
}

func (a *applier) alter(s schema.Schema) {
	s.Since = a.Commit
	a.Schemas = append(slices.Clip(a.Schemas), &s)
	a.Settings = a.Settings.Within(&s)
}

// clear retires a partition's blocks. One that is refilled keeps its buckets, which its writer routed by.
func (a *applier) clear(partition string, refilled bool) {
	var emptied []FileGroup
	fileGroups := a.Groups(partition)
	a.count(fileGroups, -1)
	for _, g := range fileGroups {
		for _, b := range g.Blocks {
			a.retire(partition, b, a.Commit)
		}
		if refilled {
			emptied = append(emptied, FileGroup{Bucket: g.Bucket})
		}
	}
	a.SetGroups(partition, emptied)
}

// layout returns a copy of the file groups that a part's blocks join, given those that its partition has.
func (t *Table) layout(fileGroups []FileGroup, part Part) []FileGroup {
	n := t.Buckets
	chosen := t.Index == ExtensibleIndex && part.Buckets >= n && part.Buckets <= limit.Buckets &&
		oddPart(uint32(part.Buckets)) == oddPart(uint32(n))
	if chosen {
		n = part.Buckets
	}
	if len(fileGroups) > 0 && (!chosen || slices.ContainsFunc(fileGroups, func(g FileGroup) bool { return len(g.Blocks) > 0 })) {
		return slices.Clone(fileGroups)
	}
	fileGroups = make([]FileGroup, n)
	for i := range fileGroups {
		fileGroups[i].Bucket = Bucket{uint32(n), uint32(i)}
	}
	return fileGroups
}

// join adds a block to every file group that it overlaps, and calls joined with it as a member of each.
func join(fileGroups []FileGroup, b Block, joined func(*Block)) {
	if at, ok := findFileGroup(fileGroups, b.Bucket); ok {
		fileGroups = fileGroups[at : at+1]
	}
	for i, g := range fileGroups {
		if g.Bucket.Overlaps(b.Bucket) {
			fileGroups[i] = g.With(b.in(g.Bucket))
			joined(&fileGroups[i].Blocks[len(g.Blocks)])
		}
	}
}
