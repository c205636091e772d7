package store

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tarnlake/tarn/internal/disk"
)

// gate is a disk.FS as Pebble wants it. After the first failure to change the disk it only pretends to.
type gate struct {
	fs      disk.FS
	ballast *ballast
	failure atomic.Pointer[error]
}

func (g *gate) failed() error {
	if err := g.failure.Load(); err != nil {
		return *err
	}
	return nil
}

func (g *gate) fail(err error) {
	if err != nil {
		g.failure.CompareAndSwap(nil, &err)
	}
}

// change runs a step that is safe to repeat, unless an earlier one failed.
func (g *gate) change(step func() error) {
	if g.failed() != nil {
		return
	}
	err := step()
	if g.ballast.dropFor(err) {
		err = step()
	}
	g.fail(err)
}

func (g *gate) openForWriting(name string, open func(string) (disk.File, error)) (vfs.File, error) {
	f := &file{gate: g, name: name}
	g.change(func() (err error) {
		f.file, err = open(name)
		return err
	})
	return f, nil
}

// orderMarker makes a folder's names durable before a marker appears in it or goes. Pebble switches manifests by
// making the new one, making its marker and removing the old marker, and syncs the folder only then. A disk that
// saves those names in another order would be left with a marker of nothing, or with none.
func (g *gate) orderMarker(name string) {
	if strings.HasPrefix(filepath.Base(name), "marker.") && g.failed() == nil {
		g.fail(g.fs.SyncDir(filepath.Dir(name)))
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
	return &file{gate: g, name: name, file: f}, nil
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
func (g *gate) List(dir string) ([]string, error)      { return g.fs.List(dir) }

// The folder is made and locked before Pebble opens it.
func (*gate) MkdirAll(string, os.FileMode) error { return nil }
func (*gate) Lock(string) (io.Closer, error)     { return io.NopCloser(nil), nil }

func (*gate) Link(string, string) error                  { return errors.ErrUnsupported }
func (*gate) PathBase(path string) string                { return filepath.Base(path) }
func (*gate) PathJoin(elem ...string) string             { return filepath.Join(elem...) }
func (*gate) PathDir(path string) string                 { return filepath.Dir(path) }
func (*gate) GetDiskUsage(string) (vfs.DiskUsage, error) { return vfs.DiskUsage{}, vfs.ErrUnsupported }
func (*gate) Unwrap() vfs.FS                             { return nil }

// file is an open file or folder behind a gate.
type file struct {
	gate   *gate
	name   string
	isDir  bool
	file   disk.File // nil for a folder, and for a file that was only pretended
	offset int64
}

func (f *file) Read(p []byte) (int, error) {
	n, err := f.ReadAt(p, f.offset)
	if f.offset += int64(n); n > 0 && errors.Is(err, io.EOF) {
		err = nil
	}
	return n, err
}

func (f *file) ReadAt(p []byte, offset int64) (int, error) {
	if f.file == nil {
		return 0, fs.ErrInvalid
	}
	return f.file.ReadAt(p, offset)
}

func (f *file) Write(p []byte) (int, error) {
	f.offset += int64(len(p))
	return f.WriteAt(p, f.offset-int64(len(p)))
}

func (f *file) WriteAt(p []byte, offset int64) (int, error) {
	f.gate.change(func() error {
		_, err := f.file.WriteAt(p, offset)
		return err
	})
	return len(p), nil
}

// Sync is never repeated: a second one may succeed though the first lost data.
func (f *file) Sync() error {
	switch {
	case f.gate.failed() != nil:
	case f.isDir:
		f.gate.fail(f.gate.fs.SyncDir(f.name))
	default:
		f.gate.fail(f.file.Sync())
	}
	return nil
}

func (f *file) Stat() (vfs.FileInfo, error) {
	if f.file == nil {
		return f.gate.Stat(f.name)
	}
	return wrapInfo(f.file.Stat())
}

func (f *file) Close() error {
	if f.file != nil {
		_ = f.file.Close() // all that matters was synced
	}
	return nil
}

func (f *file) SyncData() error              { return f.Sync() }
func (*file) SyncTo(int64) (bool, error)     { return false, nil }
func (*file) Preallocate(int64, int64) error { return nil }
func (*file) Prefetch(int64, int64) error    { return nil }
func (*file) Fd() uintptr                    { return vfs.InvalidFd }

type fileInfo struct{ fs.FileInfo }

func (fileInfo) DeviceID() vfs.DeviceID { return vfs.DeviceID{} }

func wrapInfo(info fs.FileInfo, err error) (vfs.FileInfo, error) {
	if err != nil {
		return nil, err
	}
	return fileInfo{info}, nil
}
