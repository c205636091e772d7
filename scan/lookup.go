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
)

// Lookup returns the rows that some keys have, in the order asked, and for each row the index of its key.
// The vectors of key are in the order of the schema's Key.
func (r *Reader) Lookup(ctx context.Context, snapshot manifest.Snapshot, key []*column.Vector, columns []schema.ColumnID) (
	rows *column.Batch, found []int32, err error,
) {
	v := r.view(snapshot, Query{}).cached()
	results, same, err := v.findAll(ctx, key)
	if err != nil {
		return nil, nil, err
	}
	if err := v.checkWeight(results, columns); err != nil {
		return nil, nil, err
	}
	rows, places, err := v.gather(results, columns, len(same))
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
	ordered := column.GetBatch(v.schema.Types(columns))
	ordered.Rows = len(order)
	for i, values := range rows.Columns {
		if repeatedBytes(values, order) > math.MaxInt32 {
			return nil, nil, errTooHeavy()
		}
		ordered.Columns[i].AppendRows(values, order)
	}
	return ordered, found, nil
}

// findAll folds keys of any partitions. For each key it also returns the index of the first that equals it,
// which is the one that the results name.
func (v view) findAll(ctx context.Context, key []*column.Vector) (results []*found, same []int32, err error) {
	var keys index.Keys
	keys.Append(v.schema, key)
	sorted := column.AppendCount(nil, 0, keys.Len())
	keys.Sort(sorted)
	partitionKey := schema.PartitionOf(v.schema, key)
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
	for partition, wanted := range wanted {
		if err := ctx.Err(); err != nil {
			return nil, nil, err
		}
		some, err := v.find(partition, &keys, wanted)
		if err != nil {
			return nil, nil, err
		}
		results = append(results, some...)
	}
	return results, same, nil
}

// gather reads the rows found. For each of n keys, it returns the place of its row, or -1.
func (v view) gather(results []*found, columns []schema.ColumnID, n int) (*column.Batch, []int32, error) {
	rows, places := column.GetBatch(v.schema.Types(columns)), make([]int32, n)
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

// checkWeight refuses rows that might not fit in one batch.
func (v view) checkWeight(results []*found, columns []schema.ColumnID) error {
	rows := 0
	for _, f := range results {
		rows += len(f.keys)
	}
	if rows < math.MaxInt32/limit.ValueBytes {
		return nil
	}
	for _, id := range newScale(v.schema, columns).variable {
		weight, err := weigh(results, scale{variable: []schema.ColumnID{id}})
		if err != nil {
			return err
		}
		if weight > math.MaxInt32/2 {
			return errTooHeavy()
		}
	}
	return nil
}

func weigh(results []*found, sc scale) (total int64, err error) {
	for _, f := range results {
		if len(f.keys) > 0 {
			weight, err := sc.outcome(f.group, &f.outcome, 0, len(f.keys))
			if err != nil {
				return 0, err
			}
			total += weight
		}
	}
	return total, nil
}

func repeatedBytes(values *column.Vector, rows []int32) (total int) {
	for i := 0; values.Type.Width() == 0 && i < len(rows); i++ {
		total += len(values.Bytes(int(rows[i])))
	}
	return total
}

func errTooHeavy() error {
	return fault.Invalidf("the rows of these keys hold more than 1 GiB in one column; ask for fewer keys at a time")
}
