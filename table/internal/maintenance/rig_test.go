package maintenance

import (
	"io/fs"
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
)

// rig is an open lake with one table, and a record of what that must hold.
type rig struct {
	*table.Table
	*ledger
	t     *testing.T
	dir   string
	lake  *table.Lake
	fs    *hookedFS
	ahead *atomic.Int64 // the time.Duration by which the lake's clock is ahead
}

// The ways to open a lake.
var (
	onRequest    = engine.Options{NoMaintenance: true}
	inBackground = engine.Options{}
)

// keyed and keyless take settings as name=value.
func keyed(settings ...string) table.Spec {
	spec := keyless(settings...)
	spec.Key = []string{"id"}
	return spec
}

func keyless(settings ...string) table.Spec {
	spec := table.Spec{Schema: columns, Settings: map[string]string{}}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		spec.Settings[name] = value
	}
	return spec
}

func newRig(t *testing.T, o engine.Options, spec table.Spec) *rig {
	t.Helper()
	t.Parallel()
	r := &rig{ledger: &ledger{rows: map[int64]int64{}}, t: t, dir: t.TempDir(), ahead: new(atomic.Int64)}
	r.open(o)
	var err error
	r.Table, err = r.lake.Create(t.Context(), "t", spec)
	r.ok(err)
	return r
}

func (r *rig) open(o engine.Options) {
	r.t.Helper()
	r.fs = &hookedFS{}
	o.FS, o.Now = r.fs, func() time.Time { return time.Now().Add(time.Duration(r.ahead.Load())) }
	lake, err := handle.Open(r.dir, o)
	r.ok(err)
	r.lake = (*table.Lake)(lake)
	r.t.Cleanup(func() { r.ok((*table.Lake)(lake).Close()) })
}

// beside opens the lake once more, as another process would.
func (r *rig) beside(o engine.Options) *rig {
	r.t.Helper()
	other := *r
	other.open(o)
	var err error
	other.Table, err = other.lake.Table(r.t.Context(), "t")
	r.ok(err)
	return &other
}

func (r *rig) reopen(o engine.Options) {
	r.t.Helper()
	r.ok(r.lake.Close())
	*r = *r.beside(o)
}

func (r *rig) pass(d time.Duration) { r.ahead.Add(int64(d)) }

func (r *rig) ok(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) describe() table.Description {
	r.t.Helper()
	d, err := r.Describe(r.t.Context())
	r.ok(err)
	return d
}

type condition func(table.Description) bool

// expect fails unless the table is as described, and holds the right rows.
func (r *rig) expect(what string, holds condition) {
	r.t.Helper()
	if d := r.describe(); !holds(d) {
		d.FileGroups = d.FileGroups[:min(len(d.FileGroups), 8)]
		r.t.Fatalf("want %s, got %+v", what, d)
	}
	r.verify()
}

// await is expect for what background maintenance brings about.
func (r *rig) await(what string, holds condition) {
	r.t.Helper()
	if !eventually(func() bool { return holds(r.describe()) }) {
		r.expect(what, holds)
	}
	r.verify()
}

func eventually(holds func() bool) bool {
	for end := time.Now().Add(time.Minute); time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
		if holds() {
			return true
		}
	}
	return false
}

func (r *rig) maintain() { r.t.Helper(); r.ok(r.Maintain(r.t.Context())) }
func (r *rig) compact()  { r.t.Helper(); r.ok(r.Compact(r.t.Context(), table.CompactOptions{})) }

// clean keeps no history.
func (r *rig) clean() table.Cleaned {
	r.t.Helper()
	cleaned, err := r.Clean(r.t.Context(), table.CleanOptions{Retain: new(time.Duration)})
	r.ok(err)
	return cleaned
}

func (r *rig) alter(alterations ...table.Alteration) {
	r.t.Helper()
	_, err := r.Alter(r.t.Context(), alterations...)
	r.ok(err)
}

// files returns the number and size of the data files.
func (r *rig) files() (n int, bytes int64) {
	_ = filepath.WalkDir(filepath.Join(r.dir, "data"), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil { // else it was cleaned meanwhile
				n, bytes = n+1, bytes+info.Size()
			}
		}
		return nil
	})
	return n, bytes
}

// onlyLive holds when the disk has nothing but the base files.
func (r *rig) onlyLive(d table.Description) bool {
	n, bytes := r.files()
	return n == d.BaseFiles && bytes == d.LiveBytes && d.HistoryBytes == 0
}

// hookedFS calls a function whenever a base file is about to be synced, and fails if that does.
type hookedFS struct {
	disk.OS
	hook atomic.Pointer[func() error]
}

func (f *hookedFS) onBaseFile(hook func() error) { f.hook.Store(&hook) }

func (f *hookedFS) Create(path string) (disk.File, error) {
	file, err := f.OS.Create(path)
	if hook := f.hook.Load(); err == nil && hook != nil && *hook != nil && filepath.Ext(path) == ".parquet" {
		return hookedFile{file, *hook}, nil
	}
	return file, err
}

type hookedFile struct {
	disk.File
	hook func() error
}

func (f hookedFile) Sync() error {
	if err := f.hook(); err != nil {
		return err
	}
	return f.File.Sync()
}

// stall holds up every fold at its end. The channel is closed once one is held.
func (r *rig) stall() (held <-chan struct{}, resume func()) {
	reached, resumed := make(chan struct{}), make(chan struct{})
	reach := sync.OnceFunc(func() { close(reached) })
	resume = sync.OnceFunc(func() { close(resumed) })
	r.t.Cleanup(resume)
	r.fs.onBaseFile(func() error {
		reach()
		<-resumed
		return nil
	})
	return reached, resume
}
