package scan

import (
	"sort"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/merge"
)

// Listed rows may read the same pages as their intact neighbours. Where more than one in mostListed do, and so
// touch most pages, the neighbours are listed too, so that each page is decoded once.
const mostListed = 64

// resolver makes a resolution from one window after another.
type resolver struct {
	group *group
	*resolution
	folder *merge.Folder
	base   *manifest.Block // nil once every key is folded
	listed []*merge.Outcome
}

func (r *resolver) add(w *window) error {
	if r.base != nil {
		if done, err := r.addChanged(w); done || err != nil {
			return err
		}
		r.base = nil
	}
	w.sort()
	if err := r.group.fold(r.folder, &w.Changes, &w.live, nil); err != nil {
		return err
	}
	listed := r.markIntact(&w.live)
	if len(listed) > w.live.Len()/mostListed {
		r.unmark(w)
		listed = column.AppendCount(listed[:0], 0, w.live.Len())
	}
	r.keep(w, listed)
	return nil
}

// addChanged folds only the keys that changed since the base. It leaves no row marked and reports false if too
// many listed rows need the base.
func (r *resolver) addChanged(w *window) (bool, error) {
	from, to := w.sift(r.base)
	if err := r.group.fold(r.folder, &w.Changes, &w.live, nil); err != nil {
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
	if onBase > (to-from)/mostListed {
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
