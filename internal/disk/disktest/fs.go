package disktest

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/tarnlake/tarn/internal/disk"
)

// FS implements disk.FS. It is safe for concurrent use.
type FS struct {
	interceptor atomic.Pointer[func(Op) error]

	mu             sync.Mutex
	root           *node
	used, capacity int64
	open           map[*file]bool
}

// New returns a file system that has only its root.
func New() *FS { return &FS{root: newFolder(), capacity: math.MaxInt64, open: map[*file]bool{}} }

// SetRoom leaves so many bytes free, or with a negative number any amount. What needs more is syscall.ENOSPC.
func (d *FS) SetRoom(free int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.capacity = d.used + free
	if free < 0 {
		d.capacity = math.MaxInt64
	}
}

// Unclosed returns the paths of the files and locks that are open.
func (d *FS) Unclosed() (paths []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for f := range d.open {
		paths = append(paths, f.path)
	}
	slices.Sort(paths)
	return paths
}

// Files returns the path of every file, sorted.
func (d *FS) Files() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.root.appendFiles(nil, "/")
}

func (n *node) appendFiles(paths []string, path string) []string {
	if !n.isFolder() {
		return append(paths, path)
	}
	for _, name := range slices.Sorted(maps.Keys(n.names)) {
		paths = n.names[name].appendFiles(paths, filepath.Join(path, name))
	}
	return paths
}

func (d *FS) find(path string) (*node, error) {
	n := d.root
	for name := range strings.FieldsFuncSeq(filepath.Clean(path), func(r rune) bool { return r == '/' }) {
		if !n.isFolder() {
			return nil, syscall.ENOTDIR
		}
		if n = n.names[name]; n == nil {
			return nil, syscall.ENOENT
		}
	}
	return n, nil
}

// inFolder runs an operation on a folder.
func (d *FS) inFolder(op Op, path string, run func(folder *node) error) error {
	return d.do(op, func() error {
		folder, err := d.find(path)
		if err != nil {
			return err
		} else if !folder.isFolder() {
			return syscall.ENOTDIR
		}
		return run(folder)
	}, nil)
}

// onName runs an operation on a name in a folder, which has the node n, or nil.
func (d *FS) onName(kind Kind, path string, run func(folder *node, name string, n *node) error) error {
	return d.inFolder(Op{kind, path}, filepath.Dir(filepath.Clean(path)), func(folder *node) error {
		name := filepath.Base(path)
		if name == "/" {
			return run(folder, name, folder)
		}
		return run(folder, name, folder.names[name])
	})
}

func (d *FS) openFile(kind Kind, path string, prepare func(*file)) (*file, error) {
	f := &file{fs: d, path: path, writable: kind == Create}
	return f, d.onName(kind, path, func(folder *node, name string, n *node) error {
		switch {
		case n == nil && kind == Open:
			return syscall.ENOENT
		case n == nil:
			n = &node{modified: time.Now()}
			folder.name(naming{name: n})
		case n.isFolder():
			return syscall.EISDIR
		}
		f.node = n
		if prepare != nil {
			prepare(f)
		}
		n.handles++
		d.open[f] = true
		return nil
	})
}

func orNil(f *file, err error) (disk.File, error) {
	if err != nil {
		return nil, err
	}
	return f, nil
}

// Create implements disk.FS.
func (d *FS) Create(path string) (disk.File, error) {
	return orNil(d.openFile(Create, path, func(f *file) {
		d.used -= f.node.room()
		f.node.write(write{})
	}))
}

// Open implements disk.FS.
func (d *FS) Open(path string) (disk.File, error) { return orNil(d.openFile(Open, path, nil)) }

// OpenWrite implements disk.FS.
func (d *FS) OpenWrite(path string) (disk.File, error) { return orNil(d.openFile(Create, path, nil)) }

// TryLock implements disk.FS.
func (d *FS) TryLock(path string) (io.Closer, bool, error) {
	f, err := d.openFile(Lock, path, func(f *file) {
		f.locks, f.node.locked = !f.node.locked, true
	})
	if err != nil {
		return nil, false, err
	} else if !f.locks {
		return nil, false, f.Close()
	}
	return f, true, nil
}

// release frees the room of a node that has neither a name nor a handle.
func (d *FS) release(n *node) {
	if n.removed && n.handles == 0 {
		d.used -= n.room()
	}
}

