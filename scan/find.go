package scan

import (
	"bytes"
	"slices"
	"sort"

	"github.com/tarnlake/tarn/index"
	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/merge"
)

// foundRows is the rows that some keys have in one file group.
type foundRows struct {
	fileGroup *fileGroup
	outcome   merge.Outcome
	keys      []int32 // for each row, the index of its key
	changes   []int32 // the position of every change to the keys, whether it shows or not
}

// selection returns the rows as a selection that can be read, but not narrowed.
func (f *foundRows) selection() (selection, error) {
	positions := make([]int32, f.outcome.Len())
	for i := range positions {
		var intact bool
		if positions[i], intact = f.outcome.First(i); !intact {
			return f.fileGroup.selectMerged(&f.outcome), nil
		}
	}
	return f.fileGroup.selectStored(positions)
}

// find folds some of a partition's keys. wanted has their indexes, distinct and in key order. There is one
// result for each file group that was searched.
func (sr snapshotReader) find(partition string, keys *index.Keys, wanted []int32) ([]*foundRows, error) {
	fileGroups := sr.snapshot.Groups(partition)
	var all []*foundRows
	for at, wanted := range route(fileGroups, keys, wanted) {
		f, err := (&fileGroup{sr, fileGroups[at]}).find(keys, wanted)
		if err != nil {
			return nil, err
		}
		all = append(all, f)
	}
	return all, nil
}

// route returns the wanted keys by the index of the file group that holds them.
func route(fileGroups []manifest.FileGroup, keys *index.Keys, wanted []int32) map[int][]int32 {
	bucketOf := func(hash uint64) int {
		return slices.IndexFunc(fileGroups, func(g manifest.FileGroup) bool { return g.Bucket.Holds(hash) })
	}
	if len(wanted) > 16 && len(fileGroups) > 4 { // only then does making a router pay
		buckets := make([]manifest.Bucket, len(fileGroups))
		for i := range fileGroups {
			buckets[i] = fileGroups[i].Bucket
		}
		bucketOf = index.NewRouter(buckets).Route
	}
	routed := make(map[int][]int32, 1)
	for _, key := range wanted {
		if at := bucketOf(keys.Hash(int(key))); at >= 0 {
			routed[at] = append(routed[at], key)
		}
	}
	return routed
}

// find folds the wanted keys, which all belong in this file group.
func (g *fileGroup) find(keys *index.Keys, wanted []int32) (*foundRows, error) {
	if err := g.checkSize(); err != nil {
		return nil, err
	}
	matches, err := g.locate(keys, wanted)
	if err == nil && g.hasLaterCommits() {
		matches, err = g.dropLaterCommits(matches)
	}
	if err != nil || len(matches) == 0 {
		return &foundRows{fileGroup: g}, err
	}
	f := &foundRows{fileGroup: g, changes: positionsOf(matches)}
	changes := merge.Changes{Positions: f.changes, Sorted: column.AppendCount(nil, 0, len(matches))}
	for i, m := range matches {
		if i == 0 || m.key() != matches[i-1].key() {
			changes.Runs = append(changes.Runs, int32(i))
		}
	}
	changes.Runs = append(changes.Runs, int32(len(matches)))
	if err := g.fold(merge.NewFolder(g.schema), &changes, &f.outcome, nil); err != nil {
		return nil, err
	}
	f.keys = make([]int32, f.outcome.Len())
	for i, key := range f.outcome.Keys() {
		f.keys[i] = wanted[matches[changes.Runs[key]].key()]
	}
	return f, nil
}

// match is a change to a wanted key. Its high half is the key's index among the wanted, and its low half is the
// change's position, so matches sort by key and then by age.
type match uint64

func newMatch(key, position int) match { return match(key)<<32 | match(position) }
func (m match) key() int               { return int(m >> 32) }

func positionsOf(matches []match) []int32 {
	positions := make([]int32, len(matches))
	for i, m := range matches {
		positions[i] = int32(m)
	}
	return positions
}

// locate returns the changes to the wanted keys, sorted. It searches the newest range of blocks first; see keyIndex
// for how the blocks are divided.
func (g *fileGroup) locate(keys *index.Keys, wanted []int32) ([]match, error) {
	var matches []match
	var encoded []byte
	key := g.keyBatch()
	defer key.Free()
	for to := len(g.Blocks); to > 0; to &= to - 1 {
		ix, err := g.keyIndex(to&(to-1), to, len(wanted))
		if err != nil {
			return nil, err
		}
		for i := 0; ix.keys != nil && i < len(wanted); i++ {
			from, to := ix.keys.Search(keys, int(wanted[i]))
			for _, position := range ix.positions[from:to] {
				matches = append(matches, newMatch(i, int(position)))
			}
		}
		for _, block := range ix.unindexed {
			rows, err := g.wholeBlock(block)
			if err != nil {
				return nil, err
			}
			search := blockSearch{fileGroup: g, rows: rows, key: key}
			for i, at := range wanted {
				encoded = keys.AppendTo(encoded[:0], int(at))
				from, to, err := search.find(encoded)
				if err != nil {
					return nil, err
				}
				for row := from; row < to; row++ {
					matches = append(matches, newMatch(i, row+rows.shift()))
				}
			}
		}
	}
	slices.Sort(matches)
	return matches, nil
}

// dropLaterCommits drops the matches of commits after the snapshot's.
func (g *fileGroup) dropLaterCommits(matches []match) ([]match, error) {
	stored, err := g.selectStored(positionsOf(matches))
	if err != nil {
		return nil, err
	}
	numbers := column.Get(schema.Of(schema.Int64))
	defer numbers.Free()
	if err := stored.read(numbers, change.CommitColumn); err != nil {
		return nil, err
	}
	kept := matches[:0]
	for i, n := range column.Values[int64](numbers) {
		if n <= g.snapshot.Commit {
			kept = append(kept, matches[i])
		}
	}
	return kept, nil
}

// blockSearch searches a range of one block for keys. The file's sampled keys lead to a few hundred rows, whose
// keys are read and searched.
type blockSearch struct {
	fileGroup *fileGroup
	rows      blockRows

	key      *column.Batch // the key columns of the rows last read
	from, to int           // the range of those rows
	encoded  []byte
}

// find returns the rows that have a key; if there are none, an empty range where they would be.
func (s *blockSearch) find(key []byte) (from, to int, err error) {
	low, high, err := s.rows.file.Seek(key, s.rows.from, s.rows.to)
	if err != nil || low >= high {
		return low, low, err
	}
	if low < s.from || high > s.to {
		s.from, s.to = low, high
		if err := s.fileGroup.readKeys(s.key, &blockRows{block: s.rows.block, file: s.rows.file, from: low, to: high}); err != nil {
			return 0, 0, err
		}
	}
	compare := func(row int) int {
		s.encoded = index.AppendKey(s.encoded[:0], s.fileGroup.schema.NullableKey, s.key.Columns, row-s.from)
		return bytes.Compare(s.encoded, key)
	}
	from = low + sort.Search(high-low, func(i int) bool { return compare(low+i) >= 0 })
	for to = from; to < high && compare(to) == 0; to++ {
	}
	return from, to, nil
}
