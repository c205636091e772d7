package scan

import (
	"github.com/tarnlake/tarn/index"
	"github.com/tarnlake/tarn/internal/column"
)

// match is the changes to one wanted key in one block.
type match struct {
	key      int32 // an index into the wanted keys
	block    int32
	from, to int32 // positions
}

func (m match) len() int { return int(m.to - m.from) }

// The states of a key in locate, beside the next entry of a keyIndex to emit for it.
const (
	noEntry  = -1
	finished = -2 // its older changes are not wanted
)

// locate emits the matches of the wanted keys, whatever commits they are of. Those of one key come from the newest to
// the oldest, for as long as emit asks for older ones. See keyIndex for how the blocks are divided.
func (g *fileGroup) locate(keys *index.Keys, wanted []int32, emit func(match) (older bool, err error)) error {
	if err := g.checkSize(); err != nil {
		return err
	}
	var one [1]int32
	var oneHash [1]uint64
	next, hashes, open := one[:], oneHash[:], len(wanted)
	if len(wanted) != 1 {
		next, hashes = make([]int32, len(wanted)), make([]uint64, len(wanted))
	}
	for i, at := range wanted {
		hashes[i] = keys.Hash(int(at))
	}
	pass := func(m match) error {
		older, err := emit(m)
		if !older {
			next[m.key], open = finished, open-1
		}
		return err
	}
	// passIndexed emits the entries of the blocks after the given one.
	passIndexed := func(ix *keyIndex, block int32) error {
		for i := 0; len(ix.entries) > 0 && i < len(next); i++ {
			for next[i] >= 0 && ix.entries[next[i]].block > block {
				e := &ix.entries[next[i]]
				next[i] = e.older
				if err := pass(match{int32(i), e.block, e.from, e.to}); err != nil {
					return err
				}
			}
		}
		return nil
	}
	key := g.keyBatch()
	defer key.Free()
	var buffer [128]byte
	encoded := buffer[:0]
	for to := len(g.Blocks); to > 0 && open > 0; {
		ix, err := g.keyIndex(to, open)
		if err != nil {
			return err
		}
		for i, at := range wanted {
			ix.prefetchAhead(hashes, i)
			if next[i] != finished {
				next[i] = ix.newest(keys, int(at), hashes[i])
			}
		}
		for _, block := range ix.unindexed {
			if err := passIndexed(ix, block); err != nil || open == 0 {
				return err
			}
			rows, err := g.wholeBlock(int(block))
			if err != nil {
				return err
			}
			search := blockSearch{fileGroup: g, rows: rows, key: key}
			for i, at := range wanted {
				if next[i] == finished {
					continue
				}
				encoded = keys.AppendTo(encoded[:0], int(at))
				from, to, err := search.find(encoded)
				if err == nil && from < to {
					err = pass(match{int32(i), block, int32(from + rows.shift()), int32(to + rows.shift())})
				}
				if err != nil {
					return err
				}
			}
		}
		if err := passIndexed(ix, -1); err != nil {
			return err
		}
		to = ix.from
	}
	return nil
}

// markChanges sets the position of every change to the wanted keys.
func (g *fileGroup) markChanges(positions column.Bitmap, keys *index.Keys, wanted []int32) error {
	return g.locate(keys, wanted, func(m match) (bool, error) {
		positions.SetRange(int(m.from), int(m.to))
		return true, nil
	})
}
