package main

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"github.com/tarnlake/tarn/table"
)

// shape is a way in which a workload differs from videos. What it leaves zero is as in videos.
type shape struct {
	name       string
	spec       table.Spec // without the schema
	rows       int
	commits    int
	commitRows int
	// dress gives rows their shape, in the load and in the commits.
	dress func(c *catalogue, places []int, f frame) frame
	// change returns commit n, of so many rows, and takes it to be written.
	change func(c *catalogue, n, rows int) frame
	key    func(id int64) table.Key
}

func (s *session) shapes() []shape {
	rows := s.rows / 8
	return []shape{
		{name: "videos"},
		{name: "UUID keys", dress: uuidKeys, key: func(id int64) table.Key { return table.Key{string(appendUUID(nil, id))} }},
		{
			name: "composite keys", spec: table.Spec{Key: []string{"region", "id"}}, dress: regions(50),
			key: func(id int64) table.Key { return table.Key{region(id, 50), id} },
		},
		{name: "skewed keys", change: skewed},
		{name: "late changes", spec: table.Spec{OrderBy: "ts"}, change: late()},
		{name: "2 columns of 200", rows: rows / 5, dress: widen, change: twoOfMany},
		{name: "30% deletes", change: deleting},
		{name: "half NULL", dress: halfNull},
		{name: "1 MB values", rows: s.scaled(200, 4), commits: s.scaled(25, 2), commitRows: 2, dress: hugeCovers},
		{
			name: "1,000 partitions", spec: table.Spec{Key: []string{"region", "id"}, PartitionBy: []string{"region"}},
			dress: regions(1000), key: func(id int64) table.Key { return table.Key{region(id, 1000), id} },
		},
		{name: "10,000 tiny commits", commits: s.scaled(10_000, 100), commitRows: 2},
	}
}

func appendUUID(dst []byte, id int64) []byte {
	random := rand.NewPCG(uint64(id), 1)
	a, b := random.Uint64(), random.Uint64()
	return fmt.Appendf(dst, "%08x-%04x-%04x-%04x-%012x", a>>32, a>>16&0xffff, a&0xffff, b>>48, b<<16>>16)
}

func uuidKeys(c *catalogue, places []int, f frame) frame {
	return f.with("id", texts(len(places), func(dst []byte, row int) []byte { return appendUUID(dst, c.ids[places[row]]) }))
}

func region(id, regions int64) string { return fmt.Sprint("region-", id%regions) }

func regions(n int64) func(*catalogue, []int, frame) frame {
	return func(c *catalogue, places []int, f frame) frame {
		return f.with("region", texts(len(places), func(dst []byte, row int) []byte { return append(dst, region(c.ids[places[row]], n)...) }))
	}
}

// skewed draws keys from a Zipf distribution, so a commit has the hottest many times over.
func skewed(c *catalogue, n, rows int) frame {
	zipf, places := rand.NewZipf(c.random, 1.1, 1, uint64(len(c.ids)-1)), make([]int, rows)
	for i := range places {
		places[i] = int(zipf.Uint64())
	}
	return c.upsert(places, n)
}

// late gives about a third of the changes an ordering value that is too low.
func late() func(*catalogue, int, int) frame {
	held := map[int]int64{}
	return func(c *catalogue, n, rows int) frame {
		places := c.draw(rows, len(c.ids))
		f := c.rows(places, 0)
		views := integers(f.batch(), "views")
		return f.with("ts", numbers(rows, func(row int) int64 {
			ts, place := int64(n)+25-c.random.Int64N(150), places[row]
			if ts >= held[place] {
				held[place], c.views[place] = ts, views[row]
			}
			return ts
		}))
	}
}

func widen(c *catalogue, places []int, f frame) frame {
	for len(f.names) < 200 {
		f = f.with(fmt.Sprint("feature", len(f.names)), numbers(len(places), func(int) int64 { return c.random.Int64N(1000) }))
	}
	return f
}

func twoOfMany(c *catalogue, n, rows int) frame {
	return c.upsert(c.draw(rows, len(c.ids)), n).only("id", "views", "likes")
}

func deleting(c *catalogue, n, rows int) frame {
	places := c.draw(rows, len(c.ids))
	return c.upsert(places, n).with("_op", texts(rows, func(dst []byte, row int) []byte {
		if c.random.IntN(10) >= 3 {
			return append(dst, "+U"...)
		}
		c.views[places[row]] = -1
		return append(dst, "-D"...)
	}))
}

func halfNull(c *catalogue, places []int, f frame) frame {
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

func hugeCovers(c *catalogue, places []int, f frame) frame {
	return f.with("cover", c.letters(len(places), 1_000_000))
}

// generate returns the shape's load and commits, and a catalogue that knows their outcome.
func (sh shape) generate() (c *catalogue, load, commits []arrow.RecordBatch) {
	c = newCatalogue(sh.rows)
	upsert := func(places []int, ts int) frame {
		f := c.upsert(places, ts)
		if sh.dress != nil {
			return sh.dress(c, places, f)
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
