package owner

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog/internal/record"
	"github.com/tarnlake/tarn/txnlog/internal/store"
)

// cleaner divides a table's retired blocks into those that something needs and those that can be forgotten.
type cleaner struct {
	*step
	table     *manifest.Table
	tags      []int64 // the commits of its tags, sorted
	seen      keptForTags
	forgotten int64                             // the bytes of those blocks
	released  map[manifest.FileID]manifest.File // their files, which other blocks may name too
	deleted   map[string]bool                   // the keys that the step deletes
}

// keptForTags spares each cleaning the records that tags keep, which may be most of a table's. Those with an Until up to
// commit that were made by version have only blocks that the tags then needed.
type keptForTags struct {
	commit, version int64
	tags            []int64
}

func newCleaner(s *step, t *table) *cleaner {
	c := &cleaner{step: s, table: t.tip, released: map[manifest.FileID]manifest.File{}, deleted: map[string]bool{}}
	for _, tag := range t.tip.Tags {
		c.tags = append(c.tags, tag.Commit)
	}
	slices.Sort(c.tags)
	dropped := func(commit int64) bool {
		_, found := slices.BinarySearch(c.tags, commit)
		return !found
	}
	if seen := t.tagged.Load(); seen != nil && !slices.ContainsFunc(seen.tags, dropped) {
		c.seen = *seen
	}
	return c
}

// run forgets the blocks that were retired by the given version, and serve neither a tag nor any commit from
// the given one on.
func (c *cleaner) run(commit, version int64) error {
	id := c.table.ID
	each := func(key, data []byte) (bool, error) {
		until, retiredAt := record.Key(key).Number(1), record.Key(key).Number(0)
		if retiredAt > version || until <= c.seen.commit && retiredAt <= c.seen.version {
			return true, nil
		}
		blocks, err := manifest.Decode[record.Retirement](data)
		if err == nil {
			c.release(*blocks, until, retiredAt)
		}
		return true, err
	}
	if err := c.Store.Scan(record.Retired(id, 0, 0), record.Retired(id, 0, version+1), each); err != nil || commit == 0 {
		return err
	}
	return c.Store.Scan(record.Retired(id, 1, 0), record.Retired(id, commit+1, 0), each)
}

// release gives up those of one record's blocks that no tag needs.
func (c *cleaner) release(blocks record.Retirement, until, version int64) {
	var kept record.Retirement
	for _, r := range blocks {
		if c.tagged(&r.Block) {
			kept = append(kept, r)
		} else {
			c.forgotten += r.Block.Bytes
		}
	}
	switch key := record.Retired(c.table.ID, until, version); len(kept) {
	case len(blocks):
		return
	case 0:
		c.deleted[string(key)] = true
	default:
		set(c.step, key, &kept)
	}
	keptFiles := kept.Files()
	for id, f := range blocks.Files() {
		if _, ok := keptFiles[id]; !ok {
			c.deleted[string(record.Reference(c.table.ID, id, until, version))], c.released[id] = true, f
		}
	}
}

func (c *cleaner) tagged(b *manifest.Block) bool {
	at, _ := slices.BinarySearch(c.tags, b.First)
	return at < len(c.tags) && b.Serves(c.tags[at])
}

// forget deletes the records, with the released inline files that nothing else names, and returns the other such files.
func (c *cleaner) forget() (unneeded []manifest.File, _ error) {
	if len(c.deleted) == 0 {
		return nil, nil
	}
	if err := c.dropNamed(c.table, c.released, c.deleted); err != nil {
		return nil, err
	}
	keys := make([][]byte, 0, len(c.deleted))
	for key := range c.deleted {
		keys = append(keys, []byte(key))
	}
	for id, f := range c.released {
		if f.Kind == manifest.Inline {
			keys = append(keys, record.Inline(c.table.ID, id))
		} else {
			unneeded = append(unneeded, f)
		}
	}
	// A full disk has room for a small batch only.
	c.write(func(b *store.Batch) { c.err = cmp.Or(c.err, b.DeleteAll(keys)) })
	return unneeded, nil
}

// dropNamed takes out of files those that a table names, or that a retired block does by a reference that is not among the deleted keys.
func (o *Owner) dropNamed(t *manifest.Table, files map[manifest.FileID]manifest.File, deleted map[string]bool) error {
	for f := range t.Files() {
		delete(files, f.ID)
	}
	// The files of small commits are numbered in a row, and one scan for all of them costs little more than one for a single file.
	const widestGap = 4
	ids := slices.SortedFunc(maps.Keys(files), func(a, b manifest.FileID) int {
		return cmp.Or(cmp.Compare(a.Session, b.Session), cmp.Compare(a.N, b.N))
	})
	for len(ids) > 0 {
		n := 1
		for n < len(ids) && ids[n].Session == ids[0].Session && ids[n].N-ids[n-1].N <= widestGap {
			n++
		}
		err := o.Store.Scan(record.References(t.ID, ids[0]), record.References(t.ID, ids[n-1]).End(), func(key, _ []byte) (bool, error) {
			if !deleted[string(key)] {
				delete(files, record.Key(key).Referenced())
			}
			return true, nil
		})
		if err != nil {
			return err
		}
		ids = ids[n:]
	}
	return nil
}
