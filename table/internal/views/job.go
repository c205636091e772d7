package views

import (
	"context"
	"errors"
	"time"

	"github.com/tarnlake/tarn/compaction"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/tablelock"
	"github.com/tarnlake/tarn/table/internal/engine"
)

// Job returns the maintenance job that keeps a lake's views fresh.
func Job(eng *engine.Engine) compaction.Job { return job{eng} }

type job struct{ eng *engine.Engine }

func (job) Name() string { return "refresh" }

// busyPause is how long the job waits for a view that someone else is refreshing, and then before it tries again.
const busyPause = 500 * time.Millisecond

// Run refreshes the views that read a table, and those that read them.
func (j job) Run(ctx context.Context, t *manifest.Table) (again time.Time, err error) {
	busy, err := j.refreshViewsOf(ctx, t)
	if busy {
		again = time.Now().Add(busyPause)
	}
	return again, err
}

func (j job) refreshViewsOf(ctx context.Context, t *manifest.Table) (busy bool, _ error) {
	var failures []error
	for _, c := range t.Consumers {
		if c.View == "" {
			continue
		}
		viewBusy, err := j.refreshView(ctx, c.View, t.Commit)
		busy = busy || viewBusy
		if !errors.Is(err, fault.ErrNotFound) { // a view may be dropped at any time
			failures = append(failures, err)
		}
	}
	return busy, errors.Join(failures...)
}

func (j job) refreshView(ctx context.Context, name string, through int64) (busy bool, err error) {
	view, err := j.eng.Log.Table(ctx, name)
	if err != nil || view.View == nil {
		return false, err
	}
	if view.View.Position < through {
		lock, err := tablelock.Acquire(ctx, j.eng.Log, view.ID, tablelock.Refresh, busyPause)
		switch {
		case errors.Is(err, tablelock.ErrBusy):
			return true, nil
		case errors.Is(err, tablelock.ErrStopped): // the lock only saves work
			_, err = refresh(ctx, j.eng, view.ID)
		case err == nil:
			_, err = refresh(ctx, j.eng, view.ID)
			lock.Close()
		}
		if err != nil {
			return false, err
		}
		if view, err = j.eng.Log.Head(ctx, view.ID); err != nil {
			return false, err
		}
	}
	return j.refreshViewsOf(ctx, view)
}
