package manifest

import (
	"cmp"
	"slices"
)

// RewriteKind is a way in which maintenance replaces blocks. The numbers are stored in the timeline.
type RewriteKind uint8

// The kinds of rewrite.
const (
	// Merge replaces adjacent unfolded blocks by one that has all their changes. The timeline sets its First,
	// Last, Seq and Time. With no output, the inputs had no row of the file group's bucket.
	Merge RewriteKind = iota + 1
	// Fold replaces blocks by their state at Commit: in a keyed file group, exactly the blocks up to that commit; in
	// a keyless one, any of them. The timeline sets the outputs' Folded, First, Last and Seq, and leaves Time.
	Fold
	// Index gives each input the Bloom and BloomOn of the output at the same place.
	Index
)

// Rewrite is maintenance's change to one file group. It changes no answer.
type Rewrite struct {
	Kind      RewriteKind `cbor:"Kind"`
	Partition string      `cbor:"Partition"`
	Bucket    Bucket      `cbor:"Bucket"`
	Inputs    []BlockID   `cbor:"Inputs"`          // in the file group's order
	Outputs   []Block     `cbor:"Outputs"`         // in the order they apply
	Commit    int64       `cbor:"Commit,omitzero"` // of a Fold
	// Into, if set on a Fold, grows the file group into these buckets, which together must make up Bucket. Each
	// output names its own. A file group with no blocks grows with no inputs and no outputs.
	Into []Bucket `cbor:"Into,omitzero"`
}

// BlockID names a block within its file group.
type BlockID struct {
	File  FileID `cbor:"File"`
	Start int    `cbor:"Start"`
}

// ID returns the block's name within its file group.
func (b *Block) ID() BlockID { return BlockID{b.File.ID, b.Start} }

// IDs returns the names of some blocks.
func IDs(blocks []Block) []BlockID {
	ids := make([]BlockID, len(blocks))
	for i := range blocks {
		ids[i] = blocks[i].ID()
	}
	return ids
}

// Fits reports whether a rewrite's inputs are still in the table as its kind needs them.
func (t *Table) Fits(r *Rewrite) bool {
	fileGroups := t.Groups(r.Partition)
	at, ok := findFileGroup(fileGroups, r.Bucket)
	if !ok {
		return false
	}
	_, ok = t.locate(r, fileGroups[at].Blocks)
	return ok
}

// locate returns the ascending places of a rewrite's inputs among a file group's blocks.
func (t *Table) locate(r *Rewrite, blocks []Block) (places []int, ok bool) {
	for i := 0; i < len(blocks) && len(places) < len(r.Inputs); i++ {
		if blocks[i].ID() == r.Inputs[len(places)] {
			places = append(places, i)
		}
	}
	n := len(places)
	if n < len(r.Inputs) {
		return nil, false
	}
	switch r.Kind {
	case Merge:
		return places, n > 0 && places[n-1]-places[0] == n-1 && !blocks[places[0]].Folded && len(r.Outputs) <= 1
	case Fold:
		if r.Commit > t.Commit || slices.ContainsFunc(places, func(i int) bool { return blocks[i].Last > r.Commit }) {
			return nil, false
		}
		prefix := (n == 0 || places[n-1] == n-1) && (n == len(blocks) || blocks[n].First > r.Commit && !blocks[n].Folded)
		return places, (prefix || t.Index == NoIndex) && (n > 0 || len(r.Outputs) == 0) && t.canGrow(r)
	default:
		return places, r.Kind == Index && len(r.Outputs) == n
	}
}

// canGrow reports whether r.Into, if set, covers r.Bucket exactly and has a place for each output.
func (t *Table) canGrow(r *Rewrite) bool {
	if len(r.Into) == 0 {
		return true
	}
	return t.Index == ExtensibleIndex && tiles(r.Bucket, r.Into) &&
		!slices.ContainsFunc(r.Outputs, func(b Block) bool { return !slices.Contains(r.Into, b.Bucket) })
}

