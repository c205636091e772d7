package main

import (
	"iter"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// totals is what every scan is checked by.
type totals struct {
	Count int64 `json:"count"`
	Views int64 `json:"views"` // their sum
}

// add counts a batch's rows, and sums their views.
func (t *totals) add(batch arrow.RecordBatch) {
	t.Count += batch.NumRows()
	views := batch.Column(batch.Schema().FieldIndices("views")[0]).(*array.Int64)
	nulls := views.NullN() > 0
	for row, value := range views.Int64Values() {
		if !nulls || views.IsValid(row) {
			t.Views += value
		}
	}
}

// dataset makes rows of videos, and remembers enough of them to know what a table must answer. A video is
// known by its place in ids, from 0; its id is spread at random.
type dataset struct {
	random *rand.Rand
	ids    []int64
	views  []int64 // -1 for a video that is not in the table
}

func newDataset(videos int) *dataset {
	c := &dataset{rand.New(rand.NewPCG(7, 7)), make([]int64, videos), make([]int64, videos)}
	for i := range c.ids {
		c.ids[i], c.views[i] = int64(i)*7919, -1
	}
	shuffle(c.random, c.ids)
	return c
}

// datasetOf returns the dataset of a workload's base file, which has so many rows.
func datasetOf(w *workload, rows int) *dataset {
	c := &dataset{rand.New(rand.NewPCG(8, 8)), make([]int64, 0, rows), make([]int64, 0, rows)}
	for batch := range batchesOf(w.base()) {
		c.ids, c.views = append(c.ids, integers(batch, "id")...), append(c.views, integers(batch, "views")...)
	}
	return c
}

func shuffle[T any](random *rand.Rand, list []T) {
	random.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
}

func (c *dataset) totals() (t totals) {
	for _, views := range c.views {
		if views >= 0 {
			t.Count, t.Views = t.Count+1, t.Views+views
		}
	}
	return t
}

// upsert returns new rows for some videos, and records them as written.
func (c *dataset) upsert(places []int, ts int) frame {
	f := c.rows(places, ts)
	c.record(places, f.batch())
	return f
}

func (c *dataset) record(places []int, batch arrow.RecordBatch) {
	for row, views := range integers(batch, "views") {
		c.views[places[row]] = views
	}
}

// rows returns the 20 columns of videos, with new values.
func (c *dataset) rows(places []int, ts int) frame {
	n := len(places)
	f := frame{}.with("id", c.idColumn(places)).
		with("ts", numbers(n, func(int) int64 { return int64(ts) })).
		with("author", numbers(n, func(int) int64 { return c.random.Int64N(500_000) }))
	for _, name := range []string{"views", "likes", "shares", "comments", "saves", "reports", "duration", "bytes"} {
		f = f.with(name, c.counts(n))
	}
	for _, name := range []string{"score", "ctr", "finish_rate", "revenue"} {
		f = f.with(name, numbers(n, func(int) float64 { return math.Round(c.random.Float64()*1e4) / 1e4 }))
	}
	return f.with("country", c.labels(n, "country-", 200)).with("category", c.labels(n, "category-", 40)).
		with("status", c.labels(n, "status-", 4)).with("title", c.letters(n, 32)).with("cover", c.letters(n, 16))
}

func (c *dataset) idColumn(places []int) arrow.Array {
	return numbers(len(places), func(row int) int64 { return c.ids[places[row]] })
}

// counts are log-normal.
func (c *dataset) counts(n int) arrow.Array {
	return numbers(n, func(int) int64 { return int64(math.Exp(7 + 2.5*c.random.NormFloat64())) })
}

func (c *dataset) labels(n int, prefix string, kinds int64) arrow.Array {
	return texts(n, func(dst []byte, _ int) []byte {
		return strconv.AppendInt(append(dst, prefix...), c.random.Int64N(kinds), 10)
	})
}

func (c *dataset) letters(n, width int) arrow.Array {
	return texts(n, func(dst []byte, _ int) []byte {
		for range width {
			dst = append(dst, 'a'+byte(c.random.UintN(26)))
		}
		return dst
	})
}

// draw returns n different places below a limit, which is well above n.
func (c *dataset) draw(n, limit int) []int {
	places, seen := make([]int, 0, n), make(map[int]bool, n)
	for len(places) < n {
		if place := c.random.IntN(limit); !seen[place] {
			places, seen[place] = append(places, place), true
		}
	}
	return places
}

func span(from, to int) []int {
	places := make([]int, to-from)
	for i := range places {
		places[i] = from + i
	}
	return places
}

// spans yields the places below end, so many at a time.
func spans(end, each int) iter.Seq[[]int] {
	return func(yield func([]int) bool) {
		for from := 0; from < end && yield(span(from, min(from+each, end))); from += each {
		}
	}
}

// stream yields the first videos in batches of so many rows, and records them as written.
func (c *dataset) stream(videos, each int) iter.Seq[arrow.RecordBatch] {
	return func(yield func(arrow.RecordBatch) bool) {
		for places := range spans(videos, each) {
			if !yield(c.upsert(places, 0).batch()) {
				return
			}
		}
	}
}

func videosSchema() *arrow.Schema { return newDataset(0).rows(nil, 0).schema() }

// frame is the named columns of a batch in the making. Its memory is Go's, so nothing needs a Release.
type frame struct {
	names   []string
	columns []arrow.Array
}

func frameOf(batch arrow.RecordBatch) frame {
	f := frame{columns: batch.Columns()}
	for _, field := range batch.Schema().Fields() {
		f.names = append(f.names, field.Name)
	}
	return f
}

// with returns the frame with a column added, or put in place of the one of that name.
func (f frame) with(name string, column arrow.Array) frame {
	f = frame{slices.Clone(f.names), slices.Clone(f.columns)}
	if at := slices.Index(f.names, name); at >= 0 {
		f.columns[at] = column
		return f
	}
	return frame{append(f.names, name), append(f.columns, column)}
}

func (f frame) column(name string) arrow.Array { return f.columns[slices.Index(f.names, name)] }

func (f frame) only(names ...string) (picked frame) {
	for _, name := range names {
		picked = picked.with(name, f.column(name))
	}
	return picked
}

func (f frame) schema() *arrow.Schema {
	fields := make([]arrow.Field, len(f.names))
	for i, name := range f.names {
		fields[i] = arrow.Field{Name: name, Type: f.columns[i].DataType(), Nullable: true}
	}
	return arrow.NewSchema(fields, nil)
}

func (f frame) batch() arrow.RecordBatch {
	return array.NewRecordBatch(f.schema(), f.columns, int64(f.columns[0].Len()))
}

func numbers[T int64 | float64](n int, value func(row int) T) arrow.Array {
	values := make([]T, n)
	for i := range values {
		values[i] = value(i)
	}
	buffers := []*memory.Buffer{nil, memory.NewBufferBytes(arrow.GetBytes(values))}
	return array.MakeFromData(array.NewData(arrow.GetDataType[T](), n, buffers, nil, 0, 0))
}

// texts returns a string column whose rows are what value appends.
func texts(n int, value func(dst []byte, row int) []byte) arrow.Array {
	var data []byte
	offsets := make([]int32, n+1)
	for i := range n {
		data = value(data, i)
		offsets[i+1] = int32(len(data))
	}
	buffers := []*memory.Buffer{nil, memory.NewBufferBytes(arrow.GetBytes(offsets)), memory.NewBufferBytes(data)}
	return array.MakeFromData(array.NewData(arrow.BinaryTypes.String, n, buffers, nil, 0, 0))
}

// masked returns a column with NULL in each row whose bit is not set.
func masked(column arrow.Array, valid []byte) arrow.Array {
	buffers := slices.Clone(column.Data().Buffers())
	buffers[0] = memory.NewBufferBytes(valid)
	return array.MakeFromData(array.NewData(column.DataType(), column.Len(), buffers, column.Data().Children(), array.UnknownNullCount, 0))
}

// integers returns the values of a batch's int64 column.
func integers(batch arrow.RecordBatch, name string) []int64 {
	return batch.Column(batch.Schema().FieldIndices(name)[0]).(*array.Int64).Int64Values()
}

// joined returns the rows of some batches as one.
func joined(batches iter.Seq[arrow.RecordBatch]) arrow.RecordBatch {
	var all []arrow.RecordBatch
	for batch := range batches {
		batch.Retain()
		all = append(all, batch)
	}
	f := frameOf(all[0])
	for i := 0; len(all) > 1 && i < len(f.names); i++ {
		var parts []arrow.Array
		for _, batch := range all {
			parts = append(parts, batch.Column(i))
		}
		f = f.with(f.names[i], must(array.Concatenate(parts, memory.DefaultAllocator)))
	}
	return array.NewRecordBatch(all[0].Schema(), f.columns, int64(f.columns[0].Len()))
}

func rowsOf(batches []arrow.RecordBatch) (rows int) {
	for _, batch := range batches {
		rows += int(batch.NumRows())
	}
	return rows
}
