package scan

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"sync"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/filter"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/merge"
)

// Splits yields the splits of a query, whose Limit it ignores.
func (r *Reader) Splits(ctx context.Context, snapshot manifest.Snapshot, q Query) iter.Seq2[*Split, error] {
	return sequence(func(emit func(*Split) error) error { return r.scanner(snapshot, q).splits(ctx, emit) })
}

// Count counts the rows of a query, whose Columns it ignores.
func (r *Reader) Count(ctx context.Context, snapshot manifest.Snapshot, q Query) (int64, error) {
	q.Columns = nil
	var rows int64
	for batch, err := range r.Scan(ctx, snapshot, q) {
		if err != nil {
			return 0, err
		}
		rows += int64(batch.Rows)
	}
	return rows, nil
}

// errEnough ends a scan that has reached its limit.
var errEnough = errors.New("the limit was reached")

// Scan yields the rows of a query in batches, none of them empty, which become the caller's.
func (r *Reader) Scan(ctx context.Context, snapshot manifest.Snapshot, q Query) iter.Seq2[*column.Batch, error] {
	return sequence(func(emit func(*column.Batch) error) error {
		defer r.takeForBatches(int64(2*q.threads()+2) * mergedBytes)()
		var rows int64
		err := r.scanner(snapshot, q).batches(ctx, func(batch *column.Batch) error {
			if batch.Rows == 0 {
				batch.Free()
				return nil
			}
			if q.Limit > 0 && rows+int64(batch.Rows) > q.Limit {
				batch.Truncate(int(q.Limit - rows))
			}
			rows += int64(batch.Rows)
			if q.Stats != nil {
				q.Stats.Rows.Add(int64(batch.Rows))
			}
			if err := emit(batch); err != nil || rows != q.Limit {
				return err
			}
			return errEnough
		})
		if errors.Is(err, errEnough) {
			return nil
		}
		return err
	})
}

const (
	// mostKeys is how many keys a filter may fix and still be answered by lookups.
	mostKeys = 1 << 16
	// The limits of a split. One of stored rows is small enough to stay in the processor's cache. One of merged
	// rows is larger, as it decodes a page of every block, however few rows it needs of it.
	storedRows, storedBytes = 32 << 10, 8 << 20
	mergedRows, mergedBytes = 128 << 10, 32 << 20
)

// scanner cuts one query into splits, and reads them.
type scanner struct {
	snapshotReader
	Query                      // its Filter is nil if choosing the partitions is all that it does
	wholeFilter *filter.Filter // the query's own filter, which chooses partitions and keys
	types       []schema.Type  // of Columns
	coded       bool           // strings may come as coded vectors
	estimator   sizeEstimator
	budget      int64                              // the most bytes of one split
	blooms      map[schema.ColumnID]*column.Vector // for columns with bloom filters, the only values that the filter passes
	prefetcher  *prefetcher                        // nil unless the files are distant
	storedRows  func() int                         // counts the rows, live or not, of the file groups that the query reads
}

func (r *Reader) scanner(snapshot manifest.Snapshot, q Query) *scanner {
	s := &scanner{snapshotReader: r.forSnapshot(snapshot, q), Query: q, wholeFilter: q.Filter}
	s.types, s.budget = cmp.Or(q.Schema, s.schema).Types(q.Columns), max(r.memory/int64(2*q.threads()+2), 64<<10)
	s.storedRows = sync.OnceValue(s.countStoredRows)
	tested := q.Filter.Columns()
	if q.Filter.Divides() == nil { // it passes all rows of the partitions that it chooses
		s.Filter, tested = nil, nil
	}
	s.estimator, s.blooms = newSizeEstimator(s.schema, q.Columns, tested), map[schema.ColumnID]*column.Vector{}
	s.prefetcher = s.newPrefetcher()
	for _, id := range tested {
		if !slices.Contains(snapshot.Table.Settings.Bloom, id) {
			continue
		}
		if values, ok := q.Filter.Values([]schema.ColumnID{id}, 256); ok {
			s.blooms[id] = values[0]
		}
	}
	return s
}

func (s *scanner) countsOnly() bool { return s.Filter == nil && len(s.Columns) == 0 }

// endsEarly reports whether the first split or two satisfy the limit, so that reading ahead would be wasted.
func (s *scanner) endsEarly() bool { return s.Filter == nil && s.Limit > 0 && s.Limit <= storedRows }

// fixedKeys returns the keys outside of which the filter passes nothing, if the table has a key and they are few enough.
func (s *scanner) fixedKeys() ([]*column.Vector, bool) {
	return s.wholeFilter.Values(s.schema.Key, mostKeys)
}

