package scan

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sort"

	"github.com/tarnlake/tarn/index"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/mor"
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

// blockSearch searches a range of one block for keys. The file's sampled keys lead to a few hundred rows, whose
// keys are read and searched.
type blockSearch struct {
	fileGroup *fileGroup
	rows      blockRows

	key      *column.Batch // the key columns of the rows last read
	from, to int           // the range of those rows
}

// find returns the rows that have a key; if there are none, an empty range where they would be.
func (s *blockSearch) find(key []byte) (from, to int, err error) {
	low, high, err := s.rows.file.Seek(key, s.rows.from, s.rows.to)
	if err != nil || low >= high {
		return low, low, err
	}
	if high-low <= 2*mor.FenceRows {
		return s.findIn(key, low, high)
	}
	// Several samples have the key, and so do all rows between them.
	if from, _, err = s.findIn(key, low, low+mor.FenceRows); err == nil {
		_, to, err = s.findIn(key, high-mor.FenceRows, high)
	}
	return from, to, err
}

// findIn is find for a few rows.
func (s *blockSearch) findIn(key []byte, low, high int) (from, to int, err error) {
	if low < s.from || high > s.to {
		s.from, s.to = low, high
		if err := s.fileGroup.readKeys(s.key, &blockRows{block: s.rows.block, file: s.rows.file, from: low, to: high}); err != nil {
			return 0, 0, err
		}
	}
	if first := s.key.Columns[0]; len(s.key.Columns) == 1 && !s.fileGroup.schema.NullableKey && first.Type.Kind == schema.Int64 {
		wanted, ids := int64(binary.BigEndian.Uint64(key)^column.OrderedInt(0)), column.Values[int64](first)[low-s.from:high-s.from]
		from, _ = slices.BinarySearch(ids, wanted)
		for to = from; to < len(ids) && ids[to] == wanted; to++ {
		}
		return low + from, low + to, nil
	}
	var buffer [128]byte
	encoded := buffer[:0]
	compare := func(row int) int {
		encoded = index.AppendKey(encoded[:0], s.fileGroup.schema.NullableKey, s.key.Columns, row-s.from)
		return bytes.Compare(encoded, key)
	}
	from = low + sort.Search(high-low, func(i int) bool { return compare(low+i) >= 0 })
	for to = from; to < high && compare(to) == 0; to++ {
	}
	return from, to, nil
}
