package compaction

import (
	"context"

	"github.com/tarnlake/tarn/compaction/internal/policy"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/txnlog"
)

// Rewrite writes the rows and tombstones of a pinned snapshot anew under a later schema, as durable changes
// that an overwrite can commit to bring that snapshot back. The files' ids come from reserved.
func (s *Service) Rewrite(ctx context.Context, snap manifest.Snapshot, under *schema.Schema, reserved txnlog.Reservation) (manifest.Changes, error) {
	e := s.newExecutor(ctx, snap, reserved, foregroundWait)
	defer e.discardRest()
	var plans []policy.Plan
	for partition := range snap.Partitions() {
		for _, g := range snap.Groups(partition) {
			plans = append(plans, policy.Restore(snap.Table, partition, g)...)
		}
	}
	blocks := make([][]manifest.Block, len(plans))
	err := e.each(plans, func(i int) (err error) {
		f := fold{executor: e, commit: snap.Commit, schema: under, inputs: plans[i].Inputs}
		blocks[i], err = f.write([]manifest.Bucket{f.inputs.Bucket})
		return err
	})
	if err != nil {
		return manifest.Changes{}, err
	}
	if err := s.store.SyncDir(snap.Table.ID); err != nil {
		return manifest.Changes{}, err
	}

	var changes manifest.Changes
	for i, p := range plans {
		if len(blocks[i]) == 0 {
			continue
		}
		if n := len(changes.Parts); n == 0 || changes.Parts[n-1].Partition != p.Partition {
			changes.Parts = append(changes.Parts, manifest.Part{Partition: p.Partition, Buckets: int(p.Inputs.Bucket.Mod)})
		}
		part := &changes.Parts[len(changes.Parts)-1]
		part.Blocks = append(part.Blocks, blocks[i]...)
		part.Buckets = min(part.Buckets, int(p.Inputs.Bucket.Mod))
		for _, b := range blocks[i] {
			changes.Rows += int64(b.Rows - b.Deletes)
			e.keep(b)
		}
	}
	return changes, nil
}
