package compaction

import (
	"context"
	"math"
	"slices"

	"github.com/tarnlake/tarn/compaction/internal/policy"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/partition"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/txnlog"
)

// Rewrite writes the rows and tombstones of a pinned snapshot anew under a later schema, as durable changes
// that an overwrite can commit to bring that snapshot back. The files' ids come from reserved.
func (s *Service) Rewrite(ctx context.Context, snap manifest.Snapshot, under *schema.Schema, reserved txnlog.Reservation) (changes manifest.Changes, _ error) {
	var fileGroups []manifest.FileGroup
	var partitions []string // of each
	for was := range snap.Partitions() {
		for _, g := range snap.Groups(was) {
			if len(g.Blocks) == 0 {
				continue
			}
			name, err := partition.Convert(snap.Schema(), was, under.After(snap.Schema()))
			if err != nil {
				return changes, err
			}
			fileGroups, partitions = append(fileGroups, g), append(partitions, name)
		}
	}
	blocks, err := s.refold(ctx, snap, fileGroups, under, reserved, true)
	if err != nil {
		return changes, err
	}
	for i, g := range fileGroups {
		if len(blocks[i]) == 0 {
			continue
		}
		if n := len(changes.Parts); n == 0 || changes.Parts[n-1].Partition != partitions[i] {
			changes.Parts = append(changes.Parts, manifest.Part{Partition: partitions[i], Buckets: int(g.Bucket.Mod)})
		}
		part := &changes.Parts[len(changes.Parts)-1]
		part.Blocks, part.Buckets = append(part.Blocks, blocks[i]...), min(part.Buckets, int(g.Bucket.Mod))
		for _, b := range blocks[i] {
			changes.Rows += int64(b.Rows - b.Deletes)
		}
	}
	return changes, nil
}

// Refold returns, for each of some file groups of a pinned snapshot, durable blocks that hold its rows and tombstones under a
// later schema. Their files are the caller's. A value that does not fit a converted column gives a cast.Misfit.
func (s *Service) Refold(ctx context.Context, snap manifest.Snapshot, fileGroups []manifest.FileGroup, under *schema.Schema,
	reserved txnlog.Reservation,
) ([][]manifest.Block, error) {
	return s.refold(ctx, snap, fileGroups, under, reserved, false)
}

func (s *Service) refold(ctx context.Context, snap manifest.Snapshot, fileGroups []manifest.FileGroup, under *schema.Schema,
	reserved txnlog.Reservation, asChanges bool,
) ([][]manifest.Block, error) {
	if !under.Keyed() { // such rows get their defaults from the table's schemas, and this one may be yet to come
		t, coming := *snap.Table, *under.Before(snap.Schema())
		coming.Since = math.MaxInt64
		t.Schemas, snap.Table = append(slices.Clip(t.Schemas), &coming), &t
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	e := s.newExecutor(ctx, snap, reserved, foregroundWait)
	defer e.discardRest()
	var plans []policy.Plan
	var fileGroupOf []int
	for i, g := range fileGroups {
		for _, p := range policy.Restore(snap.Table, g) {
			plans, fileGroupOf = append(plans, p), append(fileGroupOf, i)
		}
	}
	outputs := make([][]manifest.Block, len(plans))
	err := e.each(plans, func(i int) (err error) {
		f := fold{executor: e, commit: snap.Commit, schema: under, inputs: plans[i].Inputs, asChanges: asChanges}
		if outputs[i], err = f.write([]manifest.Bucket{f.inputs.Bucket}); err != nil {
			fail(err)
		}
		return err
	})
	if err != nil {
		return nil, context.Cause(ctx)
	}
	if len(e.made) > 0 {
		if err := s.store.SyncDir(snap.Table.ID); err != nil {
			return nil, err
		}
	}
	blocks := make([][]manifest.Block, len(fileGroups))
	for i, output := range outputs {
		for _, b := range output {
			blocks[fileGroupOf[i]] = append(blocks[fileGroupOf[i]], b)
			e.keep(b)
		}
	}
	return blocks, nil
}
