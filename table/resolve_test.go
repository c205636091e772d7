package table_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/internal/handle"
	"github.com/tarnlake/tarn/table/internal/tabletest"
)

// watchedFS is the real file system, with a call before each read of a table's file and each creation of any.
type watchedFS struct {
	disk.OS
	read   func(bytes int)
	create func(path string) error
}

type watchedFile struct {
	disk.File
	read func(bytes int)
}

func (w watchedFS) Open(path string) (disk.File, error) {
	f, err := w.OS.Open(path)
	if err != nil || w.read == nil || filepath.Base(filepath.Dir(filepath.Dir(path))) != "data" {
		return f, err
	}
	return watchedFile{f, w.read}, nil
}

func (w watchedFS) Create(path string) (disk.File, error) {
	if w.create != nil {
		if err := w.create(path); err != nil {
			return nil, err
		}
	}
	return w.OS.Create(path)
}

func (f watchedFile) ReadAt(p []byte, offset int64) (int, error) {
	f.read(len(p))
	return f.File.ReadAt(p, offset)
}

// reopen closes a fixture's lake and opens it with nothing cached, as a new process would.
func reopen(w *tabletest.Fixture, o engine.Options) {
	w.OK(w.Lake.Close())
	o.NoMaintenance = true
	opened, err := handle.Open(w.Dir, o)
	w.OK(err)
	lake := (*table.Lake)(opened)
	w.T.Cleanup(func() { w.OK(lake.Close()) })
	w.Lake = lake
	w.Table, err = lake.Table(w.T.Context(), "t")
	w.OK(err)
}

// coldScan returns the rows that a query gives in a new opening, and the bytes that it reads of the table's files.
func coldScan(w *tabletest.Fixture, q table.Query) (rows, bytes int64) {
	var read atomic.Int64
	reopen(w, engine.Options{FS: watchedFS{read: func(n int) { read.Add(int64(n)) }}})
	for batch, err := range w.Scan(w.T.Context(), q) {
		w.OK(err)
		rows += batch.NumRows()
	}
	return rows, read.Load()
}

