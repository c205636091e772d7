package main

import (
	"context"
	"fmt"
	"iter"
	"math/rand/v2"
	"path/filepath"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format"
)

// The places of the columns that lookups are checked by.
const idColumn, viewsColumn = 0, 3

// workload is the folder that bench describes.
type workload struct {
	dir        string
	schema     *arrow.Schema
	big, small []arrow.RecordBatch
	videos     []video // those of the base file, in its random order, as the big commits leave them
	random     *rand.Rand
}

type video struct{ id, views int64 }

func openWorkload(dir string) *workload {
	w := &workload{dir: dir, random: rand.New(rand.NewPCG(1, 1))}
	in := w.open("base")
	defer in.Close()
	w.schema = must(in.Schema(context.Background()))
	for i := range 50 {
		w.big = append(w.big, w.whole(fmt.Sprintf("big-%02d", i)))
	}
	for i := range 200 {
		w.small = append(w.small, w.whole(fmt.Sprintf("small-%03d", i)))
	}
	changed := map[int64]int64{}
	for v := range videosIn(slices.Values(w.big)) {
		changed[v.id] = v.views
	}
	for v := range videosIn(w.batches("base")) {
		if views, ok := changed[v.id]; ok {
			v.views = views
		}
		w.videos = append(w.videos, v)
	}
	return w
}

func (w *workload) open(name string) *format.Input {
	return must(format.Open([]string{filepath.Join(w.dir, name+".parquet")}, format.Options{}))
}

// batches yields the rows of a file. A batch is valid until the next.
func (w *workload) batches(name string) iter.Seq[arrow.RecordBatch] {
	return func(yield func(arrow.RecordBatch) bool) {
		in := w.open(name)
		defer in.Close()
		for batch, err := range in.Batches(context.Background(), table.Spec{Schema: w.schema}) {
			if !yield(must(batch.RecordBatch, err)) {
				return
			}
		}
	}
}

// whole returns the rows of a file as one batch.
func (w *workload) whole(name string) arrow.RecordBatch {
	parts, columns := make([][]arrow.Array, w.schema.NumFields()), make([]arrow.Array, w.schema.NumFields())
	for batch := range w.batches(name) {
		batch.Retain()
		for i, column := range batch.Columns() {
			parts[i] = append(parts[i], column)
		}
	}
	for i := range columns {
		columns[i] = must(array.Concatenate(parts[i], memory.DefaultAllocator))
	}
	return array.NewRecordBatch(w.schema, columns, int64(columns[0].Len()))
}

func videosIn(batches iter.Seq[arrow.RecordBatch]) iter.Seq[video] {
	return func(yield func(video) bool) {
		for batch := range batches {
			views := integers(batch, viewsColumn)
			for row, id := range integers(batch, idColumn) {
				if !yield(video{id, views[row]}) {
					return
				}
			}
		}
	}
}

func integers(batch arrow.RecordBatch, column int) []int64 {
	return batch.Column(column).(*array.Int64).Int64Values()
}

// getting returns a step that gets a video at random.
func (w *workload) getting(get func(int64) int64) func(int) {
	return func(int) {
		v := w.videos[w.random.IntN(len(w.videos))]
		expect(get(v.id), v.views)
	}
}

// gettingMany returns a step that gets many videos. It takes one from each stretch of the list, so that they differ.
func (w *workload) gettingMany(get func([]int64) int64) func(int) {
	ids, stretch := make([]int64, manyKeys), len(w.videos)/manyKeys
	return func(int) {
		var views int64
		for i := range ids {
			v := w.videos[i*stretch+w.random.IntN(stretch)]
			ids[i], views = v.id, views+v.views
		}
		expect(get(ids), views)
	}
}

func expect(got, want int64) {
	if got != want {
		panic(fmt.Sprintf("wrong answer: a lookup gave %d views, not %d", got, want))
	}
}
