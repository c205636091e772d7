package scan

import (
	"context"
	"slices"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/merge"
)

// resolutionKey names a file group in the cache, which keeps its newest resolution. chain is the Chain of its first
// block, which stays the same as commits add blocks.
type resolutionKey struct {
	table  manifest.TableID
	chain  uint64
	schema int64
	staged bool // transactions have an entry of their own, so that they never evict that of the committed blocks
}

func (g *fileGroup) resolutionKey() resolutionKey {
	return resolutionKey{g.snapshot.Table.ID, g.Blocks[0].Chain, g.schema.Since, g.staged()}
}

// cachedResolution returns what the cache has for the file group, which may be of other blocks or of none.
func (g *fileGroup) cachedResolution() *resolution {
	key := g.resolutionKey()
	r, ok := g.resolutions.Get(key)
	if key.staged && (!ok || r.blocks > 0 && !g.startsWith(r)) {
		key.staged = false
		r, ok = g.resolutions.Get(key)
		ok = ok && g.startsWith(r)
	}
	if !ok {
		return new(resolution)
	}
	return r
}

// startsWith reports whether a resolution is of the file group's first blocks.
func (g *fileGroup) startsWith(r *resolution) bool {
	return r.blocks > 0 && r.blocks <= len(g.Blocks) && r.chain == g.Blocks[r.blocks-1].Chain
}

// resolve emits the live rows of a keyed file group, or at least those that may pass the filter. It takes them from the
// cache or from a saved resolution, either of which it may extend, or else works them out as it goes.
//
// A scan that stops early, or whose filter rules out most keys, resolves only a part, which is not kept. Once such
// scans have cost as much as resolving the whole file group does, the next one does that, if the result can be kept.
func (s *scanner) resolve(ctx context.Context, g *fileGroup, possibleKeys func() (keyRange, error), emit func(liveRows) error) error {
	cached := g.cachedResolution()
	r, err := g.bringUpToDate(ctx, cached, refoldCost)
	if err != nil {
		return err
	}
	if r != nil {
		return s.emitResolution(ctx, g, r, possibleKeys, emit)
	}
	wanted := g.Rows()
	if s.filtersKeys() {
		possible, err := possibleKeys()
		if err != nil {
			return err
		}
		wanted = possible.rows()
	}
	overdue := cached.spent >= g.Rows() && cached.commit <= g.snapshot.Commit && !g.hasLaterCommits()
	if overdue || wanted >= g.Rows()/64 { // for fewer rows, even reading a saved resolution costs more
		if r, err = g.fromSaved(ctx, s.listRoom(g)); err != nil {
			return err
		}
	}
	if r == nil && overdue {
		if r, err = s.resolveAll(ctx, g, func(liveRows) error { return nil }); err != nil {
			return err
		}
	}
	if r != nil {
		return s.emitResolution(ctx, g, r, possibleKeys, emit)
	}
	if wanted > g.Rows()/2 && !g.hasLaterCommits() {
		_, err = s.resolveAll(ctx, g, emit)
		return err
	}
	possible, err := possibleKeys()
	if err != nil {
		return err
	}
	cost, err := s.resolvePart(ctx, g, possible, emit)
	g.noteSpent(cost + pageRows)
	return err
}

// emitResolution emits the rows of a resolution, and resolves those that it lacks.
func (s *scanner) emitResolution(ctx context.Context, g *fileGroup, r *resolution, possibleKeys func() (keyRange, error), emit func(liveRows) error) error {
	if s.countsOnly() {
		return emit(liveRows{lists: []mergedList{{rows: r.rows}}})
	}
	if err := emit(r.liveRows); err != nil || r.rest == nil {
		return err
	}
	possible, err := possibleKeys()
	if err != nil {
		return err
	}
	rest, err := g.keysFrom(possible, r.rest)
	if err == nil {
		_, err = s.resolvePart(ctx, g, rest, emit)
	}
	return err
}

// resolvePart emits the live rows of some keys, keeps nothing, and returns the cost.
func (s *scanner) resolvePart(ctx context.Context, g *fileGroup, keys keyRange, emit func(liveRows) error) (int, error) {
	r := resolver{fileGroup: g, emit: emit, limited: s.Limit > 0, filter: s.Filter}
	last, err := r.run(ctx, keys)
	if err == nil {
		err = emit(last)
	}
	return r.cost, err
}

