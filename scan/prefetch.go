package scan

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/tarnlake/tarn/index"
	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/mor"
)

// A replica's files are distant: each read that misses its cache waits for the remote, so one read after another would take
// seconds. Here reads are announced early and together. All of it is a hint. No result depends on it, its failures show at
// the read itself, and it does nothing in a local lake.

const (
	// filesAtOnce is how many files are opened with one that is needed, and how many file groups a scan prepares before it cuts them.
	filesAtOnce = 32
	// mostPrepared is how many of one file group's files are opened before they are needed.
	mostPrepared = 256
	// splitsAhead is how many splits may be on their way before one is read.
	splitsAhead = 64
	// rowGroupRows is the most rows whose pages lie together in a file, and so can come in one request.
	rowGroupRows = 256 << 10
)

// together calls do for some items at once, and waits for all.
func together[T any](items []T, do func(T)) {
	var all errgroup.Group
	all.SetLimit(2 * filesAtOnce)
	for _, item := range items {
		all.Go(func() error {
			do(item)
			return nil
		})
	}
	_ = all.Wait() // none fails
}

// unopened returns those of some blocks whose files have yet to be fetched.
func (g *fileGroup) unopened(blocks []manifest.Block) (found []*manifest.Block) {
	for i := range blocks {
		if g.store.OpenWaits(g.snapshot.Table.ID, blocks[i].File) {
			found = append(found, &blocks[i])
		}
	}
	return found
}

// withFile calls use with a block's file, if that can be opened.
func (g *fileGroup) withFile(b *manifest.Block, use func(*mor.File)) {
	if file, err := g.store.Open(g.snapshot.Table.ID, b.File); err == nil {
		use(file)
	}
}

// openNeighbours opens a block's file together with those of the blocks around it, which are mostly wanted next.
func (g *fileGroup) openNeighbours(b *manifest.Block) {
	at := max(0, g.blockAt(int32(b.Before)))
	together(g.unopened(g.Blocks[max(0, at-filesAtOnce/2):min(len(g.Blocks), at+filesAtOnce/2)]), func(b *manifest.Block) {
		g.withFile(b, func(*mor.File) {})
	})
}

// foldColumns returns the columns that it takes to fold a key's changes.
func (g *fileGroup) foldColumns() []schema.ColumnID {
	ids := append(slices.Clone(g.schema.Key), change.ShapeColumn)
	for i := range g.schema.OrderedGroups().All() {
		ids = append(ids, g.schema.Groups[i].Order)
	}
	return ids
}

// prefetchFold announces that some rows will be folded.
func (g *fileGroup) prefetchFold(parts []blockRows) {
	if g.distant {
		prefetchParts(parts, g.foldColumns(), nil)
	}
}

func prefetchParts(parts []blockRows, ids []schema.ColumnID, types []schema.Type) {
	for _, r := range parts {
		r.file.Prefetch(ids, types, r.from, r.to, r.rows)
	}
}

// prefetchColumns announces that some columns of a selection will be read. The types may be nil.
func prefetchColumns(rows selection, ids []schema.ColumnID, types []schema.Type) {
	switch rows := rows.(type) {
	case *storedSelection:
		prefetchParts(rows.parts, ids, types)
	case convertedSelection:
		prefetchColumns(rows.selection, rows.storedIDs(ids), nil)
	case *mergedSelection:
		for i := 0; i < len(ids) && rows.fileGroup.distant; i++ {
			if s, err := rows.source(rows.deciding(ids[i])); err == nil && types == nil {
				prefetchParts(s.stored.parts, ids[i:i+1], nil)
			} else if err == nil {
				prefetchParts(s.stored.parts, ids[i:i+1], types[i:i+1])
			}
		}
	}
}

// prefetchInto is prefetchColumns for the vectors of a batch.
func prefetchInto(batch *column.Batch, rows selection, ids []schema.ColumnID) {
	if len(ids) < 2 {
		return
	}
	var types []schema.Type
	if slices.ContainsFunc(batch.Columns, func(v *column.Vector) bool { return v.Children != nil }) {
		for _, v := range batch.Columns {
			types = append(types, v.Type)
		}
	}
	prefetchColumns(rows, ids, types)
}

