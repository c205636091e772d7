package compaction

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tarnlake/tarn/compaction/internal/policy"
	"github.com/tarnlake/tarn/internal/manifest"
)

// mergeJob keeps the number of log blocks down.
type mergeJob struct{ *Service }

// mergeSchedule knows which partitions of a table have merges to do.
type mergeSchedule struct {
	editTracker
	inline      map[string]bool // the partitions that have inline blocks
	due         map[string]bool // those that have a merge due
	last        time.Time       // of the last pass that was not full
	lastFull    time.Time       // of the last full pass
	editedSince bool            // the table was edited after lastFull
}

// mergePause is how long a merge that is due by the number of blocks waits after the last. Each costs a file and four
// syncs, which commits queue behind. And a fast writer's blocks then come out large enough not to be merged again.
const mergePause = 100 * time.Millisecond

func (mergeJob) Name() string { return "merge" }

func (j mergeJob) Run(ctx context.Context, t *manifest.Table) (time.Time, error) {
	schedule := &j.stateOf(t.ID).merges
	if !t.Settings.AutoCompact {
		*schedule = mergeSchedule{}
		return time.Time{}, nil
	}
	schedule.update(t)

	// A full pass looks at the whole table, so it waits until the table is quiet, or else comes once a minute.
	fullAt := j.wallTime(t.Time).Add(policy.Quiet)
	fullAt = earlier(later(fullAt, schedule.lastFull.Add(policy.Quiet)), schedule.lastFull.Add(time.Minute))
	var err error
	if schedule.editedSince && !time.Now().Before(fullAt) {
		if err = j.mergeDue(ctx, t.ID, everyPartition, true, background); err == nil {
			schedule.lastFull, schedule.editedSince = time.Now(), false
		}
	} else if len(schedule.due) > 0 && time.Since(schedule.last) >= mergePause || t.InlineBytes >= policy.MaxInlineBytes {
		schedule.last = time.Now()
		partitions := maps.Clone(schedule.inline)
		maps.Copy(partitions, schedule.due)
		err = j.mergeDue(ctx, t.ID, named(maps.Keys(partitions)), false, background)
	}
	switch {
	case err != nil, len(schedule.due) > 0: // a merge that was left to a running fold is still due
		return time.Now().Add(busyPause), err
	case schedule.editedSince:
		return fullAt, nil
	}
	return time.Time{}, nil
}

func earlier(times ...time.Time) time.Time { return slices.MinFunc(times, time.Time.Compare) }

func later(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

func (s *mergeSchedule) update(t *manifest.Table) {
	if s.inline == nil {
		s.inline, s.due, s.lastFull = map[string]bool{}, map[string]bool{}, time.Now()
	}
	for partition, fileGroups := range s.edited(t) {
		s.editedSince = true
		delete(s.inline, partition)
		delete(s.due, partition)
		for _, g := range fileGroups {
			inline, due := policy.Inline(g)
			if inline {
				s.inline[partition] = true
			}
			if due || len(policy.SmallBlockMerges(t, partition, g, -1)) > 0 {
				s.due[partition] = true
			}
		}
	}
}

// mergeDue runs the merges that are due in some partitions. A full pass also runs those that only save space.
func (s *Service) mergeDue(ctx context.Context, id manifest.TableID, partitions selection, full bool, mode runMode) error {
	after := int64(-1)
	// The steps write a file each, because their blocks live for different lengths of time.
	steps := []func(*manifest.Table) []policy.Plan{
		func(t *manifest.Table) []policy.Plan { return policy.InlineMergesIfDue(t, partitions(t), full) },
		func(t *manifest.Table) []policy.Plan { return policy.AllSmallBlockMerges(t, partitions(t), after) },
	}
	if full {
		steps = append(steps, func(t *manifest.Table) []policy.Plan { return policy.SparseFileMerges(t, after) })
	}
	// Every table has a full pass when a process starts, so finding nothing to do must take no lock and no pin.
	t, err := s.log.Head(ctx, id)
	if err != nil || !slices.ContainsFunc(steps, func(step func(*manifest.Table) []policy.Plan) bool { return len(step(t)) > 0 }) {
		return err
	}
	state := s.stateOf(id)
	release, err := state.mergeLock.acquire(ctx, mode)
	if err != nil {
		return err
	}
	defer release()
	after = state.leftToFold()
	for _, step := range steps {
		if err := s.runMerges(ctx, id, step, mode); err != nil {
			return err
		}
	}
	return nil
}

// runMerges runs the merges that plan derives from a table's newest state. The caller has the merge lock.
func (s *Service) runMerges(ctx context.Context, id manifest.TableID, plan func(*manifest.Table) []policy.Plan, mode runMode) error {
	e, err := s.begin(ctx, id, mode)
	if err != nil {
		return err
	}
	plans := plan(e.snap.Table)
	for batch := range policy.Batches(plans, policy.MaxMergeBytes, len(plans)) {
		if err = e.mergeAndInstall(batch); err != nil {
			break
		}
	}
	e.end()
	if err != nil || len(plans) == 0 {
		return err
	}
	// The inputs serve no commit any more, and inline ones count against the timeline's cap until they are gone.
	_, err = s.log.Clean(ctx, id, nil)
	return err
}

func (e *executor) mergeAndInstall(plans []policy.Plan) error {
	blocks, err := e.merge(plans)
	if err != nil {
		return err
	}
	rewrites := make([]manifest.Rewrite, len(plans))
	for i, p := range plans {
		rewrites[i] = rewriteFor(manifest.Merge, p)
		if blocks[i].Rows > 0 {
			rewrites[i].Outputs = blocks[i : i+1]
		}
	}
	return e.install(rewrites)
}
