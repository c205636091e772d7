package table_test

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/internal/tabletest"
)

// floatSums has float sums, which no writer may combine, since they are added in the order of their changes.
var floatSums = table.Spec{Key: []string{"id"}, Aggregates: map[string]string{"total": "sum"}}

const counterColumns = "id int64, total float64"

// increments returns rows that add one to each of some keys in turn.
func increments(rows, keys int) arrow.RecordBatch {
	ids, ones := column.New(schema.Of(schema.Int64)), column.New(schema.Of(schema.Float64))
	for i := range rows {
		ids.AppendInt(int64(i % keys))
		ones.AppendFloat(1)
	}
	batch := column.Batch{Rows: rows, Columns: []*column.Vector{ids, ones}}
	return batch.ToArrow(arrow.NewSchema([]arrow.Field{ids.Type.Field("id"), ones.Type.Field("total")}, nil))
}

// allocatedBy returns the bytes that some work allocates: in all, and in objects of over 32 KiB.
func allocatedBy(work func()) (all, large int) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	all = int(after.TotalAlloc - before.TotalAlloc)
	large = all
	for i, class := range after.BySize {
		large -= int(class.Size) * int(class.Mallocs-before.BySize[i].Mallocs)
	}
	return all, large
}

func upserts(w *tabletest.Fixture, from int64) (rows []string) {
	for batch, err := range w.Changes(w.T.Context(), table.ChangeQuery{From: &from, Mode: table.ModeUpsert}) {
		w.OK(err)
		rows = append(rows, tabletest.RowTexts(batch.Rows)...)
	}
	return rows
}

func TestLookingUpAHotKeyKeepsFewOfItsChangesInMemory(t *testing.T) {
	const changes = 400_000
	w := tabletest.NewWithMemory(t, 4<<20, counterColumns, floatSums)
	w.Put("id,total 0,0.5 1,7")
	w.OK(tabletest.ErrorOf(w.Write(t.Context(), increments(changes, 1))))
	if _, large := allocatedBy(func() { w.Gets(table.Key{0}, "0,400000.5") }); large > 2*changes {
		t.Errorf("a Get of a key with %d changes took %d bytes in large pieces", changes, large)
	}
	rows, found, err := w.Lookup(t.Context(), []table.Key{{1}, {2}, {0}})
	w.OK(err)
	w.Equal([]any{tabletest.RowTexts(rows), found}, "[[1,7 0,400000.5] [0 2]]")
}

func TestAGetFoldsOnlyTheChangesSinceTheLast(t *testing.T) {
	w := tabletest.New(t, counterColumns, floatSums)
	var cost [2]int
	for i, commits := range []int{10, 100} {
		for range commits {
			w.OK(tabletest.ErrorOf(w.Write(t.Context(), increments(2000, 2))))
		}
		w.Gets(table.Key{0}, fmt.Sprint(10_000+100_000*i), "total")
		var tries [5]int // any one may have to refill the pools that the collector empties
		for try := range tries {
			w.Put("id,total 0,0")
			tries[try], _ = allocatedBy(func() { w.Gets(table.Key{0}, fmt.Sprint(10_000+100_000*i), "total") })
		}
		cost[i] = slices.Min(tries[:])
	}
	if cost[1] > 3*cost[0] {
		t.Errorf("a Get took %d bytes after 10 commits, and %d after 110", cost[0], cost[1])
	}
}

func TestTheChangesOfCountersCostTheSameHoweverLongTheirHistory(t *testing.T) {
	var cost [2]int
	for i, commits := range []int{8, 64} {
		w := tabletest.New(t, counterColumns, floatSums)
		for range commits {
			w.OK(tabletest.ErrorOf(w.Write(t.Context(), increments(5000, 10))))
		}
		var rows []string
		all, _ := allocatedBy(func() { rows = upserts(w, 0) })
		w.Equal([]any{len(rows), rows[len(rows)-1]}, []any{10 * commits, fmt.Sprintf("%d,+U,9,%d", commits, 500*commits)})
		cost[i] = all / commits
	}
	if cost[1] > 2*cost[0] {
		t.Errorf("the changes of a commit took %d bytes among 8 commits, and %d among 64", cost[0], cost[1])
	}
}

