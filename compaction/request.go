package compaction

import (
	"context"
	"errors"
	"fmt"

	"github.com/tarnlake/tarn/compaction/internal/policy"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/tablelock"
)

// maxPasses bounds the passes of one request. Growth may take several, and beside a busy writer there is always more
// to do.
const maxPasses = 6

// Compact folds all that is committed to the partitions that keep accepts (nil is all), whatever the table's
// settings. It waits for a plan that is running, in any process, and fails if that process is stopped.
func (s *Service) Compact(ctx context.Context, id manifest.TableID, keep func(partition string) bool) error {
	pass := foldPass{partitions: where(keep), plan: policy.Planner.Full, mode: foregroundWait}
	if _, err := s.foldAll(ctx, id, pass); err != nil {
		return err
	}
	pass.plan = policy.Planner.Oversized
	return s.repeatFoldPass(ctx, id, pass)
}

// Purge folds all that is committed, so that the table's files hold no row that is dead by now. Unlike Compact, it fails
// if it could not.
func (s *Service) Purge(ctx context.Context, id manifest.TableID) error {
	if done, err := s.foldAll(ctx, id, foldPass{partitions: everyPartition, plan: policy.Planner.Full, mode: foregroundWait}); done || err != nil {
		return err
	}
	return fault.Racedf("the table's files were replaced each time that it had rewritten them; run it again")
}

// foldAll runs a pass until all its plans are installed, and reports whether they were.
func (s *Service) foldAll(ctx context.Context, id manifest.TableID, pass foldPass) (bool, error) {
	// While this process is stopped, others merge the blocks that it is folding, and it must fold them again.
	overtaken := &s.stateOf(id).overtaken
	for range maxPasses {
		before := overtaken.Load()
		if _, err := s.runFoldPass(ctx, id, pass); err != nil || overtaken.Load() == before {
			return err == nil, err
		}
	}
	return false, nil
}

// Pause keeps the maintenance of all processes from replacing a table's blocks, until resume is called. It waits for a
// plan that is running.
func (s *Service) Pause(ctx context.Context, id manifest.TableID) (resume func(), _ error) {
	state := s.stateOf(id)
	resumeFolds, err := state.foldLock.acquire(ctx, foregroundWait)
	if err != nil {
		return nil, err
	}
	resumeMerges, err := state.mergeLock.acquire(ctx, foregroundWait)
	if err != nil {
		resumeFolds()
		return nil, err
	}
	return func() {
		resumeMerges()
		resumeFolds()
	}, nil
}

func (s *Service) repeatFoldPass(ctx context.Context, id manifest.TableID, pass foldPass) error {
	for range maxPasses {
		if plans, err := s.runFoldPass(ctx, id, pass); err != nil || plans == 0 {
			return err
		}
	}
	return nil
}

// Grow doubles the buckets of every partition of an extensible table, and those that new partitions start with.
func (s *Service) Grow(ctx context.Context, id manifest.TableID) error {
	t, err := s.log.Head(ctx, id)
	if err != nil {
		return err
	}
	if t.Index != manifest.ExtensibleIndex {
		return fault.Invalidf("table %q has the index %q, whose buckets are fixed; only an extensible index grows", t.Name, t.Index)
	}
	room := policy.CanDouble(manifest.Bucket{Mod: uint32(t.Buckets)})
	for _, fileGroups := range t.Partitions() {
		room = room && policy.CanDouble(fileGroups[len(fileGroups)-1].Bucket) // the last is the narrowest
	}
	if !room {
		return fault.Invalidf("table %q cannot grow: a partition may have at most %d buckets", t.Name, limit.Buckets)
	}
	if t.PartitionCount() > limit.TableBuckets/(2*t.Buckets) {
		return fault.Invalidf("table %q cannot grow: its %d partitions may have at most %d buckets between them",
			t.Name, t.PartitionCount(), limit.TableBuckets)
	}
	if _, err := s.runFoldPass(ctx, id, foldPass{partitions: everyPartition, plan: policy.Planner.Double, mode: foregroundWait}); err != nil {
		return err
	}
	return s.log.DoubleBuckets(ctx, id, t.Buckets)
}

// Settle runs what is due for a table now, for a process that does not live long enough for its background
// maintenance. It leaves to other processes what they are already doing.
func (s *Service) Settle(ctx context.Context, id manifest.TableID) error {
	return s.settle(ctx, id, foreground)
}

// Once runs all that is due in the lake, or would be if it stayed quiet. A table that fails does not stop the rest.
func (s *Service) Once(ctx context.Context) error {
	tables, err := s.log.Tables(ctx)
	if err != nil {
		return err
	}
	var failures []error
	for _, t := range tables {
		err := s.settle(ctx, t.ID, foregroundWait)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if _, headErr := s.log.Head(ctx, t.ID); err != nil && !errors.Is(headErr, fault.ErrNotFound) { // unless it was dropped
			failures = append(failures, fmt.Errorf("table %q: %w", t.Name, err))
		}
	}
	_, _, err = s.log.Sweep(ctx, 0)
	return errors.Join(append(failures, err)...)
}

// A Job that is also hurried has another way to run for Settle and Once, whose callers wait for the result.
type hurried interface {
	// RunNow puts nothing off, and waits for any other process that runs the job.
	RunNow(ctx context.Context, t *manifest.Table) error
}

func (s *Service) settle(ctx context.Context, id manifest.TableID, mode runMode) error {
	type step struct {
		name string
		run  func(*manifest.Table) error
	}
	steps := []step{
		{foldJob{}.Name(), func(t *manifest.Table) error {
			if !t.Settings.AutoCompact {
				return nil
			}
			return s.repeatFoldPass(ctx, id, foldPass{partitions: everyPartition, plan: policy.Planner.Due, mode: mode, quiet: mode == foregroundWait})
		}},
		{mergeJob{}.Name(), func(t *manifest.Table) error {
			if !t.Settings.AutoCompact {
				return nil
			}
			return s.mergeDue(ctx, id, everyPartition, true, mode)
		}},
	}
	for _, job := range s.jobs {
		steps = append(steps, step{job.Name(), func(t *manifest.Table) error {
			if j, ok := job.(hurried); ok {
				return j.RunNow(ctx, t)
			}
			_, err := job.Run(ctx, t)
			return err
		}})
	}
	steps = append(steps, step{cleanJob{}.Name(), func(*manifest.Table) error {
		_, err := s.clean(ctx, id, nil)
		return err
	}})

	var failures []error
	for _, step := range steps {
		t, err := s.log.Head(ctx, id)
		if err != nil {
			return err
		}
		if err := step.run(t); !errors.Is(err, tablelock.ErrBusy) {
			s.recordOutcome(ctx, t, step.name, err)
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}
