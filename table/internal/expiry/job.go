package expiry

import (
	"context"
	"sync"
	"time"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table/internal/engine"
)

// Job is the maintenance that deletes expired rows.
type Job struct {
	eng  *engine.Engine
	runs sync.Map // manifest.TableID → its lastRun
}

// lastRun is what a table was last expired by, and when that is due again.
type lastRun struct {
	by    schema.ColumnID
	after time.Duration
	next  time.Time
}

// NewJob returns the job for a lake.
func NewJob(eng *engine.Engine) *Job { return &Job{eng: eng} }

// Name implements compaction.Job.
func (*Job) Name() string { return "expire" }

// Forget frees what the job knows of a table that was dropped.
func (j *Job) Forget(id manifest.TableID) { j.runs.Delete(id) }

// Run implements compaction.Job. Each run searches the table and may rewrite a file, so it lets rows outlive expire-after by a
// small share of that, and takes at most a tenth of the time.
func (j *Job) Run(ctx context.Context, t *manifest.Table) (again time.Time, _ error) {
	if !t.Settings.Expires() {
		j.Forget(t.ID)
		return again, nil
	}
	run, start := lastRun{by: t.Settings.ExpireBy, after: t.Settings.ExpireAfter}, time.Now()
	if stored, ok := j.runs.Load(t.ID); ok {
		if last := stored.(lastRun); last.by == run.by && last.after == run.after && start.Before(last.next) {
			return last.next, nil
		}
	}
	if err := expire(ctx, j.eng, t.ID); err != nil {
		return again, err
	}
	run.next = start.Add(max(min(run.after/32, time.Hour), time.Second, 10*time.Since(start)))
	j.runs.Store(t.ID, run)
	return run.next, nil
}

// RunNow is Run for maintenance that was asked for, which leaves no expired row.
func (j *Job) RunNow(ctx context.Context, t *manifest.Table) error {
	if !t.Settings.Expires() {
		return nil
	}
	return expire(ctx, j.eng, t.ID)
}
