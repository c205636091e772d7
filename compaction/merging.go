package compaction

import (
	"context"
	"maps"
	"time"

	"github.com/tarnlake/tarn/compaction/internal/policy"
	"github.com/tarnlake/tarn/internal/manifest"
)

// mergeJob keeps the number of log blocks down.
type mergeJob struct{ *Service }

// mergeSurvey lists, for each of its questions, the partitions of which the answer is yes.
type mergeSurvey struct {
	tracker
	inline map[string]bool // has inline blocks
	due    map[string]bool // has a merge due
	tidied time.Time
	untidy bool // the table was edited since
}

func (mergeJob) Name() string { return "merge" }

func (j mergeJob) Run(ctx context.Context, t *manifest.Table) (time.Time, error) {
	survey := &j.ward(t.ID).merges
	if !t.Settings.AutoCompact {
		*survey = mergeSurvey{}
		return time.Time{}, nil
	}
	survey.update(t)

	// Tidying looks at the whole table, so it waits for a lull, or else comes once a minute.
	tidyAt := j.timer(t.Time).Add(policy.Quiet)
	tidyAt = earlier(later(tidyAt, survey.tidied.Add(policy.Quiet)), survey.tidied.Add(time.Minute))
	var err error
	if survey.untidy && !time.Now().Before(tidyAt) {
		if err = j.mergeDue(ctx, t.ID, everyPartition, true, background); err == nil {
			survey.tidied, survey.untidy = time.Now(), false
		}
	} else if len(survey.due) > 0 || t.InlineBytes >= policy.DrainBytes {
		partitions := maps.Clone(survey.inline)
		maps.Copy(partitions, survey.due)
		err = j.mergeDue(ctx, t.ID, named(maps.Keys(partitions)), false, background)
	}
	switch {
	case err != nil, len(survey.due) > 0: // what a fold stood in the way of is still due
		return time.Now().Add(busyPause), err
	case survey.untidy:
		return tidyAt, nil
	}
	return time.Time{}, nil
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func (s *mergeSurvey) update(t *manifest.Table) {
	if s.inline == nil {
		s.inline, s.due, s.tidied = map[string]bool{}, map[string]bool{}, time.Now()
	}
	for partition, groups := range s.edited(t) {
		s.untidy = true
		delete(s.inline, partition)
		delete(s.due, partition)
		for _, g := range groups {
			inline, crowded := policy.Inline(g)
			if inline {
				s.inline[partition] = true
			}
			if crowded || len(policy.Tiers(t, partition, g, -1)) > 0 {
				s.due[partition] = true
			}
		}
	}
}

// mergeDue runs the merges that are due in some partitions. To tidy is to also do those that are not urgent.
func (s *Service) mergeDue(ctx context.Context, id manifest.TableID, partitions selection, tidy bool, e effort) error {
	w := s.ward(id)
	release, err := w.merging.acquire(ctx, e)
	if err != nil {
		return err
	}
	defer release()
	floor, err := w.mergeFloor(ctx)
	if err != nil {
		return err
	}
	// The steps write a file each, because their blocks live for different lengths of time.
	steps := []func(*manifest.Table) []policy.Plan{
		func(t *manifest.Table) []policy.Plan { return policy.DrainIfDue(t, partitions(t), tidy) },
		func(t *manifest.Table) (plans []policy.Plan) {
			for partition, groups := range partitions(t) {
				for _, g := range groups {
					plans = append(plans, policy.Tiers(t, partition, g, floor)...)
				}
			}
			return plans
		},
	}
	if tidy {
		steps = append(steps, func(t *manifest.Table) []policy.Plan { return policy.Sparse(t, floor) })
	}
	for _, step := range steps {
		if err := s.runMerges(ctx, id, step, e); err != nil {
			return err
		}
	}
	return nil
}

// runMerges runs the merges that plan derives from a table's newest state. The caller holds the merging lock.
func (s *Service) runMerges(ctx context.Context, id manifest.TableID, plan func(*manifest.Table) []policy.Plan, e effort) error {
	r, err := s.begin(ctx, id, e)
	if err != nil {
		return err
	}
	plans := plan(r.snap.Table)
	for batch := range policy.Batches(plans, policy.MaxMergeBytes, len(plans)) {
		if err = r.mergeAndInstall(batch); err != nil {
			break
		}
	}
	r.end()
	if err != nil || len(plans) == 0 {
		return err
	}
	// The inputs serve no commit any more, and inline ones count against the timeline's cap until they are gone.
	_, err = s.log.Clean(ctx, id, nil)
	return err
}

func (r *run) mergeAndInstall(plans []policy.Plan) error {
	blocks, err := r.merge(plans)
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
	return r.install(rewrites)
}
