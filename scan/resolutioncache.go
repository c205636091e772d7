package scan

import (
	"context"
	"slices"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/manifest"
)

// resolutionKey names a file group in the cache, which keeps its newest resolution. chain is the Chain of its first
// block, which stays the same as commits add blocks.
type resolutionKey struct {
	table  manifest.TableID
	chain  uint64
	schema int64
}

func (r *resolution) size() int64 {
	bytes := 8 * len(r.live)
	for _, list := range r.lists {
		bytes += list.Size() + 12*cap(list.spans)
	}
	return int64(bytes)
}

// resolve returns the file group's resolution: from the cache, by extending what is there, or afresh.
func (g *fileGroup) resolve(ctx context.Context) (r *resolution, err error) {
	if g.hasLaterCommits() {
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

// extend brings a resolution up to date by folding again just the keys of the blocks it lacks. It returns
// nil where starting afresh is better.
func (g *fileGroup) extend(ctx context.Context, old *resolution) (*resolution, error) {
	if added := g.Rows() - g.Blocks[old.blocks].Before; added > g.Rows()/32 {
		return nil, nil
	}
	r := &resolution{live: column.NewBitmap(g.Rows()), scattered: old.scattered}
	copy(r.live, old.live)
	stale := column.NewBitmap(g.Rows())
	err := g.windows(ctx, old.blocks, g.allCommits(), func(w *window) error {
		keys := w.distinct()
		err := g.locate(&w.keys, keys, func(m match) (bool, error) {
			r.live.ClearRange(int(m.from), int(m.to))
			stale.SetRange(int(m.from), int(m.to))
			return true, nil
		})
		if err != nil {
			return err
		}
		f, err := g.find(&w.keys, keys)
		if err != nil {
			return err
		}
		if listed := r.markIntact(&f.outcome); len(listed) > 0 {
			r.lists = append(r.lists, g.newMergedList(f.outcome.Select(listed)))
			r.scattered += len(listed)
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
			r.lists = append(r.lists, mergedList{list.Select(kept), list.spans})
		}
	}
	return r, nil
}
