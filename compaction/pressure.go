package compaction

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tarnlake/tarn/compaction/internal/policy"
	"github.com/tarnlake/tarn/internal/manifest"
)

// pressure is how far maintenance is behind on a table. Its writers gauge it themselves, now and then, so it is
// right whichever process does the maintenance and however busy that is.
type pressure struct {
	delay, throttled atomic.Int64 // a time.Duration each: before the next commit, and in all so far

	mu sync.Mutex
	tracker
	behind map[string]float64 // the backlog of each partition that has one over 1
	next   time.Time          // of the next gauging
}

// Throttle is back-pressure: a writer calls it before each commit. It returns at once unless maintenance is
// running and behind on the table, and fails only if ctx ends.
func (s *Service) Throttle(ctx context.Context, id manifest.TableID) error {
	w := s.ward(id)
	p := &w.pressure
	if p.mu.TryLock() {
		if p.next.IsZero() { // a process that commits once is spared the survey
			p.next = time.Now().Add(gaugeEvery)
		} else if time.Now().After(p.next) {
			if t, err := s.log.Head(ctx, id); err == nil { // the commit itself will report the error
				s.gauge(ctx, w, t)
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

const gaugeEvery = 20 * time.Millisecond

// gauge sets the delay for a table's state. The caller holds the pressure's lock.
func (s *Service) gauge(ctx context.Context, w *ward, t *manifest.Table) {
	p := &w.pressure
	// A survey glances at every partition, so with many it is made less often.
	p.next = time.Now().Add(max(gaugeEvery, time.Duration(t.PartitionCount())*20*time.Microsecond))
	var delay time.Duration
	// Slowing writers would not help maintenance that is off, failing or absent to catch up.
	if t.Settings.AutoCompact && !compactionFails(t) {
		if delay = policy.Delay(p.backlog(t)); delay > 0 && !s.started.Load() && !w.isFolding(ctx) {
			delay = 0
		}
	}
	p.delay.Store(int64(delay))
}

func (p *pressure) backlog(t *manifest.Table) (worst float64) {
	if p.behind == nil {
		p.behind = map[string]float64{}
	}
	for partition, groups := range p.edited(t) {
		delete(p.behind, partition)
		for _, g := range groups {
			if backlog := policy.Backlog(t, policy.Weigh(t, g)); backlog > max(p.behind[partition], 1) {
				p.behind[partition] = backlog
			}
		}
	}
	for _, backlog := range p.behind {
		worst = max(worst, backlog)
	}
	return worst
}

func compactionFails(t *manifest.Table) bool {
	return failedIn(t, foldJob{}.Name()) || failedIn(t, mergeJob{}.Name())
}

// isFolding reports whether any process is running a fold of the table.
func (w *ward) isFolding(ctx context.Context) bool {
	release, err := w.folding.acquire(ctx, background)
	if err == nil {
		release()
	}
	return errors.Is(err, errBusy)
}
