// Package tablelock waits for a table's named locks, which exclude other goroutines and other processes alike.
//
// It polls, because a blocking wait for a file lock cannot be cancelled. Waiters are served in no order.
//
// A process that is stopped keeps its locks. So whoever has a lock writes its name into the lock's file again and
// again, and a waiter gives up when that has ceased, however long it would wait for a process that is working.
package tablelock

import (
	"context"
	"errors"
	"io"
	"math"
	"time"

	"github.com/tarnlake/tarn/internal/manifest"
)

// The names of a table's locks. Other versions of tarn take the same locks, so these must never change.
const (
	Fold    = "fold"
	Merge   = "merge"
	Publish = "publish"
	Refresh = "refresh"
)

// Ship returns the name of the lock on shipping to a remote. It is taken on the table 0, which stands for the lake.
func Ship(url string) string { return "ship " + url }

var (
	// ErrBusy says that someone else has the lock.
	ErrBusy = errors.New("the table's lock is taken")
	// ErrStopped says that the process which has the lock does not run.
	ErrStopped = errors.New("seems to be stopped")
)

// WhileRunning is a timeout that lasts for as long as the lock's holder runs.
const WhileRunning = time.Duration(math.MaxInt64)

// Locker is the part of txnlog.Log that takes locks. This package lies below txnlog, so it cannot name that type.
type Locker interface {
	TryLock(id manifest.TableID, name string) (lock io.Closer, ok bool, err error)
	LockHolder(id manifest.TableID, name string) (Holder, bool)
}

// A holder that seems stopped is watched for so many pauses, since the waiter may have been stopped along with it, or
// the clock may have been set.
const (
	doubtPauses = 10
	doubtPause  = renewEvery / 4
)

// Acquire takes a lock, which lasts until it is closed. It tries at least once, and returns ErrBusy if the lock
// is still taken after the timeout. Whatever the timeout, it returns ErrStopped if the holder is stopped.
// A holder without a name cannot show that it runs, so WhileRunning gives up on it as if it were stopped.
func Acquire(ctx context.Context, l Locker, id manifest.TableID, name string, timeout time.Duration) (io.Closer, error) {
	for start, doubts := time.Now(), 0; ; {
		if lock, ok, err := l.TryLock(id, name); ok || err != nil {
			return lock, err
		}
		pause := time.Millisecond
		var stopped error
		if h, ok := l.LockHolder(id, name); ok {
			stopped = h.whyNotWait(name, timeout)
		}
		switch {
		case stopped != nil && doubts == doubtPauses:
			return nil, stopped
		case stopped != nil:
			doubts, pause = doubts+1, doubtPause
		case time.Since(start) >= timeout:
			return nil, ErrBusy
		default:
			doubts = 0
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// HeldBy returns the process that has a lock, if one does.
func HeldBy(l Locker, id manifest.TableID, name string) (Holder, bool) {
	h, ok := l.LockHolder(id, name)
	if !ok {
		return h, false
	}
	lock, free, err := l.TryLock(id, name) // the file may be one that a dead process left
	if free {
		lock.Close()
	}
	return h, !free && err == nil
}
