package scan

import (
	"context"
	"math/bits"
	"slices"
	"sort"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/filter"
	"github.com/tarnlake/tarn/merge"
	"github.com/tarnlake/tarn/mor"
)

const (
	// A row that is made of several changes reads the same pages as its intact neighbours. If more than one row in
	// listAllRatio is such, they touch most pages, so the neighbours are listed too and each page is decoded once.
	listAllRatio = 64
	// pageRows is how many rows a page usually has. With fewer changes than a base has pages, it pays to seek their keys.
	pageRows = 4096
	// fewBlocks is how many blocks may have a page decoded twice, so that the first rows come sooner.
	fewBlocks = 4
)

// resolver works out the live rows of a range of keys, one window after another, and emits them as it goes.
//
// The pages of small blocks span many windows, so listed rows wait until they fill their share of memory, and stored rows until
// the end. Only the first window is emitted at once, if the scan has a limit or the blocks are few.
type resolver struct {
	*fileGroup
	emit    func(liveRows) error
	limited bool // the scan has a limit
	// filter, if set, says that the rows which fail it may be wrong, since the scan drops them.
	filter *filter.Filter
	// kept, if set, gathers what is emitted, until its lists take more than room bytes.
	kept *resolution
	room int64

	cost int // the changes loaded so far

	folder   *merge.Folder
	window   *window
	listsAll bool             // the last window was listed whole, so the next probably will be too
	marked   liveRows         // the stored rows that are yet to be emitted
	listed   []*merge.Outcome // and the listed ones
	size     int64            // of listed
}

// run resolves a range. It returns the last of its rows instead of emitting them, so that kept is complete first.
func (r *resolver) run(ctx context.Context, keys keyRange) (liveRows, error) {
	r.folder, r.window, r.marked.stored = merge.NewFolder(r.schema), windows.Get().(*window), column.NewBitmap(r.Rows())
	defer r.window.release()
	left, first := keys.rows(), true
	err := (&windowCutter{fileGroup: r.fileGroup, cheap: r.hasFewChanges, emit: func(some keyRange) error {
		left -= some.rows()
		early := first && (r.limited || len(some.parts) <= fewBlocks)
		first = false
		if err := r.add(ctx, some); err != nil || left == 0 || !early && r.size < r.windowLimit().bytes {
			return err
		}
		rows := r.take(early, some.end)
		if early {
			r.marked.stored = column.NewBitmap(r.Rows())
		}
		return r.emit(rows)
	}}).cut(ctx, keys)
	if err != nil {
		return liveRows{}, err
	}
	return r.take(true, nil), nil
}

// take returns the listed rows that are waiting, and if asked the stored ones. All keys below end have been resolved.
func (r *resolver) take(stored bool, end []byte) liveRows {
	rows := liveRows{lists: r.mergedLists(r.listed)}
	r.listed, r.size = nil, 0
	if stored {
		rows.stored = r.marked.stored
	}
	k := r.kept
	if k == nil {
		return rows
	}
	k.rows += rows.count()
	if k.rest != nil {
		return rows
	}
	size := k.size() - int64(8*len(k.stored))
	for _, list := range rows.lists {
		if size+int64(list.size()) > r.room/2 {
			list = list.pack()
		}
		k.lists, size = append(k.lists, list), size+int64(list.size())
	}
	if size > r.room {
		k.rest = end
	}
	if stored || k.rest != nil {
		k.stored = union(k.stored, r.marked.stored)
	}
	return rows
}

// union returns a new set of the members of a, which may be nil, and b.
func union(a, b column.Bitmap) column.Bitmap {
	both := slices.Clone(b)
	for i, word := range a {
		both[i] |= word
	}
	return both
}

// hasFewChanges reports whether a range is a base with so few other changes that only the pages of their keys need be read.
func (r *resolver) hasFewChanges(keys keyRange) bool {
	base, rows := r.baseOf(keys)
	others := keys.rows() - rows
	if len(base) > 1 { // a key would have to be sought in each of its files
		return others == 0
	}
	return base != nil && others <= 1+rows/pageRows && others*mor.FenceRows <= r.windowLimit().rows
}

// add folds a window, and marks or lists each of its live rows.
func (r *resolver) add(ctx context.Context, keys keyRange) (err error) {
	w, read := r.window, keys
	base, _ := r.baseOf(keys)
	if r.hasFewChanges(keys) {
		if read, err = r.nearChanges(ctx, keys, base); err != nil {
			return err
		}
	} else if r.lastChangeWins(keys) {
		r.cost += keys.rows()
		r.prefetchFold(keys.parts)
		return r.markLastChanges(keys)
	} else if r.listsAll || keys.hot {
		base = nil
	}
	r.cost += read.rows()
	if err := r.load(ctx, w, read, r.allCommits()); err != nil || base == nil && len(w.loaded) == 0 {
		return err
	}
	if base != nil {
		if done, err := r.addChanged(keys, base); done || err != nil {
			return err
		}
	}
	w.sort()
	if err := r.foldWindow(ctx, r.folder, w, nil); err != nil {
		return err
	}
	listed := r.marked.markIntact(&w.live)
	r.listsAll = !w.hot && len(listed) > w.live.Len()/listAllRatio
	if r.listsAll {
		r.unmarkLoaded()
		listed = column.AppendCount(listed[:0], 0, w.live.Len())
	}
	r.list(listed)
	return nil
}

