package main

import (
	"context"
	"iter"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/table"
)

// tarnStore is a table with default settings, maintenance included.
type tarnStore struct {
	*table.Lake
	videos *table.Table
}

func openTarn(dir string, schema *arrow.Schema) store {
	lake := must(table.Open(dir, table.Options{Memory: cacheSize}))
	return tarnStore{lake, must(lake.Create(context.Background(), "videos", table.Spec{Schema: schema, Key: []string{"id"}}))}
}

func (tarnStore) version() string { return "this one" }

func (s tarnStore) load(batches iter.Seq[arrow.RecordBatch]) {
	w := must(s.videos.NewWriter(context.Background(), table.WriterOptions{}))
	defer w.Close()
	for batch := range batches {
		check(w.Write(context.Background(), batch))
	}
	must(w.Commit(context.Background()))
}

func (s tarnStore) commit(batch arrow.RecordBatch) { must(s.videos.Write(context.Background(), batch)) }

func (s tarnStore) get(id int64) int64 {
	return integers(must(s.videos.Get(context.Background(), table.Key{id})), viewsColumn)[0]
}

func (s tarnStore) getTwo(id int64) int64 {
	return integers(must(s.videos.Get(context.Background(), table.Key{id}, "views", "country")), 0)[0]
}

func (s tarnStore) getMany(ids []int64) (sum int64) {
	keys := make([]table.Key, len(ids))
	for i, id := range ids {
		keys[i] = table.Key{id}
	}
	rows, _, err := s.videos.Lookup(context.Background(), keys)
	check(err)
	defer rows.Release()
	for _, views := range integers(rows, viewsColumn) {
		sum += views
	}
	return sum
}
