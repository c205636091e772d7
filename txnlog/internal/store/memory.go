package store

import (
	"bytes"

	"github.com/tidwall/btree"

	"github.com/tarnlake/tarn/internal/journal"
)

// memory is the records of a replica at one moment. It never changes, and shares most of itself with the moments beside it.
type memory = btree.BTreeG[pair]

type pair struct{ key, value []byte }

// InMemory returns a store that can only be read, and needs no closing. It has the records that a shipment makes of those in
// another such store, which is nil for a whole shipment. It tells changed of each change.
func InMemory(before *Store, next journal.Advance, changed func(journal.Change)) (*Store, error) {
	s := &Store{vfs: new(failStopFS), mode: reading}
	if before != nil {
		s.memory = before.memory.Copy()
	} else {
		s.memory = btree.NewBTreeGOptions(func(a, b pair) bool { return bytes.Compare(a.key, b.key) < 0 }, btree.Options{NoLocks: true})
	}
	s.format.Store(int32(next.Format))
	if next.Clock != 0 {
		s.SetClock(next.Clock)
	}
	for c, err := range next.Changes {
		switch {
		case err != nil:
			return nil, err
		case c.End != nil:
			var keys [][]byte
			_ = s.scanMemory(c.Key, c.End, func(key, _ []byte) (bool, error) { // which cannot fail
				keys = append(keys, key)
				return true, nil
			})
			for _, key := range keys {
				s.memory.Delete(pair{key: key})
			}
		case c.Delete:
			s.memory.Delete(pair{key: c.Key})
		default:
			s.memory.Set(pair{c.Key, c.Value})
		}
		changed(c)
	}
	return s, nil
}

func (s *Store) getMemory(key []byte) []byte {
	if found, ok := s.memory.Get(pair{key: key}); ok {
		return append([]byte{}, found.value...)
	}
	return nil
}

func (s *Store) scanMemory(from, to []byte, each func(key, value []byte) (bool, error)) (err error) {
	s.memory.Ascend(pair{key: from}, func(p pair) (more bool) {
		if to == nil || bytes.Compare(p.key, to) < 0 {
			more, err = each(p.key, p.value)
		}
		return more && err == nil
	})
	return err
}
