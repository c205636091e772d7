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

// blockSearch searches a range of one block for keys. The file's sampled keys lead to a few hundred rows, whose
// keys are read and searched.
type blockSearch struct {
	fileGroup *fileGroup
	rows      blockRows

	key      *column.Batch // the key columns of the rows last read
	from, to int           // the range of those rows
	lastHigh int           // where the sampled keys ended the last search
}

// find returns the rows that have a key; if there are none, an empty range where they would be.
func (s *blockSearch) find(key []byte) (from, to int, err error) {
	low, high, err := s.rows.file.Seek(key, s.rows.from, s.rows.to)
	if err != nil || low >= high {
		return low, low, err
	}
	// Where several keys are wanted between the same two samples, it pays to read all that are there.
	if high != s.lastHigh && high-low == mor.FenceRows-1 && low > s.rows.from && high < s.rows.to {
		s.lastHigh = high
		if from, to, sure, err := s.findNearGuess(key, low, high); sure || err != nil {
			return from, to, err
		}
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

// findNearGuess is find for the rows between two samples. It reads only those around the place that the key would have
// if keys were evenly spread, as counters, hashes and random UUIDs are, and reports whether that settles it.
func (s *blockSearch) findNearGuess(key []byte, low, high int) (from, to int, sure bool, err error) {
	const margin = 16 // twice the standard deviation of the guess, for random keys
	below, err := s.rows.file.Fence(low - 1)
	if err != nil {
		return 0, 0, false, err
	}
	above, err := s.rows.file.Fence(high)
	if err != nil {
		return 0, 0, false, err
	}
	guess := low + int(fractionBetween(below, key, above)*float64(high-low))
	first, end := max(low, guess-margin), min(high, guess+margin)
	from, to, err = s.findIn(key, first, end)
	return from, to, (first == low || from > first) && (end == high || to < end), err
}

// fractionBetween says how far a key is along the way from a lower to a higher one, from 0 to 1.
func fractionBetween(below, key, above []byte) float64 {
	shared := 0
	for shared < min(len(below), len(key), len(above)) && below[shared] == above[shared] {
		shared++
	}
	word := func(key []byte) uint64 {
		var padded [8]byte
		copy(padded[:], key[shared:])
		return binary.BigEndian.Uint64(padded[:])
	}
	least := word(below)
	return min(1, float64(word(key)-least)/float64(max(1, word(above)-least)))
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
