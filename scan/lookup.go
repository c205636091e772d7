package scan

import (
	"cmp"
	"context"
	"math"
	"runtime"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/tarnlake/tarn/index"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/partition"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/merge"
)

// Lookup returns the rows that some keys have, in the order asked, and for each row the index of its key.
// The vectors of key are in the order of the schema's Key.
func (r *Reader) Lookup(ctx context.Context, snapshot manifest.Snapshot, key []*column.Vector, columns []schema.ColumnID) (
	rows *column.Batch, found []int32, err error,
) {
	sr := r.forSnapshot(snapshot, Query{}).cached()
	if key[0].Len == 1 {
		return sr.lookUpOne(key, columns)
	}
	wanted := sr.sortKeys(key)
	rows, places, err := sr.readInShares(ctx, wanted, columns)
	if err != nil {
		return nil, nil, err
	}
	found, order := make([]int32, 0, rows.Rows), make([]int32, 0, rows.Rows)
	for i, first := range wanted.same {
		if places[first] >= 0 {
			found, order = append(found, int32(i)), append(order, places[first])
		}
	}
	if len(order) == rows.Rows && slices.IsSorted(order) {
		return rows, found, nil
	}
	defer rows.Free()
	ordered := emptyBatch(sr.schema, columns)
	ordered.Rows = len(order)
	for i, values := range rows.Columns {
		if repeatedBytes(values, order) > math.MaxInt32 {
			return nil, nil, errBatchTooLarge
		}
		ordered.Columns[i].AppendRows(values, order)
	}
	return ordered, found, nil
}

// wantedKeys is the keys of a lookup, of any partitions.
type wantedKeys struct {
	keys      index.Keys
	partition []*column.Vector // the values that they are routed by
	distinct  []int32          // the first of each that are equal, in key order. Results name these
	same      []int32          // for each key, the first that equals it
}

func (sr snapshotReader) sortKeys(key []*column.Vector) *wantedKeys {
	w := &wantedKeys{partition: partition.OfKeys(sr.schema, key), same: make([]int32, key[0].Len)}
	w.keys.Append(sr.schema, key)
	sorted := column.AppendCount(nil, 0, w.keys.Len())
	w.keys.Sort(sorted)
	w.distinct = sorted[:0]
	for _, at := range sorted {
		if n := len(w.distinct); n == 0 || index.Compare(&w.keys, int(at), &w.keys, int(w.distinct[n-1])) != 0 {
			w.distinct = append(w.distinct, at)
		}
		w.same[at] = w.distinct[len(w.distinct)-1]
	}
	return w
}

// findAll folds keys of any partitions. Of keys that are equal, the results name the first.
func (sr snapshotReader) findAll(ctx context.Context, key []*column.Vector) ([]*foundRows, error) {
	wanted := sr.sortKeys(key)
	return sr.findShare(ctx, wanted, wanted.distinct)
}

// findShare folds a range of the distinct keys.
func (sr snapshotReader) findShare(ctx context.Context, w *wantedKeys, share []int32) (results []*foundRows, err error) {
	byPartition := map[string][]int32{}
	var name []byte
	for _, at := range share {
		name = index.AppendPartition(name[:0], w.partition, int(at))
		byPartition[string(name)] = append(byPartition[string(name)], at)
	}
	folder := merge.NewFolder(sr.schema)
	for name, wanted := range byPartition {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		some, err := sr.partitionFinder(name, folder).find(&w.keys, wanted)
		if err != nil {
			return nil, err
		}
		results = append(results, some...)
	}
	return results, nil
}

// leastShare is the fewest keys that are worth waking another core for.
const leastShare = 128

// readInShares is gather for keys that are yet to be found. A lookup mostly waits for memory, so each core takes a range of them.
func (sr snapshotReader) readInShares(ctx context.Context, w *wantedKeys, columns []schema.ColumnID) (*column.Batch, []int32, error) {
	n, guard := len(w.distinct), sr.newSizeGuard(len(w.distinct), columns)
	shares := max(1, min(n/leastShare, runtime.GOMAXPROCS(0)))
	results, batches := make([][]*foundRows, shares), make([]*column.Batch, shares)
	read := func(i int) (err error) {
		if results[i], err = sr.findShare(ctx, w, w.distinct[n*i/shares:n*(i+1)/shares]); err != nil {
			return err
		}
		if err = guard.add(results[i]); err == nil {
			batches[i], err = sr.readFound(results[i], columns)
		}
		return err
	}
	var others errgroup.Group
	for i := 1; i < shares; i++ {
		others.Go(func() error { return read(i) })
	}
	if err := cmp.Or(read(0), others.Wait()); err != nil {
		return nil, nil, err
	}
	rows := batches[0]
	for _, b := range batches[1:] {
		for i, values := range b.Columns {
			rows.Columns[i].AppendRange(values, 0, b.Rows)
		}
		rows.Rows += b.Rows
		b.Free()
	}
	return rows, placesOf(slices.Concat(results...), len(w.same)), nil
}

// gather reads the rows found. For each of n keys, it returns the place of its row, or -1.
func (sr snapshotReader) gather(results []*foundRows, columns []schema.ColumnID, n int) (*column.Batch, []int32, error) {
	rows, err := sr.readFound(results, columns)
	return rows, placesOf(results, n), err
}

func (sr snapshotReader) readFound(results []*foundRows, columns []schema.ColumnID) (*column.Batch, error) {
	sr.prefetchFound(results, columns)
	rows := emptyBatch(sr.schema, columns)
	for _, f := range results {
		if len(f.keys) == 0 {
			continue
		}
		if err := f.read(rows, columns); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

func placesOf(results []*foundRows, n int) []int32 {
	places, next := make([]int32, n), int32(0)
	fill(places, -1)
	for _, f := range results {
		for _, key := range f.keys {
			places[key] = next
			next++
		}
	}
	return places
}

// sizeGuard refuses a lookup whose rows might not fit in one batch, before they are read.
type sizeGuard struct {
	columns []schema.ColumnID // those of variable width
	bytes   []atomic.Int64    // of each, in the shares so far
}

func (sr snapshotReader) newSizeGuard(keys int, columns []schema.ColumnID) sizeGuard {
	if keys < math.MaxInt32/limit.ValueBytes {
		return sizeGuard{}
	}
	variable := newSizeEstimator(sr.schema, columns).variable
	return sizeGuard{variable, make([]atomic.Int64, len(variable))}
}

func (g sizeGuard) add(results []*foundRows) error {
	for _, f := range results {
		if len(g.columns) == 0 || len(f.keys) == 0 {
			continue
		}
		stored, err := f.fileGroup.selectStored(f.outcome.AppendPositions(nil, 0, len(f.keys)))
		if err != nil {
			return err
		}
		for i := range g.columns {
			bytes, err := sizeEstimator{variable: g.columns[i : i+1]}.ofStored(0, stored.parts...)
			if err != nil {
				return err
			}
			if g.bytes[i].Add(bytes) > math.MaxInt32/2 {
				return errBatchTooLarge
			}
		}
	}
	return nil
}

// repeatedBytes is the total size of the given rows of a column of variable width. They may repeat.
func repeatedBytes(values *column.Vector, rows []int32) (total int) {
	for i := 0; values.Type.Width() == 0 && i < len(rows); i++ {
		total += values.RangeSize(int(rows[i]), int(rows[i])+1)
	}
	return total
}

var errBatchTooLarge = fault.Invalidf("the rows of these keys hold more than 1 GiB in one column; ask for fewer keys at a time")
