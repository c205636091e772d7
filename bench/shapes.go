package main

import (
	"cmp"
	"errors"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/table"
)

// cliff is how many times the cost of videos a shape may have in any phase.
const cliff = 5

var shapePhases = []string{"load", "upserts", "first scan", "lookups", "compaction"}

// cost is the time of a phase, and the rows and Arrow bytes that it dealt with.
type cost struct {
	time        time.Duration
	rows, bytes float64
}

func costOf(d time.Duration, batches []arrow.RecordBatch) cost {
	c := cost{time: d, rows: float64(rowsOf(batches))}
	for _, batch := range batches {
		for _, column := range batch.Columns() {
			c.bytes += float64(column.Data().SizeInBytes())
		}
	}
	return c
}

// scaledTo returns the time for as much work as another cost's, counted by rows or by bytes, whichever is more.
func (c cost) scaledTo(other cost) quantity {
	return quantity{c.time.Seconds() / max(c.rows/other.rows, c.bytes/other.bytes), inSeconds}
}

// shapesSuite tabulates each shape's phases, and compares the one that is furthest behind with videos.
func shapesSuite(s *session) {
	s.details = [][]string{append([]string{"rows per second"}, shapePhases...)}
	var videos []cost
	for _, sh := range s.shapes() {
		sh.rows = cmp.Or(sh.rows, s.rows/8)
		sh.commits, sh.commitRows = cmp.Or(sh.commits, bigCommits), cmp.Or(sh.commitRows, max(sh.rows/100, 1))
		costs := s.runShape(sh)
		check(s.cleanUp())
		var rates []quantity
		for _, c := range costs {
			rates = append(rates, rate(int(c.rows), c.time))
		}
		if s.detail(sh.name, rates...); videos == nil {
			videos = costs
			continue
		}
		var worst figure
		for i, c := range costs {
			f := figure{sh.name + ": " + shapePhases[i], c.scaledTo(videos[i]), yardstick{"videos", took(videos[i].time)}, atMost(cliff)}
			tiny := shapePhases[i] == "upserts" && sh.commits > bigCommits // those are bound by fsync, and the commits suite has them
			if !tiny && (!worst.compared() || f.ratio() > worst.ratio()) {
				worst = f
			}
		}
		s.figures = append(s.figures, worst)
	}
}

// runShape returns the cost of each of shapePhases. The scan and the lookups meet all the commits in the logs.
func (s *session) runShape(sh shape) []cost {
	c, load, commits := sh.generate()
	spec, want := sh.spec, c.totals()
	spec.Schema = load[0].Schema()
	if spec.Key == nil {
		spec.Key = []string{"id"}
	}
	t := s.create(spec)
	phase := func(i int, work func()) time.Duration { return s.time(sh.name+": "+shapePhases[i], work) }
	loaded := costOf(phase(0, func() {
		t.fill(each(load...), sh.rows)
		t.settle()
	}), load)
	t.freeze()
	upserted := costOf(phase(1, func() { t.commit(commits...) }), commits)
	scanned := cost{phase(2, func() { t.verify(table.Query{}, want) }), loaded.rows, loaded.bytes}

	places := c.draw(min(sh.rows/2, 1000), sh.rows)
	share := float64(len(places)) / loaded.rows
	lookedUp := cost{phase(3, func() {
		for _, place := range places {
			key := table.Key{c.ids[place]}
			if sh.key != nil {
				key = sh.key(c.ids[place])
			}
			found := totals{Views: -1}
			if row, err := t.Get(s.ctx, key); !errors.Is(err, table.ErrNotFound) {
				found = totals{}
				found.add(must(row, err))
			}
			expect("a lookup's views", found.Views, c.views[place])
		}
	}), share * loaded.rows, share * loaded.bytes}

	compacted := cost{phase(4, t.compact), loaded.rows, loaded.bytes}
	t.verify(table.Query{}, want)
	return []cost{loaded, upserted, scanned, lookedUp, compacted}
}
