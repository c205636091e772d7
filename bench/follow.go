package main

import (
	"context"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/table"
)

// followSuite alternates between a commit and its baseline, so that both meet the same disk and caches.
func followSuite(s *session) {
	w := s.videos()
	small := w.small()[:min(s.scaled(10*smallCommits, 10), smallCommits)]
	var latencies, bare samples
	t, file := s.create(keylessSpec()), s.bareFile()
	s.time("keyless", func() {
		f := t.follow(table.ModeAppend)
		for _, batch := range small {
			_, latency := f.write(batch, smallRows)
			latencies, bare = append(latencies, latency), append(bare, elapsed(func() { file.append(batch) }))
		}
	})
	s.compare("write to follower without a key, p50", took(latencies.median()), baseline{"a bare append and fsync", took(bare.median())}, atMost(4))
	s.report("its p99", took(latencies.percentile(99)))
	check(s.cleanUp())

	c := datasetOf(w, s.rows)
	t = s.uncompacted(videosSpec())
	var allowed samples
	latencies = nil
	s.time("videos", func() {
		f := t.follow(table.ModeRetract)
		for _, batch := range small {
			commit, latency := f.write(batch, 2*smallRows)
			places := c.draw(smallRows, s.rows)
			latencies, allowed = append(latencies, latency), append(allowed, commit+elapsed(func() {
				for _, place := range places {
					must(t.Get(s.ctx, table.Key{c.ids[place]}))
				}
			}))
		}
	})
	s.compare("write to follower with before-images, p50", took(latencies.median()), baseline{"the commit and 100 lookups", took(allowed.median())}, atMost(1))
	s.report("its p99", took(latencies.percentile(99)))
}

// follower reads a table's changes on a goroutine of its own, until the session's next cleanUp.
type follower struct {
	t        *benchTable
	arrivals chan arrival
}

// arrival is the end of a commit's changes, or of the follower.
type arrival struct {
	at   time.Time
	rows int64
	err  error
}

func (t *benchTable) follow(mode table.ChangeMode) follower {
	f := follower{t, make(chan arrival, 1)}
	q := table.ChangeQuery{From: new(t.describe().Commit), Follow: true, Mode: mode}
	ctx, cancel := context.WithCancel(t.s.ctx)
	go func() {
		defer close(f.arrivals)
		var rows int64
		for changes, err := range t.Changes(ctx, q) {
			if err != nil {
				f.arrivals <- arrival{err: err}
				continue
			}
			rows += changes.Rows.NumRows()
			if changes.Last {
				f.arrivals <- arrival{at: time.Now(), rows: rows}
				rows = 0
			}
		}
	}()
	t.s.cleanups = append(t.s.cleanups, func() error {
		cancel()
		for range f.arrivals {
		}
		return nil
	})
	return f
}

// write commits a batch. It returns the times from the start until that was done, and until the follower had
// the given number of changes.
func (f follower) write(batch arrow.RecordBatch, changes int64) (commit, latency time.Duration) {
	start := time.Now()
	commit = f.t.commit(batch)[0]
	arrived := <-f.arrivals
	check(arrived.err)
	expect("the number of changes", arrived.rows, changes)
	return commit, arrived.at.Sub(start)
}
