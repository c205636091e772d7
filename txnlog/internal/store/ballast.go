package store

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"github.com/tarnlake/tarn/internal/disk"
)

const (
	ballastName = "ballast"
	ballastUnit = 512 << 10
	// mostLogged bounds what Pebble has in its logs and not yet in its table files: it starts another memtable
	// only while it has less than two full ones.
	mostLogged = 3 * memTableSize
)

// ballast is a file that is given up when the disk fills, so that the timeline can still record a cleaning. After
// a crash Pebble has to turn its logs into a table file first, so the ballast grows with those.
type ballast struct {
	fs      disk.FS
	path    string
	logged  atomic.Int64 // the bytes written to logs since the store was opened
	dropped atomic.Bool  // since it was last made

	mu   sync.Mutex
	size int64 // at least, as far as is known
}

func (b *ballast) remove() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.size = 0
	b.dropped.Store(true)
	return b.fs.Remove(b.path)
}

// retry runs a step that is safe to repeat, and once more without the ballast if the disk is full.
func (b *ballast) retry(step func() error) error {
	err := step()
	if disk.IsFull(err) && b.remove() == nil {
		return step()
	}
	return err
}

// ensure gives the ballast its full size, or else all the room that there is.
func (b *ballast) ensure() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	want := ballastUnit + min(b.logged.Load(), mostLogged)/ballastUnit*ballastUnit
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
	if err != nil {
		return err
	}
	noise := make([]byte, want-b.size) // zeros take no room on a file system that compresses
	_, _ = rand.NewChaCha8([32]byte{byte(b.size / ballastUnit)}).Read(noise)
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
	if info, err := b.fs.Stat(b.path); err == nil && info.Size() > ballastUnit {
		_ = b.remove() // one that is too large only takes room
	}
}