// Remove implements disk.FS.
func (d *FS) Remove(path string) error {
	return d.onName(Remove, path, func(folder *node, name string, n *node) error {
		if n == nil {
			return syscall.ENOENT
		} else if len(n.names) > 0 {
			return syscall.ENOTEMPTY
		}
		folder.name(naming{name: nil})
		n.removed = true
		d.release(n)
		return nil
	})
}

// Rename implements disk.FS. Between two folders, a power cut may keep or lose either half.
func (d *FS) Rename(from, to string) error {
	return d.onName(Rename, from, func(folder *node, name string, n *node) error {
		target, err := d.find(filepath.Dir(to))
		if err != nil {
			return err
		} else if n == nil || !target.isFolder() {
			return syscall.ENOENT
		}
		if old := target.names[filepath.Base(to)]; old != nil && old != n {
			old.removed = true
			d.release(old)
		}
		if target == folder {
			folder.name(naming{name: nil, filepath.Base(to): n})
		} else {
			folder.name(naming{name: nil})
			target.name(naming{filepath.Base(to): n})
		}
		return nil
	})
}

// Mkdir implements disk.FS.
func (d *FS) Mkdir(path string) error {
	return d.onName(Mkdir, path, func(folder *node, name string, n *node) error {
		if n != nil {
			return syscall.EEXIST
		} else if d.capacity-d.used < blockSize {
			return syscall.ENOSPC
		}
		d.used += blockSize
		folder.name(naming{name: newFolder()})
		return nil
	})
}

// SyncDir implements disk.FS.
func (d *FS) SyncDir(path string) error {
	return d.inFolder(Op{SyncDir, path}, path, func(folder *node) error {
		folder.sync()
		return nil
	})
}

// List implements disk.FS.
func (d *FS) List(path string) (names []string, err error) {
	err = d.inFolder(Op{List, path}, path, func(folder *node) error {
		names = slices.Sorted(maps.Keys(folder.names))
		return nil
	})
	return names, err
}

// Stat implements disk.FS.
func (d *FS) Stat(path string) (found fs.FileInfo, err error) {
	err = d.onName(Stat, path, func(_ *node, name string, n *node) error {
		if n == nil {
			return syscall.ENOENT
		}
		found = n.info(name)
		return nil
	})
	return found, err
}

// Room implements disk.FS.
func (d *FS) Room(path string) (room int64, err error) {
	err = d.do(Op{Stat, path}, func() error {
		room = d.capacity - d.used
		return nil
	}, nil)
	return room, err
}

// Kind is a method of disk.FS or disk.File.
type Kind string

// The kinds of operation. Closing is none: it never fails.
const (
	Create  Kind = "create" // also opening for writing
	Open    Kind = "open"
	Remove  Kind = "remove"
	Rename  Kind = "rename"
	Mkdir   Kind = "mkdir"
	SyncDir Kind = "sync folder"
	List    Kind = "list"
	Stat    Kind = "stat"
	Lock    Kind = "lock"
	Read    Kind = "read"
	Write   Kind = "write"
	Sync    Kind = "sync"
)

// Op is an operation that is about to run.
type Op struct {
	Kind Kind
	Path string
}

func (o Op) String() string { return string(o.Kind) + " " + o.Path }

// Changes reports whether the operation can change what is found after a crash.
func (o Op) Changes() bool {
	return o.Kind != Open && o.Kind != List && o.Kind != Stat && o.Kind != Read
}

// ErrSkip is an interceptor's way to make an operation do nothing and report success. It is for syncs.
var ErrSkip = errors.New("skip the operation")

// Intercept has f called before every operation, from the goroutine that makes it. If f gives an error, the
// operation fails with it; a write then takes half of its bytes. A nil f ends the interception.
func (d *FS) Intercept(f func(Op) error) { d.interceptor.Store(&f) }

// do runs an operation with the file system locked, or else failed, if there is one.
func (d *FS) do(op Op, run func() error, failed func()) (err error) {
	if f := d.interceptor.Load(); f != nil && *f != nil {
		err = (*f)(op)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case errors.Is(err, ErrSkip):
		return nil
	case err == nil:
		err = run()
	case failed != nil:
		failed()
	}
	if err != nil {
		return &fs.PathError{Op: string(op.Kind), Path: op.Path, Err: err}
	}
	return nil
}
