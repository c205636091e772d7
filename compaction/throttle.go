package compaction

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tarnlake/tarn/compaction/internal/policy"
	"github.com/tarnlake/tarn/internal/manifest"
)

// backPressure is how much a table's writers are slowed down because maintenance is behind. They measure it
// themselves, now and then, so it is right whichever process does the maintenance and however busy that is.
type backPressure struct {
	delay, throttled atomic.Int64 // a time.Duration each: before the next commit, and in all so far

	mu sync.Mutex
	editTracker
	behind map[string]float64 // the backlog of each partition that has one over 1
	next   time.Time          // when to measure again
}

// Throttle is back-pressure: a writer calls it before each commit. It returns at once unless maintenance is
// running and behind on the table, and fails only if ctx ends.
func (s *Service) Throttle(ctx context.Context, id manifest.TableID) error {
	state := s.stateOf(id)
	p := &state.pressure
	if p.mu.TryLock() {
		if p.next.IsZero() { // a process that commits only once need not measure
			p.next = time.Now().Add(measureEvery)
		} else if time.Now().After(p.next) {
			if t, err := s.log.Head(ctx, id); err == nil { // the commit itself will report the error
				s.updateDelay(ctx, state, t)
			}
		}
		p.mu.Unlock()
	}
	delay := p.delay.Load()
	if delay == 0 {
		return nil
	}
	p.throttled.Add(delay)
	return sleep(ctx, time.Duration(delay))
}

const measureEvery = 20 * time.Millisecond

// updateDelay sets the delay for a table's state. The caller has locked the backPressure.
func (s *Service) updateDelay(ctx context.Context, state *tableState, t *manifest.Table) {
	p := &state.pressure
	// Measuring looks at every partition, so with many it is done less often.
	p.next = time.Now().Add(max(measureEvery, time.Duration(t.PartitionCount())*20*time.Microsecond))
	var delay time.Duration
	// Slowing writers would not help maintenance that is off, failing or absent to catch up.
	if t.Settings.AutoCompact && !failedIn(t, foldJob{}.Name()) && !failedIn(t, mergeJob{}.Name()) {
		delay = policy.Delay(p.backlog(t))
	}
	if delay > 0 && !s.started.Load() {
		if folding, _ := state.foldLock.taken(ctx); !folding { // a lock that cannot be tried is no sign of a fold
			delay = 0
		}
	}
	p.delay.Store(int64(delay))
}

func (p *backPressure) backlog(t *manifest.Table) (worst float64) {
	if p.behind == nil {
		p.behind = map[string]float64{}
	}
	for partition, fileGroups := range p.edited(t) {
		delete(p.behind, partition)
		for _, g := range fileGroups {
			if backlog := policy.Backlog(t, g); backlog > max(p.behind[partition], 1) {
				p.behind[partition] = backlog
			}
		}
	}
	for _, backlog := range p.behind {
		worst = max(worst, backlog)
	}
	return worst
}
