package owner

import (
	"cmp"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog/internal/record"
	"github.com/tarnlake/tarn/txnlog/internal/store"
)

// sorting parts a table's retired blocks into those that something needs and those that can be forgotten.
type sorting struct {
	*step
	table     *manifest.Table
	forgotten int64                             // the bytes of those blocks
	released  map[manifest.FileID]manifest.File // their files, which other blocks may name too
	cut       map[string]bool                   // the keys that the step deletes
}

// run forgets the blocks that were retired by the given version, and serve neither a tag nor any commit from
// the given one on.
func (s *sorting) run(commit, version int64) error {
	id := s.table.ID
	visit := func(key, data []byte) (bool, error) {
		until, retiredAt := record.Key(key).Number(1), record.Key(key).Number(0)
		if retiredAt > version {
			return true, nil
		}
		blocks, err := manifest.Decode[record.Retirement](data)
		if err == nil {
			s.sort(*blocks, until, retiredAt)
		}
		return true, err
	}
	if err := s.Store.Scan(record.Retired(id, 0, 0), record.Retired(id, 0, version+1), visit); err != nil || commit == 0 {
		return err
	}
	return s.Store.Scan(record.Retired(id, 1, 0), record.Retired(id, commit+1, 0), visit)
}

func (s *sorting) sort(blocks record.Retirement, until, version int64) {
	var kept record.Retirement
	for _, r := range blocks {
		if s.tagged(&r.Block) {
			kept = append(kept, r)
		} else {
			s.forgotten += r.Block.Bytes
		}
	}
	switch key := record.Retired(s.table.ID, until, version); len(kept) {
	case len(blocks):
		return
	case 0:
		s.cut[string(key)] = true
	default:
		set(s.step, key, &kept)
	}
	keptFiles := kept.Files()
	for id, f := range blocks.Files() {
		if _, ok := keptFiles[id]; !ok {
			s.cut[string(record.Reference(s.table.ID, id, until, version))], s.released[id] = true, f
		}
	}
}

func (s *sorting) tagged(b *manifest.Block) bool {
	for _, tag := range s.table.Tags {
		if b.Serves(tag.Commit) {
			return true
		}
	}
	return false
}

// forget deletes the records, with the released inline files that nothing else names, and returns the other such files.
func (s *sorting) forget() (unneeded []manifest.File, _ error) {
	if len(s.cut) == 0 {
		return nil, nil
	}
	if err := s.dropNamed(s.table, s.released, s.cut); err != nil {
		return nil, err
	}
	keys := make([][]byte, 0, len(s.cut))
	for key := range s.cut {
		keys = append(keys, []byte(key))
	}
	for id, f := range s.released {
		if f.Kind == manifest.Inline {
			keys = append(keys, record.Inline(s.table.ID, id))
		} else {
			unneeded = append(unneeded, f)
		}
	}
	// A full disk has room for a small batch only.
	s.write(func(b *store.Batch) { s.err = cmp.Or(s.err, b.DeleteAll(keys)) })
	return unneeded, nil
}

// dropNamed takes out of files those that a table names, or that a retired block does by a reference not cut.
func (o *Owner) dropNamed(t *manifest.Table, files map[manifest.FileID]manifest.File, cut map[string]bool) error {
	for f := range t.Files() {
		delete(files, f.ID)
	}
	for id := range files {
		references := record.References(t.ID, id)
		err := o.Store.Scan(references, references.End(), func(key, _ []byte) (bool, error) {
			if !cut[string(key)] {
				delete(files, id)
			}
			return cut[string(key)], nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
