package write

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/tarnlake/tarn/internal/fault"
)

// lost is the conflict of a transaction with another commit. Unlike a claim, it may be gone at the next attempt.
type lost struct{ error }

func (e lost) Unwrap() error { return e.error }

func lostf(format string, args ...any) error { return lost{fault.Conflictf(format, args...)} }

const (
	attempts     = 100
	firstPause   = 200 * time.Microsecond
	longestPause = 100 * time.Millisecond
)

// Retry calls attempt until its transaction does not lose to another commit. The pauses are random, so that
// rivals fall out of step.
func Retry(ctx context.Context, attempt func() (Result, error)) (Result, error) {
	for n, pause := 1, firstPause; ; n, pause = n+1, min(2*pause, longestPause) {
		result, err := attempt()
		if _, again := errors.AsType[lost](err); !again {
			return result, err
		}
		if n == attempts {
			return Result{}, fault.Conflictf("gave up after %d attempts: %v", n, err)
		}
		select {
		case <-ctx.Done():
			return Result{}, ctx.Err()
		case <-time.After(rand.N(pause)):
		}
	}
}
