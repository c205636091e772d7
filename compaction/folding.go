package compaction

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tarnlake/tarn/compaction/internal/policy"
	"github.com/tarnlake/tarn/internal/manifest"
)

// installEvery is the most plans whose outputs wait for one Install.
const installEvery = 256

// foldJob runs the plans that write Parquet files, and bloom filters for them.
type foldJob struct{ *Service }

// foldSurvey knows when each partition will have a plan due.
type foldSurvey struct {
	tracker
	due  map[string]int64 // Unix microseconds
	next int64            // at or before the least of them
}

func (foldJob) Name() string { return "compact" }

func (j foldJob) Run(ctx context.Context, t *manifest.Table) (time.Time, error) {
	survey := &j.ward(t.ID).folds
	if !t.Settings.AutoCompact {
		*survey = foldSurvey{}
		return time.Time{}, nil
	}
	if due := survey.update(t, j.now()); len(due) > 0 {
		// One batch at a time, so that no pin or lock is held for long, and every table gets its turn.
		_, err := j.foldRound(ctx, t.ID, round{partitions: named(slices.Values(due)), plan: policy.Moment.Due, oneBatch: true})
		return time.Now().Add(busyPause), err // an install calls for a visit before that
	}
	if survey.next == manifest.Forever {
		return time.Time{}, nil
	}
	return j.timer(survey.next), nil
}

// update returns some of the partitions that have plans due.
func (s *foldSurvey) update(t *manifest.Table, now int64) (due []string) {
	if s.due == nil {
		s.due = map[string]int64{}
	}
	for partition, groups := range s.edited(t) {
		s.schedule(t, partition, groups, now)
	}
	if now < s.next {
		return nil
	}
	s.next = manifest.Forever
	for partition, at := range s.due {
		if at <= now && len(due) < installEvery {
			if at = s.schedule(t, partition, t.Groups(partition), now); at <= now {
				due = append(due, partition)
			}
		}
		s.next = min(s.next, at)
	}
	return due
}

func (s *foldSurvey) schedule(t *manifest.Table, partition string, groups []manifest.FileGroup, now int64) int64 {
	at, moment := int64(manifest.Forever), policy.At(t, groups, now)
	for _, g := range groups {
		at = min(at, moment.Next(g))
	}
	if at == manifest.Forever {
		delete(s.due, partition)
	} else {
		s.due[partition], s.next = at, min(s.next, at)
	}
	return at
}

// round is one pass of folds over a table.
type round struct {
	partitions selection
	plan       func(m policy.Moment, partition string, g manifest.FileGroup) []policy.Plan
	effort     effort
	quiet      bool // plan as if the table had gone quiet
	oneBatch   bool
}

// plans returns the round's plans, on the part of each file group that take returns.
func (o round) plans(t *manifest.Table, now int64, take func(manifest.FileGroup) manifest.FileGroup) (plans []policy.Plan) {
	for partition, groups := range o.partitions(t) {
		moment := policy.At(t, groups, now)
		if o.quiet {
			moment.Idle = max(moment.Idle, policy.Quiet)
		}
		for _, g := range groups {
			plans = append(plans, o.plan(moment, partition, take(g))...)
		}
	}
	return plans
}

func whole(g manifest.FileGroup) manifest.FileGroup { return g }

// foldRound runs a round, and returns how many plans it had. A plan that fails does not stop the others.
func (s *Service) foldRound(ctx context.Context, id manifest.TableID, o round) (int, error) {
	w := s.ward(id)
	if t, err := s.log.Head(ctx, id); err != nil || len(o.plans(t, s.now(), whole)) == 0 {
		return 0, err
	}
	release, err := w.folding.acquire(ctx, o.effort)
	if err != nil {
		return 0, err
	}
	defer release()
	r, err := s.beginFolds(ctx, id, o.effort)
	if err != nil {
		return 0, err
	}
	defer w.floor.Store(-1)
	defer r.end()

	t := r.snap.Table
	plans := o.plans(t, s.now(), policy.Foldable)
	batchBytes := int64(1 << 30)
	if o.oneBatch {
		policy.WorstFirst(t, plans)
		batchBytes = 64 << 20
	}
	var failure error
	for batch := range policy.Batches(plans, batchBytes, installEvery) {
		installed, err := r.foldAndInstall(batch)
		if failure == nil {
			failure = err
		}
		if ctx.Err() != nil || o.oneBatch && installed > 0 {
			break
		}
	}
	return len(plans), failure
}

