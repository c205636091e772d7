package scan

import (
	"bytes"
	"context"
	"slices"
	"sync"

	"github.com/tarnlake/tarn/index"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/merge"
	"github.com/tarnlake/tarn/mor"
)

// window is all of a file group's changes to one range of keys. Going through a file group window by window takes
// memory that does not follow the file group's size.
type window struct {
	merge.Changes            // with Positions ascending, Sorted and Runs
	keys          index.Keys // of Positions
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

// windows emits, in key order, the changes that some commits made in the blocks from firstBlock on.
// A window is valid until emit returns.
func (g *fileGroup) windows(ctx context.Context, firstBlock int, within commitRange, emit func(*window) error) error {
	return g.unsortedWindows(ctx, firstBlock, within, func(w *window) error {
		w.sort()
		return emit(w)
	})
}

// unsortedWindows is windows for a caller that sorts each window itself.
func (g *fileGroup) unsortedWindows(ctx context.Context, firstBlock int, within commitRange, emit func(*window) error) error {
	if err := g.checkSize(); err != nil {
		return err
	}
	rest := make([]blockRows, len(g.Blocks)-firstBlock) // of each block, the rows that no window has taken yet
	for i := range rest {
		var err error
		if rest[i], err = g.wholeBlock(firstBlock + i); err != nil {
			return err
		}
	}
	bounds, err := g.windowBounds(rest)
	if err != nil {
		return err
	}
	w, key := windows.Get().(*window), g.keyBatch()
	defer windows.Put(w)
	defer key.Free()
	for _, bound := range append(bounds, nil) {
		w.keys.Reset()
		w.Positions, w.loaded = w.Positions[:0], w.loaded[:0]
		for i := range rest {
			if err := ctx.Err(); err != nil {
				return err
			}
			r := rest[i]
			if bound != nil && r.from < r.to {
				if r.to, _, err = (&blockSearch{fileGroup: g, rows: r, key: key}).find(bound); err != nil {
					return err
				}
			}
			rest[i].from = r.to
			if err := g.load(w, r, within, key); err != nil {
				return err
			}
		}
		if len(w.loaded) == 0 {
			continue
		}
		if err := emit(w); err != nil {
			return err
		}
	}
	return nil
}

// windowLimit bounds a window's changes and their keys. It is a little under a row group, since windows are cut
// at sampled keys and so come out uneven.
func (r *Reader) windowLimit() batchLimit {
	return batchLimit{rows: int(min(max(r.memory>>10, 2*mor.FenceRows), 240<<10)), bytes: min(max(r.memory/8, 1<<20), 64<<20)}
}

// windowBounds returns the keys at which the windows after the first start.
func (g *fileGroup) windowBounds(parts []blockRows) ([][]byte, error) {
	rows := 0
	for i := range parts {
		rows += parts[i].len()
	}
	keyBytes, err := newSizeEstimator(g.schema, g.schema.Key).ofStored(rows, parts...)
	if err != nil {
		return nil, err
	}
	limit := g.windowLimit()
	n := max(rows/limit.rows, int(keyBytes/limit.bytes)) + 1
	if n == 1 {
		return nil, nil
	}
	var samples [][]byte
	for _, r := range parts {
		// A file's first key is the least of its block, and so no fair sample.
		for row := (r.from/mor.FenceRows + 1) * mor.FenceRows; row < r.to; row += mor.FenceRows {
			key, err := r.file.Fence(row)
			if err != nil {
				return nil, err
			}
			samples = append(samples, key)
		}
	}
	slices.SortFunc(samples, bytes.Compare)
	var bounds [][]byte
	for i := 1; i < n && len(samples) > 0; i++ {
		bounds = append(bounds, samples[len(samples)*i/n])
	}
	return slices.CompactFunc(bounds, bytes.Equal), nil
}

// load adds to a window those of r's changes that are of the given commits and of the file group's bucket. key is
// scratch space.
func (g *fileGroup) load(w *window, r blockRows, within commitRange, key *column.Batch) error {
	if ok, err := g.keepCommits(&r, within); err != nil || !ok {
		return err
	}
	if err := g.readKeys(key, &r); err != nil {
		return err
	}
	first, shift := len(w.Positions), r.shift()
	w.keys.Append(g.schema, key.Columns)
	if r.rows == nil {
		w.Positions = column.AppendCount(w.Positions, r.from+shift, r.len())
	}
	for _, row := range r.rows {
		w.Positions = append(w.Positions, row+int32(shift))
	}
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

// distinct returns one change for each key of the window, in key order.
func (w *window) distinct() []int32 {
	first := make([]int32, len(w.Runs)-1)
	for i := range first {
		first[i] = w.Sorted[w.Runs[i]]
	}
	return first
}
