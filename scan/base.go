package scan

import "github.com/tarnlake/tarn/internal/manifest"

// base is consecutive plain blocks that share no key: a single one, or the files that a locator locates. A row of it whose key no
// other block has is live just as it is stored, and need not be folded. It is nil if there is none.
type base []manifest.Block

// positions returns the range that the base's rows have in their file group.
func (b base) positions() (from, to int) {
	last := &b[len(b)-1]
	return b[0].Before, last.Before + last.Rows
}

func (b base) has(block *manifest.Block) bool {
	if b == nil {
		return false
	}
	from, to := b.positions()
	return from <= block.Before && block.Before < to
}

// isPlain reports whether a block is upserts to distinct keys, all of which the snapshot sees in this file group.
func (g *fileGroup) isPlain(b *manifest.Block) bool {
	return b.Unique && b.Deletes == 0 && !b.Mixed && b.Last <= g.snapshot.Commit
}

// baseWith returns the base that a block with rows is part of.
func (g *fileGroup) baseWith(b *manifest.Block) base {
	if !g.isPlain(b) {
		return nil
	}
	if at := g.Locator(); at >= 0 && b.Folded {
		return g.Blocks[at+1:][:g.Blocks[at].Locates]
	}
	return g.Blocks[g.blockAt(int32(b.Before)):][:1]
}

// compacted returns the base if that has exactly the live rows, as after a compaction or a first load.
func (g *fileGroup) compacted() base {
	if last := &g.Blocks[len(g.Blocks)-1]; last.Folded || len(g.Blocks) == 1 { // only tombstones come before a folded base
		return g.baseWith(last)
	}
	return nil
}

// baseOf returns the base that has at least half of a range's rows, if there is one, with how many it has.
func (g *fileGroup) baseOf(keys keyRange) (base, int) {
	all := keys.rows()
	for rest := keys.parts; len(rest) > 0; {
		b, rows := g.baseWith(rest[0].block), 0
		if b == nil {
			rest = rest[1:]
		}
		for ; len(rest) > 0 && b.has(rest[0].block); rest = rest[1:] {
			rows += rest[0].len()
		}
		if b != nil && 2*rows >= all {
			return b, rows
		}
	}
	return nil, 0
}
