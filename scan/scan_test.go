package scan_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/filter"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/mor"
	"github.com/tarnlake/tarn/scan"
)

// The fixture is one file group of the table (id, n, s), built block by block, with what it should hold.
type fixture struct {
	*testing.T
	lake   string
	store  *mor.Store
	reader *scan.Reader
	table  *manifest.Table
	group  manifest.FileGroup
	want   map[int64]row
	text   func(commit, value int64) string // what s holds beside a value of n
}

type row struct{ n, s string } // as text; "" is NULL

var (
	columns = []mor.Column{
		{ID: 1, Name: "id", Type: schema.Of(schema.Int64)},
		{ID: 2, Name: "n", Type: schema.Of(schema.Int64)},
		{ID: 3, Name: "s", Type: schema.Of(schema.String)},
	}
	all    = []schema.ColumnID{1, 2, 3}
	shapes = []change.Shape{
		{Groups: 1, Columns: all[1:]}, {Groups: 1, Delete: true}, {Groups: 1, Columns: all[1:2]}, {Groups: 1, Columns: all[2:]},
	}
)

func newFixture(t *testing.T, memory int64) *fixture {
	s := &schema.Schema{Key: all[:1], Groups: []schema.Group{{Name: schema.DefaultGroup}}}
	for _, c := range columns {
		s.Columns = append(s.Columns, schema.Column{ID: c.ID, Name: c.Name, Type: c.Type})
	}
	lake := t.TempDir()
	f := &fixture{T: t, lake: lake, want: map[int64]row{}, group: manifest.FileGroup{Bucket: manifest.Whole}}
	f.text = func(_, value int64) string { return fmt.Sprint("s", value) }
	f.table = &manifest.Table{ID: 1, Index: manifest.FixedIndex, Schemas: []*schema.Schema{s}}
	f.check(os.MkdirAll(f.table.ID.Dir(lake), 0o777))
	f.store = mor.NewStore(mor.Options{FS: disk.OS{}, Lake: lake, Memory: 16 << 20})
	t.Cleanup(func() { f.check(f.store.Close()) })
	f.restart(memory)
	return f
}

