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

// remoteSuite ships videos to MinIO, through a proxy that delays every request, and reads it there.
func remoteSuite(s *session) {
	if os.Getenv(testserver.Variable) == "" {
		s.note("skipped: %v", testserver.ErrNoPrograms)
		return
	}
	w, far := s.videos(), s.startFarStore()
	t := s.uncompacted(videosSpec())
	replicaReads(t, far, "uncompacted", w)
	t.compact()
	replicaReads(t, far, "compacted", w)
	check(t.lake.Close())

	c := datasetOf(w, s.rows)
	batches := make([]arrow.RecordBatch, s.scaled(2000, 16))
	for i, places := range slices.Collect(slices.Chunk(c.draw(len(batches)*smallRows, s.rows), smallRows)) {
		batches[i] = c.upsert(places, 100+i).batch()
	}
	shippedCommits(s, far, batches, c.totals())
}

// replica opens a replica of a table's lake, with an empty cache, until the next cleanUp.
func (s *session) replica(store remote.Store) *benchTable {
	lake := must(remote.OpenReplica(s.ctx, store, remote.ReplicaOptions{Cache: s.folder()}))
	s.cleanups = append(s.cleanups, lake.Close)
	return &benchTable{Table: must(lake.Table(s.ctx, "videos")), s: s, lake: lake}
}

func replicaReads(t *benchTable, far *farStore, state string, w *workload) {
	s, store := t.s, far.open("reads")
	must(remote.Ship(s.ctx, t.lake, store, remote.ShipOptions{}))
	narrow, live := table.Query{Columns: twoColumns}, t.describe().LiveBytes

	var r *benchTable
	s.report("opening a replica, "+state, took(elapsed(func() { r = s.replica(store) })))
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

	r = s.replica(store)
	s.report("  a cold scan of 20 columns", took(s.time("cold20", func() { r.verify(table.Query{}, w.totals) })))
	check(r.lake.Close())
	r = s.replica(store)
	want := t.views(w.Keys[0])
	s.report("  a cold lookup", took(s.time("cold-lookup", func() { expect("a lookup's views", r.views(w.Keys[0]), want) })))
	check(r.lake.Close())
}

// shippedCommits gives the same small commits to a lake that ships and to one that does not. They take turns, and a turn
// is over only when its maintenance is done and shipped, so that neither is slowed by the other's work.
func shippedCommits(s *session, far *farStore, batches []arrow.RecordBatch, want totals) {
	const turns = 3
	plain, shipped, store := s.loaded(videosSpec()), s.loaded(videosSpec()), far.open("commits")
	plain.maintain()
	shipped.maintain()
	ctx, stop := context.WithCancel(s.ctx)
	var shipper errgroup.Group
	shipper.Go(func() error { return remote.Replicate(ctx, shipped.lake, store, remote.ShipOptions{}) })
	s.cleanups = append(s.cleanups, func() error {
		stop()
		return shipper.Wait()
	})
	settle := func(t *benchTable) {
		t.maintain()
		check(shipped.lake.WaitShipped(s.ctx))
	}
	settle(shipped)

	for _, load := range []struct {
		name  string
		pause time.Duration // from the start of one commit to that of the next
	}{{"200 commits a second", 5 * time.Millisecond}, {"commits with no pause", 0}} {
		var with, without samples
		var writes int64
		var spent time.Duration
		for range turns {
			s.time("unshipped", func() { without = append(without, plain.commitFor(s.duration/turns/2, load.pause, batches, nil)...) })
			settle(plain)
			before := far.writes.Load()
			spent += s.time("shipped", func() { with = append(with, shipped.commitFor(s.duration/turns/2, load.pause, batches, nil)...) })
			writes += far.writes.Load() - before
			settle(shipped)
		}
		s.compare(load.name+", p50", took(with.median()), baseline{"unshipped", took(without.median())}, atMost(1.1))
		s.compare("  their mean", took(with.mean()), baseline{"unshipped", took(without.mean())}, atMost(1.1))
		s.compare("  writes to the store", rate(int(writes), spent), baseline{"the limit", rate(5, time.Second)}, atMost(1))

		r := s.replica(store)
		s.compare("  a replica's lag, p99", took(r.lagBehind(shipped, load.pause, batches).percentile(99)), baseline{"the limit", took(3 * time.Second)}, atMost(1))
		check(r.lake.Close())
		settle(shipped)
	}

	shipped.commit(batches...)
	settle(shipped)
	r := s.replica(store)
	r.verify(table.Query{Columns: twoColumns}, want)
	check(r.lake.Close())
	idle := s.duration / 3
	time.Sleep(idle) // for the last checkpoint and cleaning
	before := far.requests.Load()
	time.Sleep(idle)
	s.report(fmt.Sprintf("requests of an idle writer in %v", idle), number(far.requests.Load()-before))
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
