package compaction_test

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tarnlake/tarn/compaction"
	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/mor"
	"github.com/tarnlake/tarn/scan"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/txnlog"
)

// fixture is a lake with one table, a Service that maintains it, and a record of the rows that it must have.
type fixture struct {
	*table.Table // of lake
	*expectedRows
	t       *testing.T
	dir     string
	id      manifest.TableID
	log     *txnlog.Log
	service *compaction.Service
	lake    *table.Lake // a second opening, which only writes and reads rows
	close   func()
	fs      *hookedFS     // the service's
	ahead   *atomic.Int64 // the time.Duration by which the clock of log and service is ahead
}

// The ways to open a lake.
var (
	onRequest    = table.Options{NoMaintenance: true}
	inBackground = table.Options{}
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

func newFixture(t *testing.T, o table.Options, spec table.Spec) *fixture {
	t.Helper()
	t.Parallel()
	r := &fixture{expectedRows: &expectedRows{rows: map[int64]int64{}}, t: t, dir: t.TempDir(), ahead: new(atomic.Int64)}
	r.open(o)
	var err error
	r.Table, err = r.lake.Create(t.Context(), "t", spec)
	r.ok(err)
	head, err := r.log.Table(t.Context(), "t")
	r.ok(err)
	r.id = head.ID
	return r
}

// newService builds a Service and the parts that it works with.
func newService(dir string, o txnlog.Options, memory int64) (*compaction.Service, *txnlog.Log, *mor.Store, error) {
	log, err := txnlog.Open(dir, o)
	if err != nil {
		return nil, nil, nil, err
	}
	memory = cmp.Or(memory, 1<<30)
	store := mor.NewStore(mor.Options{FS: o.FS, Lake: dir, Memory: memory / 5 * 2, Inline: log.Inline})
	reader := scan.NewReader(scan.Options{Store: store, Memory: memory / 4})
	return compaction.New(compaction.Options{Log: log, Store: store, Reader: reader, FS: o.FS, Memory: memory, Now: o.Now}), log, store, nil
}

// open opens the service's Log first, so that it owns the timeline and its clock gives the commit times.
func (r *fixture) open(o table.Options) {
	r.t.Helper()
	r.fs = &hookedFS{}
	ahead := r.ahead
	now := func() time.Time { return time.Now().Add(time.Duration(ahead.Load())) }
	service, log, store, err := newService(r.dir, txnlog.Options{FS: r.fs, Create: true, ReadOnly: o.ReadOnly, Now: now}, o.Memory)
	r.ok(err)
	if !o.NoMaintenance && !o.ReadOnly {
		service.Start()
	}
	o.NoMaintenance = true
	lake, err := table.Open(r.dir, o)
	r.ok(err)
	r.service, r.log, r.lake = service, log, lake
	r.close = sync.OnceFunc(func() {
		service.Close()
		r.ok(errors.Join(lake.Close(), store.Close(), log.Close()))
	})
	r.t.Cleanup(r.close)
}

// beside opens the lake once more, as another process would.
func (r *fixture) beside(o table.Options) *fixture {
	r.t.Helper()
	other := *r
	other.open(o)
	var err error
	other.Table, err = other.lake.Table(r.t.Context(), "t")
	r.ok(err)
	return &other
}

func (r *fixture) reopen(o table.Options) {
	r.t.Helper()
	r.close()
	*r = *r.beside(o)
}

func (r *fixture) pass(d time.Duration) { r.ahead.Add(int64(d)) }

func (r *fixture) ok(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// describe describes the table, with the status that the service gives.
func (r *fixture) describe() table.Description {
	r.t.Helper()
	head, err := r.log.Head(r.t.Context(), r.id)
	r.ok(err)
	status := r.service.Status(head)
	d, err := r.Describe(r.t.Context())
	r.ok(err)
	d.PendingPlans, d.Delay, d.Throttled, d.MaintenanceBytes = status.PendingPlans, status.Delay, status.Throttled, status.BytesWritten
	return d
}

type condition func(table.Description) bool

// expect fails unless the table is as described, and holds the right rows.
func (r *fixture) expect(what string, holds condition) {
	r.t.Helper()
	if d := r.describe(); !holds(d) {
		d.FileGroups = d.FileGroups[:min(len(d.FileGroups), 8)]
		r.t.Fatalf("want %s, got %+v", what, d)
	}
	r.verify()
}

// await is expect for what background maintenance brings about.
func (r *fixture) await(what string, holds condition) {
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

func (r *fixture) maintain() { r.t.Helper(); r.ok(r.service.Settle(r.t.Context(), r.id)) }
func (r *fixture) compact()  { r.t.Helper(); r.ok(r.service.Compact(r.t.Context(), r.id, nil)) }

// clean keeps no history.
func (r *fixture) clean() manifest.Cleaning {
	r.t.Helper()
	cleaned, err := r.service.Clean(r.t.Context(), r.id, new(time.Duration))
	r.ok(err)
	return cleaned
}

func (r *fixture) alter(alterations ...table.Alteration) {
	r.t.Helper()
	_, err := r.Alter(r.t.Context(), alterations...)
	r.ok(err)
}

// files returns the number and size of the data files.
func (r *fixture) files() (n int, bytes int64) {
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
func (r *fixture) onlyLive(d table.Description) bool {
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
func (r *fixture) stall() (held <-chan struct{}, resume func()) {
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
