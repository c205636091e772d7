package main

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/view"
)

// These are the cliffs of many rows in one table.

const narrowColumns = "id int64, views int64"

// hotKey adds to a float, whose changes must be added in their order, and so cannot be combined when they are written.
func hotKey(r *cliffRun) {
	t := r.create(narrowColumns+", score float64", table.Spec{
		Aggregates: map[string]string{"views": "sum", "score": "sum"}, Settings: map[string]string{"auto-compact": "false"},
	})
	rows := func(_ int64, n int) frame {
		return ascending(0, n).with("id", repeated(n, int64(1))).with("score", repeated(n, 0.1))
	}
	t.commit(rows(0, 1).batch()) // a first load would be folded as it is written
	want := totals{1, int64(r.Size) + 1}
	r.time("write", func() { r.fill(t, rows) })
	r.time("get", func() { expect("a lookup's views", t.views(1), want.Views) })
	r.time("scan", func() { t.verify(table.Query{}, want) })
	r.time("changes", func() { expect("the changes", t.changes(1), want) })
	r.time("compaction", t.compact)
	t.verify(table.Query{}, want)
}

// counters takes each lookup just after a commit to its key, so that no cached row answers it.
func counters(r *cliffRun) {
	const rows, keys = 10_000, 10
	measure := func(spec table.Spec, batch arrow.RecordBatch, views func(commits int64) int64) (t *benchTable, write, get quantity) {
		t = r.create(narrowColumns, spec)
		var writing float64
		var gets samples
		for n := range int64(r.Size) {
			writing += t.commit(batch)[0].Seconds()
			gets = append(gets, elapsed(func() { expect("a lookup's views", t.views(n%keys), views(n+1)) }))
		}
		return t, quantity{writing, inSeconds}, took(gets.median())
	}
	plain, _, ordinary := measure(table.Spec{}, ascending(0, rows).batch(), func(int64) int64 { return 1 })
	check(plain.lake.Close())
	batch := ascending(0, rows).with("id", numbers(rows, func(row int) int64 { return int64(row % keys) })).batch()
	t, write, get := measure(table.Spec{Aggregates: map[string]string{"views": "sum"}}, batch, func(n int64) int64 { return n * rows / keys })
	r.record("a get", get)
	r.record("an ordinary get", ordinary)
	r.record("the write", write)
	n := int64(r.Size)
	r.time("changes", func() { expect("the changes", t.changes(0), totals{n * keys, rows * n * (n + 1) / 2}) })
}

// filledColumn leaves every row in two parts, as ADD COLUMN and an UPDATE do.
func filledColumn(r *cliffRun) {
	t := r.create(narrowColumns, table.Spec{})
	r.fill(t, ascending)
	t.stopCompaction()
	must(t.Alter(r.s.ctx, table.AddColumn(arrow.Field{Name: "flag", Type: arrow.PrimitiveTypes.Int64}, "")))
	r.fill(t, func(from int64, n int) frame {
		return ascending(from, n).only("id").with("flag", repeated(n, int64(1)))
	})
	r.time("first row", func() { t.verify(table.Query{Limit: 1}, totals{1, 1}) })
	for _, name := range []string{"count", "count again"} {
		r.time(name, func() { expect("the count", must(t.Count(r.s.ctx, table.Query{Where: "flag = 1"})), int64(r.Size)) })
	}
}

// keyRange has keys at uneven distances, which cost bytes to read. Its upsert is of every 200th key.
func keyRange(r *cliffRun) {
	const rows, gap, every = 200, 1 << 20, 200
	spread := func(from int64, n int, step int64) frame {
		return ascending(0, n).with("id", numbers(n, func(row int) int64 {
			place := from + int64(row)*step
			return place*gap + place*place*7919%gap
		}))
	}
	t := r.create(narrowColumns, table.Spec{})
	r.fill(t, func(from int64, n int) frame { return spread(from, n, 1) })
	t.stopCompaction()
	first := r.Size / 4 * gap
	q := table.Query{Where: "id >= ? and id < ?", Params: []any{first, first + rows*gap}}
	r.record("read before it", t.bytesRead(q, totals{rows, rows}))
	t.commit(spread(0, r.Size/every, every).with("views", repeated(r.Size/every, int64(2))).batch())
	r.record("read after an upsert", t.bytesRead(q, totals{rows, rows + 1}))
}

// manyBuckets has commits that each write to nearly every bucket.
func manyBuckets(r *cliffRun) {
	const rows, keys = 1000, 20_000
	measure := func(name string, buckets int) {
		t := r.create(narrowColumns, table.Spec{Index: table.IndexBucket, Buckets: buckets})
		defer t.lake.Close()
		n := int64(r.Size)
		for i := range n {
			t.commit(ascending(i*rows%keys, rows).with("views", repeated(rows, i+1)).batch())
		}
		t.maintain()
		r.time(name, func() { expect("the changes", t.changes(0), totals{n * rows, rows * n * (n + 1) / 2}) })
	}
	measure("on one", 1)
	measure("on 256 buckets", 256)
}

func largeView(r *cliffRun) {
	t := r.create(narrowColumns+", author int64", table.Spec{})
	r.fill(t, func(from int64, n int) frame {
		return ascending(from, n).with("author", numbers(n, func(row int) int64 { return (from + int64(row)) * 7919 }))
	})
	t.maintain()
	spec := view.Spec{From: "videos", GroupBy: []string{"author"}, Select: "count(*) as views, sum(views) as total"}
	r.time("computing it", func() { t.Table = must(view.Create(r.s.ctx, t.lake, "authors", spec)) })
	t.verify(table.Query{}, totals{int64(r.Size), int64(r.Size)})
}

// changes returns the totals of the rows that each commit after one leaves changed.
func (t *benchTable) changes(from int64) (seen totals) {
	for batch, err := range t.Changes(t.s.ctx, table.ChangeQuery{From: &from, Mode: table.ModeUpsert}) {
		check(err)
		seen.add(batch.Rows)
	}
	return seen
}
