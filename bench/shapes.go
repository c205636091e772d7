package main

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"github.com/tarnlake/tarn/table"
)

// worstRatio is how many times the cost of videos a shape may have in any phase.
const worstRatio = 5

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
		s.detail(sh.name, rates...)
		if videos == nil {
			videos = costs
			continue
		}
		var worst figure
		for i, c := range costs {
			f := figure{sh.name + ": " + shapePhases[i], c.scaledTo(videos[i]), baseline{"videos", took(videos[i].time)}, atMost(worstRatio)}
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
		t.fill(slices.Values(load), sh.rows)
		t.maintain()
	}), load)
	t.stopCompaction()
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

// shape is a way in which a workload differs from videos. What it leaves zero is as in videos.
type shape struct {
	name       string
	spec       table.Spec // without the schema
	rows       int
	commits    int
	commitRows int
	// reshape changes the rows of videos, in the load and in the commits.
	reshape func(c *dataset, places []int, f frame) frame
	// change returns commit n, of so many rows, and records it as written.
	change func(c *dataset, n, rows int) frame
	key    func(id int64) table.Key
}

func (s *session) shapes() []shape {
	rows := s.rows / 8
	return []shape{
		{name: "videos"},
		{name: "UUID keys", reshape: uuidKeys, key: func(id int64) table.Key { return table.Key{string(appendUUID(nil, id))} }},
		{
			name: "composite keys", spec: table.Spec{Key: []string{"region", "id"}}, reshape: regions(50),
			key: func(id int64) table.Key { return table.Key{region(id, 50), id} },
		},
		{name: "skewed keys", change: skewed},
		{name: "late changes", spec: table.Spec{OrderBy: "ts"}, change: late()},
		{name: "2 columns of 200", rows: rows / 5, reshape: widen, change: twoOfMany},
		{name: "30% deletes", change: deleting},
		{name: "half NULL", reshape: halfNull},
		{name: "1 MB values", rows: s.scaled(200, 4), commits: s.scaled(25, 2), commitRows: 2, reshape: hugeCovers},
		{
			name: "1,000 partitions", spec: table.Spec{Key: []string{"region", "id"}, PartitionBy: []string{"region"}},
			reshape: regions(1000), key: func(id int64) table.Key { return table.Key{region(id, 1000), id} },
		},
		{name: "10,000 tiny commits", commits: s.scaled(10_000, 100), commitRows: 2},
	}
}

func appendUUID(dst []byte, id int64) []byte {
	random := rand.NewPCG(uint64(id), 1)
	a, b := random.Uint64(), random.Uint64()
	return fmt.Appendf(dst, "%08x-%04x-%04x-%04x-%012x", a>>32, a>>16&0xffff, a&0xffff, b>>48, b<<16>>16)
}

func uuidKeys(c *dataset, places []int, f frame) frame {
	return f.with("id", texts(len(places), func(dst []byte, row int) []byte { return appendUUID(dst, c.ids[places[row]]) }))
}

func region(id, regions int64) string { return fmt.Sprint("region-", id%regions) }

func regions(n int64) func(*dataset, []int, frame) frame {
	return func(c *dataset, places []int, f frame) frame {
		return f.with("region", texts(len(places), func(dst []byte, row int) []byte { return append(dst, region(c.ids[places[row]], n)...) }))
	}
}

// skewed draws keys from a Zipf distribution, so a commit has the hottest many times over.
func skewed(c *dataset, n, rows int) frame {
	zipf, places := rand.NewZipf(c.random, 1.1, 1, uint64(len(c.ids)-1)), make([]int, rows)
	for i := range places {
		places[i] = int(zipf.Uint64())
	}
	return c.upsert(places, n)
}

// late gives about a third of the changes an ordering value that is too low.
func late() func(*dataset, int, int) frame {
	newest := map[int]int64{}
	return func(c *dataset, n, rows int) frame {
		places := c.draw(rows, len(c.ids))
		f := c.rows(places, 0)
		views := integers(f.batch(), "views")
		return f.with("ts", numbers(rows, func(row int) int64 {
			ts, place := int64(n)+25-c.random.Int64N(150), places[row]
			if ts >= newest[place] {
				newest[place], c.views[place] = ts, views[row]
			}
			return ts
		}))
	}
}

func widen(c *dataset, places []int, f frame) frame {
	for len(f.names) < 200 {
		f = f.with(fmt.Sprint("feature", len(f.names)), numbers(len(places), func(int) int64 { return c.random.Int64N(1000) }))
	}
	return f
}

func twoOfMany(c *dataset, n, rows int) frame {
	return c.upsert(c.draw(rows, len(c.ids)), n).only("id", "views", "likes")
}

func deleting(c *dataset, n, rows int) frame {
	places := c.draw(rows, len(c.ids))
	return c.upsert(places, n).with("_op", texts(rows, func(dst []byte, row int) []byte {
		if c.random.IntN(10) >= 3 {
			return append(dst, "+U"...)
		}
		c.views[places[row]] = -1
		return append(dst, "-D"...)
	}))
}

func halfNull(c *dataset, places []int, f frame) frame {
	for _, name := range slices.Clone(f.names[1:]) {
		valid := make([]byte, bitutil.BytesForBits(int64(len(places))))
		for i := range valid {
			valid[i] = byte(c.random.Uint32())
		}
		f = f.with(name, masked(f.column(name), valid))
	}
	views := f.column("views")
	for row, place := range places {
		if views.IsNull(row) {
			c.views[place] = 0
		}
	}
	return f
}

func hugeCovers(c *dataset, places []int, f frame) frame {
	return f.with("cover", c.letters(len(places), 1_000_000))
}

// generate returns the shape's load and commits, and a dataset that knows their outcome.
func (sh shape) generate() (c *dataset, load, commits []arrow.RecordBatch) {
	c = newDataset(sh.rows)
	upsert := func(places []int, ts int) frame {
		f := c.upsert(places, ts)
		if sh.reshape != nil {
			return sh.reshape(c, places, f)
		}
		return f
	}
	for places := range spans(sh.rows, max(sh.rows/10, 1)) {
		load = append(load, upsert(places, 0).batch())
	}
	for n := 1; n <= sh.commits; n++ {
		if sh.change != nil {
			commits = append(commits, sh.change(c, n, sh.commitRows).batch())
		} else {
			commits = append(commits, upsert(c.draw(sh.commitRows, sh.rows), n).batch())
		}
	}
	return c, load, commits
}
