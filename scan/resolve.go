package scan

import (
	"context"
	"slices"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/merge"
)

// resolution says where each live row of a keyed group is. It is immutable.
type resolution struct {
	live  column.Bitmap // the positions of rows that are read just as they are stored
	lists []list        // all other rows

	blocks int // how many blocks it covers,
	chain  uint64
	commit int64
	// scattered counts the listed rows that extensions added. Each costs a page of its own to read.
	scattered int
}

// resolutionKey names the newest resolution of a group. The chain is that of its first block.
type resolutionKey struct {
	table  manifest.TableID
	chain  uint64
	schema int64
}

func (r *resolution) size() int64 {
	size := 8 * len(r.live)
	for _, list := range r.lists {
		size += list.Size() + 12*cap(list.spans)
	}
	return int64(size)
}

// resolve returns the group's resolution: from the cache, by extending what is there, or afresh.
func (g *group) resolve(ctx context.Context) (r *resolution, err error) {
	if g.clipped() {
		return g.resolveAfresh(ctx)
	}
	key := resolutionKey{g.snapshot.Table.ID, g.Blocks[0].Chain, g.schema.Since}
	old, ok := g.resolutions.Get(key)
	if ok && old.blocks <= len(g.Blocks) && old.chain == g.Blocks[old.blocks-1].Chain {
		if old.blocks == len(g.Blocks) {
			return old, nil
		}
		r, err = g.extend(ctx, old)
	}
	if r == nil && err == nil {
		r, err = g.resolveAfresh(ctx)
	}
	if err != nil {
		return nil, err
	}
	r.blocks, r.chain, r.commit = len(g.Blocks), g.Chain(), g.snapshot.Commit
	if !ok || old.commit <= r.commit {
		g.resolutions.Put(key, r, r.size())
	}
	return r, nil
}

// settled reports whether the last block has exactly the live rows, as after a compaction or a first load.
func (g *group) settled() bool {
	last := &g.Blocks[len(g.Blocks)-1]
	alone := len(g.Blocks) == 1 || len(g.Blocks) == 2 && last.Folded && g.Blocks[0].Deletes == g.Blocks[0].Rows
	return alone && last.Unique && last.Deletes == 0 && !last.Mixed && !g.clipped()
}

func (g *group) resolveAfresh(ctx context.Context) (*resolution, error) {
	if err := g.checkSize(); err != nil {
		return nil, err
	}
	r := &resolution{live: column.NewBitmap(g.Rows())}
	if g.settled() {
		r.live.SetRange(g.Blocks[len(g.Blocks)-1].Before, g.Rows())
		return r, nil
	}
	resolver := resolver{group: g, resolution: r, folder: merge.NewFolder(g.schema), base: g.base()}
	if err := g.unsortedWindows(ctx, 0, g.upTo(), resolver.add); err != nil {
		return nil, err
	}
	r.lists = g.lists(resolver.listed)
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

// extend brings a resolution up to date by folding again just the keys of the blocks it lacks. It returns
// nil where starting afresh is better.
func (g *group) extend(ctx context.Context, old *resolution) (*resolution, error) {
	if added := g.Rows() - g.Blocks[old.blocks].Before; added > g.Rows()/32 {
		return nil, nil
	}
	r := &resolution{live: column.NewBitmap(g.Rows()), scattered: old.scattered}
	copy(r.live, old.live)
	stale := column.NewBitmap(g.Rows())
	err := g.windows(ctx, old.blocks, g.upTo(), func(w *window) error {
		f, err := g.find(&w.keys, w.distinct())
		if err != nil {
			return err
		}
		for _, position := range f.changes {
			r.live.Clear(int(position))
			stale.Set(int(position))
		}
		if listed := r.markIntact(&f.outcome); len(listed) > 0 {
			r.lists, r.scattered = append(r.lists, g.list(f.outcome.Select(listed))), r.scattered+len(listed)
		}
		return nil
	})
	if err != nil || r.scattered > 16+g.Rows()/2048 {
		return nil, err
	}
	var kept []int32
	for _, list := range old.lists {
		kept = slices.Grow(kept[:0], list.Len())
		for i := range list.Len() {
			if position, _ := list.First(i); !stale.Has(int(position)) {
				kept = append(kept, int32(i))
			}
		}
		if len(kept) == list.Len() {
			r.lists = append(r.lists, list)
		} else if len(kept) > 0 {
			list.Outcome = list.Select(kept)
			r.lists = append(r.lists, list)
		}
	}
	return r, nil
}

// distinct returns one change for each key of the window, in key order.
func (w *window) distinct() []int32 {
	first := make([]int32, len(w.Runs)-1)
	for i := range first {
		first[i] = w.Sorted[w.Runs[i]]
	}
	return first
}
