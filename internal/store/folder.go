package store

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/fault"
)

const (
	// uploads is the folder in which an object is written, before a rename gives it its name.
	uploads = ".uploads"
	// abandonedAfter is how long a file in uploads stays unchanged before its writer counts as dead.
	abandonedAfter = time.Hour
)

// Folder is a store that keeps each object as a file.
type Folder struct {
	fsys disk.FS
	root string
}

// NewFolder returns the store at a URL of the form file:///PATH. The first write makes the folder.
func NewFolder(fsys disk.FS, address string) (*Folder, error) {
	root, ok := strings.CutPrefix(address, "file://")
	root, err := url.PathUnescape(root)
	if !ok || err != nil || !filepath.IsAbs(root) || filepath.Clean(root) == "/" {
		return nil, fault.Invalidf("%s does not name a folder: write file:///PATH, with three slashes, and %%25 for a percent sign", address)
	}
	return &Folder{fsys, filepath.Clean(root)}, nil
}

// URL implements Store.
func (f *Folder) URL() string { return "file://" + strings.ReplaceAll(f.root, "%", "%25") }

// Within reports whether the store's path is that of a folder, or below it.
func (f *Folder) Within(dir string) bool {
	return strings.HasPrefix(f.root+"/", filepath.Clean(dir)+"/")
}

func (f *Folder) path(name string) string { return filepath.Join(f.root, path.Clean("/"+name)) }

// classed names the object in an error of the file system. A full disk, and a mount that does not answer, may pass.
func (f *Folder) classed(name string, err error) error {
	if err == nil {
		return nil
	}
	err = fmt.Errorf("%s/%s: %w", f.URL(), name, err)
	for _, passing := range []error{syscall.ENOSPC, syscall.EIO, syscall.ESTALE, syscall.ETIMEDOUT, syscall.ENOTCONN, syscall.EMFILE, syscall.ENFILE} {
		if errors.Is(err, passing) {
			return fault.Errorf(ErrUnavailable, "%w", err)
		}
	}
	return err
}

// Create implements Store.
func (f *Folder) Create(ctx context.Context, name string, data []byte) error {
	taken := false
	err := f.write(ctx, name, bytes.NewReader(data), int64(len(data)), func(from, to string) error {
		lock, err := f.lock(ctx)
		if err != nil {
			return err
		}
		defer lock.Close()
		if _, err = f.fsys.Stat(to); errors.Is(err, fs.ErrNotExist) {
			return f.fsys.Rename(from, to)
		}
		taken = err == nil
		return err
	})
	if err == nil && taken {
		return Taken(f, name)
	}
	return f.classed(name, err)
}

// lock keeps other calls of Create, of any process, from coming between the look for a name and the rename to it.
func (f *Folder) lock(ctx context.Context) (lock io.Closer, err error) {
	err = Retry(ctx, 10*time.Second, func() (err error) {
		var ok bool
		if lock, ok, err = f.fsys.TryLock(f.path(".lock")); err == nil && !ok {
			return fault.Errorf(ErrUnavailable, "another process holds %s", f.path(".lock"))
		}
		return err
	})
	return lock, err
}

// Put implements Store.
func (f *Folder) Put(ctx context.Context, name string, content io.ReaderAt, size int64) error {
	return f.classed(name, f.write(ctx, name, content, size, f.fsys.Rename))
}

// write makes a durable file in uploads, and lets rename move it to its place.
func (f *Folder) write(ctx context.Context, name string, content io.ReaderAt, size int64, rename func(from, to string) error) error {
	temp, target := f.path(uploads+"/"+rand.Text()), f.path(name)
	if err := errors.Join(ctx.Err(), disk.MkdirAll(f.fsys, filepath.Dir(temp)), disk.MkdirAll(f.fsys, filepath.Dir(target))); err != nil {
		return err
	}
	file, err := f.fsys.Create(temp)
	if err != nil {
		return err
	}
	defer f.fsys.Remove(temp) //nolint:errcheck // it is gone after a rename, and otherwise the next Delete tries again
	const step = 8 << 20
	for at := int64(0); at < size && err == nil; at += step {
		if err = ctx.Err(); err == nil {
			_, err = io.CopyN(file, io.NewSectionReader(content, at, step), min(step, size-at))
		}
	}
	if err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}
	if err := rename(temp, target); err != nil {
		return err
	}
	return f.fsys.SyncDir(filepath.Dir(target))
}

// Get implements Store.
func (f *Folder) Get(ctx context.Context, name string) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	data, err := disk.ReadFile(f.fsys, f.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, Missing(f, name)
	}
	return data, f.classed(name, err)
}

// ReadAt implements Store.
func (f *Folder) ReadAt(ctx context.Context, name string, p []byte, offset int64) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	file, err := f.fsys.Open(f.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return Missing(f, name)
	} else if err != nil {
		return f.classed(name, err)
	}
	defer file.Close()
	switch n, err := file.ReadAt(p, offset); {
	case n == len(p):
		return nil
	case errors.Is(err, io.EOF):
		return TooShort(f, name, offset+int64(len(p)))
	default:
		return f.classed(name, err)
	}
}

// List implements Store.
func (f *Folder) List(ctx context.Context, prefix, after string) ([]Object, error) {
	var objects []Object
	dir, _ := path.Split(prefix)
	err := f.walk(ctx, dir, prefix, after, func(o Object) {
		if o.Name > after {
			objects = append(objects, o)
		}
	})
	if err != nil {
		return nil, f.classed(prefix, err)
	}
	slices.SortFunc(objects, func(a, b Object) int { return strings.Compare(a.Name, b.Name) })
	return objects, nil
}

// walk visits the files below dir, which is empty or ends in a slash, whose names start with prefix. It may leave out
// those up to after: a shipper lists the last of a week's segments each second.
func (f *Folder) walk(ctx context.Context, dir, prefix, after string, visit func(Object)) error {
	names, err := f.fsys.List(f.path(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return ctx.Err()
	} else if err = errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	for _, name := range names {
		name = dir + name
		if name == uploads || name == ".lock" || !strings.HasPrefix(name, prefix) || name+"0" <= after { // "0" follows the slash
			continue
		}
		info, err := f.fsys.Stat(f.path(name))
		if err == nil && info.IsDir() {
			err = f.walk(ctx, name+"/", prefix, after, visit)
		} else if err == nil {
			visit(Object{name, info.Size(), info.ModTime()})
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // or it was deleted just now
			return err
		}
	}
	return nil
}

// Delete implements Store. It also removes what dead writers left half written.
func (f *Folder) Delete(ctx context.Context, names ...string) error {
	names = slices.Clone(names)
	err := f.walk(ctx, uploads+"/", "", "", func(o Object) {
		if time.Since(o.Modified) > abandonedAfter {
			names = append(names, o.Name)
		}
	})
	if err != nil {
		return f.classed(uploads, err)
	}
	dirs := map[string]bool{}
	for _, name := range names {
		if err := f.fsys.Remove(f.path(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return f.classed(name, err)
		}
		dirs[path.Dir(name)] = true
	}
	for dir := range dirs {
		if err := f.fsys.SyncDir(f.path(dir)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return f.classed(dir, err)
		}
	}
	return nil
}
