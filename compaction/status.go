package compaction

import (
	"context"
	"time"

	"github.com/tarnlake/tarn/compaction/internal/policy"
	"github.com/tarnlake/tarn/internal/manifest"
)

// Status is the state of a table's maintenance. Its last failure is in manifest.Table.
type Status struct {
	PendingPlans int   // due now, even if auto-compact is off
	Worst        Group // the file group that is furthest behind

	// These are of this process alone.
	Delay        time.Duration // what each commit is held back by now
	Throttled    time.Duration // the sum of those delays
	BytesWritten int64
}

// Group is the size of one file group.
type Group struct {
	Partition           string
	Bucket              manifest.Bucket
	LogBlocks           int
	LogBytes, BaseBytes int64
}

// Status looks at every file group of a table.
func (s *Service) Status(t *manifest.Table) Status {
	w := s.ward(t.ID)
	status := Status{
		PendingPlans: len(round{partitions: everyPartition, plan: policy.Moment.Due}.plans(t, whole)) +
			len(policy.DrainIfDue(t, t.Partitions(), false)),
		Delay: time.Duration(w.delay.Load()), Throttled: time.Duration(w.throttled.Load()), BytesWritten: w.written.Load(),
	}
	worst := -1.0
	for partition, groups := range t.Partitions() {
		for _, g := range groups {
			status.PendingPlans += len(policy.Tiers(t, partition, g, -1))
			weight := policy.Weigh(t, g)
			if backlog := policy.Backlog(t, weight); backlog > worst {
				worst, status.Worst = backlog, Group{partition, g.Bucket, weight.LogBlocks, weight.LogBytes, weight.BaseBytes}
			}
		}
	}
	return status
}

// Throttle is back-pressure: a writer calls it before each commit. It returns at once unless this process's
// background maintenance is behind on the table, and fails only if ctx ends.
func (s *Service) Throttle(ctx context.Context, id manifest.TableID) error {
	w := s.ward(id)
	delay := w.delay.Load()
	if delay == 0 {
		return nil
	}
	w.throttled.Add(delay)
	return sleep(ctx, time.Duration(delay))
}
