package scan

import (
	"errors"
	"slices"

	"github.com/tarnlake/tarn/index"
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
}

// read appends some columns of the rows to a batch.
func (f *foundRows) read(rows *column.Batch, columns []schema.ColumnID) error {
	positions := make([]int32, f.outcome.Len())
	for i := range positions {
		var intact bool
		if positions[i], intact = f.outcome.First(i); !intact {
			return readInto(rows, f.fileGroup.selectMerged(&f.outcome), columns)
		}
	}
	stored, err := f.fileGroup.selectStored(positions)
	if err != nil {
		return err
	}
	if !stored.options.Cache {
		return readInto(rows, stored, columns)
	}
	byBlock := rows
	if stored.order != nil {
		byBlock = emptyBatch(f.fileGroup.schema, columns)
		defer byBlock.Free()
	}
	for _, r := range stored.parts {
		if r.rows == nil {
			r.rows = column.AppendCount(nil, r.from, r.len())
		}
		if err := r.file.ReadColumns(byBlock.Columns, columns, r.rows, stored.options); err != nil {
			return err
		}
	}
	for i := 0; stored.order != nil && i < len(columns); i++ {
		rows.Columns[i].AppendRows(byBlock.Columns[i], stored.order)
	}
	rows.Rows += len(positions)
	return nil
}

// partitionFinder folds keys of one partition.
type partitionFinder struct {
	snapshotReader
	folder     *merge.Folder
	fileGroups []manifest.FileGroup
	router     *index.Router // nil until making one pays
	routed     int           // how many keys it has routed
}

func (sr snapshotReader) partitionFinder(partition string, folder *merge.Folder) *partitionFinder {
	return &partitionFinder{snapshotReader: sr, folder: folder, fileGroups: sr.snapshot.Groups(partition)}
}

// find folds some keys. wanted has their indexes, distinct and in key order. There is one result for each file group
// that was searched.
func (p *partitionFinder) find(keys *index.Keys, wanted []int32) ([]*foundRows, error) {
	routed := make(map[int][]int32, 1)
	for _, key := range wanted {
		if at := p.route(keys.Hash(int(key))); at >= 0 {
			routed[at] = append(routed[at], key)
		}
	}
	p.prefetchSearches(keys, routed)
	var all []*foundRows
	for at, wanted := range routed {
		f, err := (&fileGroup{p.snapshotReader, p.fileGroups[at]}).findWith(p.folder, keys, wanted)
		if err != nil {
			return nil, err
		}
		all = append(all, f)
	}
	return all, nil
}

// route returns the index of the file group that holds a key's hash, or -1.
func (p *partitionFinder) route(hash uint64) int {
	const fewSearches = 16
	p.routed++
	if p.routed <= fewSearches {
		return fileGroupOf(p.fileGroups, hash)
	}
	if p.router == nil {
		buckets := make([]manifest.Bucket, len(p.fileGroups))
		for i := range buckets {
			buckets[i] = p.fileGroups[i].Bucket
		}
		p.router = new(index.NewRouter(buckets))
	}
	return p.router.Route(hash)
}

// fileGroupOf returns the index of the file group that holds a key's hash, or -1.
func fileGroupOf(fileGroups []manifest.FileGroup, hash uint64) int {
	if n := uint64(len(fileGroups)); n > 0 && fileGroups[hash%n].Bucket.Holds(hash) { // as where buckets are of one size
		return int(hash % n)
	}
	return slices.IndexFunc(fileGroups, func(g manifest.FileGroup) bool { return g.Bucket.Holds(hash) })
}

// find folds the wanted keys, which all belong in this file group.
func (g *fileGroup) find(keys *index.Keys, wanted []int32) (*foundRows, error) {
	return g.findWith(merge.NewFolder(g.schema), keys, wanted)
}

// findWith is find with a folder that the caller uses for other keys too.
func (g *fileGroup) findWith(folder *merge.Folder, keys *index.Keys, wanted []int32) (*foundRows, error) {
	f := finder{fileGroup: g, folder: folder, keys: keys, mostChanges: longHistory}
	if len(wanted) > g.counterKeys() && g.schema.Aggregates() {
		f.mostChanges = max(longHistory*g.counterKeys()/len(wanted), shortHistory)
	}
	if err := f.add(wanted); err != nil {
		return nil, err
	}
	return f.result(), nil
}