// prefetchSearch announces the search of a block for some keys.
func (g *fileGroup) prefetchSearch(r blockRows, keys *index.Keys, wanted []int32) {
	if !g.distant || r.block.File.Kind == manifest.Inline {
		return
	}
	if len(wanted) > r.len()/pageRows || r.len() <= 8*pageRows { // most pages have one of them, or the next search will need another
		r.file.Prefetch(g.foldColumns(), nil, r.from, r.to, nil)
		return
	}
	var rows []int32
	var key []byte
	for _, at := range wanted {
		key = keys.AppendTo(key[:0], int(at))
		if from, to, err := r.file.Seek(key, r.from, r.to); err == nil && from < to {
			rows = append(rows, int32(from), int32(to-1))
		}
	}
	if slices.Sort(rows); len(rows) > 0 {
		r.file.Prefetch(g.foldColumns(), nil, int(rows[0]), int(rows[len(rows)-1])+1, rows)
	}
}

// prefetchLocated opens at once the base files in which a locator has found keys, and announces their searches.
func (s *keySearch) prefetchLocated(g *fileGroup, files base, byFile map[int32][]int32) {
	if !g.distant || len(byFile) < 2 {
		return
	}
	var searches []func()
	keys := s.keys
	for number, some := range byFile {
		b, wanted := &files[number], make([]int32, len(some))
		for i, key := range some {
			wanted[i] = s.wanted[key]
		}
		searches = append(searches, func() {
			g.withFile(b, func(file *mor.File) { g.prefetchSearch(blockRows{block: b, file: file, to: b.Rows}, keys, wanted) })
		})
	}
	together(searches, func(search func()) { search() })
}

// prefetchSearches opens at once the files of all the file groups that keys were routed to, and announces their searches.
func (p *partitionFinder) prefetchSearches(keys *index.Keys, routed map[int][]int32) {
	if !p.distant || len(routed) < 2 {
		return
	}
	var searches []func()
	for at, wanted := range routed {
		g := &fileGroup{p.snapshotReader, p.fileGroups[at]}
		if len(g.unopened(g.Blocks)) > 0 {
			searches = append(searches, func() { g.prefetchSearchFrom(len(g.Blocks)-1, keys, wanted) })
		}
	}
	together(searches, func(search func()) { search() })
}

// prefetchSearchFrom opens at once the files of a block and of those before it, and announces their searches.
func (g *fileGroup) prefetchSearchFrom(block int, keys *index.Keys, wanted []int32) {
	first := max(0, block+1-2*filesAtOnce)
	if locator := g.Locator(); locator >= 0 { // it says which of its files to search
		first = max(first, min(block, locator+1+g.Blocks[locator].Locates))
	}
	together(g.unopened(g.Blocks[first:block+1]), func(b *manifest.Block) {
		g.withFile(b, func(file *mor.File) {
			g.prefetchSearch(blockRows{block: b, file: file, from: b.Start, to: b.Start + b.Rows}, keys, wanted)
		})
	})
}

// prefetchFound announces that some columns of the rows of many keys will be read. It takes them from the first change of
// each, which mostly is the only one.
func (sr snapshotReader) prefetchFound(results []*foundRows, columns []schema.ColumnID) {
	if !sr.distant || len(results) < 2 {
		return
	}
	for _, f := range results {
		positions := make([]int32, f.outcome.Len())
		for i := range positions {
			positions[i], _ = f.outcome.First(i)
		}
		if stored, err := f.fileGroup.selectStored(positions); err == nil {
			prefetchParts(stored.parts, columns, nil)
		}
	}
}

// prefetcher runs ahead of one scan.
type prefetcher struct {
	mu sync.Mutex
	// dense says that the filter passed rows in most pages of the last split, so that the other columns are worth
	// fetching before it has been applied.
	dense   bool
	waiting []*Split // unread, and announced only for the filter's columns
}

// newPrefetcher returns nil where there is nothing to gain.
func (s *scanner) newPrefetcher() *prefetcher {
	if !s.distant || s.endsEarly() {
		return nil
	}
	return new(prefetcher)
}

// preparing returns an emit for file groups that holds back some, while it opens their files. Calling flush emits the rest,
// unless it is given an error, and waits for all that was started.
func (s *scanner) preparing(emit func(*scanner, *fileGroup) error) (_ func(*scanner, *fileGroup) error, flush func(error) error) {
	if s.prefetcher == nil {
		return emit, func(err error) error { return err }
	}
	var held []func() error
	var preparers sync.WaitGroup
	emitAllBut := func(n int) (err error) {
		for ; err == nil && len(held) > n; held = held[1:] {
			err = held[0]()
		}
		return err
	}
	hold := func(s *scanner, g *fileGroup) error {
		held = append(held, func() error { return emit(s, g) })
		if len(g.unopened(g.Blocks)) > 0 {
			preparers.Go(func() { s.prepare(g) })
		}
		return emitAllBut(filesAtOnce)
	}
	return hold, func(err error) error {
		defer preparers.Wait()
		if err != nil {
			return err
		}
		return emitAllBut(0)
	}
}

