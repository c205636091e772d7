package policy

import (
	"cmp"
	"slices"

	"github.com/tarnlake/tarn/internal/manifest"
)

// keyless plans for a table without a key, whose blocks can be rewritten in any selection. The aim is
// Parquet files of about bucket-size, sorted if the table has cluster-by.
func (pl Planner) keyless(partition string, g manifest.FileGroup, full bool) []Plan {
	target := pl.Table.Settings.BucketSize
	var plans []Plan
	var small []manifest.Block // the small blocks gathered for the next plan
	var gathered int64
	for i := range g.Blocks {
		b := &g.Blocks[i]
		switch {
		case b.Bytes < target/2:
			small, gathered = append(small, *b), gathered+b.Bytes
			if gathered >= target {
				plans = append(plans, planFor(Fold, partition, g, small))
				small, gathered = nil, 0
			}
		case pl.needsRewrite(*b) || full && pl.foldWouldChange(*b):
			plans = append(plans, planFor(Fold, partition, g, g.Blocks[i:i+1]))
		}
	}
	worth := len(small) >= maxLogBlocks || pl.Idle >= Cold ||
		pl.Idle >= Quiet && (gathered >= minQuietBytes || len(pl.Table.Settings.ClusterBy) > 0)
	if !full && worth {
		small = pl.withoutLargest(small)
	}
	needed := len(small) > 1 || len(small) == 1 && (pl.needsRewrite(small[0]) || full && pl.foldWouldChange(small[0]))
	if needed && (full || worth) {
		plans = append(plans, planFor(Fold, partition, g, small))
	}
	return pl.indexes(partition, g, plans)
}

// needsRewrite reports whether a keyless block must be rewritten whatever its size: it is not Parquet, or not in the
// order of cluster-by.
func (pl Planner) needsRewrite(b manifest.Block) bool {
	order := pl.Table.Settings.ClusterBy
	return b.File.Kind != manifest.Parquet || len(order) > 0 && !slices.Equal(b.Clustered, order)
}

// withoutLargest leaves out each file that needs no rewrite and is bigger than all smaller blocks together. So a
// row's file at least doubles whenever it is rewritten, however often the table goes quiet.
func (pl Planner) withoutLargest(blocks []manifest.Block) []manifest.Block {
	final := slices.DeleteFunc(slices.Clone(blocks), pl.needsRewrite)
	slices.SortFunc(final, func(a, b manifest.Block) int { return cmp.Compare(b.Bytes, a.Bytes) })
	rest, largest := bytesOf(blocks), int64(manifest.Forever)
	for i := range final {
		size := final[i].Bytes
		rest -= size
		if size <= rest {
			break
		}
		largest = size - 1
	}
	return slices.DeleteFunc(blocks, func(b manifest.Block) bool { return b.Bytes > largest && !pl.needsRewrite(b) })
}
