package scan_test

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/filter"
	"github.com/tarnlake/tarn/scan"
)

// evenKeys returns n keys from a given one on, with room for others between them.
func evenKeys(from, n int) []int64 {
	ids := make([]int64, n)
	for i := range ids {
		ids[i] = int64(from + 2*i)
	}
	return ids
}

// count returns the rows that pass a filter, and the bytes read for that.
func (f *fixture) count(where string, limit int64) (rows, bytes int64) {
	q := scan.Query{Stats: new(scan.Stats), Limit: limit}
	var err error
	q.Filter, err = filter.Parse(where, nil, f.table.Schema())
	f.check(err)
	rows, err = f.reader.Count(f.Context(), f.snapshot(), q)
	f.check(err)
	return rows, q.Stats.Bytes.Load()
}

// The commits are of every kind that the resolver treats apart. The readers come and go, with so little memory that lists are
// packed or left out, and each finds what the ones before it saved.
func TestScansAgreeWithTheChangesWhateverWasResolvedBefore(t *testing.T) {
	for seed := range uint64(6) {
		const rows = 20_000
		memories := []int64{32 << 10, 256 << 10, 1 << 20, 64 << 20}
		f, r := newFixture(t, 1<<20), rand.New(rand.NewPCG(seed, 7))
		f.commitKeys(r, evenKeys(0, rows), 1)
		for step := range 7 {
			switch kinds := 1 + r.IntN(len(shapes)); r.IntN(3 + step) {
			default:
				f.commit(r, 1+r.IntN(2), 2*rows, kinds)
			case 3:
				f.commitKeys(r, slices.Repeat([]int64{r.Int64N(2 * rows)}, 300+r.IntN(1500)), kinds)
			case 4:
				f.commitKeys(r, evenKeys(r.IntN(2*rows), 1+r.IntN(rows/2)), kinds)
			case 5:
				f.commit(r, r.IntN(3000)+1, 2*rows, kinds)
			}
			for range 3 {
				if r.IntN(2) == 0 {
					f.restart(memories[r.IntN(len(memories))])
				}
				few, from := r.Int64N(3), r.Int64N(2*rows)
				to, want := from+r.Int64N(1+r.Int64N(2*rows)), maps.Clone(f.want)
				maps.DeleteFunc(want, func(id int64, r row) bool { return id >= few && id < from || id >= to || r.s == "" })
				f.same("a range", f.scan(f.snapshot(), fmt.Sprintf("(id < %d or id >= %d) and id < %d and s is not null", few, from, to), scan.Query{}), want)
				if r.IntN(2) == 0 {
					f.same("a scan", f.scan(f.snapshot(), "", scan.Query{Threads: 1 + r.IntN(2)}), f.want)
				}
				if n, _ := f.count("", 0); n != int64(len(f.want)) {
					t.Fatalf("counted %d rows at commit %d, want %d", n, f.table.Commit, len(f.want))
				}
			}
		}
	}
}

// withFilledColumn returns a fixture whose rows are each made of two changes.
func withFilledColumn(t *testing.T, memory int64, rows int) *fixture {
	f, r := newFixture(t, memory), rand.New(rand.NewPCG(1, 0))
	ids := make([]int64, rows)
	for i := range ids {
		ids[i] = int64(i)<<32 + r.Int64N(1<<32) // so that resolving has bytes to read
	}
	f.commitKeys(r, ids, 1)
	f.commitShapes(r, ids, 2, 3)
	return f
}

func TestTheFirstMergedRowsComeBeforeTheRestAreResolved(t *testing.T) {
	f := withFilledColumn(t, 1<<20, 200_000)
	_, first := f.count("", 1)
	_, all := f.count("", 0)
	if first > all/10 {
		t.Errorf("one row took %d bytes, and all took %d", first, all)
	}
}

