package compaction

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
)

// lane runs one job in the background, for one table at a time. With a lane for each job, a long fold holds up
// neither merging nor cleaning.
type lane struct {
	service *Service
	job     Job
	wake    chan struct{}

	mu     sync.Mutex
	visits map[manifest.TableID]*visit
}

// visit is when a lane next turns to a table.
type visit struct {
	at        time.Time // zero if only an edit calls for it
	notBefore time.Time
	failures  int
}

func newLane(s *Service, job Job) *lane {
	return &lane{service: s, job: job, wake: make(chan struct{}, 1), visits: map[manifest.TableID]*visit{}}
}

func (l *lane) notify(edited []manifest.TableID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	for _, id := range edited {
		if l.visits[id] == nil {
			l.visits[id] = &visit{}
		}
		l.visits[id].askFor(now)
	}
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

func (v *visit) askFor(at time.Time) {
	if v.at.IsZero() || !at.IsZero() && at.Before(v.at) {
		v.at = at
	}
}

func (l *lane) serve() {
	ctx := l.service.ctx
	timer := time.NewTimer(0)
	defer timer.Stop()
	for ctx.Err() == nil {
		id, wait := l.take()
		if wait <= 0 {
			l.run(ctx, id)
			continue
		}
		timer.Reset(wait)
		select {
		case <-timer.C:
		case <-l.wake:
		case <-ctx.Done():
		}
	}
}

// take returns the table that has waited longest, or how long it is until one is due.
func (l *lane) take() (id manifest.TableID, wait time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now, wait := time.Now(), time.Hour
	for candidate, v := range l.visits {
		if until := max(v.at.Sub(now), v.notBefore.Sub(now)); !v.at.IsZero() && until < wait {
			id, wait = candidate, until
		}
	}
	if wait <= 0 {
		l.visits[id].at = time.Time{}
	}
	return id, wait
}

func (l *lane) run(ctx context.Context, id manifest.TableID) {
	var again time.Time
	var rest time.Duration
	t, err := l.service.log.Head(ctx, id)
	dropped := errors.Is(err, fault.ErrNotFound)
	if err == nil {
		// Finding the partitions that changed takes a glance at each, so a table of many is visited less often.
		rest = time.Duration(t.PartitionCount()) * 2 * time.Microsecond
		again, err = l.job.Run(ctx, t)
		l.service.record(ctx, t, l.job.Name(), err)
		if p, ok := l.job.(pacer); ok {
			rest = max(rest, p.Rest(id))
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	v, now := l.visits[id], time.Now()
	switch {
	case dropped:
		delete(l.visits, id)
		l.service.wards.Delete(id)
	case errors.Is(err, errBusy):
		v.askFor(again)
		v.notBefore = now.Add(rest)
	case err != nil:
		v.at, v.notBefore = now, now.Add(backOff(v.failures))
		v.failures++
	default:
		v.askFor(again)
		v.notBefore, v.failures = now.Add(rest), 0
	}
}

// backOff is the pause after a failure that follows so many others.
func backOff(failures int) time.Duration {
	return min(50*time.Millisecond<<min(failures, 10), 30*time.Second)
}

// record keeps a job's failure in the timeline, for any process to see, until the same job succeeds.
func (s *Service) record(ctx context.Context, t *manifest.Table, job string, err error) {
	if ctx.Err() != nil || errors.Is(err, errBusy) {
		return
	}
	recorded, message := "", ""
	if t.Failure != nil {
		recorded = t.Failure.Message
	}
	if err != nil {
		message = job + ": " + err.Error()
		s.logger.Warn("maintenance failed", "table", t.Name, "job", job, "error", err)
	} else if !failedIn(t, job) {
		return
	}
	if message == recorded {
		return
	}
	if err := s.log.SetFailure(ctx, t.ID, message); err != nil && !errors.Is(err, fault.ErrNotFound) {
		s.warn("cannot record the outcome of maintenance", err)
	}
}

func failedIn(t *manifest.Table, job string) bool {
	return t.Failure != nil && strings.HasPrefix(t.Failure.Message, job+": ")
}
