package disk

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"syscall"
)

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
