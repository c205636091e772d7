package compaction

import (
	"cmp"
	"context"
	"errors"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/btree"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/tablelock"
)

// jobRunner runs one job in the background, for one table at a time. Each job has its own, so a long fold delays
// neither merging nor cleaning.
type jobRunner struct {
	service *Service
	job     Job
	wake    chan struct{}

	mu     sync.Mutex
	tables map[manifest.TableID]*nextRun
	queue  *btree.BTreeG[*nextRun] // those that do not wait for an edit, by when they are due
}

func newJobRunner(s *Service, job Job) *jobRunner {
	sooner := func(a, b *nextRun) bool { return cmp.Or(a.due().Compare(b.due()), cmp.Compare(a.table, b.table)) < 0 }
	return &jobRunner{
		service: s, job: job, wake: make(chan struct{}, 1), tables: map[manifest.TableID]*nextRun{},
		queue: btree.NewBTreeGOptions(sooner, btree.Options{NoLocks: true}),
	}
}

// nextRun is when a job next runs for a table. Its times do not change while it is in the queue.
type nextRun struct {
	table     manifest.TableID
	at        time.Time // zero if it waits for an edit
	notBefore time.Time
	failures  int
}

func (next *nextRun) due() time.Time { return later(next.at, next.notBefore) }

func (r *jobRunner) notify(edited []manifest.TableID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	for _, id := range edited {
		if r.tables[id] == nil {
			r.tables[id] = &nextRun{table: id}
		}
		next := r.tables[id]
		r.queue.Delete(next)
		next.noLaterThan(now)
		r.queue.Set(next)
	}
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

func (next *nextRun) noLaterThan(at time.Time) {
	if next.at.IsZero() || !at.IsZero() && at.Before(next.at) {
		next.at = at
	}
}

func (r *jobRunner) serve() {
	ctx := r.service.ctx
	for ctx.Err() == nil {
		id, wait := r.nextDue()
		if wait <= 0 {
			r.run(ctx, id)
			continue
		}
		select {
		case <-time.After(wait):
		case <-r.wake:
		case <-ctx.Done():
		}
	}
}

// nextDue returns the table that has waited longest, or how long it is until one is due.
func (r *jobRunner) nextDue() (id manifest.TableID, wait time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	next, ok := r.queue.Min()
	if !ok {
		return 0, math.MaxInt64
	}
	if wait = time.Until(next.due()); wait <= 0 {
		r.queue.Delete(next)
		next.at = time.Time{}
	}
	return next.table, wait
}

func (r *jobRunner) run(ctx context.Context, id manifest.TableID) {
	var again time.Time
	var rest time.Duration
	t, err := r.service.log.Head(ctx, id)
	dropped := errors.Is(err, fault.ErrNotFound)
	if err == nil {
		// Finding the edited partitions takes time for each partition, so a job runs less often for a table of many.
		rest = time.Duration(t.PartitionCount()) * 2 * time.Microsecond
		again, err = r.job.Run(ctx, t)
		r.service.recordOutcome(ctx, t, r.job.Name(), err)
		if p, ok := r.job.(rateLimited); ok {
			rest = max(rest, p.Rest(id))
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	next, now := r.tables[id], time.Now()
	r.queue.Delete(next) // an edit may have put it back
	switch {
	case dropped:
		delete(r.tables, id)
		r.service.tables.Delete(id)
		if job, ok := r.job.(forgetful); ok {
			job.Forget(id)
		}
		return
	case errors.Is(err, tablelock.ErrBusy):
		next.noLaterThan(again)
		next.notBefore = now.Add(rest)
	case err != nil:
		next.at, next.notBefore = now, now.Add(backOff(next.failures))
		next.failures++
	default:
		next.noLaterThan(again)
		next.notBefore, next.failures = now.Add(rest), 0
	}
	if !next.at.IsZero() {
		r.queue.Set(next)
	}
}

// backOff is the pause after a failure that follows so many others.
func backOff(failures int) time.Duration {
	return min(50*time.Millisecond<<min(failures, 10), 30*time.Second)
}

// recordOutcome keeps a job's failure in the timeline, for any process to see, until the same job succeeds.
func (s *Service) recordOutcome(ctx context.Context, t *manifest.Table, job string, err error) {
	if ctx.Err() != nil || errors.Is(err, tablelock.ErrBusy) {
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
