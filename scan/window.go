package scan

import (
	"bytes"
	"context"
	"slices"
	"sync"

	"github.com/tarnlake/tarn/index"
	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/merge"
	"github.com/tarnlake/tarn/mor"
)

// window is all of a group's changes to one range of keys. Going through a group window by window takes
// memory that does not follow the group's size.
type window struct {
	merge.Changes            // with Positions ascending, Sorted and Runs
	keys          index.Keys // of Positions
	live          merge.Outcome

	loaded []int32 // the changes that count, ascending
	others []int32 // scratch space
}

// sort sets Sorted and Runs.
func (w *window) sort() {
	w.Sorted = append(w.Sorted[:0], w.loaded...)
	w.keys.Sort(w.Sorted)
	w.Runs = w.keys.Runs(w.Runs[:0], w.Sorted)
}

var windows = sync.Pool{New: func() any { return new(window) }}

// commits is a closed range of commits.
type commits struct{ first, last int64 }

// upTo is every commit that the view sees.
func (v view) upTo() commits { return commits{0, v.snapshot.Commit} }

// windows emits, in key order, the changes that some commits made in the blocks from firstBlock on.
// A window is valid until emit returns.
func (g *group) windows(ctx context.Context, firstBlock int, within commits, emit func(*window) error) error {
	return g.unsortedWindows(ctx, firstBlock, within, func(w *window) error {
		w.sort()
		return emit(w)
	})
}

func (g *group) unsortedWindows(ctx context.Context, firstBlock int, within commits, emit func(*window) error) error {
	if err := g.checkSize(); err != nil {
		return err
	}
	rest, err := g.wholeBlocks(firstBlock, len(g.Blocks))
	if err != nil {
		return err
	}
	bounds, err := g.bounds(rest)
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
				if r.to, _, err = (&probe{group: g, run: r, key: key}).find(bound); err != nil {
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

// wholeBlocks returns a run for each of the blocks in [from, to).
func (g *group) wholeBlocks(from, to int) ([]run, error) {
	runs := make([]run, 0, to-from)
	for i := from; i < to; i++ {
		b := &g.Blocks[i]
		file, err := g.open(b)
		if err != nil {
			return nil, err
		}
		runs = append(runs, run{block: b, file: file, from: b.Start, to: b.Start + b.Rows})
	}
	return runs, nil
}

// windowSize bounds a window's changes and their keys. It is a little under a row group, since fences
// only sample the keys.
func (r *Reader) windowSize() size {
	return size{rows: int(min(max(r.memory>>10, 2*mor.FenceRows), 240<<10)), bytes: min(max(r.memory/8, 1<<20), 64<<20)}
}

// bounds returns the keys at which the windows after the first start.
func (g *group) bounds(runs []run) ([][]byte, error) {
	limit, keys := g.windowSize(), newScale(g.schema, g.schema.Key)
	var rows int
	var weight int64
	for i := range runs {
		bytes, err := keys.run(&runs[i])
		if err != nil {
			return nil, err
		}
		rows, weight = rows+runs[i].len(), weight+bytes
	}
	n := max(rows/limit.rows, int(weight/limit.bytes)) + 1
	if n == 1 {
		return nil, nil
	}
	var fences [][]byte
	for _, r := range runs {
		// A file's first key is the least of its block, and so no fair sample.
		for row := (r.from/mor.FenceRows + 1) * mor.FenceRows; row < r.to; row += mor.FenceRows {
			fence, err := r.file.Fence(row)
			if err != nil {
				return nil, err
			}
			fences = append(fences, fence)
		}
	}
	slices.SortFunc(fences, bytes.Compare)
	var bounds [][]byte
	for i := 1; i < n && len(fences) > 0; i++ {
		bounds = append(bounds, fences[len(fences)*i/n])
	}
	return slices.CompactFunc(bounds, bytes.Equal), nil
}

// load adds a run's changes to a window, but for those of other commits or buckets. key is scratch space.
func (g *group) load(w *window, r run, within commits, key *column.Batch) error {
	if ok, err := g.clip(&r, within); err != nil || !ok {
		return err
	}
	if err := g.readKeys(key, &r); err != nil {
		return err
	}
	first, shift := len(w.Positions), r.block.Before-r.block.Start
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

// clip narrows a range of rows to those of some commits, and reports whether any are left.
func (g *group) clip(r *run, within commits) (bool, error) {
	if r.len() == 0 || r.block.First > within.last || r.block.Last < within.first {
		return false, nil
	}
	if r.block.First >= within.first && r.block.Last <= within.last {
		return true, nil
	}
	numbers := column.Get(schema.Of(schema.Int64))
	defer numbers.Free()
	if err := r.read(numbers, change.CommitColumn, g.how); err != nil {
		return false, err
	}
	var rows []int32
	for i, n := range column.Values[int64](numbers) {
		if uint64(n-within.first) <= uint64(within.last-within.first) {
			rows = append(rows, int32(r.from+i))
		}
	}
	if len(rows) > 0 {
		r.narrow(rows)
	}
	return len(rows) > 0, nil
}

// readKeys replaces the content of key with a run's key columns.
func (g *group) readKeys(key *column.Batch, r *run) error {
	for i, v := range key.Columns {
		v.Reset(v.Type)
		if err := r.read(v, g.schema.Key[i], g.how); err != nil {
			return err
		}
	}
	return nil
}
