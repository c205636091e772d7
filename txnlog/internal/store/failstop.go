package store

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tarnlake/tarn/internal/disk"
)

// failStopFS is a disk.FS as Pebble wants it. After the first failure to change the disk it changes nothing more, but
// goes on reporting success, since Pebble cannot survive a failed write.
type failStopFS struct {
	fs      disk.FS
	dir     string
	ballast *ballast
	failure atomic.Pointer[error]
	open    sync.Map // has each *file that holds a descriptor
}

func (v *failStopFS) failed() error {
	if err := v.failure.Load(); err != nil {
		return *err
	}
	return nil
}

func (v *failStopFS) fail(err error) {
	if err != nil && v.failure.CompareAndSwap(nil, &err) {
		v.ballast.reclaim()
	}
}

// change runs a step that is safe to repeat, unless an earlier one failed.
func (v *failStopFS) change(step func() error) {
	if v.failed() == nil {
		v.fail(v.ballast.retry(step))
	}
}

func (v *failStopFS) openForWriting(name string, open func(string) (disk.File, error)) (vfs.File, error) {
	f := &file{vfs: v, name: name, written: true}
	v.change(func() (err error) {
		f.file, err = open(name)
		return err
	})
	return v.track(f), nil
}

func (v *failStopFS) track(f *file) *file {
	if f.file != nil {
		v.open.Store(f, nil)
	}
	return f
}

// close closes the files that Pebble has lost, as it does on some of its error paths.
func (v *failStopFS) close() {
	for f := range v.open.Range {
		_ = f.(*file).Close()
	}
}

// orderMarker makes a folder's names durable before a marker appears in it or goes. Pebble switches manifests by
// making the new one, making its marker and removing the old marker, and syncs the folder only then. A disk that
// saves those names in another order would be left with a marker of nothing, or with none.
func (v *failStopFS) orderMarker(name string) {
	if strings.HasPrefix(filepath.Base(name), "marker.") && v.failed() == nil {
		v.fail(v.fs.SyncDir(v.dir))
	}
}

func (v *failStopFS) Create(name string, _ vfs.DiskWriteCategory) (vfs.File, error) {
	v.orderMarker(name)
	return v.openForWriting(name, v.fs.Create)
}

func (v *failStopFS) OpenReadWrite(name string, _ vfs.DiskWriteCategory, _ ...vfs.OpenOption) (vfs.File, error) {
	return v.openForWriting(name, v.fs.OpenWrite)
}

func (v *failStopFS) ReuseForWrite(from, to string, _ vfs.DiskWriteCategory) (vfs.File, error) {
	v.change(func() error { return v.fs.Rename(from, to) })
	return v.openForWriting(to, v.fs.OpenWrite)
}

func (v *failStopFS) Open(name string, _ ...vfs.OpenOption) (vfs.File, error) {
	f, err := v.fs.Open(name)
	if err != nil {
		return nil, err
	}
	return v.track(&file{vfs: v, name: name, file: f}), nil
}

func (v *failStopFS) OpenDir(name string) (vfs.File, error) {
	return &file{vfs: v, name: name, isDir: true}, nil
}

func (v *failStopFS) Rename(from, to string) error {
	v.change(func() error { return v.fs.Rename(from, to) })
	return nil
}

func (v *failStopFS) Remove(name string) error {
	v.orderMarker(name)
	if v.failed() != nil {
		return nil
	}
	return v.fs.Remove(name)
}

func (v *failStopFS) RemoveAll(name string) error {
	if v.failed() != nil {
		return nil
	}
	return disk.RemoveAll(v.fs, name)
}

func (v *failStopFS) Stat(name string) (vfs.FileInfo, error) { return wrapInfo(v.fs.Stat(name)) }

// List hides a failure too. Pebble's Open lists the folder last, and if it gave up then, it would free what its
// running compactions use.
func (v *failStopFS) List(dir string) ([]string, error) {
	names, err := v.fs.List(dir)
	v.fail(err)
	return names, nil
}

// The folder is made and locked before Pebble opens it.
func (*failStopFS) MkdirAll(string, os.FileMode) error { return nil }
func (*failStopFS) Lock(string) (io.Closer, error)     { return io.NopCloser(nil), nil }

func (*failStopFS) Link(string, string) error      { return errors.ErrUnsupported }
func (*failStopFS) PathBase(path string) string    { return filepath.Base(path) }
func (*failStopFS) PathJoin(elem ...string) string { return filepath.Join(elem...) }
func (*failStopFS) PathDir(path string) string     { return filepath.Dir(path) }
func (*failStopFS) GetDiskUsage(string) (vfs.DiskUsage, error) {
	return vfs.DiskUsage{}, vfs.ErrUnsupported
}
func (*failStopFS) Unwrap() vfs.FS { return nil }

// file is an open file or folder of a failStopFS.
type file struct {
	vfs     *failStopFS
	name    string
	isDir   bool
	written bool
	file    disk.File // nil for a folder, and for a file that was made after a failure
	offset  int64
}

func (f *file) Read(p []byte) (int, error) {
	n, err := f.ReadAt(p, f.offset)
	f.offset += int64(n)
	if n > 0 && errors.Is(err, io.EOF) {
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
	if strings.HasSuffix(f.name, ".log") {
		f.vfs.ballast.logged.Add(int64(len(p)))
	}
	f.vfs.change(func() error {
		_, err := f.file.WriteAt(p, offset)
		return err
	})
	return len(p), nil
}

// Sync is never repeated: a second one may succeed though the first lost data.
func (f *file) Sync() error {
	switch {
	case f.vfs.failed() != nil:
	case f.isDir && f.name != f.vfs.dir: // the folders above were made durable with the lake
	case f.isDir:
		f.vfs.fail(f.vfs.fs.SyncDir(f.name))
	default:
		f.vfs.fail(f.file.Sync())
	}
	return nil
}

func (f *file) Stat() (vfs.FileInfo, error) {
	switch {
	case f.written: // only the size of a reused log is asked for, to report it, and a failure would be a panic
		return fileInfo{zeroSize{}}, nil
	case f.file == nil:
		return f.vfs.Stat(f.name)
	}
	return wrapInfo(f.file.Stat())
}

func (f *file) Close() error {
	if _, open := f.vfs.open.LoadAndDelete(f); open {
		_ = f.file.Close() // all that matters was synced
	}
	return nil
}

func (f *file) SyncData() error              { return f.Sync() }
func (*file) SyncTo(int64) (bool, error)     { return false, nil }
func (*file) Preallocate(int64, int64) error { return nil }
func (*file) Prefetch(int64, int64) error    { return nil }
func (*file) Fd() uintptr                    { return vfs.InvalidFd }

type zeroSize struct{ fs.FileInfo }

func (zeroSize) Size() int64 { return 0 }

type fileInfo struct{ fs.FileInfo }

func (fileInfo) DeviceID() vfs.DeviceID { return vfs.DeviceID{} }

func wrapInfo(info fs.FileInfo, err error) (vfs.FileInfo, error) {
	if err != nil {
		return nil, err
	}
	return fileInfo{info}, nil
}
