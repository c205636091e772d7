package main

import (
	"path/filepath"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"github.com/tarnlake/tarn/table"
)

// commitsSuite keeps small commits up with maintenance on. Their keys are drawn from the whole table, and so many
// are prepared that merging log blocks gains little from a key's coming again.
func commitsSuite(s *session) {
	w := s.videos()
	s.runPeers()
	c := datasetOf(w, s.rows)
	batches := make([]arrow.RecordBatch, s.scaled(10_000, 16))
	for i, places := range slices.Collect(slices.Chunk(c.draw(len(batches)*smallRows, s.rows), smallRows)) {
		batches[i] = c.upsert(places, 100+i).batch()
	}
	measure := func(phase string, writers int) (quantity, samples) {
		defer func() { check(s.cleanUp()) }()
		t := s.loaded(videosSpec())
		t.maintain()
		var latencies samples
		spent := s.time(phase, func() { latencies = t.commitRepeatedly(batches, writers) })
		t.verify(table.Query{Columns: twoColumns}, c.totals())
		return rate(len(latencies), spent), latencies
	}
	one, latencies := measure("one-writer", 1)
	s.compare("durable commits of 100 rows, for "+s.duration.String(), one, s.bestPeer(peerCommits), atLeast(50))
	s.report("their p50", took(latencies.median()))
	s.report("their p99", took(latencies.percentile(99)))
	eight, latencies := measure("eight-writers", 8)
	s.compare("commits of 8 writers", eight, baseline{"1 writer", one}, atLeast(2))
	s.report("their p99", took(latencies.percentile(99)))
}

// commitRepeatedly commits each batch at least once, and goes round until the session's duration is over.
func (t *benchTable) commitRepeatedly(batches []arrow.RecordBatch, writers int) samples {
	end, latencies := time.Now().Add(t.s.duration), make([]samples, writers)
	running, ctx := errgroup.WithContext(t.s.ctx)
	for writer := range writers {
		running.Go(func() error {
			for i := writer; i < len(batches) || time.Now().Before(end); i += writers {
				start := time.Now()
				if _, err := t.Write(ctx, batches[i%len(batches)]); err != nil {
					return err
				}
				latencies[writer] = append(latencies[writer], time.Since(start))
			}
			return nil
		})
	}
	check(running.Wait())
	return slices.Concat(latencies...)
}

// historySuite shows that a long history slows neither opening nor committing.
func historySuite(s *session) {
	const videos, few = 10_000, 100
	many := s.scaled(100_000, 2*few)
	c, t := newDataset(videos), s.create(videosSpec())
	var batches []arrow.RecordBatch
	for places := range spans(videos, 10) {
		batches = append(batches, c.rows(places, 0).batch())
	}
	commit := func(n int) (latencies samples) {
		for range n {
			at := c.random.IntN(len(batches))
			c.record(span(at*10, at*10+10), batches[at])
			latencies = append(latencies, t.commit(batches[at])...)
		}
		return latencies
	}
	measure := func(phase string) (opening, committing quantity) {
		t.maintain()
		var openings samples
		for range 9 {
			check(t.lake.Close())
			openings = append(openings, s.time(phase, t.reopen))
		}
		return took(openings.median()), took(commit(few).median())
	}
	commit(few)
	openEarly, commitEarly := measure("open-early")
	s.time("commits", func() { commit(many - 2*few) })
	openLate, commitLate := measure("open-late")
	t.verify(table.Query{Columns: twoColumns}, c.totals())
	after := " after " + number(many).String() + " commits"
	s.compare("opening"+after, openLate, baseline{"after 100", openEarly}, atMost(2))
	s.compare("a commit"+after, commitLate, baseline{"after 100", commitEarly}, atMost(2))
}

// textSuite loads a quarter of the rows of videos. DuckDB's table has no key.
func textSuite(s *session) {
	for _, kind := range []struct{ name, extension string }{{"CSV", "csv"}, {"JSON Lines", "jsonl"}} {
		rows := s.rows / 4
		c, path := newDataset(rows), filepath.Join(s.folder(), "videos."+kind.extension)
		writeFile(path, c.stream(rows, 100_000))
		peer := baseline{name: "DuckDB"}
		if _, installed := s.python("duckdb"); installed {
			result := s.runPeer("duckdb", "duckdbtext", path)
			expect("DuckDB's count", result.Figures["rows"], float64(rows))
			peer.quantity = result.get(peerLoad)
		}
		load := func(phase string, spec table.Spec) quantity {
			t := s.create(spec)
			defer func() {
				t.verify(table.Query{Columns: twoColumns}, c.totals())
				check(t.lake.Close())
			}()
			return took(s.time(phase, func() {
				t.load(path)
				t.maintain()
			}))
		}
		s.compare("loading "+kind.name, load(kind.extension, keylessSpec()), peer, atMost(1.5))
		s.compare("loading "+kind.name+" with a key", load(kind.extension+"-keyed", videosSpec()), peer, target{})
		check(s.cleanUp())
	}
}
