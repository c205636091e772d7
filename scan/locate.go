package scan

import (
	"slices"

	"github.com/tarnlake/tarn/index"
	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
)

// match is the changes to one wanted key in one block.
type match struct {
	key      int32 // an index into the wanted keys
	block    int32
	from, to int32 // positions
}

func (m match) len() int { return int(m.to - m.from) }

// The states of a key in a keySearch, beside the next entry of a keyIndex to emit for it.
const (
	noEntry  = -1
	finished = -2 // its older changes are not wanted
)

// keySearch goes back through a file group's blocks for some keys.
type keySearch struct {
	keys   *index.Keys
	wanted []int32
	hashes []uint64 // of each wanted key
	next   []int32  // its state
	open   int      // how many are not finished

	key *column.Batch // scratch space
}

// emitMatch takes a key's next match, and reports whether older ones are wanted.
type emitMatch = func(match) (older bool, err error)

// locate emits the matches of the wanted keys, whatever commits they are of. Those of one key come from the newest to
// the oldest, for as long as emit asks for older ones.
func (g *fileGroup) locate(keys *index.Keys, wanted []int32, emit emitMatch) error {
	if err := g.checkSize(); err != nil {
		return err
	}
	var one [1]int32
	var oneHash [1]uint64
	s := keySearch{keys: keys, wanted: wanted, hashes: oneHash[:], next: one[:], open: len(wanted), key: g.keyBatch()}
	defer s.key.Free()
	if len(wanted) != 1 {
		s.next, s.hashes = make([]int32, len(wanted)), make([]uint64, len(wanted))
	}
	for i, at := range wanted {
		s.hashes[i] = keys.Hash(int(at))
	}
	locator := g.Locator()
	if locator < 0 {
		return s.inBlocks(g, 0, len(g.Blocks), emit)
	}
	if err := s.inBlocks(g, locator+1+g.Blocks[locator].Locates, len(g.Blocks), emit); err != nil || s.open == 0 {
		return err
	}
	if err := s.throughLocator(g, locator, emit); err != nil {
		return err
	}
	return s.inBlocks(g, 0, locator, emit)
}

func (s *keySearch) pass(m match, emit emitMatch) error {
	older, err := emit(m)
	if !older {
		s.next[m.key], s.open = finished, s.open-1
	}
	return err
}

// inBlocks searches the blocks in [first, end). See keyIndex for how they are divided.
func (s *keySearch) inBlocks(g *fileGroup, first, end int, emit emitMatch) error {
	for end > first && s.open > 0 {
		ix, err := g.keyIndex(first, end, s.open)
		if err != nil {
			return err
		}
		for i, at := range s.wanted {
			ix.prefetchAhead(s.hashes, i)
			if s.next[i] != finished {
				s.next[i] = ix.newest(s.keys, int(at), s.hashes[i])
			}
		}
		for _, block := range ix.unindexed {
			if err := s.passIndexed(ix, block, emit); err != nil || s.open == 0 {
				return err
			}
			if err := s.inBlock(g, block, nil, emit); err != nil {
				return err
			}
		}
		if err := s.passIndexed(ix, -1, emit); err != nil {
			return err
		}
		end = ix.from
	}
	return nil
}

// passIndexed emits the entries of the blocks after the given one.
func (s *keySearch) passIndexed(ix *keyIndex, block int32, emit emitMatch) error {
	for i := 0; len(ix.entries) > 0 && i < len(s.next); i++ {
		for s.next[i] >= 0 && ix.entries[s.next[i]].block > block {
			e := &ix.entries[s.next[i]]
			s.next[i] = e.older
			if err := s.pass(match{int32(i), e.block, e.from, e.to}, emit); err != nil {
				return err
			}
		}
	}
	return nil
}

// inBlock searches one block on disk, for some of the wanted keys, or with nil for all.
func (s *keySearch) inBlock(g *fileGroup, block int32, some []int32, emit emitMatch) error {
	if some == nil && g.store.OpenWaits(g.snapshot.Table.ID, g.Blocks[block].File) {
		g.prefetchSearchFrom(int(block), s.keys, slices.Clone(s.wanted)) // a copy, so that one key stays on the stack
	}
	rows, err := g.wholeBlock(int(block))
	if err != nil {
		return err
	}
	return s.inRows(g, rows, some, func(key int32, from, to int) error {
		return s.pass(match{key, block, int32(from + rows.shift()), int32(to + rows.shift())}, emit)
	})
}

// inRows calls found for each unfinished key that a sorted range has: of some of the wanted keys, or with nil of all.
func (s *keySearch) inRows(g *fileGroup, rows blockRows, some []int32, found func(key int32, from, to int) error) error {
	if some == nil && s.open > 1 {
		g.prefetchSearch(rows, s.keys, s.wanted)
	}
	var buffer [128]byte
	search, encoded, n := blockSearch{fileGroup: g, rows: rows, key: s.key}, buffer[:0], len(s.wanted)
	if some != nil {
		n = len(some)
	}
	for key := range int32(n) {
		if some != nil {
			key = some[key]
		}
		if s.next[key] == finished {
			continue
		}
		encoded = s.keys.AppendTo(encoded[:0], int(s.wanted[key]))
		from, to, err := search.find(encoded)
		if err == nil && from < to {
			err = found(key, from, to)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// throughLocator searches the base files that follow a locator. It finds each key in the locator, and then in the one file that
// this names, so its cost does not follow the number of partitions.
func (s *keySearch) throughLocator(g *fileGroup, locator int, emit emitMatch) error {
	b := &g.Blocks[locator]
	file, err := g.open(b)
	if err != nil {
		return err
	}
	keys, rows := make([]int32, 0, s.open), make([]int32, 0, s.open)
	err = s.inRows(g, blockRows{block: b, file: file, to: file.Rows()}, nil, func(key int32, row, _ int) error {
		keys, rows = append(keys, key), append(rows, int32(row))
		return nil
	})
	if err != nil || len(keys) == 0 {
		return err
	}
	numbers := column.Get(schema.Of(schema.Int32))
	defer numbers.Free()
	if err := file.ReadRows(numbers, change.BlockColumn, rows, g.options); err != nil {
		return err
	}
	byFile := make(map[int32][]int32, 1)
	for i, number := range column.Values[int32](numbers) {
		if numbers.IsNull(i) || number < 0 || int(number) >= b.Locates {
			return fault.Corruptf("%s names a base file that table %q does not have; restore it from a backup", b.File.Name(), g.snapshot.Table.Name)
		}
		byFile[number] = append(byFile[number], keys[i])
	}
	s.prefetchLocated(g, g.Blocks[locator+1:], byFile)
	for number, some := range byFile {
		if err := s.inBlock(g, int32(locator)+1+number, some, emit); err != nil {
			return err
		}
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
