package main

import (
	"iter"
	"math"
	"math/rand/v2"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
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

// catalogue makes rows of videos, and remembers enough of them to know what a table must answer. A video is
// known by its place, from 0; its id is spread at random.
type catalogue struct {
	random *rand.Rand
	ids    []int64
	views  []int64 // -1 for a video that is not in the table
}

func newCatalogue(videos int) *catalogue {
	c := &catalogue{rand.New(rand.NewPCG(7, 7)), make([]int64, videos), make([]int64, videos)}
	for i := range c.ids {
		c.ids[i], c.views[i] = int64(i)*7919, -1
	}
	shuffle(c.random, c.ids)
	return c
}

// catalogueOf returns the catalogue of a workload's base file, which has so many rows.
func catalogueOf(w *workload, rows int) *catalogue {
	c := &catalogue{rand.New(rand.NewPCG(8, 8)), make([]int64, 0, rows), make([]int64, 0, rows)}
	for batch := range batchesOf(w.base()) {
		c.ids, c.views = append(c.ids, integers(batch, "id")...), append(c.views, integers(batch, "views")...)
	}
	return c
}

func shuffle[T any](random *rand.Rand, list []T) {
	random.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
}

func (c *catalogue) totals() (t totals) {
	for _, views := range c.views {
		if views >= 0 {
			t.Count, t.Views = t.Count+1, t.Views+views
		}
	}
	return t
}

// upsert returns new rows for some videos, and takes them to be written.
func (c *catalogue) upsert(places []int, ts int) frame {
	f := c.rows(places, ts)
	c.record(places, f.batch())
	return f
}

func (c *catalogue) record(places []int, batch arrow.RecordBatch) {
	for row, views := range integers(batch, "views") {
		c.views[places[row]] = views
	}
}

// rows returns the 20 columns of videos, with new values.
func (c *catalogue) rows(places []int, ts int) frame {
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

func (c *catalogue) idColumn(places []int) arrow.Array {
	return numbers(len(places), func(row int) int64 { return c.ids[places[row]] })
}

// counts are log-normal.
func (c *catalogue) counts(n int) arrow.Array {
	return numbers(n, func(int) int64 { return int64(math.Exp(7 + 2.5*c.random.NormFloat64())) })
}

func (c *catalogue) labels(n int, prefix string, kinds int64) arrow.Array {
	return texts(n, func(dst []byte, _ int) []byte {
		return strconv.AppendInt(append(dst, prefix...), c.random.Int64N(kinds), 10)
	})
}

func (c *catalogue) letters(n, width int) arrow.Array {
	return texts(n, func(dst []byte, _ int) []byte {
		for range width {
			dst = append(dst, 'a'+byte(c.random.UintN(26)))
		}
		return dst
	})
}

// draw returns n different places below a limit, which is well above n.
func (c *catalogue) draw(n, limit int) []int {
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

// stream yields the first videos in batches of so many rows, and takes them to be written.
func (c *catalogue) stream(videos, each int) iter.Seq[arrow.RecordBatch] {
	return func(yield func(arrow.RecordBatch) bool) {
		for places := range spans(videos, each) {
			if !yield(c.upsert(places, 0).batch()) {
				return
			}
		}
	}
}

func videosSchema() *arrow.Schema { return newCatalogue(0).rows(nil, 0).schema() }
