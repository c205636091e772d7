package disktest

import (
	"maps"
	"math/rand/v2"
	"slices"
)

// sectorSize is the unit in which a write is torn.
const sectorSize = 512

// AfterKill returns the file system as a new process would find it, had all others been killed now: nothing is
// lost, and what was not synced still is not. The original carries on, and neither affects the other.
func (d *FS) AfterKill() *FS {
	d.mu.Lock()
	defer d.mu.Unlock()
	return withRoot(copies{}.of(d.root))
}

// AfterPowerCut is AfterKill for a machine that loses power. Of what was not synced, a random part is lost or
// torn; with a nil r, all of it is lost.
func (d *FS) AfterPowerCut(r *rand.Rand) *FS {
	d.mu.Lock()
	defer d.mu.Unlock()
	return withRoot(d.root.survivor(r))
}

func withRoot(root *node) *FS {
	d := New()
	d.root, d.used = root, root.totalRoom()
	return d
}

func (n *node) totalRoom() int64 {
	room := n.room()
	for _, child := range n.names {
		room += child.totalRoom()
	}
	return room
}

// copies maps nodes to their copies, so that one with several names is copied once.
type copies map[*node]*node

func (c copies) of(n *node) *node {
	if n == nil || c[n] != nil {
		return c[n]
	}
	c[n] = &node{
		data: slices.Clip(n.data), synced: slices.Clip(n.synced), writes: slices.Clone(n.writes),
		names: c.ofAll(n.names), syncedNames: c.ofAll(n.syncedNames),
	}
	for _, change := range n.namings {
		c[n].namings = append(c[n].namings, c.ofAll(change))
	}
	return c[n]
}

func (c copies) ofAll(names map[string]*node) map[string]*node {
	copied := maps.Clone(names)
	for name, n := range names {
		copied[name] = c.of(n)
	}
	return copied
}

func (n *node) survivor(r *rand.Rand) *node {
	if !n.isFolder() {
		data := slices.Clip(n.survivingData(r))
		return &node{data: data, synced: data}
	}
	names, survives := maps.Clone(n.syncedNames), fate(r, len(n.namings))
	for i, change := range n.namings {
		if survives(i) {
			change.applyTo(names)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		names[name] = names[name].survivor(r)
	}
	return &node{names: names, syncedNames: maps.Clone(names)}
}

func (n *node) survivingData(r *rand.Rand) []byte {
	data := slices.Clip(n.synced)
	if r == nil {
		return data
	}
	var pieces []write
	for _, w := range n.writes {
		for w.offset%sectorSize+len(w.data) > sectorSize {
			size := sectorSize - w.offset%sectorSize
			pieces, w = append(pieces, write{w.offset, w.data[:size]}), write{w.offset + size, w.data[size:]}
		}
		pieces = append(pieces, w)
	}
	survives := fate(r, len(pieces))
	for i, w := range pieces {
		if survives(i) {
			data = w.applyTo(data)
		}
	}
	if len(pieces) > 0 && len(data) < len(n.data) && r.IntN(3) == 0 { // the size was saved, and the bytes were not
		data = append(data, make([]byte, len(n.data)-len(data))...)
	}
	return data
}

// fate decides which of n changes survive: none, all, those up to some point, or any.
func fate(r *rand.Rand, n int) (survives func(i int) bool) {
	var first int
	if r != nil && n > 0 {
		first = []int{0, n, r.IntN(n + 1), -1}[r.IntN(4)]
	}
	return func(i int) bool { return i < first || first < 0 && r.IntN(2) == 0 }
}
