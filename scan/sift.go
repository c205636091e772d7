package scan

import (
	"sort"

	"github.com/tarnlake/tarn/internal/manifest"
)

// base returns the group's leading block of upserts to distinct keys, if it has one that holds most of its keys.
// A row of it whose key no other block has is live just as it is stored, and need not be folded.
func (g *group) base() *manifest.Block {
	for i := range min(len(g.Blocks), 2) {
		b := &g.Blocks[i]
		if b.Unique && b.Deletes == 0 && !b.Mixed && b.Last <= g.snapshot.Commit && b.Rows >= g.Rows()/2 {
			return b
		}
	}
	return nil
}

// sift is sort for a window that may leave out the rows of base whose key has no other change. It returns the
// positions of all of base's rows, as a range.
func (w *window) sift(base *manifest.Block) (from, to int) {
	place := func(position int) int {
		return sort.Search(len(w.loaded), func(i int) bool { return int(w.Positions[w.loaded[i]]) >= position })
	}
	first, end := place(base.Before), place(base.Before+base.Rows)
	if first == end {
		w.sort()
		return 0, 0
	}
	w.others = append(append(w.others[:0], w.loaded[:first]...), w.loaded[end:]...)
	w.keys.Sort(w.others)
	w.Sorted, w.Runs = w.keys.Join(w.Sorted[:0], w.Runs[:0], w.others, w.loaded[first], w.loaded[end-1]+1)
	return int(w.Positions[w.loaded[first]]), int(w.Positions[w.loaded[end-1]]) + 1
}
