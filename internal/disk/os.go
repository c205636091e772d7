package disk

import (
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"syscall"
)

// OS is the operating system's file system.
type OS struct{}

type osFile struct{ *os.File }

func open(path string, flags int) (File, error) {
	f, err := os.OpenFile(path, flags, 0o666)
	if err != nil {
		return nil, orFull(err)
	}
	return osFile{f}, nil
}

func (f osFile) Write(data []byte) (int, error) {
	n, err := f.File.Write(data)
	return n, orFull(err)
}

func (f osFile) WriteAt(data []byte, offset int64) (int, error) {
	n, err := f.File.WriteAt(data, offset)
	return n, orFull(err)
}

func (f osFile) Close() error { return orFull(f.File.Close()) }

// Create implements FS.
func (OS) Create(path string) (File, error) { return open(path, os.O_RDWR|os.O_CREATE|os.O_TRUNC) }

// Open implements FS.
func (OS) Open(path string) (File, error) { return open(path, os.O_RDONLY) }

// OpenWrite implements FS.
func (OS) OpenWrite(path string) (File, error) { return open(path, os.O_RDWR|os.O_CREATE) }

// Remove implements FS.
func (OS) Remove(path string) error { return os.Remove(path) }

// Rename implements FS.
func (OS) Rename(from, to string) error { return orFull(os.Rename(from, to)) }

// Mkdir implements FS.
func (OS) Mkdir(path string) error { return orFull(os.Mkdir(path, 0o777)) }

// Stat implements FS.
func (OS) Stat(path string) (fs.FileInfo, error) { return os.Stat(path) }

// Room implements FS.
func (OS) Room(path string) (int64, error) {
	var stat syscall.Statfs_t
	if err := syscall.Statfs(path, &stat); err != nil {
		return 0, &fs.PathError{Op: "statfs", Path: path, Err: err}
	}
	blocks := stat.Bavail
	if stat.Blocks == 0 { // a file system that keeps no count
		return math.MaxInt64, nil
	} else if os.Geteuid() == 0 {
		blocks = stat.Bfree
	}
	return int64(min(float64(blocks)*float64(stat.Bsize), 1<<62)), nil
}

// SyncDir implements FS.
func (OS) SyncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// List implements FS.
func (OS) List(path string) ([]string, error) {
	entries, err := os.ReadDir(path)
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = e.Name()
	}
	return names, err
}

// TryLock implements FS.
func (OS) TryLock(path string) (io.Closer, bool, error) {
	for {
		f, err := os.OpenFile(path, os.O_RDONLY|os.O_CREATE, 0o666)
		if err != nil {
			return nil, false, orFull(err)
		}
		if err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, false, f.Close()
		} else if err != nil {
			return nil, false, errors.Join(&fs.PathError{Op: "lock", Path: path, Err: err}, f.Close())
		}
		// The last holder may have removed the file since it was opened, and a lock on that excludes nobody.
		locked, err := f.Stat()
		if err == nil {
			var named fs.FileInfo
			if named, err = os.Stat(path); err == nil && os.SameFile(locked, named) {
				return osLock{f}, true, nil
			}
		}
		_ = f.Close()
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, false, err
		}
	}
}

type osLock struct{ file *os.File }

// Close unlocks first, since a child process that is just starting may share the descriptor.
func (l osLock) Close() error {
	_ = syscall.Flock(int(l.file.Fd()), syscall.LOCK_UN)
	return l.file.Close()
}
