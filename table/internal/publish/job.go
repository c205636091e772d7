package publish

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"time"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/tablelock"
	"github.com/tarnlake/tarn/table/internal/engine"
)

// Job is the maintenance of published tables: it publishes those that set auto-publish, expires snapshots, and
// completes a publish that was cut off.
type Job struct {
	eng       *engine.Engine
	notBefore sync.Map // manifest.TableID → the time.Time before which not to run again
	checked   sync.Map // has the ids of the tables whose metadata it has found in place, or has put there
}

// NewJob returns the job for a lake.
func NewJob(eng *engine.Engine) *Job { return &Job{eng: eng} }

// Name implements compaction.Job.
func (*Job) Name() string { return "publish" }

// Rest paces the job in the background. Maintenance that was asked for runs it regardless.
func (j *Job) Rest(id manifest.TableID) time.Duration {
	if until, ok := j.notBefore.Load(id); ok {
		return time.Until(until.(time.Time))
	}
	return 0
}

// Forget frees what the job knows of a table that was dropped.
func (j *Job) Forget(id manifest.TableID) {
	j.notBefore.Delete(id)
	j.checked.Delete(id)
}

// Run implements compaction.Job. It publishes no sooner than is due, and does not wait for another publisher, since it
// has other tables to see to.
func (j *Job) Run(ctx context.Context, t *manifest.Table) (again time.Time, err error) {
	if again, err = j.run(ctx, t, false); errors.Is(err, tablelock.ErrBusy) {
		again = time.Now().Add(minRest)
		j.notBefore.Store(t.ID, again)
	}
	return again, err
}

// RunNow is Run for maintenance that was asked for. It waits for another publisher, which may lack the newest commit.
func (j *Job) RunNow(ctx context.Context, t *manifest.Table) error {
	_, err := j.run(ctx, t, true)
	return err
}

func (j *Job) run(ctx context.Context, t *manifest.Table, asked bool) (again time.Time, err error) {
	if t.Publication == nil && !t.Settings.AutoPublish {
		return again, nil
	}
	start := time.Now()
	s, err := decodeState(t)
	if err != nil {
		return again, err
	}
	stale, err := j.stale(t, s)
	if err != nil {
		return again, err
	}
	var putOff bool
	var rest, wait time.Duration
	var next time.Time // by the lake's clock
	if asked {
		wait = tablelock.WhileRunning
	} else if due := s.due(t, j.eng.Now()); stale && j.eng.Now().Before(due) {
		stale, putOff, next, rest = false, true, due, minRest
	}
	if stale || s.overdue(j.eng.Now(), t.Settings.Retain) || !folderOf(j.eng, t.ID).hintIsCurrent(s) {
		err = withPublisher(ctx, j.eng, t.ID, wait, func(p *publisher) error {
			defer func() { s = p.state }()
			if stale {
				if added, err := p.publish(ctx, max(runtime.GOMAXPROCS(0)/2, 1), false); added || err != nil {
					return err
				}
			}
			return p.expire(ctx, p.pin.Table.Settings.Retain)
		})
		if err != nil {
			return again, err
		}
		rest = s.leastRest()
	}
	if !putOff {
		j.checked.Store(t.ID, nil)
	}
	now := time.Now()
	j.notBefore.Store(t.ID, now.Add(max(rest, now.Sub(start))))
	if expiry := s.expiry(t.Settings.Retain); next.IsZero() || !expiry.IsZero() && expiry.Before(next) {
		next = expiry
	}
	if !next.IsZero() {
		again = now.Add(next.Sub(j.eng.Now()))
	}
	return again, nil
}

// stale reports whether auto-publish calls for a snapshot.
func (j *Job) stale(t *manifest.Table, s *state) (bool, error) {
	if !t.Settings.AutoPublish {
		return false, nil
	}
	if !s.published() || s.newest().Commit != t.Commit {
		return true, nil
	}
	if _, current := compareWithPublished(t, s.FileGroups); !current {
		return true, nil
	}
	// Whether the lake has moved is checked only once. Otherwise two processes that see one lake at two paths
	// would each republish after the other, for ever.
	if _, checked := j.checked.Load(t.ID); checked {
		return false, nil
	}
	f := folderOf(j.eng, t.ID)
	lost, err := f.manifestsLost(s)
	return lost || f.moved(s), err
}
