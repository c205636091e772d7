package store

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"math"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tarnlake/tarn/internal/disk"
)

// CheckRoom refuses while the disk is so full that only what frees space should be written.
func (s *Store) CheckRoom() error { return s.headroom.ensure() }

// LowOnSpace reports whether the disk has no room for a second copy of the records. To rewrite them could then take the
// headroom and fail the store, under the very cleaning that would make room.
func (s *Store) LowOnSpace() bool { return s.spare() < leastHeadroom }

// RoomIsBack reports whether the store was opened low on space, and would compact itself again if it were reopened. It
// asks for more room than LowOnSpace does, since reopening takes some.
func (s *Store) RoomIsBack() bool { return s.mode == writingOnly && s.spare() >= 2*leastHeadroom }

// fullDiskGrace is how long after a write found no room the disk counts as full, whatever statfs reports: that knows of
// no quota.
const fullDiskGrace = 10 * time.Second

// spare returns the room that a second copy of the records would leave.
func (s *Store) spare() int64 {
	if time.Since(s.foundFull) < fullDiskGrace {
		return 0
	}
	room, err := s.fs.Room(s.dir)
	if err != nil {
		return math.MaxInt64
	}
	names, _ := s.fs.List(s.dir) // what cannot be measured counts for nothing
	for _, name := range names {
		if !strings.HasSuffix(name, ".sst") && !strings.HasSuffix(name, ".log") {
			continue
		}
		if info, err := s.fs.Stat(filepath.Join(s.dir, name)); err == nil {
			room -= info.Size()
		}
	}
	return room
}

// Compact rewrites a writable store without its deleted records, unless it is low on space or has more than the
// given bytes.
func (s *Store) Compact(ctx context.Context, most int64) {
	s.vfs.fail(s.db.Flush())
	if s.Writable() && !s.LowOnSpace() && s.db.Metrics().Total().TablesSize <= most {
		_ = s.db.Compact(ctx, []byte{0}, []byte{0xff}, false) // a failure of the disk shows in Failed
	}
}

const (
	headroomName = "ballast"
	// leastHeadroom is room for a recovery's own files and a cleaning's records.
	leastHeadroom = 512 << 10
	headroomStep  = 64 << 10
	// mostLogged bounds what Pebble has in its logs and not yet in its table files: it starts another memtable
	// only while it has less than two full ones.
	mostLogged = 3 * memTableSize
)

// headroom is a file that is shortened when the disk fills, so that the timeline can still record a cleaning. After
// a crash Pebble has to turn its logs into a table file first, so the headroom grows with those.
type headroom struct {
	fs      disk.FS
	path    string
	logged  atomic.Int64 // the bytes written to logs since the store was opened
	dropped atomic.Bool  // some of it, since it was last made whole

	mu   sync.Mutex
	size int64 // at least, as far as is known
}

// retry runs a step that is safe to repeat. While the disk is full it gives up a little of the headroom and tries
// again, so that other writers find no more room than before.
func (h *headroom) retry(step func() error) error {
	err := step()
	if !disk.IsFull(err) {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for disk.IsFull(err) && h.cut(headroomStep, 0) {
		h.dropped.Store(true)
		err = step()
	}
	return err
}

// cut takes up to some bytes off the headroom, but none of those to keep, and reports whether that freed any room.
func (h *headroom) cut(bytes, keep int64) bool {
	info, err := h.fs.Stat(h.path)
	if err != nil || info.Size() <= keep {
		return false
	}
	f, err := h.fs.OpenWrite(h.path)
	h.size = 0
	if err != nil {
		return disk.IsReadOnly(err) && h.fs.Remove(h.path) == nil // it is another user's
	}
	return errors.Join(f.Truncate(max(info.Size()-bytes, keep)), f.Close()) == nil
}

// ensure gives the headroom its full size, or else all the room that there is.
func (h *headroom) ensure() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	want := leastHeadroom + min(h.logged.Load(), mostLogged)/headroomStep*headroomStep
	if h.size >= want {
		return nil
	}
	h.dropped.Store(false)
	if info, err := h.fs.Stat(h.path); err == nil {
		h.size = info.Size()
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if h.size >= want {
		return nil
	}
	f, err := h.fs.OpenWrite(h.path)
	if disk.IsReadOnly(err) && h.fs.Remove(h.path) == nil { // it was another user's
		h.size = 0
		f, err = h.fs.OpenWrite(h.path)
	}
	if err != nil {
		return err
	}
	noise := make([]byte, want-h.size) // zeros take no room on a file system that compresses
	_, _ = rand.Read(noise)
	_, err = f.WriteAt(noise, h.size)
	if err = errors.Join(err, f.Close()); err == nil {
		h.size = want
	}
	return err
}

// reclaim takes back what is left of the room that the headroom gave up, before someone else fills it.
func (h *headroom) reclaim() {
	if h.dropped.Load() {
		_ = h.ensure() // it keeps what fits
	}
}

// shrink returns the headroom to its least size, once there are no logs.
func (h *headroom) shrink() {
	h.logged.Store(0)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.cut(math.MaxInt64, leastHeadroom)
}
