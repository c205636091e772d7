// Package disk is the one door to the file system, so that tests can fail or cut any operation.
package disk

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"syscall"
)

// FS is a file system. Its errors match fs.ErrNotExist, fs.ErrExist and, for any lack of room, syscall.ENOSPC.
//
// What is written to a file is durable once the file is synced; a file's name, once its directory is.
type FS interface {
	// Create makes an empty file for writing and reading, replacing any of that name.
	Create(path string) (File, error)
	// Open opens a file for reading.
	Open(path string) (File, error)
	// OpenWrite opens a file for writing and reading, and makes it if there is none.
	OpenWrite(path string) (File, error)
	Remove(path string) error
	Rename(from, to string) error
	// Mkdir makes one directory. It does not sync the parent.
	Mkdir(path string) error
	SyncDir(path string) error
	// List returns the names in a directory, sorted.
	List(path string) ([]string, error)
	Stat(path string) (fs.FileInfo, error)
	// Room returns the bytes that are free on the file system of a path. It knows of no quota.
	Room(path string) (int64, error)
	// TryLock takes an exclusive lock on a file, making it if there is none, or reports that another holds
	// it. The lock ends when it is closed or its process ends. Its holder may remove the file.
	TryLock(path string) (lock io.Closer, ok bool, err error)
}

// File is an open file. ReadAt is safe for concurrent use.
type File interface {
	io.Writer
	io.WriterAt
	io.ReaderAt
	io.Closer
	// Truncate makes the file shorter.
	Truncate(size int64) error
	Sync() error
	Stat() (fs.FileInfo, error)
}

// IsReadOnly reports whether an error says that this process may not write there.
func IsReadOnly(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS)
}

// full is the system's error for a quota or a limit on a file's size. It also matches syscall.ENOSPC, since all that
// is done about a full disk applies: reads go on, and cleaning gives up the room that is held in reserve.
type full struct{ error }

func (f full) Unwrap() []error { return []error{f.error, syscall.ENOSPC} }

// orFull is applied to the error of each operation that takes room.
func orFull(err error) error {
	if errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG) {
		return full{err}
	}
	return err
}

// IsFull reports whether an error is for want of room.
func IsFull(err error) bool { return errors.Is(err, syscall.ENOSPC) }

// ReadFile returns a file's content.
func ReadFile(fsys FS, path string) ([]byte, error) {
	f, err := fsys.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	data := make([]byte, info.Size())
	n, err := f.ReadAt(data, 0)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return data[:n], err
}

// WriteFile gives a path new content in one step: after a crash it has either the old or the new. The new is
// certain once the caller has synced the directory.
func WriteFile(fsys FS, path string, data []byte) error {
	temp := path + ".tmp"
	f, err := fsys.Create(temp)
	if err != nil {
		return err
	}
	if _, err = f.Write(data); err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err == nil {
		err = fsys.Rename(temp, path)
	}
	if err != nil {
		_ = fsys.Remove(temp) // the first error is the one to report
	}
	return err
}

// MkdirAll makes a directory and those above it, and makes its name durable even if it was there. It makes a
// directory only once its parent's name is durable, so that a call which was cut off leaves just one in doubt.
func MkdirAll(fsys FS, path string) error {
	path = filepath.Clean(path)
	parent := filepath.Dir(path)
	_, err := fsys.Stat(path)
	if errors.Is(err, fs.ErrNotExist) && parent != path {
		if err = MkdirAll(fsys, parent); err == nil {
			err = fsys.Mkdir(path)
		}
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	err = fsys.SyncDir(parent)
	if IsReadOnly(err) || errors.Is(err, syscall.EINVAL) {
		return nil // the parent is someone else's, or on a read-only file system with this one mounted in it
	}
	return err
}

// RemoveAll removes a file, or a directory with all that is in it. It does not follow symbolic links.
func RemoveAll(fsys FS, path string) error {
	if err := fsys.Remove(path); !errors.Is(err, fs.ErrExist) { // which is also the class of ENOTEMPTY
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	}
	names, err := fsys.List(path)
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := RemoveAll(fsys, filepath.Join(path, name)); err != nil {
			return err
		}
	}
	return fsys.Remove(path)
}
