package write

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/tarnlake/tarn/internal/fault"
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
