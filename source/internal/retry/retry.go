// Package retry paces the attempts to reach a server that is down.
package retry

import (
	"context"
	"time"
)

const (
	firstPause, longestPause = 50 * time.Millisecond, 5 * time.Second
	// PatienceOfOnce is for how long a source that should exit when it has caught up goes on trying.
	PatienceOfOnce = time.Minute
)

// Outage is a series of failures. Its zero value tries for ever, and in silence.
type Outage struct {
	Patience time.Duration     // 0 for no limit
	Notify   func(line string) // is told of each failure that differs from the one before

	since time.Time
	pause time.Duration
	said  string
}

// End says that the server has answered, so that the next failure begins another outage.
func (o *Outage) End() { *o = Outage{Patience: o.Patience, Notify: o.Notify} }

// Wait pauses after a failure, for longer each time, and returns nil if another attempt is due. It returns the failure
// once the outage has outlasted the patience.
func (o *Outage) Wait(ctx context.Context, failure error) error {
	if o.since.IsZero() {
		o.since, o.pause = time.Now(), firstPause
	}
	if o.Patience > 0 && time.Since(o.since) > o.Patience {
		return failure
	}
	if o.Notify != nil && failure.Error() != o.said && ctx.Err() == nil {
		o.said = failure.Error()
		o.Notify(o.said + "; trying again")
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(o.pause):
		o.pause = min(2*o.pause, longestPause)
		return nil
	}
}
