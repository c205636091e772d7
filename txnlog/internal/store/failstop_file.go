package store

import (
	"errors"
	"io"
	"io/fs"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tarnlake/tarn/internal/disk"
)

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
