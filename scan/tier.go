package scan

import (
	"sync/atomic"

	"github.com/tarnlake/tarn/index"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/manifest"
)

// tier is an index, in memory, from key to position for a range of a group's blocks.
//
// A group of n blocks has a tier for each set bit of n. So a tier is determined by the Chain of its last
// block, never changes, and serves every snapshot that has those blocks; and as commits arrive, each block
// is indexed only a logarithmic number of times.
type tier struct {
	probed []int // the blocks that are searched on disk; all of them until the tier is built
	small  int   // how many blocks building would index,
	rows   int   // and their rows
	spent  atomic.Int64

	keys      *index.Keys // sorted; nil until built
	positions []int32
}

type tierKey struct {
	table manifest.TableID
	chain uint64
}

// probeCost is how many rows can be indexed in the time of one search on disk.
const probeCost = 64

// indexes reports whether a block is small enough to be worth its place in a tier.
func (g *group) indexes(b *manifest.Block) bool {
	return int64(b.Rows) <= g.memory>>11 && b.Bytes <= g.memory/4
}

// tier returns the tier of the blocks in [from, to), for a search for some keys. It is built only once
// searching without it has cost as much as building does, so that neither a single lookup nor a cache that
// is too small pays for indexes that go unused.
func (g *group) tier(from, to, keys int) (*tier, error) {
	key := tierKey{g.snapshot.Table.ID, g.Blocks[to-1].Chain}
	t, ok := g.tiers.Get(key)
	if !ok {
		t = new(tier)
		for i := from; i < to; i++ {
			if t.probed = append(t.probed, i); g.indexes(&g.Blocks[i]) {
				t.small, t.rows = t.small+1, t.rows+g.Blocks[i].Rows
			}
		}
		g.tiers.Put(key, t, int64(8*cap(t.probed)))
	}
	if t.small == 0 {
		return t, nil
	}
	cost := int64(keys * t.small * probeCost)
	if spent := t.spent.Add(cost); spent < int64(t.rows) || spent-cost >= int64(t.rows) {
		return t, nil // not yet worth it, or another search is building it
	}
	built, err := g.buildTier(t.probed)
	if err != nil {
		g.tiers.Delete(key)
		return nil, err
	}
	g.tiers.Put(key, built, int64(built.keys.Size()+4*len(built.positions)))
	return built, nil
}

func (g *group) buildTier(blocks []int) (*tier, error) {
	t, key := new(tier), g.keyBatch()
	defer key.Free()
	once := *g
	once.how.Cache = false
	var keys index.Keys
	var positions []int32
	for _, i := range blocks {
		if !g.indexes(&g.Blocks[i]) {
			t.probed = append(t.probed, i)
			continue
		}
		runs, err := g.wholeBlocks(i, i+1)
		if err != nil {
			return nil, err
		}
		if err := once.readKeys(key, &runs[0]); err != nil {
			return nil, err
		}
		keys.Append(g.schema, key.Columns)
		positions = column.AppendCount(positions, g.Blocks[i].Before, g.Blocks[i].Rows)
	}
	sorted := column.AppendCount(nil, 0, keys.Len())
	keys.Sort(sorted)
	t.keys = keys.Select(sorted)
	for i, at := range sorted {
		sorted[i] = positions[at]
	}
	t.positions = sorted
	return t, nil
}
