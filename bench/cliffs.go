package main

import (
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/table"
)

const cliffBudget = 64 << 20

// cliff is a load that could cost more than its work. It runs at a tenth of its size and at all of it, each time in a
// process of its own with a small budget.
type cliff struct {
	name        string
	size, least int // in a full run, and in any
	run         func(r *cliffRun)
	limits      []limit
}

// limit bounds a reading at the full size, as a multiple of another one there, or else of itself at a tenth of the size.
type limit struct {
	reading, against string
	atMost           float64
}

const peak, budget = "peak memory", "the budget"

var withinBudget = limit{peak, budget, 2.5}

var cliffs = []cliff{
	{"changes to one key", 12_000_000, 1000, hotKey, []limit{withinBudget, {"scan", "", 14}, {"compaction", "", 14}}},
	{"commits to ten counters", 1000, 20, counters, []limit{{"a get", "an ordinary get", 10}, {"changes", "the write", 3}}},
	{"rows with a column filled later", 10_000_000, 1000, filledColumn, []limit{withinBudget, {"first row", "", 3}}},
	{"rows under a range of keys", 4_000_000, 4000, keyRange, []limit{{"read after an upsert", "read before it", 3}}},
	{"commits read as changes", 300, 10, manyBuckets, []limit{{"on 256 buckets", "on one", 4}}},
	{"groups of a view", 2_000_000, 1000, largeView, []limit{withinBudget, {"computing it", "", 14}}},
	{"tables", 7500, 20, manyTables, []limit{{"creating one", "", 1.5}}},
	{"published commits to 1,000 partitions", 3000, 20, autoPublish, []limit{{"files", "", 2}}},
	{"readers that are not the owner", 400, 20, manyReaders, []limit{{"sockets", "", 2}}},
}

// cliffRun is one cliff at one size.
type cliffRun struct {
	Name, Dir string
	Size      int

	s        *session
	readings []reading
}

type reading struct {
	Name  string
	Value float64
	Unit  unit
}

func cliffsSuite(s *session) {
	s.details = [][]string{{"", "a tenth of the size", "the size"}}
	for _, c := range cliffs {
		measure := func(size int) []reading {
			defer func() { check(s.cleanUp()) }()
			s.note("%d %s", size, c.name)
			return inChild[[]reading](s, task{Cliff: &cliffRun{Name: c.name, Dir: s.folder(), Size: size}})
		}
		full := s.scaled(c.size, c.least)
		small, large := measure(full/10), measure(full)
		title := fmt.Sprintf("%d %s: ", full, c.name)
		for _, r := range large {
			s.detail(title+r.Name, readingOf(small, r.Name), readingOf(large, r.Name))
		}
		large = append(large, reading{budget, cliffBudget, inBytes})
		for _, l := range c.limits {
			against := baseline{"a tenth of the size", readingOf(small, l.reading)}
			if l.against != "" {
				against = baseline{l.against, readingOf(large, l.against)}
			}
			s.compare(c.name+": "+l.reading, readingOf(large, l.reading), against, atMost(l.atMost))
		}
	}
}

func readingOf(readings []reading, name string) quantity {
	r := readings[slices.IndexFunc(readings, func(r reading) bool { return r.Name == name })]
	return quantity{r.Value, r.Unit}
}

func (r *cliffRun) run(s *session) []reading {
	debug.SetMemoryLimit(memoryLimit(cliffBudget))
	r.s, s.scratch = s, r.Dir
	cliffs[slices.IndexFunc(cliffs, func(c cliff) bool { return c.name == r.Name })].run(r)
	r.record(peak, size(peakResident()))
	return r.readings
}

func (r *cliffRun) record(name string, q quantity) {
	r.readings = append(r.readings, reading{name, q.value, q.unit})
}

func (r *cliffRun) time(name string, work func()) { r.record(name, took(r.s.time(name, work))) }

// create makes a table of the given columns in a lake of its own. Its key is id, unless spec names another.
func (r *cliffRun) create(columns string, spec table.Spec) *benchTable {
	spec.Schema = must(table.ParseSchema(columns))
	if spec.Key == nil {
		spec.Key = []string{"id"}
	}
	return r.s.createIn(r.s.folder(), spec, table.Options{Memory: cliffBudget})
}

// fill commits the rows of the run's size at once. Rows makes those from one number on.
func (r *cliffRun) fill(t *benchTable, rows func(from int64, n int) frame) {
	const each = 50_000
	t.fill(func(yield func(arrow.RecordBatch) bool) {
		for from := 0; from < r.Size && yield(rows(int64(from), min(each, r.Size-from)).batch()); from += each {
		}
	}, r.Size)
}

// ascending returns rows whose ids rise from one number, with one view each.
func ascending(from int64, n int) frame {
	return frame{}.with("id", numbers(n, func(row int) int64 { return from + int64(row) })).with("views", repeated(n, int64(1)))
}

func repeated[T int64 | float64](n int, value T) arrow.Array {
	return numbers(n, func(int) T { return value })
}
