package table_test

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/internal/handle"
	"github.com/tarnlake/tarn/table/internal/tabletest"
)

// newWithEngine is tabletest.New for scrambled rows, with options that only the engine has.
func newWithEngine(t *testing.T, o engine.Options, spec table.Spec) *tabletest.Fixture {
	w := &tabletest.Fixture{T: t, Dir: t.TempDir()}
	lake, err := handle.Open(w.Dir, o)
	w.OK(err)
	w.Lake = (*table.Lake)(lake)
	t.Cleanup(func() { w.OK(w.Lake.Close()) })
	spec.Schema, err = table.ParseSchema(tabletest.ScrambledColumns)
	w.OK(err)
	w.Table, err = w.Lake.Create(t.Context(), "t", spec)
	w.OK(err)
	return w
}

func putScrambled(w *tabletest.Fixture, from, to int) int64 {
	w.T.Helper()
	commit, err := w.Write(w.T.Context(), tabletest.ScrambledRows(from, to, 1))
	w.OK(err)
	return commit.Number
}

// stallingFS, once stall is called, makes the creation of base files wait.
type stallingFS struct {
	disk.OS
	wait atomic.Pointer[func()]
}

func (f *stallingFS) Create(path string) (disk.File, error) {
	if wait := f.wait.Load(); wait != nil && filepath.Ext(path) == ".parquet" {
		(*wait)()
	}
	return f.OS.Create(path)
}

// stall returns a channel that is closed once a file waits, and a function that ends all waiting.
func (f *stallingFS) stall(t *testing.T) (stalled <-chan struct{}, resume func()) {
	reached, resumed := make(chan struct{}), make(chan struct{})
	reach := sync.OnceFunc(func() { close(reached) })
	resume = sync.OnceFunc(func() { close(resumed) })
	t.Cleanup(resume)
	f.wait.Store(new(func() { reach(); <-resumed }))
	return reached, resume
}

func TestCommitsAreThrottledWhileMaintenanceIsBehind(t *testing.T) {
	fs := &stallingFS{}
	w := newWithEngine(t, engine.Options{FS: fs}, tabletest.KeyedBy("id"))
	stalled, resume := fs.stall(t)
	for i := range 16 {
		putScrambled(w, i*5000, i*5000+5000)
	}
	<-stalled
	w.Equal(w.Described().Throttled, time.Duration(0))
	for w.Described().LogBytes < 24<<20 {
		putScrambled(w, 0, 10_000)
	}
	if d := w.Described(); d.Delay == 0 || d.Throttled == 0 {
		t.Fatalf("the delay is %s, and commits were held back for %s", d.Delay, d.Throttled)
	}
	resume()
	w.HasScrambled(80_000, 80_000)
}

func TestRestoreConflictsWithAWriteAndLeavesNoFile(t *testing.T) {
	fs := &stallingFS{}
	w := newWithEngine(t, engine.Options{FS: fs, NoMaintenance: true}, table.Spec{})
	first := putScrambled(w, 0, 100)
	stalled, resume := fs.stall(t)
	done := make(chan error, 1)
	go func() { done <- tabletest.ErrorOf(w.Restore(t.Context(), table.AtCommit(first))) }()
	<-stalled
	putScrambled(w, 100, 110)
	resume()
	w.Fails(<-done, table.ErrConflict)
	w.ForgetHistory()
	w.HasScrambled(110, 110)

	files, err := filepath.Glob(filepath.Join(w.Dir, "data", "*", "*"))
	w.OK(err)
	var bytes int64
	for _, file := range files {
		info, err := os.Stat(file)
		w.OK(err)
		bytes += info.Size()
	}
	d := w.Described()
	w.Equal([]any{len(files), bytes, d.HistoryBytes}, []any{d.BaseFiles, d.LiveBytes, 0})
	w.Fails(tabletest.ErrorOf(w.Restore(t.Context(), table.AtCommit(first))), table.ErrExpired)
}

func TestMetricsTellWhatSomeoneOnCallNeeds(t *testing.T) {
	var ahead atomic.Int64
	now := func() time.Time { return time.Now().Add(time.Duration(ahead.Load())) }
	w := newWithEngine(t, engine.Options{NoMaintenance: true, Now: now}, tabletest.KeyedBy("id"))
	ctx := t.Context()
	w.OK(tabletest.ErrorOf(w.Lake.Create(ctx, "other", table.Spec{Schema: tabletest.Rows("id").Schema()})))
	stream, err := w.OpenStream(ctx, `say "hi"`, table.StreamOptions{})
	w.OK(err)
	w.OK(tabletest.ErrorOf(stream.Write(ctx, tabletest.ScrambledRows(0, 10, 1), table.Checkpoint{})))
	w.OK(w.Ack(ctx, "export", putScrambled(w, 0, 10)))
	putScrambled(w, 0, 10)
	ahead.Add(int64(time.Hour))

	var page strings.Builder
	w.OK(w.Lake.WriteMetrics(ctx, &page))
	for _, line := range []string{
		"# TYPE tarn_commits_total counter",
		"# TYPE tarn_live_bytes gauge",
		`tarn_commits_total{table="t"} 3`,
		`tarn_commits_total{table="other"} 0`,
		`tarn_worst_file_group_log_blocks{table="t"} 3`,
		`tarn_pending_plans{table="t"} 1`,
		`tarn_maintenance_failing{table="t"} 0`,
		`tarn_consumer_lag_commits{table="t",consumer="export"} 1`,
		`tarn_history_held_commits{table="t",kind="consumer",name="export"} 1`,
		`tarn_stream_lag_commits{table="t",stream="say \"hi\""} 2`,
	} {
		if strings.Count("\n"+page.String(), "\n"+line+"\n") != 1 {
			t.Fatalf("want the line %s once in:\n%s", line, &page)
		}
	}
}

func TestCompactionKeepsAKeysTombstonesThatOneCommitGaveInAnyOrder(t *testing.T) {
	w := tabletest.New(t, "id int64, a int64, b int64", table.Spec{
		Key: []string{"id"}, OrderBy: "a", Groups: []table.Group{{Name: "second", Columns: []string{"b"}, OrderBy: "b"}},
	})
	tx := w.Begin(table.TxOptions{})
	w.OK(w.In(tx, "t").Try(table.WriterOptions{Groups: []string{"second"}}, "_op,id,b -D,1,5"))
	w.OK(w.In(tx, "t").Try(table.WriterOptions{Groups: []string{"default"}}, "_op,id,a -D,1,7"))
	commit(w, tx)
	w.OK(w.Compact(t.Context(), table.CompactOptions{}))
	w.Put("id,a,b 1,6,4")
	w.HasRows("")
	w.Put("id,a,b 1,6,5")
	w.HasRows("1,,5")
}
