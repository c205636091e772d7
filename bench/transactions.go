package main

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/table"
)

// transactionsSuite commits the same 100 rows to one table, and a quarter of them to each of four. The kinds take turns, so
// that the disk treats them alike.
func transactionsSuite(s *session) {
	const videos, parts, turns = 100_000, 4, 10
	c, one := newDataset(videos), s.create(videosSpec())
	var names []string
	for part := range parts {
		names = append(names, fmt.Sprint("part", part))
	}
	commitToFour := func(lake *table.Lake, o table.TxOptions, batch arrow.RecordBatch) {
		tx := must(lake.Begin(s.ctx, o))
		defer tx.Close()
		for part, name := range names {
			quarter := batch.NewSlice(int64(part*smallRows/parts), int64((part+1)*smallRows/parts))
			must(must(tx.Table(s.ctx, name)).Write(s.ctx, quarter))
			quarter.Release()
		}
		must(tx.Commit(s.ctx))
	}
	lakeOfFour := func() *table.Lake {
		lake := s.create(videosSpec()).lake
		for _, name := range names {
			must(lake.Create(s.ctx, name, videosSpec()))
		}
		return lake
	}
	plain, pinned := lakeOfFour(), lakeOfFour()
	kinds := []struct {
		phase  string
		commit func(arrow.RecordBatch)
		took   samples
	}{
		{phase: "one-table", commit: func(batch arrow.RecordBatch) { must(one.Write(s.ctx, batch)) }},
		{phase: "transaction", commit: func(batch arrow.RecordBatch) { commitToFour(pinned, table.TxOptions{}, batch) }},
		{phase: "plain", commit: func(batch arrow.RecordBatch) { commitToFour(plain, table.TxOptions{Plain: true}, batch) }},
	}
	for turn := range turns {
		var batches []arrow.RecordBatch
		for range s.scaled(500, 2) {
			places := c.draw(smallRows, videos)
			for i := range places { // a video always goes to the same one of the four tables
				places[i] += i*parts/smallRows - places[i]%parts
			}
			batches = append(batches, c.upsert(places, turn).batch())
		}
		for i := range kinds {
			s.time(kinds[i].phase, func() {
				for _, batch := range batches {
					kinds[i].took = append(kinds[i].took, elapsed(func() { kinds[i].commit(batch) }))
				}
			})
		}
	}
	one.verify(table.Query{Columns: twoColumns}, c.totals())
	for _, lake := range []*table.Lake{plain, pinned} {
		var seen totals
		for _, name := range names {
			for batch, err := range must(lake.Table(s.ctx, name)).Scan(s.ctx, table.Query{Columns: twoColumns}) {
				seen.add(must(batch, err))
			}
		}
		expect("the scans of four tables", seen, c.totals())
	}
	alone := baseline{"to one table", took(kinds[0].took.median())}
	s.compare("a transaction of 100 rows to four tables, p50", took(kinds[1].took.median()), alone, atMost(1.5))
	s.compare("the same as plain writes", took(kinds[2].took.median()), alone, atMost(1.5))
	s.compare("the transaction's p99", took(kinds[1].took.percentile(99)), baseline{alone.name, took(kinds[0].took.percentile(99))}, target{})
}
