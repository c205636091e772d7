package main

import (
	"context"
	"fmt"
	"math"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"github.com/tarnlake/tarn/internal/testserver"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/remote"
)

// withFarStore returns a suite that has MinIO, behind a proxy that delays every request.
func withFarStore(run func(*session, *farStore)) func(*session) {
	return func(s *session) {
		if os.Getenv(testserver.Variable) == "" {
			s.note("skipped: %v", testserver.ErrNoPrograms)
			return
		}
		run(s, s.startFarStore())
	}
}

func replicaSuite(s *session, far *farStore) {
	t := s.uncompacted(videosSpec())
	replicaReads(t, far, "uncompacted")
	t.compact()
	replicaReads(t, far, "compacted")
}

// replica opens a replica of a table's lake, with an empty cache, until the next cleanUp.
func (s *session) replica(store remote.Store) *benchTable {
	lake := must(remote.OpenReplica(s.ctx, store, remote.ReplicaOptions{Cache: s.folder()}))
	s.cleanups = append(s.cleanups, lake.Close)
	return &benchTable{Table: must(lake.Table(s.ctx, "videos")), s: s, lake: lake}
}

func replicaReads(t *benchTable, far *farStore, state string) {
	s, w := t.s, t.s.videos()
	must(remote.Ship(s.ctx, t.lake, far, remote.ShipOptions{}))
	narrow, live := table.Query{Columns: twoColumns}, t.describe().LiveBytes

	var r *benchTable
	s.report("opening a replica, "+state, took(elapsed(func() { r = s.replica(far) })))
	before := far.fetched.Load()
	s.report("  its cold scan of 2 columns", took(s.time("cold2", func() { r.verify(narrow, w.totals) })))
	s.compare("  the bytes that this fetches", size(far.fetched.Load()-before), baseline{"the table", size(live)}, atMost(0.2))
	var warm, local samples
	for range 7 { // in turns, so that both meet the same machine
		warm = append(warm, s.time("warm2", func() { r.verify(narrow, w.totals) }))
		local = append(local, s.time("local2", func() { t.verify(narrow, w.totals) }))
	}
	s.compare("  its warm scan", took(warm.median()), baseline{"local", took(local.median())}, atMost(1.5))
	check(r.lake.Close())

	r = s.replica(far)
	s.report("  a cold scan of 20 columns", took(s.time("cold20", func() { r.verify(table.Query{}, w.totals) })))
	check(r.lake.Close())
	r = s.replica(far)
	want := t.views(w.Keys[0])
	s.report("  a cold lookup", took(s.time("cold-lookup", func() { expect("a lookup's views", r.views(w.Keys[0]), want) })))
	check(r.lake.Close())
}

// shippingSuite returns the suite for small commits that start at some distance, or with 0 back to back.
func shippingSuite(pause time.Duration) func(*session, *farStore) {
	return func(s *session, far *farStore) {
		c := datasetOf(s.videos(), s.rows)
		batches := make([]arrow.RecordBatch, s.scaled(2000, 16))
		for i, places := range slices.Collect(slices.Chunk(c.draw(len(batches)*smallRows, s.rows), smallRows)) {
			batches[i] = c.upsert(places, 100+i).batch()
		}
		plain, shipped := s.loaded(videosSpec()), s.loaded(videosSpec())
		ctx, stop := context.WithCancel(s.ctx)
		var shipper errgroup.Group
		shipper.Go(func() error {
			return remote.Replicate(ctx, shipped.lake, far, remote.ShipOptions{Interval: min(time.Second, s.duration)})
		})
		s.cleanups = append(s.cleanups, func() error {
			stop()
			return shipper.Wait()
		})
		settle := func() {
			plain.maintain()
			shipped.maintain()
			check(shipped.lake.WaitShipped(s.ctx))
		}
		settle()

		// The lakes take turns, and a turn is over only when its maintenance is done and shipped, so that neither is slowed by
		// the other's work.
		const turns = 2
		var with, without samples
		for range turns {
			s.time("unshipped", func() { without = append(without, plain.commitFor(s.duration/turns/2, pause, batches, nil)...) })
			settle()
			s.time("shipped", func() { with = append(with, shipped.commitFor(s.duration/turns/2, pause, batches, nil)...) })
			settle()
		}
		s.compare("a commit of 100 rows, p50", took(with.median()), baseline{"unshipped", took(without.median())}, atMost(1.1))
		s.compare("their mean", took(with.mean()), baseline{"unshipped", took(without.mean())}, atMost(1.1))

		r, before := s.replica(far), far.writes.Load()
		var lags samples
		spent := s.time("lag", func() { lags = r.lagBehind(shipped, pause, batches) })
		s.compare("writes to the store", rate(int(far.writes.Load()-before), spent), baseline{"the limit", rate(5, time.Second)}, atMost(1))
		s.compare("a replica's lag, p99", took(lags.percentile(99)), baseline{"the limit", took(3 * time.Second)}, atMost(1))

		shipped.commit(batches...)
		settle()
		check(remote.CatchUp(s.ctx, r.lake))
		r.verify(table.Query{Columns: twoColumns}, c.totals())
		check(r.lake.Close())
		idle := (s.duration / 3).Round(time.Millisecond)
		time.Sleep(idle) // a lake that falls quiet merges its last small commits, and that is shipped too
		before = far.requests.Load()
		time.Sleep(idle)
		s.report(fmt.Sprintf("requests of an idle writer in %v", idle), number(far.requests.Load()-before))
	}
}

// commitFor goes round some batches for a time, and returns how long each commit took. It tells each, if set, of every commit.
func (t *benchTable) commitFor(duration, pause time.Duration, batches []arrow.RecordBatch, each func(table.Commit)) (latencies samples) {
	for start := time.Now(); len(latencies) == 0 || time.Since(start) < duration; {
		time.Sleep(time.Until(start.Add(time.Duration(len(latencies)) * pause)))
		var commit table.Commit
		latencies = append(latencies, elapsed(func() { commit = must(t.Write(t.s.ctx, batches[len(latencies)%len(batches)])) }))
		if each != nil {
			each(commit)
		}
	}
	return latencies
}

// lagBehind has a writer commit, and returns for each commit the time from its acknowledgement until the replica showed it.
func (t *benchTable) lagBehind(writer *benchTable, pause time.Duration, batches []arrow.RecordBatch) (lags samples) {
	type event struct {
		commit int64
		at     time.Time
	}
	var made, shown []event
	var last atomic.Int64
	last.Store(math.MaxInt64)
	ctx, stop := context.WithCancel(t.s.ctx)
	defer stop()
	var watcher errgroup.Group
	watcher.Go(func() error {
		for len(shown) == 0 || shown[len(shown)-1].commit < last.Load() {
			snapshot, err := t.Snapshot(ctx, table.At{})
			if err != nil {
				return err
			}
			shown = append(shown, event{snapshot.Commit(), time.Now()})
			snapshot.Close()
			time.Sleep(10 * time.Millisecond)
		}
		return nil
	})
	writer.commitFor(t.s.duration/2, pause, batches, func(c table.Commit) { made = append(made, event{c.Number, time.Now()}) })
	last.Store(made[len(made)-1].commit)
	check(watcher.Wait())
	for _, m := range made {
		for shown[0].commit < m.commit {
			shown = shown[1:]
		}
		lags = append(lags, shown[0].at.Sub(m.at))
	}
	return lags
}
