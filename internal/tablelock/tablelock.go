// Package tablelock waits for a table's named locks, which exclude other goroutines and other processes alike.
//
// It polls, because a blocking wait for a file lock cannot be cancelled. Waiters are served in no order.
package tablelock

import (
	"context"
	"errors"
	"io"
	"math"
	"time"

	"github.com/tarnlake/tarn/internal/manifest"
)

// ErrBusy says that someone else has the lock.
var ErrBusy = errors.New("the table's lock is taken")

// Forever is a timeout that never ends.
const Forever = time.Duration(math.MaxInt64)

// Locker is the part of txnlog.Log that takes locks. This package lies below txnlog, so it cannot name that type.
type Locker interface {
	TryLock(id manifest.TableID, name string) (lock io.Closer, ok bool, err error)
}

// Acquire takes a lock, which lasts until it is closed. It tries at least once, and returns ErrBusy if the lock
// is still taken after the timeout.
func Acquire(ctx context.Context, l Locker, id manifest.TableID, name string, timeout time.Duration) (io.Closer, error) {
	for start := time.Now(); ; {
		if lock, ok, err := l.TryLock(id, name); ok || err != nil {
			return lock, err
		}
		if time.Since(start) >= timeout {
			return nil, ErrBusy
		}
		select {
		case <-time.After(time.Millisecond):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