func TestMergedRowsStayCachedThoughTheyOutgrowTheCacheUnpacked(t *testing.T) {
	const rows = 200_000
	f := withFilledColumn(t, 1<<20, rows)
	f.reader = scan.NewReader(scan.Options{Store: f.store, Memory: 1 << 20})
	read := func() int64 {
		q := scan.Query{Columns: all[1:2], Stats: new(scan.Stats)}
		for batch, err := range f.reader.Scan(t.Context(), f.snapshot(), q) {
			f.check(err)
			batch.Free()
		}
		return q.Stats.Bytes.Load()
	}
	if first, again := read(), read(); again > first/2 {
		t.Errorf("a scan read %d bytes, and then %d", first, again)
	}
	if n, bytes := f.count("", 0); n != rows || bytes != 0 {
		t.Errorf("counting gave %d rows, and read %d bytes", n, bytes)
	}
}

func TestScansOfARangeEndUpResolvingTheFileGroupOnce(t *testing.T) {
	f := withFilledColumn(t, 64<<20, 100_000)
	for range 40 {
		f.count("id < 1e12", 0)
	}
	if _, bytes := f.count("", 0); bytes != 0 {
		t.Errorf("counting read %d bytes", bytes)
	}
}

func TestAHotKeyIsFoldedAndInterleavedOnce(t *testing.T) {
	f, r := withCommits(t), rand.New(rand.NewPCG(2, 0))
	for range 3 {
		f.commitKeys(r, slices.Concat(slices.Repeat([]int64{0}, 900), []int64{5}, slices.Repeat([]int64{77}, 2500)), len(shapes))
	}
	got, changes := map[int64]row{}, 0
	for folded, err := range f.reader.Fold(t.Context(), f.snapshot(), f.table.Schema(), f.group, 0) {
		f.check(err)
		f.add(got, f.read(folded.Live))
	}
	f.same("a fold", got, f.want)
	var ids []int64
	for rows, err := range f.reader.Interleave(t.Context(), f.snapshot(), f.group, 1, f.table.Commit) {
		f.check(err)
		ids, changes = append(ids, column.Values[int64](f.read(rows).Columns[0])...), max(changes, rows.Len)
	}
	if len(ids) != f.group.Rows() || !slices.IsSorted(ids) || changes > 1100 {
		t.Errorf("interleaving gave %d of %d changes, up to %d at once", len(ids), f.group.Rows(), changes)
	}
}

// Reader.Fold always takes the fold of package merge, which a scan of such changes does not.
func TestWhereTheLastChangeWinsAScanAgreesWithTheFold(t *testing.T) {
	for seed, memory := range []int64{64 << 20, 64 << 20, 1 << 20} {
		f, r := newFixture(t, memory), rand.New(rand.NewPCG(uint64(seed), 3))
		if seed > 0 {
			f.commitKeys(r, evenKeys(-6000, 9000), 1)
		}
		for range 5 {
			ids := []int64{0, 0, math.MinInt64, math.MaxInt64}[:r.IntN(5)]
			for range 1 + r.IntN(6000) {
				ids = append(ids, r.Int64N(20_000)-8000)
			}
			slices.Sort(ids)
			f.commitKeys(r, ids, 1+r.IntN(2))
			folded := map[int64]row{}
			for some, err := range f.reader.Fold(t.Context(), f.snapshot(), f.table.Schema(), f.group, 0) {
				f.check(err)
				f.add(folded, f.read(some.Live))
			}
			f.same("a scan", f.scan(f.snapshot(), "", scan.Query{}), folded)
		}
	}
}

func TestScansOfARangeAtAnEarlierCommitNeverResolveTheWholeFileGroup(t *testing.T) {
	f := withFilledColumn(t, 64<<20, 100_000)
	earlier := f.snapshot()
	f.commitKeys(rand.New(rand.NewPCG(1, 0)), []int64{1}, 1)
	_, whole := f.count("", 0) // which leaves the cache no place for an earlier resolution
	for range 40 {
		var stats scan.Stats
		f.scan(earlier, "id < 1e12", scan.Query{Stats: &stats})
		if bytes := stats.Bytes.Load(); bytes > whole/2 {
			t.Fatalf("a few keys took %d bytes, and all took %d", bytes, whole)
		}
	}
}