// beginFolds moves the table's inline blocks to a file, so that folds can take all that is committed, and pins
// the result before any merge can touch it.
func (s *Service) beginFolds(ctx context.Context, id manifest.TableID, e effort) (*run, error) {
	w := s.ward(id)
	release, err := w.merging.acquire(ctx, max(e, prompt)) // merges are short, and too frequent to step around
	if err != nil {
		return nil, err
	}
	defer release()
	drain := func(t *manifest.Table) []policy.Plan { return policy.Drain(t.Partitions()) }
	if err := s.runMerges(ctx, id, drain, e); err != nil {
		return nil, err
	}
	r, err := s.begin(ctx, id, e)
	if err != nil {
		return nil, err
	}
	r.yields = e == background
	w.floor.Store(r.snap.Commit)
	return r, nil
}

// foldAndInstall runs plans, and installs those that succeed. It returns their number, and the first failure.
func (r *run) foldAndInstall(plans []policy.Plan) (int, error) {
	var mu sync.Mutex
	var rewrites []manifest.Rewrite
	var failure error
	r.each(plans, func(i int) {
		rewrite, err := r.execute(plans[i])
		mu.Lock()
		defer mu.Unlock()
		if err == nil {
			rewrites = append(rewrites, rewrite)
		} else if failure == nil {
			failure = err
		}
	})
	if err := r.install(rewrites); err != nil {
		return 0, err
	}
	return len(rewrites), failure
}

// each calls do for every plan. On request, several run at once: a few large ones, for the parts of a fold
// that use one core, and more small ones, which mostly wait for the disk.
func (r *run) each(plans []policy.Plan, do func(i int)) {
	const largeBytes, largeWeight = 1 << 20, 4
	slots := int64(largeWeight * min(runtime.GOMAXPROCS(0), 4))
	running := semaphore.NewWeighted(slots)
	var all sync.WaitGroup
	defer all.Wait()
	for i, p := range plans {
		weight := int64(1)
		if r.effort == background {
			weight = slots
		} else if p.Bytes() >= largeBytes {
			weight = largeWeight
		}
		_ = running.Acquire(context.Background(), weight) // it fails only with its context; do heeds the run's
		all.Go(func() {
			defer running.Release(weight)
			do(i)
		})
	}
}

// execute writes the files of a plan other than a merge.
func (r *run) execute(p policy.Plan) (manifest.Rewrite, error) {
	if err := r.proceed(); err != nil {
		return manifest.Rewrite{}, err
	}
	t := r.snap.Table
	if p.Kind == policy.Index {
		rewrite := rewriteFor(manifest.Index, p)
		rewrite.Outputs = slices.Clone(p.Inputs.Blocks)
		return rewrite, r.addBlooms(rewrite.Outputs)
	}
	commit, asOf := policy.FoldPoint(t, p, r.now())
	f := fold{run: r, commit: commit, schema: t.SchemaAt(commit), inputs: p.Inputs}
	if ttl := t.Settings.TombstoneTTL; ttl > 0 {
		f.expiry = asOf - ttl.Microseconds()
	}
	rewrite := rewriteFor(manifest.Fold, p)
	rewrite.Commit = commit
	children, err := f.children(p.Kind)
	if err != nil {
		return rewrite, err
	}
	if len(children) > 1 {
		rewrite.Into = children
	}
	if rewrite.Outputs, err = f.write(children); err != nil {
		return rewrite, err
	}
	return rewrite, r.addBlooms(rewrite.Outputs)
}
