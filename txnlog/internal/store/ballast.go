package store

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"math"
	"sync"
	"sync/atomic"

	"github.com/tarnlake/tarn/internal/disk"
)

const (
	ballastName = "ballast"
	// leastBallast is room for a recovery's own files and a cleaning's records.
	leastBallast = 512 << 10
	ballastStep  = 64 << 10
	// mostLogged bounds what Pebble has in its logs and not yet in its table files: it starts another memtable
	// only while it has less than two full ones.
	mostLogged = 3 * memTableSize
)

// ballast is a file that is shortened when the disk fills, so that the timeline can still record a cleaning. After
// a crash Pebble has to turn its logs into a table file first, so the ballast grows with those.
type ballast struct {
	fs      disk.FS
	path    string
	logged  atomic.Int64 // the bytes written to logs since the store was opened
	dropped atomic.Bool  // some of it, since it was last made whole

	mu   sync.Mutex
	size int64 // at least, as far as is known
}

// retry runs a step that is safe to repeat. While the disk is full it gives up a little of the ballast and tries
// again, so that other writers find no more room than before.
func (b *ballast) retry(step func() error) error {
	err := step()
	if !disk.IsFull(err) {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for disk.IsFull(err) && b.cut(ballastStep, 0) {
		b.dropped.Store(true)
		err = step()
	}
	return err
}

// cut takes up to some bytes off the ballast, but none of those to keep, and reports whether that freed any room.
func (b *ballast) cut(bytes, keep int64) bool {
	info, err := b.fs.Stat(b.path)
	if err != nil || info.Size() <= keep {
		return false
	}
	f, err := b.fs.OpenWrite(b.path)
	b.size = 0
	if err != nil {
		return disk.IsReadOnly(err) && b.fs.Remove(b.path) == nil // it is another user's
	}
	return errors.Join(f.Truncate(max(info.Size()-bytes, keep)), f.Close()) == nil
}

// ensure gives the ballast its full size, or else all the room that there is.
func (b *ballast) ensure() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	want := leastBallast + min(b.logged.Load(), mostLogged)/ballastStep*ballastStep
	if b.size >= want {
		return nil
	}
	b.dropped.Store(false)
	if info, err := b.fs.Stat(b.path); err == nil {
		b.size = info.Size()
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if b.size >= want {
		return nil
	}
	f, err := b.fs.OpenWrite(b.path)
	if disk.IsReadOnly(err) && b.fs.Remove(b.path) == nil { // it was another user's
		b.size = 0
		f, err = b.fs.OpenWrite(b.path)
	}
	if err != nil {
		return err
	}
	noise := make([]byte, want-b.size) // zeros take no room on a file system that compresses
	_, _ = rand.Read(noise)
	_, err = f.WriteAt(noise, b.size)
	if err = errors.Join(err, f.Close()); err == nil {
		b.size = want
	}
	return err
}

// reclaim takes back what is left of the room that the ballast gave up, before someone else fills it.
func (b *ballast) reclaim() {
	if b.dropped.Load() {
		_ = b.ensure() // it keeps what fits
	}
}

// shrink returns the ballast to its least size, once there are no logs.
func (b *ballast) shrink() {
	b.logged.Store(0)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.cut(math.MaxInt64, leastBallast)
}