// restart gives the fixture a reader that has nothing cached, as a new process has.
func (f *fixture) restart(memory int64) {
	f.reader = scan.NewReader(scan.Options{Store: f.store, FS: disk.OS{}, Lake: f.lake, Memory: memory})
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// commit adds a block of random changes, which have the first few shapes.
func (f *fixture) commit(r *rand.Rand, rows, keys, kinds int) {
	ids := make([]int64, rows)
	for i := range ids {
		ids[i] = r.Int64N(int64(keys))
	}
	slices.Sort(ids)
	f.commitKeys(r, ids, kinds)
}

// commitKeys is commit for given keys, which are sorted.
func (f *fixture) commitKeys(r *rand.Rand, ids []int64, kinds int) { f.commitShapes(r, ids, 0, kinds) }

// commitShapes is commitKeys with the shapes from first on.
func (f *fixture) commitShapes(r *rand.Rand, ids []int64, first, kinds int) {
	rows := len(ids)
	f.table = f.table.Next()
	f.table.Commit++
	block := manifest.Block{Rows: rows, Bucket: manifest.Whole, First: f.table.Commit, Last: f.table.Commit, Until: manifest.Forever}
	block.Unique = len(slices.Compact(slices.Clone(ids))) == rows
	vectors := map[schema.ColumnID]*column.Vector{change.ShapeColumn: column.New(schema.Of(schema.Int32))}
	for _, c := range columns {
		vectors[c.ID] = column.New(c.Type)
	}
	for _, id := range ids {
		kind, value, now := first+r.IntN(kinds-first), r.Int64N(1000), f.want[id]
		vectors[change.ShapeColumn].AppendInt(int64(kind))
		vectors[1].AppendInt(id)
		vectors[2].AppendInt(value)
		vectors[3].AppendBytes([]byte(f.text(f.table.Commit, value)))
		for id, text := range map[schema.ColumnID]*string{2: &now.n, 3: &now.s} {
			if last := vectors[id].Len - 1; shapes[kind].Carries(id) {
				*text = cell(vectors[id], last)
			} else {
				vectors[id].SetNull(last)
			}
		}
		f.want[id] = now
		if shapes[kind].Delete {
			delete(f.want, id)
			block.Deletes++
		}
	}
	w, err := f.store.Create(mor.WriterOptions{
		Table: f.table.ID, ID: manifest.FileID{N: uint64(f.table.Commit)}, Kind: manifest.Log, Columns: columns, Key: all[:1],
	})
	f.check(err)
	f.check(w.Append(rows, shapes[:kinds], func(_ *column.Vector, id schema.ColumnID) (*column.Vector, error) { return vectors[id], nil }))
	block.File, _, err = w.Finish()
	f.check(err)
	f.group = f.group.With(block)
	f.table.SetGroups("", []manifest.FileGroup{f.group})
}

func (f *fixture) snapshot() manifest.Snapshot {
	return manifest.Snapshot{Table: f.table, Commit: f.table.Commit}
}

func cell(v *column.Vector, i int) string {
	switch {
	case v.IsNull(i):
		return ""
	case v.Type.IsInteger():
		return fmt.Sprint(v.Int(i))
	default:
		return string(v.Bytes(i))
	}
}

func (f *fixture) add(rows map[int64]row, b *column.Batch) {
	for i := range b.Rows {
		id := b.Columns[0].Int(i)
		if _, twice := rows[id]; twice {
			f.Errorf("key %d came twice", id)
		}
		rows[id] = row{cell(b.Columns[1], i), cell(b.Columns[2], i)}
	}
}

func (f *fixture) scan(snapshot manifest.Snapshot, where string, q scan.Query) map[int64]row {
	var err error
	q.Columns = all
	q.Filter, err = filter.Parse(where, nil, f.table.Schema())
	f.check(err)
	rows := map[int64]row{}
	for batch, err := range f.reader.Scan(f.Context(), snapshot, q) {
		f.check(err)
		f.add(rows, batch)
	}
	return rows
}

func (f *fixture) same(what string, got, want map[int64]row) {
	f.Helper()
	if !maps.Equal(got, want) {
		f.Fatalf("%s at commit %d gave %d rows that differ from the %d wanted", what, f.table.Commit, len(got), len(want))
	}
}

// Small commits on a large block extend the cached resolution and build key indexes; little memory forces windows.
func TestEveryWayOfReadingAgreesAsCommitsArrive(t *testing.T) {
	for seed, memory := range []int64{256 << 20, 256 << 20, 1 << 20, 1 << 20} {
		const keys = 6000
		f, r := newFixture(t, memory), rand.New(rand.NewPCG(uint64(seed), 0))
		f.commit(r, 2*keys, keys, 1+3*(seed%2))
		for range 20 {
			before := maps.Clone(f.want)
			f.commit(r, 1+r.IntN(1+r.IntN(1+r.IntN(700))), keys, 2+r.IntN(3))
			snapshot := f.snapshot()
			f.same("a scan", f.scan(snapshot, "", scan.Query{Threads: 1 + r.IntN(3)}), f.want)
			f.same("a scan of the commit before", f.scan(snapshot.At(snapshot.Commit-1), "", scan.Query{}), before)

			low := maps.Clone(f.want)
			maps.DeleteFunc(low, func(id int64, r row) bool { return id >= 2500 || len(r.n) == 0 || len(r.n) > 2 })
			f.same("a filtered scan", f.scan(snapshot, "n < 100 and id < 2500", scan.Query{}), low)

			key, looked := column.New(columns[0].Type), map[int64]row{}
			for _, id := range r.Perm(keys) {
				key.AppendInt(int64(id))
			}
			batch, _, err := f.reader.Lookup(t.Context(), snapshot, []*column.Vector{key}, all)
			f.check(err)
			f.add(looked, batch)
			f.same("a lookup", looked, f.want)

			for _, id := range r.Perm(keys)[:200] {
				key.Truncate(0)
				key.AppendInt(int64(id))
				delete(looked, int64(id))
				batch, _, err := f.reader.Lookup(t.Context(), snapshot, []*column.Vector{key}, all)
				f.check(err)
				f.add(looked, batch)
			}
			f.same("lookups of one key", looked, f.want)

			commit := manifest.Commit{Number: snapshot.Commit, Partitions: []string{""}}
			for changed, err := range f.reader.Changes(t.Context(), snapshot, commit, scan.Retract, scan.Query{Columns: all}) {
				f.check(err)
				for i, op := range changed.Ops {
					id, values := changed.Columns[0].Int(i), row{cell(changed.Columns[1], i), cell(changed.Columns[2], i)}
					if old, had := before[id]; op == change.Insert || op == change.UpdateAfter {
						before[id] = values
					} else if !had || old != values {
						t.Fatalf("%s of key %d shows %v, but the row was %v", op, id, values, old)
					} else {
						delete(before, id)
					}
				}
			}
			f.same("applying the changes", before, f.want)
		}
	}
}

func TestASmallCommitIsResolvedWithoutReadingAllKeysAgain(t *testing.T) {
	f, r := newFixture(t, 256<<20), rand.New(rand.NewPCG(1, 0))
	f.commit(r, 100_000, 1<<40, 1)
	f.commit(r, 100_000, 1<<40, 1)
	var bytes [3]int64
	for i := range bytes {
		if i == 2 {
			f.commit(r, 2, 1<<40, 1)
		}
		var stats scan.Stats
		n, err := f.reader.Count(t.Context(), f.snapshot(), scan.Query{Stats: &stats})
		f.check(err)
		if n != int64(len(f.want)) {
			t.Fatalf("counted %d rows, want %d", n, len(f.want))
		}
		bytes[i] = stats.Bytes.Load()
	}
	if first, again, extended := bytes[0], bytes[1], bytes[2]; again != 0 || extended == 0 || extended > first/10 {
		t.Errorf("counting read %d bytes at first, %d again, and %d after two more rows", first, again, extended)
	}
}

func TestALookupReadsNoFileThatANewerChangeHides(t *testing.T) {
	f, r := newFixture(t, 1<<20), rand.New(rand.NewPCG(1, 0))
	for _, kinds := range []int{4, 4, 4, 1} {
		f.commit(r, 5000, 2, kinds)
	}
	for _, b := range f.group.Blocks[:3] {
		f.check(os.Remove(f.store.Path(f.table.ID, b.File)))
	}
	key, looked := column.New(columns[0].Type), map[int64]row{}
	key.AppendInt(0)
	key.AppendInt(1)
	batch, _, err := f.reader.Lookup(t.Context(), f.snapshot(), []*column.Vector{key}, all)
	f.check(err)
	f.add(looked, batch)
	f.same("a lookup", looked, f.want)
}

func TestALookupFindsKeysHoweverTheyAreSpread(t *testing.T) {
	gaps := map[string]func(*rand.Rand) int64{
		"even":        func(*rand.Rand) int64 { return 2 },
		"random":      func(r *rand.Rand) int64 { return 1 + r.Int64N(1000) },
		"in clusters": func(r *rand.Rand) int64 { return 1 + r.Int64N(1<<r.IntN(50)) },
		"repeated":    func(r *rand.Rand) int64 { return max(0, r.Int64N(40)-37) },
	}
	for name, gap := range gaps {
		f, r := newFixture(t, 1<<20), rand.New(rand.NewPCG(1, 0))
		ids := []int64{-1000}
		for len(ids) < 3000 {
			ids = append(ids, ids[len(ids)-1]+gap(r))
		}
		f.commitKeys(r, ids, 4)
		key, looked := column.New(columns[0].Type), map[int64]row{}
		for _, id := range slices.Compact(ids) {
			for _, near := range []int64{id - 1, id, id + 1} {
				key.Truncate(0)
				key.AppendInt(near)
				delete(looked, near)
				batch, _, err := f.reader.Lookup(t.Context(), f.snapshot(), []*column.Vector{key}, all)
				f.check(err)
				f.add(looked, batch)
			}
		}
		f.same(name, looked, f.want)
	}
}

func TestALimitEndsAScan(t *testing.T) {
	f := newFixture(t, 1<<20)
	f.commit(rand.New(rand.NewPCG(1, 0)), 50_000, 1<<40, 1)
	for _, limit := range []int{1, 40_000} {
		if got := len(f.scan(f.snapshot(), "", scan.Query{Limit: int64(limit), Threads: 2})); got != limit {
			t.Errorf("a limit of %d gave %d rows", limit, got)
		}
	}
}
