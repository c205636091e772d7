package store

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2"
)

// Get returns a copy of a key's value, or nil if it has none.
func (s *Store) Get(key []byte) ([]byte, error) {
	if err := s.Failed(); err != nil {
		return nil, err
	}
	if s.memory != nil {
		return s.getMemory(key), nil
	}
	value, closer, err := s.db.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, s.Failed()
	} else if err != nil {
		return nil, s.explain(err)
	}
	defer closer.Close()
	return append([]byte{}, value...), s.Failed()
}

// Scan calls each for the keys in [from, to) in order, while it returns true. The slices are valid during that call.
func (s *Store) Scan(from, to []byte, each func(key, value []byte) (bool, error)) error {
	if err := s.Failed(); err != nil {
		return err
	}
	if s.memory != nil {
		return s.scanMemory(from, to, each)
	}
	it, err := s.db.NewIter(&pebble.IterOptions{LowerBound: from, UpperBound: to})
	if err != nil {
		return s.explain(err)
	}
	for more := it.First(); more; more = it.Next() {
		if more, err = each(it.Key(), it.Value()); err != nil || !more {
			break
		}
	}
	if failure := it.Close(); failure != nil {
		return s.explain(failure)
	}
	return cmp.Or(err, s.Failed())
}

// Batch is some changes that apply together. A batch without an index cannot fail to take one.
type Batch struct {
	store  *Store
	batch  *pebble.Batch
	number uint64
}

// NewBatch starts a batch in a writable store. One that is given up needs no closing.
func (s *Store) NewBatch() *Batch { return &Batch{store: s, batch: s.db.NewBatch()} }

// Set gives a key a value. It copies both.
func (b *Batch) Set(key, value []byte) { _ = b.batch.Set(key, value, nil) }

// Delete removes a key.
func (b *Batch) Delete(key []byte) { _ = b.batch.Delete(key, nil) }

// DeleteRange removes the keys in [from, to).
func (b *Batch) DeleteRange(from, to []byte) { _ = b.batch.DeleteRange(from, to, nil) }

// longRun is the least number of keys that is worth a range tombstone, which slows every read until it is compacted.
const longRun = 64

// DeleteAll removes keys, which it sorts. Neighbours in the store go as one range, so that the batch stays small
// however many there are. No key may be set between them, by this batch or before it is applied.
func (b *Batch) DeleteAll(keys [][]byte) error {
	slices.SortFunc(keys, bytes.Compare)
	for len(keys) > 0 {
		n, err := b.store.neighbours(keys)
		if err != nil {
			return err
		}
		if n >= longRun {
			b.DeleteRange(keys[0], append(slices.Clip(keys[n-1]), 0))
		} else {
			for _, key := range keys[:n] {
				b.Delete(key)
			}
		}
		keys = keys[n:]
	}
	return nil
}

// neighbours returns how many of some sorted keys have no other between them, or all if they are few.
func (s *Store) neighbours(keys [][]byte) (n int, err error) {
	if len(keys) < longRun {
		return len(keys), nil
	}
	err = s.Scan(keys[0], nil, func(key, _ []byte) (bool, error) {
		if !bytes.Equal(key, keys[n]) {
			return false, nil
		}
		n++
		return n < len(keys), nil
	})
	return max(n, 1), err
}

// Apply shows the batch to reads at once, and starts to make it durable, after the batches applied before it.
// It must not run beside another Apply.
func (b *Batch) Apply() {
	b.store.tally.number(b)
	b.store.vfs.fail(b.store.db.ApplyNoSyncWait(b.batch, pebble.Sync))
}

// Wait ends an applied batch. It returns once the batch is durable, or else leaves open whether it is. Batches
// that wait at the same time share one fsync.
func (b *Batch) Wait() error {
	b.store.vfs.fail(b.batch.SyncWait())
	_ = b.batch.Close()
	err := b.store.Failed()
	if err == nil {
		b.store.note(b.number)
	}
	return err
}
