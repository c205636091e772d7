package main

import (
	"runtime/debug"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/table"
)

const scaleBudget = 512 << 20

// scaleRun is a table's life in a process of its own. It keeps no dataset, whose memory would be counted: the
// rows are one batch, again and again under other keys.
type scaleRun struct {
	Dir, Profile     string
	Rows, CommitRows int
}

type scaleResult struct {
	Load, Commit, Scan, Compaction time.Duration
	Peak                           int64
}

func scaleSuite(s *session) {
	measure := func(rows int) scaleResult {
		defer func() { check(s.cleanUp()) }()
		s.note("%d rows", rows)
		return inChild[scaleResult](s, task{Scale: &scaleRun{s.folder(), s.profile, rows, s.rows / 200}})
	}
	small, large := measure(s.rows), measure(10*s.rows)
	tenth := "a tenth of the rows"
	perRow := func(name string, large, small time.Duration) {
		s.compare(name+", per million rows", took(large*1e5/time.Duration(s.rows)), baseline{tenth, took(small * 1e6 / time.Duration(s.rows))}, atMost(1.3))
	}
	perRow("load", large.Load, small.Load)
	perRow("scan", large.Scan, small.Scan)
	perRow("compaction", large.Compaction, small.Compaction)
	s.compare("a commit of "+number(s.rows/200).String()+" rows", took(large.Commit), baseline{tenth, took(small.Commit)}, atMost(1.3))
	s.compare("peak resident size", size(large.Peak), baseline{"the budget", size(scaleBudget)}, atMost(2))
}

func (r *scaleRun) run(s *session) (result scaleResult) {
	debug.SetMemoryLimit(memoryLimit(scaleBudget))
	templateRows := min(r.Rows, 100_000)
	c := newDataset(templateRows)
	first, later := c.rows(span(0, templateRows), 0), c.rows(span(0, r.CommitRows), 1)
	firstViews, laterViews := integers(first.batch(), "views"), integers(later.batch(), "views")
	// Multiplying by an odd number permutes the ids below 2^40.
	id := func(place int) int64 { return int64(uint64(place) * 0x9e3779b97f4a7c15 % (1 << 40)) }

	var want totals
	t := s.createIn(r.Dir, videosSpec(), table.Options{Memory: scaleBudget})
	result.Load = s.time("load", func() {
		t.fill(func(yield func(arrow.RecordBatch) bool) {
			for from := 0; from < r.Rows; from += templateRows {
				batch := first.with("id", numbers(templateRows, func(row int) int64 { return id(from + row) })).batch()
				batch = batch.NewSlice(0, int64(min(templateRows, r.Rows-from)))
				want.add(batch)
				if !yield(batch) {
					return
				}
			}
		}, r.Rows)
		t.maintain()
	})

	var commits samples
	for n := range bigCommits {
		place := func(row int) int { return row*(r.Rows/r.CommitRows) + n } // no two commits share one
		for row, views := range laterViews {
			want.Views += views - firstViews[place(row)%templateRows]
		}
		commits = append(commits, t.commit(later.with("id", numbers(r.CommitRows, func(row int) int64 { return id(place(row)) })).batch())...)
	}
	result.Commit = commits.median()
	t.stopCompaction()
	result.Scan = s.time("scan", func() { t.verify(table.Query{}, want) })
	result.Compaction = s.time("compaction", t.compact)
	t.verify(table.Query{Columns: twoColumns}, want)
	result.Peak = peakResident()
	return result
}