// nearChanges returns a range without the rows of its base that cannot share a key with another block's.
func (r *resolver) nearChanges(ctx context.Context, keys keyRange, base base) (keyRange, error) {
	w, inBase := r.window, func(part blockRows) bool { return base.has(part.block) }
	if err := r.load(ctx, w, keyRange{parts: slices.DeleteFunc(slices.Clone(keys.parts), inBase)}, r.allCommits()); err != nil {
		return keys, err
	}
	w.sort()
	var changed [][]byte
	for _, at := range w.distinct() {
		if key := w.keys.AppendTo(nil, int(at)); mayPass(r.filter, r.schema, key) {
			changed = append(changed, key)
		}
	}
	var near keyRange
	for _, part := range keys.parts {
		// The sampled keys of a large file take more bytes than a few of its pages.
		if !inBase(part) || len(changed) > 0 && part.len() <= 2*pageRows {
			near.parts = append(near.parts, part)
			continue
		}
		for _, key := range changed {
			from, to, err := part.file.Seek(key, part.from, part.to)
			if err != nil {
				return keys, err
			}
			if from < to {
				near.parts, part.from = append(near.parts, blockRows{block: part.block, file: part.file, from: from, to: to}), to
			}
		}
	}
	return near, nil
}

// addChanged marks all of a range's rows in its base, and folds only the keys that other blocks have. If too many listed
// rows take values from the base, it leaves none of the loaded rows marked and reports false.
func (r *resolver) addChanged(keys keyRange, base base) (bool, error) {
	w, baseRows := r.window, 0
	w.sortChanged(base)
	if err := r.fold(r.folder, &w.Changes, &w.live, nil); err != nil {
		return false, err
	}
	for _, part := range keys.parts {
		if base.has(part.block) {
			r.marked.stored.SetRange(part.from+part.shift(), part.to+part.shift())
			baseRows += part.len()
		}
	}
	for _, change := range w.Sorted {
		r.marked.stored.Clear(int(w.Positions[change]))
	}
	listed, onBase := r.marked.markIntact(&w.live), 0
	_, end := base.positions()
	for _, row := range listed {
		if position, _ := w.live.First(int(row)); int(position) < end {
			onBase++
		}
	}
	if onBase > 1+baseRows/listAllRatio {
		r.unmarkLoaded()
		return false, nil
	}
	r.list(listed)
	return true, nil
}

func (r *resolver) unmarkLoaded() {
	for _, position := range r.window.Positions {
		r.marked.stored.Clear(int(position))
	}
}

// list adds some rows of the window to those that are listed.
func (r *resolver) list(rows []int32) {
	if len(rows) > 0 {
		o := r.window.live.Select(rows)
		r.listed, r.size = append(r.listed, o), r.size+int64(o.Size())
	}
}

// sortChanged is sort, but leaves out the rows of base, or most, whose key has no other change.
func (w *window) sortChanged(base base) {
	place := func(position int) int {
		return sort.Search(len(w.loaded), func(i int) bool { return int(w.Positions[w.loaded[i]]) >= position })
	}
	from, to := base.positions()
	first, end := place(from), place(to)
	if first == end {
		w.sort()
		return
	}
	w.others = append(append(w.others[:0], w.loaded[:first]...), w.loaded[end:]...)
	if len(base) > 1 {
		w.sortWithLikely(first, end)
		return
	}
	w.keys.Sort(w.others)
	w.Sorted, w.Runs = w.keys.Join(w.Sorted[:0], w.Runs[:0], w.others, w.loaded[first], w.loaded[end-1]+1)
}

// sortWithLikely is sortChanged for a base of several files, whose rows, from first to end among the loaded, are not in key order as a
// whole. It sorts the others, and those of the base that share a hash with one.
func (w *window) sortWithLikely(first, end int) {
	size := 16 << bits.Len(uint(len(w.others)))
	changed := column.NewBitmap(size)
	slot := func(change int32) int { return int(w.keys.Hash(int(change))>>32) & (size - 1) } // the low bits chose the bucket
	for _, change := range w.others {
		changed.Set(slot(change))
	}
	w.Sorted = append(w.Sorted[:0], w.loaded[:first]...)
	for _, change := range w.loaded[first:end] {
		if changed.Has(slot(change)) {
			w.Sorted = append(w.Sorted, change)
		}
	}
	w.Sorted = append(w.Sorted, w.loaded[end:]...)
	w.keys.Sort(w.Sorted)
	w.Runs = w.keys.Runs(w.Runs[:0], w.Sorted)
}
