package scan

import (
	"math/bits"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/tarnlake/tarn/index"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/prefetch"
)

// keyIndex is a hash table from keys to their changes, for the small blocks in a range of a file group's blocks.
//
// A file group of n blocks has one range for each set bit of n: 13 blocks are [0, 8), [8, 12) and [12, 13), and a range
// whose index would be too large for the cache is halved. So an index is determined by the Chain of its last block,
// never changes, and serves every snapshot that has those blocks; and as commits arrive, each block is indexed only a
// logarithmic number of times. The blocks that a locator locates are in no index, and those after them are counted anew.
type keyIndex struct {
	from        int          // the range's first block
	unindexed   []int32      // the blocks that are searched on disk, newest first; all of them until the index is built
	smallBlocks int          // how many blocks building would index
	smallRows   int          // how many rows those have
	spent       atomic.Int64 // the cost of searching them so far, in the unit of searchCost

	keys    index.Keys // of the entries
	entries []keyEntry
	// slots has one more than the index of each key's newest entry, in the bits of entryMask, or 0. The other bits are
	// of the key's hash, so that a search for a key that is not there seldom looks at anything else.
	slots     []uint32
	entryMask uint32
}

// keyEntry is the changes to one key in one block.
type keyEntry struct {
	block, from, to int32
	older           int32 // the key's entry in an earlier block, or noEntry
}

type keyIndexID struct {
	table manifest.TableID
	chain uint64
}

const (
	// searchCost is how many rows can be indexed in the time of one search on disk.
	searchCost = 64
	// indexedRowBytes is about what a row takes in a keyIndex, if its key is short.
	indexedRowBytes = 32
)

// newest returns the newest entry of key i, which has the given hash, or noEntry.
func (ix *keyIndex) newest(keys *index.Keys, i int, hash uint64) int32 {
	if len(ix.slots) == 0 {
		return noEntry
	}
	return int32(*ix.slot(keys, i, hash)&ix.entryMask) - 1
}

// home returns the slot at which the search for a hash starts. The low bits of a hash choose the bucket, and so do not
// tell the keys of one file group apart.
func (ix *keyIndex) home(hash uint64) int { return int(hash >> 32 * uint64(len(ix.slots)) >> 32) }

// prefetchAhead is for a loop over some hashes, and prefetches the slot of one that comes a little after hash i.
func (ix *keyIndex) prefetchAhead(hashes []uint64, i int) {
	const ahead = 12
	if i+ahead < len(hashes) && len(ix.slots) > 0 {
		prefetch.Line(&ix.slots[ix.home(hashes[i+ahead])])
	}
}

// slot returns the slot that has key i, or the empty one where it belongs.
func (ix *keyIndex) slot(keys *index.Keys, i int, hash uint64) *uint32 {
	for at := ix.home(hash); ; at++ {
		if at == len(ix.slots) {
			at = 0
		}
		s := &ix.slots[at]
		if *s == 0 || (*s^uint32(hash))&^ix.entryMask == 0 && index.Compare(&ix.keys, int(*s&ix.entryMask)-1, keys, i) == 0 {
			return s
		}
	}
}

func (ix *keyIndex) size() int64 {
	return int64(ix.keys.Size() + int(unsafe.Sizeof(keyEntry{}))*cap(ix.entries) + 4*(len(ix.slots)+cap(ix.unindexed)))
}

// worthIndexing reports whether a block is small enough to go in a keyIndex.
func (g *fileGroup) worthIndexing(b *manifest.Block) bool {
	return int64(b.Rows) <= g.memory>>11 && b.Bytes <= g.memory/4
}

