package scan

import (
	"context"
	"math"
	"slices"
	"sync"

	"github.com/tarnlake/tarn/index"
	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/internal/manifest"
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
	results, same, err := sr.findAll(ctx, key)
	if err != nil {
		return nil, nil, err
	}
	if err := sr.checkBatchSize(results, columns); err != nil {
		return nil, nil, err
	}
	rows, places, err := sr.gather(results, columns, len(same))
	if err != nil {
		return nil, nil, err
	}
	var order []int32
	for i, first := range same {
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

// oneLookup is the memory of a lookup of one key.
type oneLookup struct {
	fileGroup fileGroup
	keys      index.Keys
	histories histories
	matches   [4]match
	wanted    [1]int32 // the key's index, which is 0
	row       [1]int32
}

var oneLookups = sync.Pool{New: func() any { return new(oneLookup) }}

func (l *oneLookup) release() {
	l.keys.Reset()
	l.fileGroup, l.histories = fileGroup{}, histories{}
	oneLookups.Put(l)
}

// lookUpOne is Lookup for one key. Where the key's row is one stored change, as most are, it needs no fold.
func (sr snapshotReader) lookUpOne(key []*column.Vector, columns []schema.ColumnID) (rows *column.Batch, found []int32, err error) {
	l := oneLookups.Get().(*oneLookup)
	defer l.release()
	l.keys.Append(sr.schema, key)
	rows = emptyBatch(sr.schema, columns)
	fileGroups := sr.snapshot.Groups(string(index.AppendPartition(nil, schema.PartitionOf(sr.schema, key), 0)))
	at := fileGroupOf(fileGroups, l.keys.Hash(0))
	if at < 0 {
		return rows, nil, nil
	}
	g, h := &l.fileGroup, &l.histories
	*g, *h = fileGroup{sr, fileGroups[at]}, histories{fileGroup: g, matches: l.matches[:0]}
	if err := g.locate(&l.keys, l.wanted[:], h.add); err != nil || len(h.matches) == 0 {
		return rows, nil, err
	}
	if m := h.matches[0]; len(h.matches) == 1 && m.len() == 1 && h.saved == nil {
		err = l.readChange(rows, columns, m)
	} else {
		f := finder{fileGroup: g, folder: merge.NewFolder(sr.schema), keys: &l.keys, mostChanges: longHistory}
		if err = f.foldAll(h, l.wanted[:]); err == nil {
			err = f.result().read(rows, columns)
		}
	}
	return rows, make([]int32, rows.Rows), err
}

// readChange appends the row that a key's only change gives it, which for a delete is none.
func (l *oneLookup) readChange(rows *column.Batch, columns []schema.ColumnID, m match) error {
	r, err := l.fileGroup.wholeBlock(int(m.block))
	if err != nil {
		return err
	}
	l.row[0] = m.from - int32(r.shift())
	shape := 0
	if len(r.file.Shapes()) > 1 {
		number := column.Get(schema.Of(schema.Int32))
		defer number.Free()
		if err := r.file.ReadRows(number, change.ShapeColumn, l.row[:], l.fileGroup.options); err != nil {
			return err
		}
		shape = int(number.Int(0))
	}
	if r.file.Shapes()[shape].Delete {
		return nil
	}
	rows.Rows++
	return r.file.ReadColumns(rows.Columns, columns, l.row[:], l.fileGroup.options)
}

// findAll folds keys of any partitions. For each key it also returns the index of the first that equals it,
// which is the one that the results name.
func (sr snapshotReader) findAll(ctx context.Context, key []*column.Vector) (results []*foundRows, same []int32, err error) {
	var keys index.Keys
	keys.Append(sr.schema, key)
	sorted := column.AppendCount(nil, 0, keys.Len())
	keys.Sort(sorted)
	partitionKey := schema.PartitionOf(sr.schema, key)
	same = make([]int32, len(sorted))
	wanted := make(map[string][]int32, 1)
	var partition []byte
	for i, at := range sorted {
		if i > 0 && index.Compare(&keys, int(at), &keys, int(sorted[i-1])) == 0 {
			same[at] = same[sorted[i-1]]
			continue
		}
		same[at], partition = at, index.AppendPartition(partition[:0], partitionKey, int(at))
		wanted[string(partition)] = append(wanted[string(partition)], at)
	}
	folder := merge.NewFolder(sr.schema)
	for partition, wanted := range wanted {
		if err := ctx.Err(); err != nil {
			return nil, nil, err
		}
		some, err := sr.partitionFinder(partition, folder).find(&keys, wanted)
		if err != nil {
			return nil, nil, err
		}
		results = append(results, some...)
	}
	return results, same, nil
}

// gather reads the rows found. For each of n keys, it returns the place of its row, or -1.
func (sr snapshotReader) gather(results []*foundRows, columns []schema.ColumnID, n int) (*column.Batch, []int32, error) {
	rows, places := emptyBatch(sr.schema, columns), make([]int32, n)
	fill(places, -1)
	for _, f := range results {
		if len(f.keys) == 0 {
			continue
		}
		for i, key := range f.keys {
			places[key] = int32(rows.Rows + i)
		}
		if err := f.read(rows, columns); err != nil {
			return nil, nil, err
		}
	}
	return rows, places, nil
}

// checkBatchSize refuses rows that might not fit in one batch.
func (sr snapshotReader) checkBatchSize(results []*foundRows, columns []schema.ColumnID) error {
	rows := 0
	for _, f := range results {
		rows += len(f.keys)
	}
	if rows < math.MaxInt32/limit.ValueBytes {
		return nil
	}
	for _, id := range newSizeEstimator(sr.schema, columns).variable {
		bytes, err := sizeEstimator{variable: []schema.ColumnID{id}}.ofFound(results)
		if err != nil {
			return err
		}
		if bytes > math.MaxInt32/2 {
			return errBatchTooLarge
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
