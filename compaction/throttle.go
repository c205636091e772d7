package compaction

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tarnlake/tarn/compaction/internal/policy"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/tablelock"
)

// backPressure is how much a table's writers are slowed down because maintenance is behind. They measure it
// themselves, now and then, so it is right whichever process does the maintenance and however busy that is.
type backPressure struct {
	delay, throttled atomic.Int64 // a time.Duration each: before the next commit, and in all so far

	mu sync.Mutex
	editTracker
	behind    map[string]float64 // the backlog of each partition that has one over 1
	next      time.Time          // when to measure again
	compactor *tablelock.Holder  // the process that the delay gives time to, if one is at work
	warned    time.Time          // when the log last said why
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
				s.updateDelay(state, t)
				s.explainDelay(state, t)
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
func (s *Service) updateDelay(state *tableState, t *manifest.Table) {
	p := &state.pressure
	// Measuring looks at every partition, so with many it is done less often.
	p.next = time.Now().Add(max(measureEvery, time.Duration(t.PartitionCount())*20*time.Microsecond))
	var delay time.Duration
	// Slowing writers would not help maintenance that is off, failing, absent or stopped to catch up.
	if t.Settings.AutoCompact && !failedIn(t, foldJob{}.Name()) && !failedIn(t, mergeJob{}.Name()) {
		delay = policy.Delay(p.backlog(t))
	}
	p.compactor = nil
	if delay > 0 {
		p.compactor = state.compactor()
	}
	if p.compactor == nil && !s.started.Load() || p.compactor != nil && p.compactor.Stopped() {
		delay = 0
	}
	p.delay.Store(int64(delay))
}

// compactor returns the process that is folding the table, or else one that keeps folds from starting, or nil.
func (state *tableState) compactor() *tablelock.Holder {
	if h, ok := state.mergeLock.holder(); ok && h.Idle() > 0 {
		return &h
	}
	if h, ok := state.foldLock.holder(); ok {
		return &h
	}
	return nil
}

// noticeableDelay is the least delay that is worth a warning while compaction runs.
const noticeableDelay = 10 * time.Millisecond

// explainDelay tells the writers' log, at most once a minute, why they are slowed. The caller has locked the
// backPressure.
func (s *Service) explainDelay(state *tableState, t *manifest.Table) {
	p := &state.pressure
	delay, cause := time.Duration(p.delay.Load()), "they come faster than it can follow"
	switch {
	case time.Since(p.warned) < time.Minute:
		return
	case p.compactor != nil && p.compactor.Idle() > 0:
		cause = p.compactor.String() + " is compacting the table and does not run; resume it (fg, or kill -CONT) or end it"
	case delay < noticeableDelay:
		return
	}
	p.warned = time.Now()
	s.logger.Warn("compaction is behind the commits", "table", t.Name, "delay", delay, "cause", cause)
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
