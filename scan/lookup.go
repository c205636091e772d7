package scan

import (
	"context"
	"math"
	"slices"

	"github.com/tarnlake/tarn/index"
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
	ordered := column.GetBatch(sr.schema.Types(columns))
	ordered.Rows = len(order)
	for i, values := range rows.Columns {
		if repeatedBytes(values, order) > math.MaxInt32 {
			return nil, nil, errBatchTooLarge
		}
		ordered.Columns[i].AppendRows(values, order)
	}
	return ordered, found, nil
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
	rows, places := column.GetBatch(sr.schema.Types(columns)), make([]int32, n)
	fill(places, -1)
	for _, f := range results {
		if len(f.keys) == 0 {
			continue
		}
		for i, key := range f.keys {
			places[key] = int32(rows.Rows + i)
		}
		s, err := f.selection()
		if err == nil {
			err = readInto(rows, s, columns)
		}
		if err != nil {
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

// repeatedBytes is the total length of the given rows of a string or binary column. They may repeat.
func repeatedBytes(values *column.Vector, rows []int32) (total int) {
	for i := 0; values.Type.Width() == 0 && i < len(rows); i++ {
		total += len(values.Bytes(int(rows[i])))
	}
	return total
}

var errBatchTooLarge = fault.Invalidf("the rows of these keys hold more than 1 GiB in one column; ask for fewer keys at a time")
