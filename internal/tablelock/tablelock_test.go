package tablelock_test

import (
	"context"
	"errors"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/tablelock"
)

// takenUntil is a lock that someone else has until a time. After that, trying it gives err.
type takenUntil struct {
	time time.Time
	err  error
}

func (l takenUntil) TryLock(manifest.TableID, string) (io.Closer, bool, error) {
	if time.Now().Before(l.time) {
		return nil, false, nil
	}
	return io.NopCloser(nil), l.err == nil, l.err
}

func TestAWaitEndsWithTheLockTheTimeoutTheContextOrAFailure(t *testing.T) {
	const s = time.Second
	for name, c := range map[string]struct {
		takenFor, timeout, waits time.Duration
		failure, want            error
	}{
		"free":      {},
		"taken":     {takenFor: s, want: tablelock.ErrBusy},
		"released":  {takenFor: s, timeout: tablelock.Forever, waits: s},
		"timed out": {takenFor: 2 * s, timeout: s, waits: s, want: tablelock.ErrBusy},
		"cancelled": {takenFor: 9 * s, timeout: tablelock.Forever, waits: 3 * s, want: context.DeadlineExceeded},
		"failed":    {timeout: tablelock.Forever, failure: io.ErrClosedPipe, want: io.ErrClosedPipe},
	} {
		synctest.Test(t, func(t *testing.T) { // on a simulated clock
			ctx, cancel := context.WithTimeout(t.Context(), 3*s)
			defer cancel()
			start := time.Now()
			_, err := tablelock.Acquire(ctx, takenUntil{start.Add(c.takenFor), c.failure}, 1, "fold", c.timeout)
			if waited := time.Since(start); !errors.Is(err, c.want) || waited != c.waits {
				t.Errorf("%s: got %v after %s, want %v after %s", name, err, waited, c.want, c.waits)
			}
		})
	}
}
