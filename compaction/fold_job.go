package compaction

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tarnlake/tarn/compaction/internal/policy"
	"github.com/tarnlake/tarn/internal/manifest"
)

// maxPlansPerInstall is the most plans whose outputs wait for one Install.
const maxPlansPerInstall = 256

// foldJob runs the plans that write Parquet files, and bloom filters for them.
type foldJob struct{ *Service }

// foldSchedule knows when each partition of a table will have a fold or an index build due.
type foldSchedule struct {
	editTracker
	due  map[string]int64 // Unix microseconds
	next int64            // at or before the least of them
}

func (foldJob) Name() string { return "compact" }

func (j foldJob) Run(ctx context.Context, t *manifest.Table) (time.Time, error) {
	schedule := &j.stateOf(t.ID).folds
	if !t.Settings.AutoCompact {
		*schedule = foldSchedule{}
		return time.Time{}, nil
	}
	if due := schedule.update(t, j.now()); len(due) > 0 {
		// One batch at a time, so that no pin or lock lasts long, and other tables do not wait.
		_, err := j.runFoldPass(ctx, t.ID, foldPass{partitions: named(slices.Values(due)), plan: policy.Planner.Due, oneBatch: true})
		return time.Now().Add(busyPause), err // an install is an edit, which runs the job again sooner
	}
	if schedule.next == manifest.Forever {
		return time.Time{}, nil
	}
	return j.wallTime(schedule.next), nil
}

// update returns some of the partitions that have plans due.
func (s *foldSchedule) update(t *manifest.Table, now int64) (due []string) {
	if s.due == nil {
		s.due = map[string]int64{}
	}
	for partition, fileGroups := range s.edited(t) {
		s.schedule(t, partition, fileGroups, now)
	}
	if now < s.next {
		return nil
	}
	s.next = manifest.Forever
	for partition, at := range s.due {
		if at <= now && len(due) < maxPlansPerInstall {
			if at = s.schedule(t, partition, t.Groups(partition), now); at <= now {
				due = append(due, partition)
			}
		}
		s.next = min(s.next, at)
	}
	return due
}

func (s *foldSchedule) schedule(t *manifest.Table, partition string, fileGroups []manifest.FileGroup, now int64) int64 {
	at, planner := int64(manifest.Forever), policy.NewPlanner(t, fileGroups, now)
	for _, g := range fileGroups {
		at = min(at, planner.Next(g))
	}
	if at == manifest.Forever {
		delete(s.due, partition)
	} else {
		s.due[partition], s.next = at, min(s.next, at)
	}
	return at
}

// foldPass says which folds to plan in one pass over a table, and how to run them.
type foldPass struct {
	partitions selection
	plan       func(m policy.Planner, partition string, g manifest.FileGroup) []policy.Plan
	mode       runMode
	quiet      bool // plan as if the table had gone quiet
	oneBatch   bool
}

// plans returns the pass's plans, on the part of each file group that take returns.
func (pass foldPass) plans(t *manifest.Table, now int64, take func(manifest.FileGroup) manifest.FileGroup) (plans []policy.Plan) {
	for partition, fileGroups := range pass.partitions(t) {
		planner := policy.NewPlanner(t, fileGroups, now)
		if pass.quiet {
			planner.Idle = max(planner.Idle, policy.Quiet)
		}
		for _, g := range fileGroups {
			plans = append(plans, pass.plan(planner, partition, take(g))...)
		}
	}
	return plans
}

func whole(g manifest.FileGroup) manifest.FileGroup { return g }

// runFoldPass runs a pass, and returns how many plans it had. A plan that fails does not stop the others.
func (s *Service) runFoldPass(ctx context.Context, id manifest.TableID, pass foldPass) (int, error) {
	state := s.stateOf(id)
	if t, err := s.log.Head(ctx, id); err != nil || len(pass.plans(t, s.now(), whole)) == 0 {
		return 0, err
	}
	release, err := state.foldLock.acquire(ctx, pass.mode)
	if err != nil {
		return 0, err
	}
	defer release()
	e, err := s.beginFolds(ctx, id, pass.mode)
	if err != nil {
		return 0, err
	}
	defer state.foldingThrough.Store(-1)
	defer e.end()

	t := e.snap.Table
	plans := pass.plans(t, s.now(), policy.Foldable)
	batchBytes := int64(1 << 30)
	if pass.oneBatch {
		policy.WorstFirst(t, plans)
		batchBytes = 64 << 20
	}
	var failure error
	for batch := range policy.Batches(plans, batchBytes, maxPlansPerInstall) {
		installed, err := e.foldAndInstall(batch)
		failure = cmp.Or(failure, err)
		if ctx.Err() != nil || pass.oneBatch && installed > 0 {
			break
		}
	}
	return len(plans), failure
}

// beginFolds moves the table's inline blocks to a file, so that folds can take all that is committed, and pins
// the result before any merge can touch it.
func (s *Service) beginFolds(ctx context.Context, id manifest.TableID, mode runMode) (*executor, error) {
	state := s.stateOf(id)
	release, err := state.mergeLock.acquire(ctx, max(mode, foreground)) // merges are too frequent to find a gap between, but short enough to wait for
	if err != nil {
		return nil, err
	}
	defer release()
	inline := func(t *manifest.Table) []policy.Plan { return policy.InlineMerges(t.Partitions()) }
	if err := s.runMerges(ctx, id, inline, mode); err != nil {
		return nil, err
	}
	e, err := s.begin(ctx, id, mode)
	if err != nil {
		return nil, err
	}
	e.yields = mode == background
	state.foldingThrough.Store(e.snap.Commit)
	return e, nil
}

// foldAndInstall runs plans, and installs those that succeed. It returns their number, and the first failure.
func (e *executor) foldAndInstall(plans []policy.Plan) (int, error) {
	var mu sync.Mutex
	var rewrites []manifest.Rewrite
	failure := e.each(plans, func(i int) error {
		rewrite, err := e.execute(plans[i])
		if err == nil {
			mu.Lock()
			defer mu.Unlock()
			rewrites = append(rewrites, rewrite)
		}
		return err
	})
	if err := e.install(rewrites); err != nil {
		return 0, err
	}
	return len(rewrites), failure
}
