package scan

import (
	"sync/atomic"

	"github.com/tarnlake/tarn/index"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/manifest"
)

// keyIndex maps keys to positions, in memory, for the small blocks in a range of a file group's blocks.
//
// A file group of n blocks has one range for each set bit of n: 13 blocks are [0, 8), [8, 12) and [12, 13). So an
// index is determined by the Chain of its last block, never changes, and serves every snapshot that has those blocks;
// and as commits arrive, each block is indexed only a logarithmic number of times.
type keyIndex struct {
	unindexed   []int        // the blocks that are searched on disk; all of them until the index is built
	smallBlocks int          // how many blocks building would index
	smallRows   int          // how many rows those have
	spent       atomic.Int64 // the cost of searching them so far, in the unit of searchCost

	keys      *index.Keys // sorted; nil until built
	positions []int32
}

type keyIndexID struct {
	table manifest.TableID
	chain uint64
}

// searchCost is how many rows can be indexed in the time of one search on disk.
const searchCost = 64

// worthIndexing reports whether a block is small enough to go in a keyIndex.
func (g *fileGroup) worthIndexing(b *manifest.Block) bool {
	return int64(b.Rows) <= g.memory>>11 && b.Bytes <= g.memory/4
}

// keyIndex returns the index of the blocks in [from, to), for a search for a number of keys. It is built only once
// searching without it has cost as much as building does, so that neither a single lookup nor a cache that
// is too small pays for indexes that go unused.
func (g *fileGroup) keyIndex(from, to, keys int) (*keyIndex, error) {
	key := keyIndexID{g.snapshot.Table.ID, g.Blocks[to-1].Chain}
	ix, ok := g.keyIndexes.Get(key)
	if !ok {
		ix = new(keyIndex)
		for i := from; i < to; i++ {
			ix.unindexed = append(ix.unindexed, i)
			if g.worthIndexing(&g.Blocks[i]) {
				ix.smallBlocks, ix.smallRows = ix.smallBlocks+1, ix.smallRows+g.Blocks[i].Rows
			}
		}
		g.keyIndexes.Put(key, ix, int64(8*cap(ix.unindexed)))
	}
	if ix.smallBlocks == 0 {
		return ix, nil
	}
	cost := int64(keys * ix.smallBlocks * searchCost)
	if spent := ix.spent.Add(cost); spent < int64(ix.smallRows) || spent-cost >= int64(ix.smallRows) {
		return ix, nil // not yet worth it, or another search is building it
	}
	built, err := g.buildKeyIndex(ix.unindexed)
	if err != nil {
		g.keyIndexes.Delete(key)
		return nil, err
	}
	g.keyIndexes.Put(key, built, int64(built.keys.Size()+4*len(built.positions)))
	return built, nil
}

func (g *fileGroup) buildKeyIndex(blocks []int) (*keyIndex, error) {
	ix, key := new(keyIndex), g.keyBatch()
	defer key.Free()
	once := *g // these pages are read once, so they stay out of the cache
	once.options.Cache = false
	var keys index.Keys
	var positions []int32
	for _, i := range blocks {
		if !g.worthIndexing(&g.Blocks[i]) {
			ix.unindexed = append(ix.unindexed, i)
			continue
		}
		rows, err := g.wholeBlock(i)
		if err != nil {
			return nil, err
		}
		if err := once.readKeys(key, &rows); err != nil {
			return nil, err
		}
		keys.Append(g.schema, key.Columns)
		positions = column.AppendCount(positions, g.Blocks[i].Before, g.Blocks[i].Rows)
	}
	sorted := column.AppendCount(nil, 0, keys.Len())
	keys.Sort(sorted)
	ix.keys = keys.Select(sorted)
	for i, at := range sorted {
		sorted[i] = positions[at]
	}
	ix.positions = sorted
	return ix, nil
}
