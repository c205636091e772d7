// Package disk is the one door to the file system, so that tests can fail or cut any operation.
package disk

import (
	"errors"
	"io"
	"io/fs"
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
