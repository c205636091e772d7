package scan

import (
	"slices"
	"sort"

	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/merge"
	"github.com/tarnlake/tarn/mor"
)

// histories gathers the changes that some keys' rows depend on. It goes back from each key's newest change, and stops at
// one that decides the row, or after which the key's state is in the cache.
type histories struct {
	*fileGroup
	matches []match
	saved   map[int32]*merge.KeyState // by key: the state that its matches start from, which must not be changed

	file    *mor.File // the last file of one shape that had a match
	decides bool      // whether that shape decides a row
}

// keyStateID names the state of a key after one of its changes. The Chain of that change's block stands for all changes
// before it, so the state is right for every snapshot that has the block.
type keyStateID struct {
	table  manifest.TableID
	schema int64
	chain  uint64
	end    int32 // the position after the change
}

func (g *fileGroup) keyStateAfter(m match) keyStateID {
	return keyStateID{g.snapshot.Table.ID, g.schema.Since, g.Blocks[m.block].Chain, m.to}
}

// add takes a key's next match, and reports whether older ones are needed.
func (h *histories) add(m match) (older bool, err error) {
	b := &h.Blocks[m.block]
	if b.Last > h.snapshot.Commit {
		if m.to, err = h.endOfCommit(m, h.snapshot.Commit); err != nil || m.len() == 0 {
			return true, err
		}
	}
	if m.block == 0 && m.len() == 1 {
		h.matches = append(h.matches, m)
		return false, nil
	}
	switch last, err := h.lastDeciding(m); {
	case err != nil:
		return false, err
	case last == m.to-1:
		h.matches = append(h.matches, match{m.key, m.block, last, m.to})
		return false, nil
	case h.resume(m, m.to):
		return false, nil
	case last >= 0:
		h.matches = append(h.matches, match{m.key, m.block, last, m.to})
		return false, nil
	}
	if b.First < h.snapshot.Commit && h.snapshot.Commit <= b.Last && m.len() > 1 {
		// A read of changes has just folded the commit before, which ends within this block.
		end, err := h.endOfCommit(m, h.snapshot.Commit-1)
		if err != nil || end > m.from && h.resume(m, end) {
			return false, err
		}
	}
	h.matches = append(h.matches, m)
	return true, nil
}

// resume takes a match from the given position on, if the cache has the key's state before that.
func (h *histories) resume(m match, from int32) bool {
	saved, ok := h.keyStates.Get(h.keyStateAfter(match{block: m.block, to: from}))
	if !ok {
		return false
	}
	if h.saved == nil {
		h.saved = map[int32]*merge.KeyState{}
	}
	m.from = from
	h.saved[m.key], h.matches = saved, append(h.matches, m)
	return true
}

// endOfCommit returns the position at which a match's changes up to a commit end.
func (h *histories) endOfCommit(m match, commit int64) (int32, error) {
	r, err := h.wholeBlock(int(m.block))
	if err != nil {
		return 0, err
	}
	number := column.Get(schema.Of(schema.Int64))
	defer number.Free()
	n := sort.Search(m.len(), func(i int) bool {
		number.Truncate(0)
		r.from = int(m.from) + i - r.shift()
		r.to = r.from + 1
		if err == nil {
			err = r.read(number, change.CommitColumn, h.cached().options)
		}
		return err != nil || number.Int(0) > commit
	})
	return m.from + int32(n), err
}

// lastDeciding returns the position of a match's last change that decides the key's row whatever came before, or -1.
// It reads shapes only where that may save folding many changes, and then only those of the newest.
func (h *histories) lastDeciding(m match) (int32, error) {
	if h.schema.OrderedGroups() != 0 {
		return -1, nil
	}
	r, err := h.wholeBlock(int(m.block))
	if err != nil {
		return 0, err
	}
	decides := func(s change.Shape) bool { return change.Decides(h.schema, s) }
	shapes := r.file.Shapes()
	if len(shapes) == 1 && r.file != h.file {
		h.file, h.decides = r.file, decides(shapes[0])
	}
	if len(shapes) == 1 && h.decides {
		return m.to - 1, nil
	}
	if len(shapes) == 1 || m.len() <= shortHistory {
		return -1, nil
	}
	numbers := column.Get(schema.Of(schema.Int32))
	defer numbers.Free()
	r.from, r.to = int(max(m.from, m.to-longHistory))-r.shift(), int(m.to)-r.shift()
	if err := r.read(numbers, change.ShapeColumn, h.options); err != nil {
		return 0, err
	}
	for i, number := range slices.Backward(column.Values[int32](numbers)) {
		if decides(shapes[number]) {
			return int32(r.from + i + r.shift()), nil
		}
	}
	return -1, nil
}

// byKey returns the matches of a number of keys by key, and those of each from the oldest to the newest.
func (h *histories) byKey(keys int) []match {
	ends := make([]int32, keys)
	for _, m := range h.matches {
		ends[m.key]++
	}
	for key := 1; key < keys; key++ {
		ends[key] += ends[key-1]
	}
	sorted := make([]match, len(h.matches))
	for _, m := range h.matches {
		ends[m.key]--
		sorted[ends[m.key]] = m
	}
	return sorted
}

// foldLong folds one key's matches, oldest first, batch by batch. It starts from a saved state, if there is one, and
// saves the state that it comes to. So neither the next lookup nor the next commit's changes fold these again.
func (g *fileGroup) foldLong(folder *merge.Folder, saved *merge.KeyState, matches []match) (*merge.Outcome, error) {
	state, id := folder.NewKeyState(), g.keyStateAfter(matches[len(matches)-1])
	if saved != nil {
		state = saved.CopyTo(folder)
	}
	once := *g // the state stands in for the pages
	once.options.Cache = false
	var positions []int32
	added, most := false, min(g.windowLimit().rows, storedRows)
	for i, m := range matches {
		for m.len() > 0 {
			n := min(m.len(), most-len(positions))
			positions, m.from = column.AppendCount(positions, int(m.from), n), m.from+int32(n)
			if len(positions) < most && i < len(matches)-1 {
				break
			}
			if err := once.advance(folder, state, positions); err != nil {
				return nil, err
			}
			positions, added = positions[:0], true
		}
	}
	if added {
		saved = state.CopyTo(merge.NewFolder(g.schema))
		g.keyStates.Put(id, saved, int64(saved.Size()))
	}
	row := new(merge.Outcome)
	state.Row(row, nil)
	return row, nil
}