// resolveAll emits all live rows of a file group, and keeps their resolution.
func (s *scanner) resolveAll(ctx context.Context, g *fileGroup, emit func(liveRows) error) (*resolution, error) {
	all, err := g.allKeys(0)
	if err != nil {
		return nil, err
	}
	r := resolver{fileGroup: g, emit: emit, limited: s.Limit > 0, kept: new(resolution), room: s.listRoom(g)}
	last, err := r.run(ctx, all)
	if err != nil {
		g.noteSpent(r.cost + pageRows)
		return nil, err
	}
	r.kept.unsaved = r.cost
	g.keep(r.kept)
	return r.kept, emit(last)
}

// listRoom is a file group's share of the cache for lists. If each of a scan's file groups took more, they would evict
// each other before the next scan came round to them.
func (s *scanner) listRoom(g *fileGroup) int64 {
	return int64(float64(s.memory/2) * float64(g.Rows()) / float64(max(s.storedRows(), g.Rows())))
}

// keep completes a new resolution of the file group, caches it unless the cache has a newer one, and saves it if that pays.
func (g *fileGroup) keep(r *resolution) {
	r.blocks, r.chain, r.commit = len(g.Blocks), g.Chain(), g.snapshot.Commit
	if g.worthSaving(r) {
		r.unsaved = 0
		g.save(r)
	}
	if g.cachedResolution().commit <= r.commit {
		g.resolutions.Put(g.resolutionKey(), r, r.size())
	}
}

// noteSpent adds to the cost of the resolving that was not kept. Scans side by side may lose some of each other's.
func (g *fileGroup) noteSpent(cost int) {
	r := *g.cachedResolution()
	r.spent += cost
	g.resolutions.Put(g.resolutionKey(), &r, r.size())
}

// refoldCost is how many rows can be resolved in the time that it takes to find and fold one key again, once small blocks are
// indexed. Until they are, it takes that long for each block.
const refoldCost = 128

// bringUpToDate returns old if it is the file group's resolution, or else extends it, at a cost for each new change. It returns
// nil if old is not of the file group's first blocks, or where starting afresh is better.
func (g *fileGroup) bringUpToDate(ctx context.Context, old *resolution, cost int) (*resolution, error) {
	switch {
	case !g.startsWith(old) || g.hasLaterCommits():
		return nil, nil
	case old.blocks == len(g.Blocks):
		return old, nil
	}
	cost *= g.Rows() - g.Blocks[old.blocks].Before
	if old.rest != nil || cost > g.Rows() {
		return nil, nil
	}
	r, err := g.extend(ctx, old)
	if r != nil {
		r.unsaved = old.unsaved + cost
		g.keep(r)
	}
	return r, err
}

// extend folds again just the keys of the blocks that a resolution lacks. It returns nil if that lists too many rows.
func (g *fileGroup) extend(ctx context.Context, old *resolution) (*resolution, error) {
	r := &resolution{scattered: old.scattered}
	r.stored = column.NewBitmap(g.Rows())
	copy(r.stored, old.stored)
	stale, folder := column.NewBitmap(g.Rows()), merge.NewFolder(g.schema)
	err := g.windows(ctx, old.blocks, g.allCommits(), func(w *window) error {
		keys := w.distinct()
		err := g.locate(&w.keys, keys, func(m match) (bool, error) {
			r.stored.ClearRange(int(m.from), int(m.to))
			stale.SetRange(int(m.from), int(m.to))
			return true, nil
		})
		if err != nil {
			return err
		}
		rows, err := g.refold(ctx, folder, w, keys)
		if err != nil {
			return err
		}
		if listed := r.markIntact(rows); len(listed) > 0 {
			r.lists = append(r.lists, g.newMergedList(rows.Select(listed)))
			r.scattered += len(listed)
		}
		return nil
	})
	if err != nil || r.scattered > 16+g.Rows()/2048 {
		return nil, err
	}
	for _, list := range old.lists {
		if slices.ContainsFunc(list.spans, func(s span) bool { return stale.Count(int(s.From), int(s.To)) > 0 }) {
			list = list.without(stale)
		}
		if list.rows > 0 {
			r.lists = append(r.lists, list)
		}
	}
	r.rows = r.count()
	return r, nil
}

// refold returns the rows of a window's keys, from all of the file group's changes to them.
func (g *fileGroup) refold(ctx context.Context, folder *merge.Folder, w *window, keys []int32) (*merge.Outcome, error) {
	if !slices.ContainsFunc(w.parts, func(part blockRows) bool { return !part.hidesEarlier(g.schema) }) {
		return &w.live, g.foldWindow(ctx, folder, w, nil)
	}
	f, err := g.find(&w.keys, keys)
	if err != nil {
		return nil, err
	}
	return &f.outcome, nil
}
