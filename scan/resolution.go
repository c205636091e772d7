package scan

import (
	"context"
	"sort"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/merge"
)

// resolution says where each live row of a keyed file group is. It is immutable.
type resolution struct {
	live  column.Bitmap // the positions of rows that are read just as they are stored
	lists []mergedList  // all other rows

	blocks int    // how many of the file group's blocks it covers
	chain  uint64 // the Chain of the last of those
	commit int64  // of the snapshot that it was made for
	// scattered counts the listed rows that extensions added. Each costs a page of its own to read.
	scattered int
}

// isCompacted reports whether the last block has exactly the live rows, as after a compaction or a first load.
func (g *fileGroup) isCompacted() bool {
	last := &g.Blocks[len(g.Blocks)-1]
	alone := len(g.Blocks) == 1 || len(g.Blocks) == 2 && last.Folded && g.Blocks[0].Deletes == g.Blocks[0].Rows
	return alone && last.Unique && last.Deletes == 0 && !last.Mixed && !g.hasLaterCommits()
}

// resolveAfresh makes a resolution from all blocks, with no help from the cache.
func (g *fileGroup) resolveAfresh(ctx context.Context) (*resolution, error) {
	if err := g.checkSize(); err != nil {
		return nil, err
	}
	r := &resolution{live: column.NewBitmap(g.Rows())}
	if g.isCompacted() {
		r.live.SetRange(g.Blocks[len(g.Blocks)-1].Before, g.Rows())
		return r, nil
	}
	resolver := resolver{fileGroup: g, resolution: r, folder: merge.NewFolder(g.schema), base: g.base()}
	if err := g.unsortedWindows(ctx, 0, g.allCommits(), resolver.add); err != nil {
		return nil, err
	}
	r.lists = g.mergedLists(resolver.listed)
	return r, nil
}

// markIntact marks as live the rows that can be read as they are stored, and returns the others.
func (r *resolution) markIntact(o *merge.Outcome) (others []int32) {
	for i := range o.Len() {
		if position, intact := o.First(i); intact {
			r.live.Set(int(position))
		} else {
			others = append(others, int32(i))
		}
	}
	return others
}

// A row that is made of several changes reads the same pages as its intact neighbours. If more than one row in
// listAllRatio is such, they touch most pages, so the neighbours are listed too and each page is decoded once.
const listAllRatio = 64

// resolver makes a resolution from one window after another.
type resolver struct {
	fileGroup *fileGroup
	*resolution
	folder *merge.Folder
	base   *manifest.Block // whose unchanged rows skip the fold; nil if there is none, or once that stops paying
	listed []*merge.Outcome
}

// add folds a window, and marks or lists each of its live rows.
func (r *resolver) add(w *window) error {
	if r.base != nil {
		if done, err := r.addChanged(w); done || err != nil {
			return err
		}
		r.base = nil
	}
	w.sort()
	if err := r.fileGroup.fold(r.folder, &w.Changes, &w.live, nil); err != nil {
		return err
	}
	listed := r.markIntact(&w.live)
	if len(listed) > w.live.Len()/listAllRatio {
		r.unmark(w)
		listed = column.AppendCount(listed[:0], 0, w.live.Len())
	}
	r.keep(w, listed)
	return nil
}

// addChanged is add that folds only the keys that changed since the base. If too many listed rows take values
// from the base, it leaves no row marked and reports false.
func (r *resolver) addChanged(w *window) (bool, error) {
	from, to := w.sortChanged(r.base)
	if err := r.fileGroup.fold(r.folder, &w.Changes, &w.live, nil); err != nil {
		return false, err
	}
	r.live.SetRange(from, to)
	for _, change := range w.Sorted {
		r.live.Clear(int(w.Positions[change]))
	}
	listed, onBase := r.markIntact(&w.live), 0
	for _, row := range listed {
		if position, _ := w.live.First(int(row)); int(position) < to {
			onBase++
		}
	}
	if onBase > (to-from)/listAllRatio {
		r.unmark(w)
		return false, nil
	}
	r.keep(w, listed)
	return true, nil
}

func (r *resolver) unmark(w *window) {
	for _, position := range w.Positions {
		r.live.Clear(int(position))
	}
}

func (r *resolver) keep(w *window, listed []int32) {
	if len(listed) > 0 {
		r.listed = append(r.listed, w.live.Select(listed))
	}
}

// base returns the file group's leading block of upserts to distinct keys, if it has one that holds most of its keys.
// A row of it whose key no other block has is live just as it is stored, and need not be folded.
func (g *fileGroup) base() *manifest.Block {
	for i := range min(len(g.Blocks), 2) {
		b := &g.Blocks[i]
		if b.Unique && b.Deletes == 0 && !b.Mixed && b.Last <= g.snapshot.Commit && b.Rows >= g.Rows()/2 {
			return b
		}
	}
	return nil
}

// sortChanged is sort, but leaves out the rows of base whose key has no other change. It returns the range of
// positions that base's rows have in the window, left out or not.
func (w *window) sortChanged(base *manifest.Block) (from, to int) {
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
