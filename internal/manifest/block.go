package manifest

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/tarnlake/tarn/internal/schema"
)

// Forever is the Until of a block that serves the newest commit.
const Forever = math.MaxInt64

// Block refers to a range of a file's rows, all of one partition. In a keyed table they are sorted by key,
// and the changes to one key are in the order they were made.
type Block struct {
	File  File  `cbor:"1,keyasint,omitzero"`
	Start int   `cbor:"2,keyasint,omitzero"`
	Rows  int   `cbor:"3,keyasint,omitzero"`
	Bytes int64 `cbor:"4,keyasint,omitzero"` // the block's share of the file

	Bucket Bucket `cbor:"5,keyasint,omitzero"` // of the file group that the block is in
	Mixed  bool   `cbor:"6,keyasint,omitzero"` // it also has keys of other buckets, which readers leave out by their hash

	// Folded marks the output of a compaction: not changes that were written, but the state at commit First.
	// A keyed file group starts with its folded blocks: the tombstones, if any, and then the base.
	Folded  bool `cbor:"7,keyasint,omitzero"`
	Unique  bool `cbor:"8,keyasint,omitzero"` // no key is in it twice
	Deletes int  `cbor:"9,keyasint,omitzero"` // how many of its rows are deletes

	// First and Last are the commits of its oldest and newest row. Where they differ, the file has a
	// change.CommitColumn, and a read leaves out the rows of later commits.
	First int64 `cbor:"10,keyasint,omitzero"`
	Last  int64 `cbor:"11,keyasint,omitzero"`
	Seq   int   `cbor:"12,keyasint,omitzero"` // its place among the blocks of commit First
	Until int64 `cbor:"13,keyasint,omitzero"` // the first commit that it does not serve
	Time  int64 `cbor:"14,keyasint,omitzero"` // of commit First, or of a folded block's oldest tombstone, in Unix microseconds
	Born  int64 `cbor:"15,keyasint,omitzero"` // the table version that added it
	Span  int64 `cbor:"19,keyasint,omitzero"` // of a merged block: the microseconds from commit First to commit Last

	Clustered []schema.ColumnID `cbor:"16,keyasint,omitzero"` // the columns that a keyless block is sorted by
	Bloom     File              `cbor:"17,keyasint,omitzero"` // filters for BloomOn, if there are any
	BloomOn   []schema.ColumnID `cbor:"18,keyasint,omitzero"`

	// In a table whose rows move, a fold writes a base file for each partition, or for several that are neighbours. Partition
	// names the one that all of a block's rows are in, if it is known. Before the base files comes a *locator*: a block with no
	// rows, whose file has their keys in order, each with its change.BlockColumn.
	Partition  string `cbor:"20,keyasint,omitzero"`
	Locates    int    `cbor:"21,keyasint,omitzero"` // of a locator: how many base files follow it
	Partitions int    `cbor:"22,keyasint,omitzero"` // of a locator: how many partitions the fold found

	// Deleted marks a retired block of a table without a key, all of whose rows commit Until deleted.
	Deleted bool `cbor:"23,keyasint,omitzero"`

	// Chain identifies the rows of this block and of all before it in its file group, so that whatever was
	// derived from a prefix of the file group can be recognised and extended. FileGroup.With sets it.
	Chain uint64 `cbor:"-"`
	// Before counts the rows of the blocks before it in its file group. FileGroup.With sets it.
	Before int `cbor:"-"`
	// Staged marks a block that is not committed: see Snapshot.Stage.
	Staged bool `cbor:"-"`
}

// Serves reports whether a read at the given commit needs the block.
func (b *Block) Serves(commit int64) bool { return b.First <= commit && commit < b.Until }

// Wrote reports whether the block may hold changes that the given commit wrote.
func (b *Block) Wrote(commit int64) bool { return !b.Folded && b.First <= commit && commit <= b.Last }

// in returns the block as a member of the file group of a bucket that it overlaps.
func (b Block) in(bucket Bucket) Block {
	if !bucket.Contains(b.Bucket) {
		b.Mixed = true
		b.Bytes /= int64(bucket.Mod / b.Bucket.Mod)
	}
	b.Bucket = bucket
	return b
}

// compareBlocks orders the blocks that serve one file group at one commit.
func compareBlocks(a, b Block) int {
	if a.Folded != b.Folded {
		if a.Folded {
			return -1
		}
		return 1
	}
	return cmp.Or(cmp.Compare(a.First, b.First), cmp.Compare(a.Seq, b.Seq))
}

// FileGroup is one bucket of one partition.
type FileGroup struct {
	Bucket Bucket  `cbor:"Bucket"`
	Blocks []Block `cbor:"Blocks"`
}

// With returns the file group with more blocks at its end. It appends in place, so that a commit's cost does not
// follow the blocks before it: of the file groups made from one g, only the last may be kept.
func (g FileGroup) With(blocks ...Block) FileGroup {
	for _, b := range blocks {
		var text [48]byte
		for i, n := range [...]uint64{
			g.Chain(), b.File.ID.Session, b.File.ID.N, uint64(b.Start), uint64(b.Rows), uint64(g.Bucket.Mod)<<32 | uint64(g.Bucket.Rem),
		} {
			binary.LittleEndian.PutUint64(text[8*i:], n)
		}
		b.Chain, b.Before = xxhash.Sum64(text[:]), g.Rows()
		if b.Staged {
			b.Chain = ^b.Chain
		}
		g.Blocks = append(g.Blocks, b)
	}
	return g
}

// Chain returns the Chain of the file group's last block, or 0 if it has none.
func (g FileGroup) Chain() uint64 {
	if len(g.Blocks) == 0 {
		return 0
	}
	return g.Blocks[len(g.Blocks)-1].Chain
}

// Locator returns the index of the file group's locator, or -1.
func (g FileGroup) Locator() int {
	return slices.IndexFunc(g.Blocks[:min(len(g.Blocks), 2)], func(b Block) bool { return b.Locates > 0 })
}

// Rows counts the rows of the file group's blocks, live or not.
func (g FileGroup) Rows() int {
	if len(g.Blocks) == 0 {
		return 0
	}
	last := &g.Blocks[len(g.Blocks)-1]
	return last.Before + last.Rows
}
