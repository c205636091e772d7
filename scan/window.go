package scan

import (
	"context"
	"iter"
	"slices"
	"sync"

	"github.com/tarnlake/tarn/index"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/merge"
)

// window is a file group's changes to one range of keys. Going through a file group window by window takes memory
// that does not follow the file group's size.
//
// A key with too many changes for that is hot, and has a window to itself. Only its first change is loaded, and
// eachBatch goes through them all.
type window struct {
	keyRange
	within        commitRange // the commits whose changes it has
	merge.Changes             // with Positions ascending, Sorted and Runs
	keys          index.Keys  // of Positions
	live          merge.Outcome

	loaded []int32 // indexes into Positions, ascending, without the rows of other buckets
	others []int32 // scratch space of sortChanged
}

// sort orders the loaded changes by key, into Sorted and Runs.
func (w *window) sort() {
	w.Sorted = append(w.Sorted[:0], w.loaded...)
	w.keys.Sort(w.Sorted)
	w.Runs = w.keys.Runs(w.Runs[:0], w.Sorted)
}

var windows = sync.Pool{New: func() any { return new(window) }}

func (w *window) release() {
	w.keyRange = keyRange{}
	windows.Put(w)
}

// windows emits, in key order, the changes that some commits made in the blocks from firstBlock on.
// A window is valid until emit returns.
func (g *fileGroup) windows(ctx context.Context, firstBlock int, within commitRange, emit func(*window) error) error {
	all, err := g.allKeys(firstBlock)
	if err != nil {
		return err
	}
	w := windows.Get().(*window)
	defer w.release()
	return (&windowCutter{fileGroup: g, emit: func(r keyRange) error {
		if err := g.load(ctx, w, r, within); err != nil || len(w.loaded) == 0 {
			return err
		}
		w.sort()
		return emit(w)
	}}).cut(ctx, all)
}

// load makes w the window of the changes that some commits made in a range of keys. It does not sort them.
func (g *fileGroup) load(ctx context.Context, w *window, r keyRange, within commitRange) error {
	w.keyRange, w.within = r, within
	w.keys.Reset()
	w.Positions, w.loaded = w.Positions[:0], w.loaded[:0]
	key := g.keyBatch()
	defer key.Free()
	if r.hot {
		for part, err := range g.batchesOf(ctx, w) {
			if err != nil {
				return err
			}
			part.to, part.rows = part.from+1, nil
			return g.loadRows(w, part, key)
		}
		return nil
	}
	g.prefetchFold(r.parts)
	for _, part := range r.parts {
		ok, err := g.keepCommits(&part, within)
		if ok {
			err = g.loadRows(w, part, key)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// loadRows adds to a window those of r's changes that are of the file group's bucket. key is scratch space.
func (g *fileGroup) loadRows(w *window, r blockRows, key *column.Batch) error {
	if err := g.readKeys(key, &r); err != nil {
		return err
	}
	first := len(w.Positions)
	w.keys.Append(g.schema, key.Columns)
	w.Positions = r.appendPositions(w.Positions)
	if !r.block.Mixed {
		w.loaded = column.AppendCount(w.loaded, first, r.len())
		return nil
	}
	for i := first; i < len(w.Positions); i++ {
		if g.Bucket.Holds(w.keys.Hash(i)) {
			w.loaded = append(w.loaded, int32(i))
		}
	}
	return nil
}

// batchesOf yields a window's rows block by block, and no more at a time than the limit of a window.
func (g *fileGroup) batchesOf(ctx context.Context, w *window) iter.Seq2[blockRows, error] {
	return sequence(func(emit func(blockRows) error) error {
		most := g.windowLimit().rows
		for _, part := range w.parts {
			for from := part.from; from < part.to; from += most {
				if err := ctx.Err(); err != nil {
					return err
				}
				r := blockRows{block: part.block, file: part.file, from: from, to: min(from+most, part.to)}
				ok, err := g.keepCommits(&r, w.within)
				if ok {
					err = emit(r)
				}
				if err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// eachBatch emits the positions of all of a sorted window's changes: by key, and then in the order they were made.
// They are valid until emit returns.
func (g *fileGroup) eachBatch(ctx context.Context, w *window, emit func(positions []int32) error) error {
	if !w.hot {
		positions := slices.Clone(w.Sorted)
		for i, at := range positions {
			positions[i] = w.Positions[at]
		}
		return emit(positions)
	}
	var positions []int32
	for r, err := range g.batchesOf(ctx, w) {
		if err != nil {
			return err
		}
		positions = r.appendPositions(positions[:0])
		if err := emit(positions); err != nil {
			return err
		}
	}
	return nil
}

// foldWindow folds a sorted window into its field live.
func (g *fileGroup) foldWindow(ctx context.Context, folder *merge.Folder, w *window, tombstones *merge.Outcome) error {
	if !w.hot {
		return g.fold(folder, &w.Changes, &w.live, tombstones)
	}
	state := folder.NewKeyState()
	if err := g.eachBatch(ctx, w, func(positions []int32) error { return g.advance(folder, state, positions) }); err != nil {
		return err
	}
	state.Row(&w.live, tombstones)
	return nil
}

// distinct returns one change for each key of the window, in key order.
func (w *window) distinct() []int32 {
	first := make([]int32, len(w.Runs)-1)
	for i := range first {
		first[i] = w.Sorted[w.Runs[i]]
	}
	return first
}
