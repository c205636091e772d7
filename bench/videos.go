package main

import (
	"time"

	"github.com/tarnlake/tarn/table"
)

// videosSuite takes the figures that the peers have too. The peers run first, while no lake is open.
func videosSuite(s *session) {
	w := s.videos()
	s.runPeers()
	big := w.big()
	t := s.create(videosSpec())
	load := took(s.time("load", func() {
		t.load(w.base())
		t.maintain()
	}))
	s.compare("first load from Parquet", load, s.bestPeer(peerLoad), atMost(1))
	s.compare("upserts, rows per second", t.ingest("upserts", big), s.bestPeer(peerUpserts), atLeast(22))
	t.verify(table.Query{Columns: twoColumns}, w.totals)
	check(s.cleanUp())

	t = s.uncompacted(videosSpec())
	wide, narrow := table.Query{}, table.Query{Columns: twoColumns}
	s.compare("bytes read for 2 columns", t.bytesRead(narrow, w.totals), baseline{"all 20", t.bytesRead(wide, w.totals)}, atMost(0.2))
	scan20, scan2 := t.scan("scan20", wide, w.totals), t.scan("scan2", narrow, w.totals)
	s.compare("scan of 20 columns, uncompacted", scan20, s.floor(peerScan20), atMost(0.8))
	s.compare("scan of 2 columns, uncompacted", scan2, s.floor(peerScan2), atMost(1))
	lookups(t, w)
	s.compare("scan of 2 columns, uncompacted and cold", t.coldScan(w.totals), s.floor(peerScan2), atMost(1))

	s.compare("full compaction", took(s.time("compact", t.compact)), baseline{"first load", load}, atMost(1.5))
	s.compare("20 columns before compaction", scan20, baseline{"after it", t.scan("scan20-compacted", wide, w.totals)}, atMost(1.5))
	s.compare("2 columns before compaction", scan2, baseline{"after it", t.scan("scan2-compacted", narrow, w.totals)}, atMost(1.5))
	t.clean()
	check(t.lake.Close())
	s.compare("disk per row, compacted and cleaned", quantity{float64(diskUse(t.dir)) / float64(w.Count), inBytes}, s.bestPeer(peerDisk), atMost(1.1))
}

// lookups gets whole rows from one goroutine: the peers' random keys, once each, and then their hot set.
func lookups(t *benchTable, w *workload) {
	s := t.s
	views := make(map[int64]int64, len(w.Keys))
	for _, key := range w.Keys {
		views[key] = -1
	}
	for batch, err := range t.Scan(s.ctx, table.Query{Columns: []string{"id", "views"}}) {
		check(err)
		values := integers(batch, "views")
		for row, id := range integers(batch, "id") {
			if _, wanted := views[id]; wanted {
				views[id] = values[row]
			}
		}
	}
	get := func(phase string, keys []int64, rounds int) quantity {
		return rate(len(keys)*rounds, s.time(phase, func() {
			for range rounds {
				for _, key := range keys {
					expect("a lookup's views", t.views(key), views[key])
				}
			}
		}))
	}
	s.compare("lookups of random keys, once each", get("lookups", w.Keys, 1), s.bestPeer(peerGets), atLeast(10))
	get("hot-lookups", w.Keys[:100], 2)
	s.compare("lookups in a hot set", get("hot-lookups", w.Keys[:100], 200), s.bestPeer(peerHotGets), atLeast(100))
}

// coldScan is a new process's opening of a lake and its first scan, of two columns.
type coldScan struct {
	Lake string
	Want totals
}

func (c *coldScan) run(s *session) time.Duration {
	return elapsed(func() { s.openReadOnly(c.Lake).verify(table.Query{Columns: twoColumns}, c.Want) })
}

func (t *benchTable) coldScan(want totals) quantity {
	check(t.lake.Close())
	defer t.reopen()
	once := func() time.Duration { return inChild[time.Duration](t.s, task{ColdScan: &coldScan{t.dir, want}}) }
	return took(min(once(), once(), once()))
}

func threadsSuite(s *session) {
	spec := videosSpec()
	spec.Index, spec.Buckets = table.IndexBucket, 1
	t, want := s.uncompacted(spec), s.videos().totals
	with := func(phase string, threads int) quantity {
		return quantity{float64(want.Count) / t.scan(phase, table.Query{Threads: threads}, want).value, perSecond}
	}
	s.compare("rows of one bucket scanned by 2 threads", with("two", 2), baseline{"1 thread", with("one", 1)}, atLeast(1.6))
}
