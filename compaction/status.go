package compaction

import (
	"time"

	"github.com/tarnlake/tarn/compaction/internal/policy"
	"github.com/tarnlake/tarn/internal/manifest"
)

// Status is the state of a table's maintenance. Its last failure is in manifest.Table.
type Status struct {
	PendingPlans int // due now, even if auto-compact is off

	// These are of this process alone.
	Delay        time.Duration // what each commit is held back by now
	Throttled    time.Duration // the sum of those delays
	BytesWritten int64
}

// Status looks at every file group of a table.
func (s *Service) Status(t *manifest.Table) Status {
	w := s.ward(t.ID)
	w.pressure.mu.Lock()
	s.gauge(s.ctx, w, t)
	w.pressure.mu.Unlock()
	status := Status{
		PendingPlans: len(round{partitions: everyPartition, plan: policy.Moment.Due}.plans(t, s.now(), whole)) +
			len(policy.DrainIfDue(t, t.Partitions(), false)),
		Delay: time.Duration(w.pressure.delay.Load()), Throttled: time.Duration(w.pressure.throttled.Load()), BytesWritten: w.written.Load(),
	}
	for partition, groups := range t.Partitions() {
		for _, g := range groups {
			status.PendingPlans += len(policy.Tiers(t, partition, g, -1))
		}
	}
	return status
}