func TestTheChangesOfManyBucketsCostLittleMoreThanThoseOfOne(t *testing.T) {
	var cost [2]int
	for i, buckets := range []int{1, 256} {
		w := tabletest.New(t, counterColumns, table.Spec{Key: []string{"id"}, Index: table.IndexBucket, Buckets: buckets})
		for commit := range 5 {
			var rows strings.Builder
			for id := range 4000 {
				fmt.Fprintf(&rows, " %d,%d", id, commit)
			}
			w.Put("id,total" + rows.String())
		}
		w.OK(w.Compact(t.Context(), table.CompactOptions{})) // so that the commits are read from retired blocks
		cost[i], _ = allocatedBy(func() { w.Equal(len(upserts(w, 0)), 5*4000) })
	}
	if cost[1] > 4*cost[0] {
		t.Errorf("the changes took %d bytes with one bucket, and %d with 256", cost[0], cost[1])
	}
}

func TestTheChangesOfAnOverwriteCostTheSameForEachPartition(t *testing.T) {
	var cost [2]int
	for i, partitions := range []int{40, 400} {
		w := tabletest.New(t, counterColumns, table.Spec{Key: []string{"id"}, PartitionBy: []string{"id"}})
		for range 2 {
			w.OK(tabletest.ErrorOf(w.Write(t.Context(), increments(partitions, partitions))))
		}
		w.OK(w.Try(table.WriterOptions{Overwrite: true}))
		all, _ := allocatedBy(func() { w.Equal(len(upserts(w, 2)), partitions) })
		cost[i] = all / partitions
	}
	if cost[1] > 2*cost[0] {
		t.Errorf("the changes of a partition took %d bytes among 40, and %d among 400", cost[0], cost[1])
	}
}

func TestTheChangesOfManyKeysWithDozensOfChangesEachAreFoldedTogether(t *testing.T) {
	const keys, commits = 4000, 20
	for _, spec := range []table.Spec{floatSums, {Key: []string{"id"}, OrderBy: "seq"}} {
		w := tabletest.NewWithMemory(t, 16<<20, "id int64, total float64, seq int64", spec)
		var cost []int
		for commit := range commits {
			w.OK(tabletest.ErrorOf(w.Write(t.Context(), generated(w, "id int64, total float64, seq int64", keys, func(i int) []any {
				return []any{i, 1.0, commit}
			}))))
			if commit == commits/2 || commit == commits-1 {
				all, _ := allocatedBy(func() { w.Equal(len(upserts(w, int64(commit))), keys) })
				cost = append(cost, all)
			}
		}
		if cost[1] > 3*cost[0] {
			t.Errorf("the changes of a commit took %d bytes after %d others, and %d after %d", cost[0], commits/2, cost[1], commits-1)
		}
	}
}

func TestTheChangesOfManyHotKeysTakeMemoryThatDoesNotFollowTheirNumber(t *testing.T) {
	const keys, changes, budget = 10_000, 130, 4 << 20
	w := tabletest.New(t, counterColumns, floatSums)
	for _, rows := range []int{keys * changes, keys} {
		w.OK(tabletest.ErrorOf(w.Write(t.Context(), increments(rows, keys))))
	}
	reopen(w, engine.Options{Memory: budget})
	before, most, rows := liveHeap(), int64(0), int64(0)
	for batch, err := range w.Changes(t.Context(), table.ChangeQuery{From: new(int64(1)), Mode: table.ModeUpsert}) {
		w.OK(err)
		most, rows = max(most, liveHeap()), rows+batch.Rows.NumRows()
	}
	if rows != keys || most-before > budget*3/2 {
		t.Errorf("the heap went from %d to %d bytes for %d changes", before, most, rows)
	}
}
