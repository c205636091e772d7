package tablelock_test

import (
	"context"
	"errors"
	"io"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tarnlake/tarn/internal/disk/disktest"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/tablelock"
)

// takenUntil is a lock that someone else has until a time. After that, trying it gives err. Its holder does not run
// between stops and resumes.
type takenUntil struct {
	time, stops, resumes time.Time
	pid                  int
	err                  error
}

func (l takenUntil) TryLock(manifest.TableID, string) (io.Closer, bool, error) {
	if time.Now().Before(l.time) {
		return nil, false, nil
	}
	return io.NopCloser(nil), l.err == nil, l.err
}

func (l takenUntil) LockHolder(manifest.TableID, string) (tablelock.Holder, bool) {
	now := time.Now()
	if now.After(l.stops) && now.Before(l.resumes) {
		return tablelock.Holder{PID: l.pid, Seen: l.stops}, true
	}
	return tablelock.Holder{PID: l.pid, Seen: now}, true
}

func TestAWaitEndsWithTheLockTheTimeoutTheContextAFailureOrAStoppedHolder(t *testing.T) {
	const s, long = time.Second, tablelock.WhileRunning
	for name, c := range map[string]struct {
		takenFor, stops, resumes, timeout, waits time.Duration
		failure, want                            error
	}{
		"free":                    {},
		"taken":                   {takenFor: s, want: tablelock.ErrBusy},
		"released by a slow one":  {takenFor: 20 * s, timeout: long, waits: 20 * s},
		"timed out":               {takenFor: 2 * s, timeout: s, waits: s, want: tablelock.ErrBusy},
		"cancelled":               {takenFor: 90 * s, timeout: long, waits: 30 * s, want: context.DeadlineExceeded},
		"failed":                  {timeout: long, failure: io.ErrClosedPipe, want: io.ErrClosedPipe},
		"stopped":                 {takenFor: 90 * s, stops: s, resumes: 90 * s, timeout: long, waits: 11*s + s/2, want: tablelock.ErrStopped},
		"stopped long before":     {takenFor: 90 * s, stops: -60 * s, resumes: 90 * s, waits: s / 2, want: tablelock.ErrStopped},
		"stopped for a while":     {takenFor: 20 * s, stops: s, resumes: 9 * s, timeout: long, waits: 20 * s},
		"resumed with the waiter": {takenFor: 2 * s, stops: -60 * s, resumes: s / 5, timeout: long, waits: 2 * s},
	} {
		synctest.Test(t, func(t *testing.T) { // on a simulated clock
			ctx, cancel := context.WithTimeout(t.Context(), 30*s)
			defer cancel()
			start := time.Now()
			lock := takenUntil{start.Add(c.takenFor), start.Add(c.stops), start.Add(c.resumes), 7, c.failure}
			_, err := tablelock.Acquire(ctx, lock, 1, tablelock.Fold, c.timeout)
			if waited := time.Since(start); !errors.Is(err, c.want) || waited != c.waits {
				t.Errorf("%s: got %v after %s, want %v after %s", name, err, waited, c.want, c.waits)
			}
		})
	}
}

// The first release writes nothing into a lock's file, however hard it works.
func TestAHolderWithoutANameIsNotTakenForStoppedNorWaitedForWithoutEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		now := time.Now()
		lock := takenUntil{time: now.Add(time.Hour), stops: now.Add(-time.Minute), resumes: now.Add(time.Hour)}
		if h, held := tablelock.HeldBy(lock, 1, tablelock.Fold); !held || h.Idle() != 0 || h.Stopped() {
			t.Errorf("the holder %+v has been idle for %s", h, h.Idle())
		}
		for timeout, want := range map[time.Duration]error{0: tablelock.ErrBusy, tablelock.WhileRunning: tablelock.ErrStopped} {
			if _, err := tablelock.Acquire(t.Context(), lock, 1, tablelock.Fold, timeout); !errors.Is(err, want) {
				t.Errorf("with a timeout of %s: got %v, want %v", timeout, err, want)
			}
		}
	})
}

func TestAHolderIsNamedAndSeenToRunForAsLongAsItHasTheLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs := disktest.New()
		lock := tablelock.Announce(fs, "/lock", io.NopCloser(nil))
		time.Sleep(time.Minute)
		if h, ok := tablelock.ReadHolder(fs, "/lock"); !ok || h.PID != os.Getpid() || h.Program == "" || h.Idle() != 0 {
			t.Errorf("the holder is %+v", h)
		}
		if err := lock.Close(); err != nil || len(fs.Unclosed()) > 0 {
			t.Errorf("closing gives %v, and leaves %v open", err, fs.Unclosed())
		}
	})
}
