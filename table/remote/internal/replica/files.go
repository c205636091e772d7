package replica

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/store"
	"github.com/tarnlake/tarn/table/remote/internal/filecache"
	"github.com/tarnlake/tarn/table/remote/internal/layout"
)

// files is the file system that the engine sees. The lake's folder is the remote's URL, and has only the data files, and saved
// resolutions. Every other path is the machine's own, as that of a backup is.
type files struct {
	disk.FS
	root   string // the URL as filepath.Join leaves it, and a slash
	reader layout.Reader
	cache  *filecache.Cache

	mu     sync.RWMutex
	byName map[string]entry
}

// entry is a data file that some moment has needed.
type entry struct {
	layout.File
	goneAt int64 // if not 0, a moment that no longer needs it
}

func (f *files) add(file layout.File) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.byName[file.File.Name()] = entry{File: file}
}

func (f *files) named(name string) (entry, bool) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	e, ok := f.byName[name]
	return e, ok
}

// at returns the data file that has a path, if one does.
func (f *files) at(path string) (entry, bool) {
	if !strings.HasPrefix(path, f.root) {
		return entry{}, false
	}
	return f.named(filepath.Base(path))
}

// markGone notes which files a moment does not need, evicts them, and returns how many it does need. It forgets those that no
// moment from the oldest on needs.
func (f *files) markGone(moment, oldest int64, needed func(manifest.FileID) bool) (left int, _ error) {
	f.mu.Lock()
	for name, e := range f.byName {
		switch {
		case needed(e.File.File.ID):
			left++
		case e.goneAt == 0:
			f.byName[name] = entry{e.File, moment}
		case e.goneAt <= oldest:
			delete(f.byName, name)
		}
	}
	f.mu.Unlock()
	return left, f.cache.EvictAllBut(func(name string) bool {
		e, ok := f.named(name)
		return ok && e.goneAt == 0
	})
}

// local returns the machine's path for one that is no data file's.
func (f *files) local(path string) (string, error) {
	switch {
	case !strings.HasPrefix(path, f.root):
		return path, nil
	case filepath.Ext(path) == manifest.ResolutionExtension:
		return f.cache.ResolutionPath(filepath.Base(filepath.Dir(path)), filepath.Base(path)), nil
	}
	return "", &fs.PathError{Op: "open", Path: path, Err: fs.ErrNotExist}
}

// onLocal calls a method of the machine's file system.
func onLocal[T any](f *files, path string, method func(string) (T, error)) (none T, _ error) {
	path, err := f.local(path)
	if err != nil {
		return none, err
	}
	return method(path)
}

func (f *files) Open(path string) (disk.File, error) {
	if e, ok := f.at(path); ok {
		return dataFile{e.File, filepath.Base(path), f}, nil
	}
	return onLocal(f, path, f.FS.Open)
}

func (f *files) Stat(path string) (fs.FileInfo, error) {
	if e, ok := f.at(path); ok {
		return fileInfo{size: e.File.File.Size}, nil
	}
	return onLocal(f, path, f.FS.Stat)
}

func (f *files) List(path string) ([]string, error) { return onLocal(f, path, f.FS.List) }

func (f *files) Create(path string) (disk.File, error) {
	if strings.HasPrefix(path, f.root) {
		return onLocal(f, path, f.cache.Create)
	}
	return f.FS.Create(path)
}

func (f *files) Remove(path string) error {
	path, err := f.local(path)
	if err != nil {
		return err
	}
	return f.FS.Remove(path)
}

func (f *files) Prefetch(path string, ranges ...disk.Range) {
	if e, ok := f.at(path); ok && e.goneAt == 0 {
		f.cache.Prefetch(e.File, ranges...)
	}
}

func (f *files) Evict(path string) {
	if e, ok := f.at(path); ok {
		f.cache.Evict(e.File)
	}
}

func (f *files) URL(path string) string {
	if e, ok := f.at(path); ok {
		return f.reader.URL(e.Object())
	}
	return path
}

// dataFile is a data file that is open for reading.
type dataFile struct {
	layout.File
	name  string
	files *files
}

func (d dataFile) ReadAt(p []byte, offset int64) (int, error) {
	n := max(0, min(int64(len(p)), d.File.File.Size-offset))
	read := d.files.cache.ReadAt
	if e, ok := d.files.named(d.name); !ok || e.goneAt != 0 { // it may have been erased, and must not come back to the cache
		read = d.files.cache.ReadAround
	}
	if err := read(d.File, p[:n], offset); err != nil {
		return 0, err
	} else if n < int64(len(p)) {
		return int(n), io.EOF
	}
	return len(p), nil
}

func (d dataFile) Close() error {
	d.files.cache.Release(d.File)
	return nil
}

func (d dataFile) Stat() (fs.FileInfo, error)       { return fileInfo{size: d.File.File.Size}, nil }
func (dataFile) Write([]byte) (int, error)          { return 0, syscall.EROFS }
func (dataFile) WriteAt([]byte, int64) (int, error) { return 0, syscall.EROFS }
func (dataFile) Truncate(int64) error               { return syscall.EROFS }
func (dataFile) Sync() error                        { return nil }

// fileInfo has only the size, which is all that the engine asks of a data file.
type fileInfo struct {
	fs.FileInfo
	size int64
}

func (i fileInfo) Size() int64 { return i.size }

// fetch reads some chunks of a data file from the remote.
func (r *Replica) fetch(ctx context.Context, f layout.File, p []byte, offset int64) error {
	err := store.Retry(ctx, r.Patience, func() error {
		err := r.reader.ReadAt(ctx, f, p, offset)
		if !errors.Is(err, fault.ErrNotFound) {
			return err
		}
		// Only the newest moment tells a file that was cleaned from one that is lost.
		if err := r.catchUpAndTidy(ctx); err != nil {
			return err
		}
		switch now, known := r.files.named(f.File.Name()); {
		case !known || now.goneAt != 0:
			return fault.Errorf(fault.ErrExpired, "%s has been cleaned away, since the lake no longer needs it; read again, at a later commit", r.reader.URL(f.Object()))
		case now.Segment != f.Segment: // it was uploaded anew
			return r.fetch(ctx, now.File, p, offset)
		}
		return fault.Corruptf("%s is missing; `tarn backup` of the writer's lake to this remote uploads it again", r.reader.URL(f.Object()))
	})
	if err != nil && ctx.Err() != nil {
		return errClosed
	}
	return err
}
