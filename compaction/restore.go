package compaction

import (
	"context"
	"slices"

	"github.com/tarnlake/tarn/compaction/internal/policy"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/txnlog"
)

// Rewrite writes the rows and tombstones of a pinned snapshot anew under a later schema, as durable changes
// that an overwrite can commit to bring that snapshot back. The files' ids come from reserved.
func (s *Service) Rewrite(ctx context.Context, snap manifest.Snapshot, under *schema.Schema, reserved txnlog.Reservation) (manifest.Changes, error) {
	r := s.newRun(ctx, snap, reserved, thorough)
	defer r.discardRest()
	var plans []policy.Plan
	for partition := range snap.Partitions() {
		for _, g := range snap.Groups(partition) {
			plans = append(plans, policy.Restore(snap.Table, partition, g)...)
		}
	}
	blocks, failures := make([][]manifest.Block, len(plans)), make([]error, len(plans))
	r.each(plans, func(i int) {
		f := fold{run: r, commit: snap.Commit, schema: under, inputs: plans[i].Inputs}
		blocks[i], failures[i] = f.write([]manifest.Bucket{f.inputs.Bucket})
	})
	if at := slices.IndexFunc(failures, func(err error) bool { return err != nil }); at >= 0 {
		return manifest.Changes{}, failures[at]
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
			r.keep(b)
		}
	}
	return changes, nil
}
