package store

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tarnlake/tarn/internal/disk"
)

// gate is a disk.FS as Pebble wants it. After the first failure to change the disk it only pretends to.
type gate struct {
	fs      disk.FS
	dir     string
	ballast *ballast
	failure atomic.Pointer[error]
	open    sync.Map // has each *file that holds a descriptor
}

func (g *gate) failed() error {
	if err := g.failure.Load(); err != nil {
		return *err
	}
	return nil
}

func (g *gate) fail(err error) {
	if err != nil && g.failure.CompareAndSwap(nil, &err) {
		g.ballast.reclaim()
	}
}

// change runs a step that is safe to repeat, unless an earlier one failed.
func (g *gate) change(step func() error) {
	if g.failed() == nil {
		g.fail(g.ballast.retry(step))
	}
}

func (g *gate) openForWriting(name string, open func(string) (disk.File, error)) (vfs.File, error) {
	f := &file{gate: g, name: name, written: true}
	g.change(func() (err error) {
		f.file, err = open(name)
		return err
	})
	return g.track(f), nil
}

func (g *gate) track(f *file) *file {
	if f.file != nil {
		g.open.Store(f, nil)
	}
	return f
}

// close closes the files that Pebble has lost, as it does on some of its error paths.
func (g *gate) close() {
	for f := range g.open.Range {
		_ = f.(*file).Close()
	}
}

// orderMarker makes a folder's names durable before a marker appears in it or goes. Pebble switches manifests by
// making the new one, making its marker and removing the old marker, and syncs the folder only then. A disk that
// saves those names in another order would be left with a marker of nothing, or with none.
func (g *gate) orderMarker(name string) {
	if strings.HasPrefix(filepath.Base(name), "marker.") && g.failed() == nil {
		g.fail(g.fs.SyncDir(g.dir))
	}
}

func (g *gate) Create(name string, _ vfs.DiskWriteCategory) (vfs.File, error) {
	g.orderMarker(name)
	return g.openForWriting(name, g.fs.Create)
}

func (g *gate) OpenReadWrite(name string, _ vfs.DiskWriteCategory, _ ...vfs.OpenOption) (vfs.File, error) {
	return g.openForWriting(name, g.fs.OpenWrite)
}

func (g *gate) ReuseForWrite(from, to string, _ vfs.DiskWriteCategory) (vfs.File, error) {
	g.change(func() error { return g.fs.Rename(from, to) })
	return g.openForWriting(to, g.fs.OpenWrite)
}

func (g *gate) Open(name string, _ ...vfs.OpenOption) (vfs.File, error) {
	f, err := g.fs.Open(name)
	if err != nil {
		return nil, err
	}
	return g.track(&file{gate: g, name: name, file: f}), nil
}

func (g *gate) OpenDir(name string) (vfs.File, error) {
	return &file{gate: g, name: name, isDir: true}, nil
}

func (g *gate) Rename(from, to string) error {
	g.change(func() error { return g.fs.Rename(from, to) })
	return nil
}

func (g *gate) Remove(name string) error {
	if g.orderMarker(name); g.failed() != nil {
		return nil
	}
	return g.fs.Remove(name)
}

func (g *gate) RemoveAll(name string) error {
	if g.failed() != nil {
		return nil
	}
	return disk.RemoveAll(g.fs, name)
}

func (g *gate) Stat(name string) (vfs.FileInfo, error) { return wrapInfo(g.fs.Stat(name)) }

// List hides a failure too. Open lists the folder last, and to give up then frees what its compactions are using.
func (g *gate) List(dir string) ([]string, error) {
	names, err := g.fs.List(dir)
	g.fail(err)
	return names, nil
}

// The folder is made and locked before Pebble opens it.
func (*gate) MkdirAll(string, os.FileMode) error { return nil }
func (*gate) Lock(string) (io.Closer, error)     { return io.NopCloser(nil), nil }

func (*gate) Link(string, string) error                  { return errors.ErrUnsupported }
func (*gate) PathBase(path string) string                { return filepath.Base(path) }
func (*gate) PathJoin(elem ...string) string             { return filepath.Join(elem...) }
func (*gate) PathDir(path string) string                 { return filepath.Dir(path) }
func (*gate) GetDiskUsage(string) (vfs.DiskUsage, error) { return vfs.DiskUsage{}, vfs.ErrUnsupported }
func (*gate) Unwrap() vfs.FS                             { return nil }