// rewrite applies r to a partition's file groups, which are the caller's own copy.
func (a *applier) rewrite(r *Rewrite, fileGroups []FileGroup) ([]FileGroup, bool) {
	at, ok := findFileGroup(fileGroups, r.Bucket)
	if !ok {
		return nil, false
	}
	old := fileGroups[at].Blocks
	places, ok := a.locate(r, old)
	if !ok {
		return nil, false
	}
	var blocks []Block
	switch r.Kind {
	case Merge:
		blocks = a.merge(r, old, places[0], places[len(places)-1])
	case Fold:
		blocks = a.fold(r, old, places)
	default:
		blocks = slices.Clone(old)
		for i, place := range places {
			b := &blocks[place]
			if b.Bloom.Kind != 0 {
				a.release(b.Bloom)
			}
			b.Bloom, b.BloomOn = r.Outputs[i].Bloom, r.Outputs[i].BloomOn
		}
	}
	a.count(fileGroups[at:at+1], -1)
	var made []FileGroup
	if r.Kind == Fold && len(r.Into) > 0 {
		made = grown(r, blocks)
	} else {
		made = append(made, FileGroup{r.Bucket, blocks[:0]}.With(blocks...))
	}
	a.count(made, 1)
	fileGroups = slices.Replace(fileGroups, at, at+1, made...)
	if len(r.Into) > 0 {
		slices.SortFunc(fileGroups, func(a, b FileGroup) int { return compareBuckets(a.Bucket, b.Bucket) })
	}
	return fileGroups, true
}

func (a *applier) merge(r *Rewrite, old []Block, first, last int) []Block {
	blocks := append(make([]Block, 0, len(old)), old[:first]...)
	for _, b := range r.Outputs {
		b.Bucket, b.Until, b.Born = r.Bucket, Forever, a.Version
		b.First, b.Seq, b.Time, b.Last = old[first].First, old[first].Seq, old[first].Time, old[last].Last
		blocks = append(blocks, b)
	}
	for _, b := range old[first : last+1] {
		a.retire(r.Partition, b, 0)
	}
	return append(blocks, old[last+1:]...)
}

func (a *applier) fold(r *Rewrite, old []Block, places []int) []Block {
	var folded, later []Block
	for i, b := range old {
		switch {
		case len(places) > 0 && places[0] == i:
			places = places[1:]
			a.retire(r.Partition, b, r.Commit)
		case b.Folded:
			folded = append(folded, b)
		default:
			later = append(later, b)
		}
	}
	for _, b := range r.Outputs {
		if len(r.Into) == 0 {
			b.Bucket = r.Bucket
		}
		b.Folded, b.First, b.Last, b.Seq, b.Until, b.Born = true, r.Commit, r.Commit, len(folded), Forever, a.Version
		folded = append(folded, b)
	}
	return append(folded, later...)
}

// grown shares a folded file group's blocks among r.Into: each output goes to its bucket, and later blocks to all.
func grown(r *Rewrite, blocks []Block) []FileGroup {
	fileGroups := make([]FileGroup, len(r.Into))
	for i, bucket := range r.Into {
		g := FileGroup{Bucket: bucket}
		for _, b := range blocks {
			if !b.Folded {
				g = g.With(b.in(bucket))
			} else if b.Bucket == bucket {
				g = g.With(b)
			}
		}
		fileGroups[i] = g
	}
	return fileGroups
}

func compareBuckets(a, b Bucket) int {
	return cmp.Or(cmp.Compare(a.Mod, b.Mod), cmp.Compare(a.Rem, b.Rem))
}

// findFileGroup finds a bucket among a partition's file groups, which are ordered by compareBuckets.
func findFileGroup(fileGroups []FileGroup, b Bucket) (int, bool) {
	return slices.BinarySearchFunc(fileGroups, b, func(g FileGroup, b Bucket) int { return compareBuckets(g.Bucket, b) })
}
