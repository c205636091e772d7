package mor

import (
	"bytes"
	"sort"

	"github.com/tarnlake/tarn/internal/fault"
)

// FenceRows is the distance between a keyed file's sampled keys, which the exported names call fences. The file
// stores the canonical key of every row that is a multiple of it.
const FenceRows = 256

// samplesBefore counts the sampled rows before the given one.
func samplesBefore(row int) int { return (row + FenceRows - 1) / FenceRows }

// Fence returns the canonical key of a row that is a multiple of FenceRows.
func (f *File) Fence(row int) ([]byte, error) {
	if row%FenceRows != 0 || row < 0 || row >= f.rows || f.keySamples.size == 0 {
		return nil, fault.Invalidf("%s has no fence at row %d", f.name(), row)
	}
	keys, err := f.loadList(&f.samples, f.keySamples, samplesBefore(f.rows))
	if err != nil {
		return nil, err
	}
	return keys.at(row / FenceRows), nil
}

// Seek narrows rows [from, to), which are sorted, to those that may have a canonical key: the rows before lo
// are below it, and those from hi on are above it. It reads only the sampled keys.
func (f *File) Seek(key []byte, from, to int) (lo, hi int, err error) {
	first, end := samplesBefore(from), samplesBefore(to)
	if err := f.checkRows(from, to); err != nil || first == end || f.keySamples.size == 0 {
		return from, to, err
	}
	keys, err := f.loadList(&f.samples, f.keySamples, samplesBefore(f.rows))
	if err != nil {
		return 0, 0, err
	}
	notBelow := first + sort.Search(end-first, func(i int) bool { return bytes.Compare(keys.at(first+i), key) >= 0 })
	above := notBelow
	if above < end && bytes.Equal(keys.at(above), key) {
		above += sort.Search(end-above, func(i int) bool { return !bytes.Equal(keys.at(notBelow+i), key) })
	}
	return max(from, (notBelow-1)*FenceRows+1), min(to, above*FenceRows), nil
}
