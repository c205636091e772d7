package disktest

import (
	"archive/tar"
	"bytes"
	"io"
	"io/fs"
	"maps"
	"slices"
	"syscall"
	"time"
)

// node is a file or a folder. Copies of a file system share the bytes of files, so those are never changed in
// place, and are appended to only by the copy that made them.
type node struct {
	data, synced []byte
	writes       []write // since the last sync
	modified     time.Time

	names, syncedNames map[string]*node // nil for a file
	namings            []naming         // since the last sync

	handles int
	locked  bool
	removed bool
}

// write puts bytes at an offset, or with none ends the file there.
type write struct {
	offset int
	data   []byte
}

// naming gives some names their nodes, or nil, in one step.
type naming map[string]*node

func newFolder() *node { return &node{names: map[string]*node{}, syncedNames: map[string]*node{}} }

func (n *node) isFolder() bool { return n.names != nil }

func (w write) applyTo(data []byte) []byte {
	switch {
	case w.data == nil:
		return slices.Clip(data[:min(w.offset, len(data))])
	case w.offset == 0 && len(w.data) >= len(data):
		return slices.Clip(w.data)
	case w.offset >= len(data):
		return append(append(data, make([]byte, w.offset-len(data))...), w.data...)
	}
	return slices.Concat(data[:w.offset], w.data, data[min(len(data), w.offset+len(w.data)):])
}

func (c naming) applyTo(names map[string]*node) {
	for name, n := range c {
		names[name] = n
		if n == nil {
			delete(names, name)
		}
	}
}

func (n *node) write(w write) {
	n.data, n.writes, n.modified = w.applyTo(n.data), append(n.writes, w), time.Now()
}

func (n *node) name(c naming) {
	c.applyTo(n.names)
	n.namings = append(n.namings, c)
}

func (n *node) sync() {
	for _, w := range n.writes {
		n.synced = w.applyTo(n.synced)
	}
	n.syncedNames, n.writes, n.namings = maps.Clone(n.names), nil, nil
}

// blockSize is the unit in which files and folders take room.
const blockSize = 4096

func roomFor(size int) int64 { return int64(size+blockSize-1) / blockSize * blockSize }

func (n *node) room() int64 {
	if n.isFolder() {
		return blockSize
	}
	return roomFor(len(n.data))
}

// info describes the node. A tar header is the standard library's way to make an fs.FileInfo from plain values.
func (n *node) info(name string) fs.FileInfo {
	if n.isFolder() {
		return (&tar.Header{Name: name, Typeflag: tar.TypeDir, Mode: 0o777}).FileInfo()
	}
	return (&tar.Header{Name: name, Size: int64(len(n.data)), Mode: 0o666, ModTime: n.modified}).FileInfo()
}

// file is an open file, or a lock.
type file struct {
	fs              *FS
	node            *node
	path            string
	offset          int64 // of Write
	writable, locks bool
}

func (f *file) do(kind Kind, run func() error, failed func()) error {
	return f.fs.do(Op{kind, f.path}, func() error {
		if !f.fs.open[f] {
			return fs.ErrClosed
		}
		return run()
	}, failed)
}

func (f *file) ReadAt(p []byte, offset int64) (n int, err error) {
	err = f.do(Read, func() error {
		n = copy(p, f.node.data[min(int(offset), len(f.node.data)):])
		return nil
	}, nil)
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

func (f *file) Write(p []byte) (int, error) {
	n, err := f.WriteAt(p, f.offset)
	f.offset += int64(n)
	return n, err
}

func (f *file) WriteAt(p []byte, offset int64) (n int, err error) {
	err = f.do(Write, func() error {
		if !f.writable {
			return syscall.EBADF
		} else if n = f.put(p, offset); n < len(p) {
			return syscall.ENOSPC
		}
		return nil
	}, func() { n = f.put(p[:len(p)/2], offset) })
	return n, err
}

// put writes as much as there is room for.
func (f *file) put(p []byte, offset int64) int {
	d, before := f.fs, f.node.room()
	free := min(d.capacity-d.used, roomFor(int(offset)+len(p))) / blockSize * blockSize
	if p = p[:max(0, min(int64(len(p)), before+free-offset))]; len(p) > 0 {
		f.node.write(write{int(offset), bytes.Clone(p)})
		d.used += f.node.room() - before
	}
	return len(p)
}

func (f *file) Truncate(size int64) error {
	return f.do(Write, func() error {
		before := f.node.room()
		f.node.write(write{offset: int(size)})
		f.fs.used += f.node.room() - before
		return nil
	}, nil)
}

func (f *file) Sync() error {
	return f.do(Sync, func() error {
		f.node.sync()
		return nil
	}, func() { f.node.writes = nil })
}

func (f *file) Stat() (found fs.FileInfo, err error) {
	err = f.do(Stat, func() error {
		found = f.node.info(f.path)
		return nil
	}, nil)
	return found, err
}

func (f *file) Close() error {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	if !f.fs.open[f] {
		return &fs.PathError{Op: "close", Path: f.path, Err: fs.ErrClosed}
	}
	delete(f.fs.open, f)
	f.node.locked = f.node.locked && !f.locks
	f.node.handles--
	f.fs.release(f.node)
	return nil
}