// generated returns n rows of int64, float64 and string columns.
func generated(w *tabletest.Fixture, columns string, n int, row func(i int) []any) arrow.RecordBatch {
	fields, err := table.ParseSchema(columns)
	w.OK(err)
	b := array.NewRecordBuilder(memory.DefaultAllocator, fields)
	for i := range n {
		for c, value := range row(i) {
			switch value := value.(type) {
			case int:
				b.Field(c).(*array.Int64Builder).Append(int64(value))
			case float64:
				b.Field(c).(*array.Float64Builder).Append(value)
			case string:
				b.Field(c).(*array.StringBuilder).Append(value)
			}
		}
	}
	return b.NewRecordBatch()
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // empties the pools
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestAHotKeyIsReadAndCompactedInMemoryThatDoesNotFollowItsChanges(t *testing.T) {
	const columns, commits, rows = "id int64, total float64", 4, 150_000
	w, ctx := tabletest.New(t, columns, table.Spec{Key: []string{"id"}, Aggregates: map[string]string{"total": "sum"}}), t.Context()
	w.Put("id,total 1,0 3,0")
	var total float64
	for range commits {
		w.OK(tabletest.ErrorOf(w.Write(ctx, generated(w, columns, rows, func(i int) []any {
			total += 1 / float64(i+1)
			return []any{2, 1 / float64(i+1)}
		}))))
	}
	var reads, most atomic.Int64
	reopen(w, engine.Options{Memory: 8 << 20, FS: watchedFS{read: func(int) {
		if reads.Add(1)%100 == 0 {
			most.Store(max(most.Load(), liveHeap()))
		}
	}}})
	want := tabletest.RowTexts(generated(w, columns, 1, func(int) []any { return []any{2, total} }))[0]
	for _, work := range []func(){func() { w.HasRows("1,0 3,0 " + want) }, func() { w.OK(w.Compact(ctx, table.CompactOptions{})) }} {
		before := liveHeap()
		most.Store(0)
		work()
		if most.Load() == 0 || most.Load()-before > 4*commits*rows {
			t.Errorf("the heap went from %d to %d bytes for %d changes", before, most.Load(), commits*rows)
		}
	}
	w.HasRows("1,0 3,0 " + want)
}

func TestARangeOfKeysReadsLittleMoreAfterAnUpsert(t *testing.T) {
	const columns, rows = "day int64, name string, n int64", 200_000
	row := func(i int) []any { return []any{i / 100, fmt.Sprintf("%06d-%x", i, uint32(i)*2654435761), i * i} }
	for where, key := range map[string][]string{
		"day >= 1000 and day < 1010":           {"day", "name"},
		"name >= '100000' and name < '101000'": {"name"},
		"name like '100%' and n >= 0":          {"name", "day"},
		"n >= 10000000000 and n < 10201000000": {"n"},
	} {
		w := tabletest.New(t, columns, tabletest.KeyedBy(key...))
		w.OK(tabletest.ErrorOf(w.Write(t.Context(), generated(w, columns, rows, row))))
		w.OK(w.Compact(t.Context(), table.CompactOptions{}))
		_, before := coldScan(w, table.Query{Where: where})
		for _, upserted := range []int{5, 100_500} {
			w.OK(tabletest.ErrorOf(w.Write(t.Context(), generated(w, columns, 1, func(int) []any { return row(upserted) }))))
			if n, after := coldScan(w, table.Query{Where: where}); n != 1000 || after > 3*before {
				t.Errorf("%s gave %d rows and read %d bytes, against %d before the upsert of row %d", where, n, after, before, upserted)
			}
		}
	}
}

// withSavedResolution returns a table of 30,000 rows whose n add up to 40,000, and the file of its resolution.
func withSavedResolution(t *testing.T) (*tabletest.Fixture, string) {
	w := tabletest.New(t, tabletest.ScrambledColumns, tabletest.KeyedBy("id"))
	w.OK(tabletest.ErrorOf(w.Write(t.Context(), tabletest.ScrambledRows(0, 30_000, 1))))
	w.OK(w.Compact(t.Context(), table.CompactOptions{}))
	w.OK(tabletest.ErrorOf(w.Write(t.Context(), tabletest.ScrambledRows(0, 10_000, 2))))
	w.HasScrambled(30_000, 40_000)
	saved, err := filepath.Glob(filepath.Join(w.Dir, "data", "*", "*.resolution"))
	w.OK(err)
	if len(saved) != 1 {
		t.Fatalf("the saved resolutions are %v", saved)
	}
	return w, saved[0]
}

func TestANewProcessUsesAndExtendsASavedResolution(t *testing.T) {
	w, path := withSavedResolution(t)
	narrow := table.Query{Columns: []string{"n"}}
	_, saved := coldScan(w, narrow)
	w.OK(tabletest.ErrorOf(w.Write(t.Context(), tabletest.ScrambledRows(29_999, 30_001, 1))))
	_, extending := coldScan(w, narrow)
	_, extended := coldScan(w, narrow)
	w.HasScrambled(30_001, 40_001)
	w.OK(os.Remove(path))
	if _, afresh := coldScan(w, narrow); saved > afresh/3 || extending > afresh*2/3 || extended > afresh/3 {
		t.Errorf("a scan read %d bytes afresh, %d with a saved resolution, %d to extend it and %d then", afresh, saved, extending, extended)
	}
}

func TestADamagedSavedResolutionIsReplaced(t *testing.T) {
	w, path := withSavedResolution(t)
	sound, err := os.ReadFile(path)
	w.OK(err)
	flipped := func(at int) string { return string(sound[:at]) + string([]byte{sound[at] ^ 1}) + string(sound[at+1:]) }
	for _, damaged := range []string{"", string(sound[:5]), string(sound[:len(sound)-1]), flipped(0), flipped(8), flipped(len(sound) / 2)} {
		w.OK(os.WriteFile(path, []byte(damaged), 0o666))
		reopen(w, engine.Options{})
		w.HasScrambled(30_000, 40_000)
		now, err := os.ReadFile(path)
		w.OK(err)
		w.Equal(string(now) == string(sound), true)
	}
}

func TestTheSavedResolutionOfACopyThatWentAnotherWayIsIgnored(t *testing.T) {
	w, path := withSavedResolution(t)
	w.OK(w.Lake.Close())
	other := &tabletest.Fixture{T: t, Dir: t.TempDir(), Lake: w.Lake}
	w.OK(os.CopyFS(other.Dir, os.DirFS(w.Dir)))
	for i, lake := range []*tabletest.Fixture{w, other} {
		reopen(lake, engine.Options{})
		lake.OK(tabletest.ErrorOf(lake.Write(t.Context(), tabletest.ScrambledRows(10_000*i, 10_000*i+10_000, 3))))
		lake.HasScrambled(30_000, int64(50_000+10_000*i))
	}
	foreign, err := os.ReadFile(strings.Replace(path, w.Dir, other.Dir, 1))
	w.OK(err)
	w.OK(os.WriteFile(path, foreign, 0o666))
	reopen(w, engine.Options{})
	w.HasScrambled(30_000, 50_000)
}

func TestAResolutionThatCannotBeSavedFailsNoRead(t *testing.T) {
	w, path := withSavedResolution(t)
	for _, refusal := range []error{syscall.ENOSPC, syscall.EROFS, fs.ErrPermission} {
		_ = os.Remove(path)
		tried := false
		reopen(w, engine.Options{ReadOnly: true, FS: watchedFS{create: func(name string) error {
			if name != path {
				return nil
			}
			tried = true
			return refusal
		}}})
		w.HasScrambled(30_000, 40_000)
		w.Equal(tried, true)
	}
}

func TestCleaningRemovesOnlyTheSavedResolutionsOfRetiredFileGroups(t *testing.T) {
	w, _ := withSavedResolution(t)
	w.OK(tabletest.ErrorOf(w.Clean(t.Context(), table.CleanOptions{})))
	w.Equal(w.DataFiles("resolution"), 1)
	w.ForgetHistory()
	w.Equal(w.DataFiles("resolution"), 0)
}

func TestKeysOfEveryFixedWidthAreResolved(t *testing.T) {
	for keyType, keys := range map[string][3]string{
		"int32":        {"-1", "0", "1"},
		"date":         {"1969-12-31", "1970-01-01", "2024-03-01"},
		"decimal(5,1)": {"-0.5", "0.5", "1.5"},
	} {
		w := tabletest.New(t, "id "+keyType+", n int64", tabletest.KeyedBy("id"))
		for n := range 3 {
			w.Put(fmt.Sprintf("id,n %s,%d %s,%d", keys[n], n, keys[(n+1)%3], n))
		}
		w.HasRows(fmt.Sprintf("%s,2 %s,1 %s,2", keys[0], keys[1], keys[2]))
	}
}