// keyIndex returns the index of the last range of the blocks in [first, to), for a search for a number of keys. It is built only
// once searching without it has cost as much as building does, so that neither a single lookup nor a cache that
// is too small pays for indexes that go unused.
func (g *fileGroup) keyIndex(first, to, keys int) (*keyIndex, error) {
	id := keyIndexID{g.snapshot.Table.ID, g.Blocks[to-1].Chain}
	ix, ok := g.keyIndexes.Get(id)
	if !ok {
		n := to - first
		ix = g.newKeyIndex(first+n&(n-1), to)
		g.keyIndexes.Put(id, ix, ix.size())
	}
	if ix.smallBlocks == 0 {
		return ix, nil
	}
	cost := int64(keys) * int64(ix.smallBlocks) * searchCost
	if spent := ix.spent.Add(cost); spent < int64(ix.smallRows) || spent-cost >= int64(ix.smallRows) {
		return ix, nil // not yet worth it, or another search is building it
	}
	built, err := g.buildKeyIndex(ix)
	if err != nil {
		g.keyIndexes.Delete(id)
		return nil, err
	}
	g.keyIndexes.Put(id, built, built.size())
	return built, nil
}

// newKeyIndex returns an index that is not yet built, of the blocks in [from, to) or of a later half of those.
func (g *fileGroup) newKeyIndex(from, to int) *keyIndex {
	ix := &keyIndex{from: from}
	var bytes int64
	for i := to - 1; i >= from; i-- {
		ix.unindexed = append(ix.unindexed, int32(i))
		if b := &g.Blocks[i]; g.worthIndexing(b) {
			ix.smallBlocks, ix.smallRows, bytes = ix.smallBlocks+1, ix.smallRows+b.Rows, bytes+b.Bytes
		}
	}
	// A quarter of a row is a guess at what a long key takes.
	if to-from > 1 && indexedRowBytes*int64(ix.smallRows)+bytes/4 > min(g.pool.Total()/8, 1<<30) {
		return g.newKeyIndex((from+to)/2, to)
	}
	return ix
}

func (g *fileGroup) buildKeyIndex(planned *keyIndex) (*keyIndex, error) {
	ix, key := &keyIndex{from: planned.from, entries: make([]keyEntry, 0, planned.smallRows)}, g.keyBatch()
	defer key.Free()
	once := *g // these pages are read once, so they stay out of the cache
	once.options.Cache = false
	var keys index.Keys
	var all, starts []int32
	for _, block := range slices.Backward(planned.unindexed) {
		b := &g.Blocks[block]
		if !g.worthIndexing(b) {
			ix.unindexed = append(ix.unindexed, block)
			continue
		}
		rows, err := g.wholeBlock(int(block))
		if err != nil {
			return nil, err
		}
		if err := once.readKeys(key, &rows); err != nil {
			return nil, err
		}
		keys.Reset()
		keys.Append(g.schema, key.Columns)
		all = column.AppendCount(all[:0], 0, b.Rows)
		starts = keys.Runs(starts[:0], all)
		for i, start := range starts[:len(starts)-1] {
			ix.entries = append(ix.entries, keyEntry{block: block, from: int32(b.Before) + start, to: int32(b.Before) + starts[i+1]})
		}
		for _, values := range key.Columns {
			values.Keep(starts[:len(starts)-1])
		}
		ix.keys.Append(g.schema, key.Columns)
	}
	slices.Reverse(ix.unindexed)
	if len(ix.entries) < cap(ix.entries)/2 {
		ix.entries = slices.Clone(ix.entries)
	}
	ix.fillSlots()
	return ix, nil
}

func (ix *keyIndex) fillSlots() {
	ix.slots, ix.entryMask = make([]uint32, 2*len(ix.entries)), 1<<bits.Len(uint(len(ix.entries)))-1
	var room [512]uint64
	for first := 0; first < len(ix.entries); first += len(room) {
		hashes := room[:min(len(room), len(ix.entries)-first)]
		for i := range hashes {
			hashes[i] = ix.keys.Hash(first + i)
		}
		for i, hash := range hashes {
			ix.prefetchAhead(hashes, i)
			s := ix.slot(&ix.keys, first+i, hash)
			ix.entries[first+i].older, *s = int32(*s&ix.entryMask)-1, uint32(hash)&^ix.entryMask|uint32(first+i+1)
		}
	}
}