// fileGroups emits the file groups that the query may have rows in, each with the scanner for it: one with no filter, if that
// passes the whole partition.
func (s *scanner) fileGroups(emit func(*scanner, *fileGroup) error) (err error) {
	emit, flush := s.preparing(emit)
	defer func() { err = flush(err) }()
	unfiltered := *s
	unfiltered.Filter = nil
	scanners := [...]*scanner{filter.Some: s, filter.All: &unfiltered}
	for partition := range s.snapshot.Partitions() {
		match := s.wholeFilter.MatchIn(partition)
		if match == filter.None {
			continue
		}
		for _, g := range s.snapshot.Groups(partition) {
			if len(g.Blocks) == 0 {
				continue
			}
			s.countBucket()
			if err := emit(scanners[match], &fileGroup{s.snapshotReader, g}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *scanner) countStoredRows() (rows int) {
	for partition := range s.snapshot.Partitions() {
		if s.wholeFilter.PossibleIn(partition) {
			for _, g := range s.snapshot.Groups(partition) {
				rows += g.Rows()
			}
		}
	}
	return rows
}

func (s *scanner) countBucket() {
	if s.Stats != nil {
		s.Stats.Buckets.Add(1)
	}
}

// splits emits all of the query's splits, resolving one file group at a time.
func (s *scanner) splits(ctx context.Context, emit func(*Split) error) error {
	if s.prefetcher != nil {
		return s.splitsInAdvance(ctx, emit)
	}
	return s.cut(ctx, emit)
}

// cut is splits on the caller's goroutine.
func (s *scanner) cut(ctx context.Context, emit func(*Split) error) error {
	if key, ok := s.fixedKeys(); ok {
		return s.splitKeys(ctx, key, emit)
	}
	return s.fileGroups(func(s *scanner, g *fileGroup) error { return s.splitFileGroup(ctx, g, emit) })
}

// splitKeys answers a query whose filter fixes the keys by looking those up.
func (s *scanner) splitKeys(ctx context.Context, key []*column.Vector, emit func(*Split) error) error {
	results, err := s.cached().findAll(ctx, key)
	if err != nil {
		return err
	}
	s.prefetchFound(results, slices.Concat(s.Columns, s.wholeFilter.Columns()))
	exact := *s
	exact.Filter = s.wholeFilter
	for _, f := range results {
		s.countBucket()
		if err := exact.splitOutcome(f.fileGroup, &f.outcome, emit); err != nil {
			return err
		}
	}
	return nil
}

// splitOutcome emits merged rows as splits.
func (s *scanner) splitOutcome(g *fileGroup, o *merge.Outcome, emit func(*Split) error) error {
	return batchLimit{mergedRows, min(mergedBytes, s.budget)}.cutOutcome(g, o, s.estimator, func(piece *merge.Outcome) error {
		return emit(&Split{scan: s, fileGroup: g, rows: piece.Len(), list: &mergedList{unpacked: piece}})
	})
}

// splitFileGroup emits the splits of a file group, which it resolves as it goes.
func (s *scanner) splitFileGroup(ctx context.Context, g *fileGroup, emit func(*Split) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if !s.schema.Keyed() {
		return s.splitStored(g, g.Blocks, nil, emit)
	}
	if base := g.compacted(); base != nil {
		return s.splitStored(g, base, nil, emit)
	}
	possibleKeys := sync.OnceValues(func() (keyRange, error) { return s.possibleKeys(g) })
	return s.resolve(ctx, g, possibleKeys, func(rows liveRows) error {
		if rows.stored != nil {
			if err := s.splitStored(g, g.Blocks, rows.stored, emit); err != nil {
				return err
			}
		}
		for _, list := range rows.lists {
			if err := s.splitList(g, list, possibleKeys, emit); err != nil {
				return err
			}
		}
		return nil
	})
}

// splitStored emits the rows of some blocks whose positions are in live, or all if that is nil.
func (s *scanner) splitStored(g *fileGroup, blocks []manifest.Block, live column.Bitmap, emit func(*Split) error) error {
	b := splitBuilder{scanner: s, fileGroup: g, live: live, limit: batchLimit{storedRows, min(storedBytes, s.budget)}, emit: emit}
	for i := range blocks {
		if err := b.addBlock(&blocks[i]); err != nil {
			return err
		}
	}
	return b.flush()
}

// splitList emits the rows of a list whose keys may pass the filter.
func (s *scanner) splitList(g *fileGroup, list mergedList, possibleKeys func() (keyRange, error), emit func(*Split) error) error {
	if s.countsOnly() {
		if list.rows == 0 {
			return nil
		}
		return emit(&Split{scan: s, fileGroup: g, rows: list.rows})
	}
	if s.filtersKeys() {
		possible, err := possibleKeys()
		if err != nil {
			return err
		}
		if !possible.covers(list) {
			return s.splitOutcome(g, possible.rowsOf(list), emit)
		}
	}
	bytes, err := s.estimator.ofList(g, list)
	switch {
	case err != nil:
		return err
	case bytes <= min(mergedBytes, s.budget):
		return emit(&Split{scan: s, fileGroup: g, rows: list.rows, list: &list})
	default:
		return s.splitOutcome(g, list.outcome(), emit)
	}
}

// batches reads every split, and emits the results on the caller's goroutine.
func (s *scanner) batches(ctx context.Context, emit func(*column.Batch) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	read := func(split *Split) error {
		batch, err := split.Read(ctx)
		if err != nil {
			return err
		}
		return emit(batch)
	}
	if key, ok := s.fixedKeys(); ok {
		return s.splitKeys(ctx, key, read)
	}
	if s.threads() == 1 || s.endsEarly() {
		return s.splits(ctx, read)
	}
	return s.inParallel(ctx, emit)
}
