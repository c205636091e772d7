package disktest

import (
	"io/fs"
	"maps"
	"slices"
	"time"
)

// node is a file or a folder. Copies of a file system share the bytes of files, so those are never changed in
// place, and are appended to only by the copy that made them.
type node struct {
	data, synced []byte
	writes       []write // since the last sync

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
		if names[name] = n; n == nil {
			delete(names, name)
		}
	}
}

func (n *node) write(w write) { n.data, n.writes = w.applyTo(n.data), append(n.writes, w) }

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

// info implements fs.FileInfo.
type info struct {
	name   string
	size   int
	folder bool
}

func (i info) Name() string       { return i.name }
func (i info) Size() int64        { return int64(i.size) }
func (i info) IsDir() bool        { return i.folder }
func (i info) ModTime() time.Time { return time.Time{} }
func (i info) Sys() any           { return nil }

func (i info) Mode() fs.FileMode {
	if i.folder {
		return fs.ModeDir | 0o777
	}
	return 0o666
}
