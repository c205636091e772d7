package main

import (
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/table"
)

// partitionsSuite has half as many videos as the others, whose status has 30 values. Nearly every upsert moves its row to another.
func partitionsSuite(s *session) {
	w := newStatuses(s.rows/2, 30)
	parted, plain := w.load(s, "status"), w.load(s)
	compare := func(name string, want target, measure func(t *benchTable, phase string) quantity) {
		s.compare(name, measure(parted, "partitioned"), baseline{"unpartitioned", measure(plain, "plain")}, want)
	}
	commits := map[*benchTable]samples{}
	for _, batch := range w.commits { // in turn, so that both meet the same disk
		commits[parted], commits[plain] = append(commits[parted], parted.commit(batch)...), append(commits[plain], plain.commit(batch)...)
	}
	compare("upserts, by the median commit", atLeast(0.8), func(t *benchTable, _ string) quantity {
		return rate(int(w.commits[0].NumRows()), commits[t].median())
	})
	one, inOne := w.oneStatus()
	compare("first scan of one status, uncompacted", target{}, func(t *benchTable, phase string) quantity {
		t.stopCompaction()
		return took(s.time(phase+"-scan", func() { t.verify(one, inOne) }))
	})
	compare("compaction", target{}, func(t *benchTable, phase string) quantity { return took(s.time(phase+"-compaction", t.compact)) })
	s.compare("bytes read for one status, compacted", parted.bytesRead(one, inOne),
		baseline{"all 30", parted.bytesRead(table.Query{}, w.totals())}, atMost(0.1))
	compare("disk use, compacted", target{}, func(t *benchTable, _ string) quantity { return size(t.describe().LiveBytes) })
	lookups := baseline{"unpartitioned", w.lookUp(plain, "plain")}
	s.compare("lookups", w.lookUp(parted, "partitioned"), lookups, target{})
	compare("upserts of twice the table, with compaction", target{}, func(t *benchTable, phase string) quantity {
		t.set("auto-compact", "true")
		defer t.verify(one, inOne)
		return t.ingest(phase+"-sustained", slices.Repeat(w.commits, 8))
	})
	check(s.cleanUp())

	w = newStatuses(s.rows/2, 1000)
	many := w.load(s, "status")
	many.commit(w.commits...)
	many.compact()
	s.compare("lookups, with 1,000 statuses", w.lookUp(many, "many"), lookups, target{})
}

// statuses is a workload of videos that knows the status of each.
type statuses struct {
	*dataset
	first, commits []arrow.RecordBatch
	status         []int64 // by place
}

func newStatuses(rows int, values int64) (w statuses) {
	w.status = make([]int64, rows)
	w.dataset, w.first, w.commits = shape{rows: rows, commits: bigCommits, commitRows: rows / 200, reshape: func(c *dataset, places []int, f frame) frame {
		return f.with("status", texts(len(places), func(dst []byte, row int) []byte {
			w.status[places[row]] = c.random.Int64N(values)
			return fmt.Append(dst, "status-", w.status[places[row]])
		}))
	}}.generate()
	return w
}

// load returns a compacted table of the first rows.
func (w statuses) load(s *session, partitionBy ...string) *benchTable {
	t := s.create(table.Spec{Schema: w.first[0].Schema(), Key: []string{"id"}, PartitionBy: partitionBy})
	t.fill(slices.Values(w.first), len(w.ids))
	t.compact()
	return t
}

// oneStatus returns a query, and its answer after all commits.
func (w statuses) oneStatus() (q table.Query, want totals) {
	for place, status := range w.status {
		if status == 7 {
			want = totals{want.Count + 1, want.Views + w.views[place]}
		}
	}
	return table.Query{Where: "status = 'status-7'"}, want
}

// lookUp returns the rate of warm lookups of random keys, after all commits.
func (w statuses) lookUp(t *benchTable, phase string) quantity {
	places := w.draw(min(len(w.ids)/2, 20_000), len(w.ids))
	return rate(len(places), t.s.best(phase+"-lookups", func() {
		for _, place := range places {
			expect("a lookup's views", t.views(w.ids[place]), w.views[place])
		}
	}))
}
