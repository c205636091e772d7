package policy

import (
	"cmp"
	"slices"

	"github.com/tarnlake/tarn/internal/manifest"
)

// keyless plans for a table without a key, whose blocks can be rewritten in any selection. The aim is
// Parquet files of about bucket-size, sorted if the table has cluster-by.
func (m Moment) keyless(partition string, g manifest.FileGroup, full bool) []Plan {
	target := m.Table.Settings.BucketSize
	var plans []Plan
	var loose []manifest.Block // the selection that is being filled
	var looseBytes int64
	for i := range g.Blocks {
		b := &g.Blocks[i]
		switch {
		case b.Bytes < target/2:
			loose, looseBytes = append(loose, *b), looseBytes+b.Bytes
			if looseBytes >= target {
				plans = append(plans, planFor(Fold, partition, g, loose))
				loose, looseBytes = nil, 0
			}
		case m.unfinished(*b) || full && m.flawed(*b):
			plans = append(plans, planFor(Fold, partition, g, g.Blocks[i:i+1]))
		}
	}
	worth := len(loose) >= maxLogBlocks || m.Idle >= Cold ||
		m.Idle >= Quiet && (looseBytes >= minQuietBytes || len(m.Table.Settings.ClusterBy) > 0)
	if !full && worth {
		loose = m.withoutDominant(loose)
	}
	needed := len(loose) > 1 || len(loose) == 1 && (m.unfinished(loose[0]) || full && m.flawed(loose[0]))
	if needed && (full || worth) {
		plans = append(plans, planFor(Fold, partition, g, loose))
	}
	return m.indexes(partition, g, plans)
}

// unfinished reports whether a keyless block needs a rewrite whatever its size.
func (m Moment) unfinished(b manifest.Block) bool {
	order := m.Table.Settings.ClusterBy
	return b.File.Kind != manifest.Parquet || len(order) > 0 && !slices.Equal(b.Clustered, order)
}

// withoutDominant leaves out each finished file that is bigger than all smaller blocks together. So a row's
// file at least doubles whenever it is rewritten, however often the table goes quiet.
func (m Moment) withoutDominant(blocks []manifest.Block) []manifest.Block {
	finished := slices.DeleteFunc(slices.Clone(blocks), m.unfinished)
	slices.SortFunc(finished, func(a, b manifest.Block) int { return cmp.Compare(b.Bytes, a.Bytes) })
	rest, largest := bytesOf(blocks), int64(manifest.Forever)
	for i := range finished {
		size := finished[i].Bytes
		if rest -= size; size <= rest {
			break
		}
		largest = size - 1
	}
	return slices.DeleteFunc(blocks, func(b manifest.Block) bool { return b.Bytes > largest && !m.unfinished(b) })
}
