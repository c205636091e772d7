package main

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/table"
)

var fourTables = [...]string{"a", "b", "c", "d"}

// quartered is some rows, whole and as a batch for each of four tables.
type quartered struct {
	whole    arrow.RecordBatch
	quarters [len(fourTables)]arrow.RecordBatch
}

// quartered returns a small commit, in which each video goes to the same table as in any other.
func (c *dataset) quartered(ts int) (q quartered) {
	const n = len(fourTables)
	places := c.draw(smallRows, len(c.ids))
	for i := range places {
		places[i] += i*n/smallRows - places[i]%n
	}
	q.whole = c.upsert(places, ts).batch()
	for i := range n {
		q.quarters[i] = q.whole.NewSlice(int64(i*smallRows/n), int64((i+1)*smallRows/n))
	}
	return q
}

// transactionsSuite commits the same 100 rows to one table, and a quarter of them to each of four, with maintenance on. The
// kinds of commit take turns, so that the disk treats them alike.
func transactionsSuite(s *session) {
	const videos, turns = 100_000, 10
	c, one := newDataset(videos), s.create(videosSpec())
	pinned, plain := s.lakeOfFour(), s.lakeOfFour()
	kinds := []struct {
		phase  string
		commit func(quartered)
		took   samples
	}{
		{phase: "one-table", commit: func(q quartered) { must(one.Write(s.ctx, q.whole)) }},
		{phase: "transaction", commit: func(q quartered) { s.commitToFour(pinned, table.TxOptions{}, q) }},
		{phase: "plain", commit: func(q quartered) { s.commitToFour(plain, table.TxOptions{Plain: true}, q) }},
	}
	for turn := range turns {
		commits := make([]quartered, s.scaled(500, 2))
		for i := range commits {
			commits[i] = c.quartered(turn)
		}
		for i := range kinds {
			kind := &kinds[i]
			s.time(kind.phase, func() {
				for _, q := range commits {
					kind.took = append(kind.took, elapsed(func() { kind.commit(q) }))
				}
			})
		}
	}
	one.verify(table.Query{Columns: twoColumns}, c.totals())
	for _, lake := range []*table.Lake{pinned, plain} {
		var seen totals
		for _, name := range fourTables {
			for batch, err := range must(lake.Table(s.ctx, name)).Scan(s.ctx, table.Query{Columns: twoColumns}) {
				seen.add(must(batch, err))
			}
		}
		expect("the scans of four tables", seen, c.totals())
	}
	compare := func(name string, kind, percentile int, t target) {
		alone := baseline{"to one table", took(kinds[0].took.percentile(percentile))}
		s.compare(fmt.Sprintf("%s, p%d", name, percentile), took(kinds[kind].took.percentile(percentile)), alone, t)
	}
	compare("a transaction of 100 rows to four tables", 1, 50, atMost(1.5))
	compare("the same as plain writes", 2, 50, atMost(1.5))
	compare("the transaction", 1, 99, target{})
}

func (s *session) lakeOfFour() *table.Lake {
	lake := must(table.Open(s.folder(), table.Options{}))
	s.cleanups = append(s.cleanups, lake.Close)
	for _, name := range fourTables {
		must(lake.Create(s.ctx, name, videosSpec()))
	}
	return lake
}

func (s *session) commitToFour(lake *table.Lake, o table.TxOptions, q quartered) {
	tx := must(lake.Begin(s.ctx, o))
	defer tx.Close()
	for i, name := range fourTables {
		must(must(tx.Table(s.ctx, name)).Write(s.ctx, q.quarters[i]))
	}
	must(tx.Commit(s.ctx))
}
