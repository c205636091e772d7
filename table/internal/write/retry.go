package write

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/txnlog"
)

const (
	maxAttempts  = 100
	firstPause   = 200 * time.Microsecond
	longestPause = 100 * time.Millisecond
)

// Retry calls attempt until its transaction does not conflict with another commit. The pauses are random, so that two
// transactions do not keep retrying together.
func Retry[T any](ctx context.Context, attempt func() (T, error)) (none T, _ error) {
	for n, pause := 1, firstPause; ; n, pause = n+1, min(2*pause, longestPause) {
		result, err := attempt()
		if !errors.Is(err, fault.ErrRaced) {
			return result, err
		}
		if n == maxAttempts {
			return none, fault.Conflictf("gave up after %d attempts: %v", n, err)
		}
		select {
		case <-ctx.Done():
			return none, ctx.Err()
		case <-time.After(rand.N(pause)):
		}
	}
}

// RetryPinned is Retry for an attempt that reads a table's newest commit.
func RetryPinned(ctx context.Context, eng *engine.Engine, id manifest.TableID, attempt func(*txnlog.Pin) (Result, error)) (Result, error) {
	return Retry(ctx, func() (Result, error) {
		pin, err := eng.Log.Pin(ctx, id)
		if err != nil {
			return Result{}, err
		}
		defer pin.Release()
		return attempt(pin)
	})
}