// A key's changes are folded at once with those of other keys if they are no more than shortHistory, and never if they
// are more than longHistory.
const shortHistory, longHistory = 16, 128

// counterKeys is how many keys of a table with aggregates can be found at once, however many changes short of longHistory
// they have. Their rows have a part for each of those, so beyond it more keys are folded one by one, which is far slower.
func (r *Reader) counterKeys() int { return r.windowLimit().rows / 8 }

// finder folds keys of one file group, in memory that does not follow how many changes they have.
type finder struct {
	*fileGroup
	folder      *merge.Folder
	keys        *index.Keys
	mostChanges int // of a key that is folded with others

	outcomes []*merge.Outcome
	found    []int32 // the key of each row of those
	ranks    []int32 // and its place among all wanted keys
	done     int32   // how many keys have been folded
}

var errTooManyMatches = errors.New("too many matches to keep in memory")

// add folds the next keys.
func (f *finder) add(wanted []int32) error {
	h := histories{fileGroup: f.fileGroup, matches: make([]match, 0, len(wanted))}
	changes, most := 0, 4*max(f.windowLimit().rows, len(wanted))
	err := f.locate(f.keys, wanted, func(m match) (bool, error) {
		if changes > most && len(wanted) > 1 {
			return false, errTooManyMatches
		}
		before := len(h.matches)
		older, err := h.add(m)
		for _, added := range h.matches[before:] {
			changes += min(added.len(), f.mostChanges)
		}
		return older, err
	})
	if errors.Is(err, errTooManyMatches) {
		if err := f.add(wanted[:len(wanted)/2]); err != nil {
			return err
		}
		return f.add(wanted[len(wanted)/2:])
	}
	if err != nil {
		return err
	}
	return f.foldAll(&h, wanted)
}

// foldAll folds the histories of the next keys: the long ones one by one, and the others at once.
func (f *finder) foldAll(h *histories, wanted []int32) error {
	changes := merge.Changes{Positions: make([]int32, 0, len(h.matches)), Runs: make([]int32, 0, len(wanted)+1)}
	short := make([]int32, 0, len(wanted))
	note := func(key int32) { f.found, f.ranks = append(f.found, wanted[key]), append(f.ranks, f.done+key) }
	for rest := h.byKey(len(wanted)); len(rest) > 0; {
		key, n, total := rest[0].key, 0, 0
		for ; n < len(rest) && rest[n].key == key; n++ {
			total += rest[n].len()
		}
		if saved := h.saved[key]; saved != nil || total > f.mostChanges {
			row, err := f.foldLong(f.folder, saved, rest[:n])
			if err != nil {
				return err
			}
			if row.Len() > 0 {
				f.outcomes = append(f.outcomes, row)
				note(key)
			}
		} else {
			short, changes.Runs = append(short, key), append(changes.Runs, int32(len(changes.Positions)))
			for _, m := range rest[:n] {
				changes.Positions = column.AppendCount(changes.Positions, int(m.from), m.len())
			}
		}
		rest = rest[n:]
	}
	if len(short) > 0 {
		changes.Sorted, changes.Runs = column.AppendCount(nil, 0, len(changes.Positions)), append(changes.Runs, int32(len(changes.Positions)))
		rows := new(merge.Outcome)
		if err := f.fold(f.folder, &changes, rows, nil); err != nil {
			return err
		}
		f.outcomes = append(f.outcomes, rows)
		f.found, f.ranks = slices.Grow(f.found, rows.Len()), slices.Grow(f.ranks, rows.Len())
		for _, run := range rows.Keys() {
			note(short[run])
		}
	}
	f.done += int32(len(wanted))
	return nil
}

// result returns all rows in key order, in which the positions of each block ascend.
func (f *finder) result() *foundRows {
	found := &foundRows{fileGroup: f.fileGroup, keys: f.found}
	if len(f.outcomes) == 1 {
		found.outcome = *f.outcomes[0]
	} else if len(f.outcomes) > 1 {
		rows := column.AppendCount(nil, 0, len(f.found))
		slices.SortFunc(rows, func(a, b int32) int { return int(f.ranks[a] - f.ranks[b]) })
		found.outcome, found.keys = *merge.Concat(f.outcomes).Select(rows), make([]int32, len(rows))
		for i, row := range rows {
			found.keys[i] = f.found[row]
		}
	}
	return found
}
