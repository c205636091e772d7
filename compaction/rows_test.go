package compaction_test

import (
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/tarnlake/tarn/table"
)

var columns = arrow.NewSchema([]arrow.Field{
	{Name: "id", Type: arrow.PrimitiveTypes.Int64},
	{Name: "day", Type: arrow.PrimitiveTypes.Int64, Nullable: true}, // id / dayRows
	{Name: "version", Type: arrow.PrimitiveTypes.Int64, Nullable: true},
	{Name: "text", Type: arrow.BinaryTypes.String, Nullable: true}, // textOf the id and version
}, nil)

const dayRows = 1_000_000

// expectedRows has the version of each row.
type expectedRows struct {
	rows    map[int64]int64
	version int64
}

// textOf returns 96 random hexadecimal digits, so a row takes between 50 and 120 bytes.
func textOf(id, version int64) string {
	r := rand.NewPCG(uint64(id), uint64(version))
	return fmt.Sprintf("%016x%016x%016x%016x%016x%016x", r.Uint64(), r.Uint64(), r.Uint64(), r.Uint64(), r.Uint64(), r.Uint64())
}

func span(from, to int) (ids []int64) {
	for id := from; id < to; id++ {
		ids = append(ids, int64(id))
	}
	return ids
}

func changes(op string, version int64, ids []int64) arrow.RecordBatch {
	fields := append(columns.Fields(), arrow.Field{Name: "_op", Type: arrow.BinaryTypes.String})
	b := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema(fields, nil))
	for _, id := range ids {
		for i, value := range []int64{id, id / dayRows, version} {
			b.Field(i).(*array.Int64Builder).Append(value)
		}
		b.Field(3).(*array.StringBuilder).Append(textOf(id, version))
		b.Field(4).(*array.StringBuilder).Append(op)
	}
	return b.NewRecordBatch()
}

// write commits changes without recording them.
func (r *fixture) write(batch arrow.RecordBatch) int64 {
	r.t.Helper()
	r.ok(r.service.Throttle(r.t.Context(), r.id)) // as a writer in the service's process does
	commit, err := r.Write(r.t.Context(), batch)
	r.ok(err)
	return commit.Number
}

// next returns a new version of some rows, and records it.
func (l *expectedRows) next(ids []int64) arrow.RecordBatch {
	l.version++
	for _, id := range ids {
		l.rows[id] = l.version
	}
	return changes("+I", l.version, ids)
}

// put commits a new version of the rows with ids in [from, to).
func (r *fixture) put(from, to int) int64 {
	r.t.Helper()
	return r.write(r.next(span(from, to)))
}

func (r *fixture) remove(from, to int) {
	r.t.Helper()
	r.version++
	r.write(changes("-D", r.version, span(from, to)))
	maps.DeleteFunc(r.rows, func(id, _ int64) bool { return id >= int64(from) && id < int64(to) })
}

func (r *fixture) verify() {
	r.t.Helper()
	r.gives(r.Scan(r.t.Context(), table.Query{}), r.rows)
}

func (r *fixture) gives(batches iter.Seq2[arrow.RecordBatch, error], want map[int64]int64) {
	r.t.Helper()
	missing := maps.Clone(want)
	for batch, err := range batches {
		r.ok(err)
		ids, versions, texts := batch.Column(0).(*array.Int64), batch.Column(2).(*array.Int64), batch.Column(3).(*array.String)
		for row, id := range ids.Int64Values() {
			version, wanted := missing[id]
			if !wanted || versions.Value(row) != version || row%16 == 0 && texts.Value(row) != textOf(id, version) {
				r.t.Fatalf("id %d has version %d and text %s; want version %d (%t)", id, versions.Value(row), texts.Value(row), version, wanted)
			}
			delete(missing, id)
		}
	}
	if len(missing) > 0 {
		r.t.Fatalf("%d of %d rows are missing", len(missing), len(want))
	}
}

// bytesToFind returns what a scan for one row's text reads with empty caches.
func (r *fixture) bytesToFind(id int64) int64 {
	r.t.Helper()
	var stats table.ScanStats
	q := table.Query{Where: "text = ?", Params: []any{textOf(id, r.rows[id])}, Stats: &stats}
	r.gives(r.beside(onRequest).Scan(r.t.Context(), q), map[int64]int64{id: r.rows[id]})
	return stats.BytesRead
}
