package main

import (
	"fmt"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/table"
)

// lap is one table's worth of upserts. The scans and the disk are sampled several times within it.
type lap struct {
	commits           samples
	firstScans, scans samples // a first scan also resolves the commits since the last sample
	disk              int64   // the most that was seen
	amplification     float64 // the bytes that commits and maintenance wrote, for each that commits wrote
}

// soakSuite runs on a quarter of the rows of videos, and asks for no maintenance until the end.
func soakSuite(s *session) {
	const laps, samplesPerLap = 10, 4
	rows := s.rows / 4
	commitsPerLap := samplesPerLap * min(s.scaled(250, 1), 25)
	c, spec := newDataset(rows), videosSpec()
	spec.Settings = map[string]string{"retain": "1s"}
	t := s.create(spec)
	t.fill(c.stream(rows, 100_000), rows)
	places, batches := make([][]int, commitsPerLap), make([]arrow.RecordBatch, commitsPerLap)
	for i := range batches {
		places[i] = c.draw(rows/commitsPerLap, rows)
		batches[i] = c.rows(places[i], 1).batch()
	}

	oneThread := table.Query{Threads: 1} // a fold has its share of the cores, which says nothing of the table's state
	s.details = [][]string{{"times the table", "commit p50", "commit p99", "first scan", "scan again", "disk", "write amplification"}}
	all := make([]lap, laps)
	for n := range all {
		l, maintained, committed := &all[n], t.describe().MaintenanceBytes, int64(0)
		s.time("soak", func() {
			for done, i := range c.random.Perm(commitsPerLap) {
				l.commits = append(l.commits, t.commit(batches[i])...)
				committed += t.lastCommitBytes()
				c.record(places[i], batches[i])
				if (done+1)%(commitsPerLap/samplesPerLap) == 0 {
					want := c.totals()
					l.disk = max(l.disk, diskUse(t.dir))
					scan := func() { t.verify(oneThread, want) }
					l.firstScans = append(l.firstScans, s.time("first-scan", scan))
					l.scans = append(l.scans, s.time("scan", scan))
				}
			}
		})
		l.amplification = 1 + float64(t.describe().MaintenanceBytes-maintained)/float64(committed)
		s.detail(fmt.Sprint(n+1), took(l.commits.median()), took(l.commits.percentile(99)), took(l.firstScans.median()), took(l.scans.median()), size(l.disk), number(l.amplification))
	}
	// The first lap starts from empty logs and no history, so the trends leave it out.
	trend := func(name string, u unit, of func(lap) float64) {
		mean := func(three []lap) quantity { return quantity{(of(three[0]) + of(three[1]) + of(three[2])) / 3, u} }
		s.compare(name+" in laps 8 to 10", mean(all[laps-3:]), baseline{"laps 2 to 4", mean(all[1:4])}, atMost(1.25))
	}
	trend("commit latency", inSeconds, func(l lap) float64 { return l.commits.median().Seconds() })
	trend("scan time", inSeconds, func(l lap) float64 { return l.scans.median().Seconds() })
	trend("disk use", inBytes, func(l lap) float64 { return float64(l.disk) })
	trend("write amplification", plain, func(l lap) float64 { return l.amplification })

	quiet := t.quietDisk()
	t.compact()
	t.clean()
	compacted := baseline{"freshly compacted", t.scan("compacted", oneThread, c.totals())}
	var slowest, slowestFirst time.Duration
	for _, l := range all {
		slowest, slowestFirst = max(slowest, l.scans.median()), max(slowestFirst, l.firstScans.median())
	}
	s.compare("scan by one thread, in the slowest lap", took(slowest), compacted, atMost(2))
	s.compare("first scan after a quarter of a lap", took(slowestFirst), compacted, atMost(1.5))
	s.compare("disk use once quiet", size(quiet), baseline{"compacted and cleaned", size(diskUse(t.dir))}, atMost(1.5))
}

func (t *benchTable) lastCommitBytes() (bytes int64) {
	for entry, err := range t.Log(t.s.ctx) {
		check(err)
		bytes = entry.Bytes
	}
	return bytes
}

// quietDisk waits until background maintenance has had nothing to do for five seconds, or at most a minute.
func (t *benchTable) quietDisk() int64 {
	start := time.Now()
	for busy := start; time.Since(busy) < 5*time.Second && time.Since(start) < time.Minute; time.Sleep(100 * time.Millisecond) {
		if d := t.describe(); d.PendingPlans > 0 || d.HistoryBytes > 0 {
			busy = time.Now()
		}
	}
	return diskUse(t.dir)
}
