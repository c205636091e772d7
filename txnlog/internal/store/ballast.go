package store

import (
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"syscall"

	"github.com/tarnlake/tarn/internal/disk"
)

const (
	ballastName = "ballast"
	ballastSize = 512 << 10
)

// ballast is a file that is given up when the disk fills, so that the timeline can still record a cleaning.
type ballast struct {
	fs      disk.FS
	path    string
	present atomic.Bool // as far as is known
}

// dropFor gives up the ballast if err is a full disk, and reports whether that made room.
func (b *ballast) dropFor(err error) bool {
	if !errors.Is(err, syscall.ENOSPC) {
		return false
	}
	b.present.Store(false)
	return b.fs.Remove(b.path) == nil
}

// ensure makes the ballast if there is none.
func (b *ballast) ensure() error {
	if b.present.Load() {
		return nil
	}
	if info, err := b.fs.Stat(b.path); err != nil || info.Size() < ballastSize {
		if err := b.write(); err != nil {
			_ = b.fs.Remove(b.path) // the room is of more use to a cleaning
			return err
		}
	}
	b.present.Store(true)
	return nil
}

func (b *ballast) write() error {
	f, err := b.fs.Create(b.path)
	if err != nil {
		return err
	}
	noise := make([]byte, ballastSize) // zeros take no room on a file system that compresses
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	_, err = f.Write(noise)
	return errors.Join(err, f.Close())
}