// prepare fetches what it takes to resolve a file group and to cut it into splits, as far as its first files go.
func (s *scanner) prepare(g *fileGroup) {
	resolves := s.schema.Keyed() && g.compacted() == nil
	if !resolves && s.countsOnly() {
		return
	}
	readsKeys := resolves && !s.filtersKeys() && !g.startsWith(g.cachedResolution()) && !g.hasSaved()
	indexed := slices.Concat(s.Columns, s.Filter.Columns())
	blocks := slices.DeleteFunc(g.unopened(g.Blocks), func(b *manifest.Block) bool { return !resolves && s.skips(b) })
	together(blocks[:min(len(blocks), mostPrepared)], func(b *manifest.Block) {
		g.withFile(b, func(file *mor.File) {
			if fewChanges := g.Rows()-b.Rows <= b.Rows/pageRows; readsKeys && !fewChanges {
				file.Prefetch(g.foldColumns(), nil, b.Start, b.Start+min(b.Rows, 4*rowGroupRows), nil)
			}
			file.Prefetch(indexed, nil, 0, 0, nil)
		})
	})
}

// splitsInAdvance is splits, with the cutting on a goroutine of its own that runs ahead of emit.
func (s *scanner) splitsInAdvance(parent context.Context, emit func(*Split) error) (err error) {
	ctx, stop := context.WithCancel(parent)
	splits := make(chan *Split, splitsAhead)
	var cutter errgroup.Group
	cutter.Go(func() error {
		defer close(splits)
		return s.cut(ctx, func(split *Split) error { return s.queue(ctx, splits, split) })
	})
	defer func() {
		stop()
		if failure := cutter.Wait(); err == nil {
			err = failure
		}
	}()
	for split := range splits {
		if err := emit(split); err != nil {
			return err
		}
	}
	return nil
}

// queue announces a split, and sends it to its readers.
func (s *scanner) queue(ctx context.Context, splits chan<- *Split, split *Split) error {
	if p := s.prefetcher; p != nil && !split.scan.countsOnly() {
		filter := split.scan.Filter
		p.mu.Lock()
		whole := filter == nil || p.dense
		if !whole {
			p.waiting = append(p.waiting[max(0, len(p.waiting)-2*splitsAhead):], split)
		}
		p.mu.Unlock()
		if filter != nil {
			split.prefetch(filter.Columns(), nil)
		}
		if whole {
			split.prefetch(s.Columns, s.types)
		}
	}
	return send(ctx, splits, split)
}

// prefetch announces some columns of a split.
func (s *Split) prefetch(ids []schema.ColumnID, types []schema.Type) {
	g := s.fileGroup
	for _, r := range s.ranges {
		if s.scan.wholeFilter == nil && s.scan.Limit == 0 { // the next splits are read too, and one request serves them all
			r.to = min(r.block.Start+r.block.Rows, (r.to+rowGroupRows-1)/rowGroupRows*rowGroupRows)
		}
		r.file.Prefetch(ids, types, r.from, r.to, nil)
	}
	if s.list == nil {
		return
	}
	covered := 0
	for _, span := range s.list.spans {
		covered += int(span.To - span.From)
	}
	if covered == 0 || covered/pageRows > s.rows { // few pages have one of its rows
		prefetchColumns(g.selectMerged(s.list.outcome()), ids, types)
		return
	}
	for _, span := range s.list.spans {
		b := &g.Blocks[g.blockAt(span.From)]
		shift := b.Start - b.Before
		g.withFile(b, func(file *mor.File) { file.Prefetch(ids, types, int(span.From)+shift, int(span.To)+shift, nil) })
	}
}

// filtered notes how many of a split's rows have passed the filter.
func (s *Split) filtered(passed int) {
	p := s.scan.prefetcher
	if p == nil || s.scan.Filter == nil {
		return
	}
	var due []*Split
	p.mu.Lock()
	p.waiting = slices.DeleteFunc(p.waiting, func(other *Split) bool { return other == s })
	if p.dense = passed > s.rows/pageRows && s.scan.Limit == 0; p.dense {
		due, p.waiting = p.waiting, nil
	}
	p.mu.Unlock()
	for _, split := range due {
		split.prefetch(s.scan.Columns, s.scan.types)
	}
}
