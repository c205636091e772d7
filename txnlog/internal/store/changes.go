package store

import (
	"iter"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/batchrepr"

	"github.com/tarnlake/tarn/internal/journal"
)

// Applied returns the number of the last batch that was applied. It must not run beside Batch.Apply.
func (s *Store) Applied() uint64 { return s.tally.applied }

// Contents are the changes of a batch, in Pebble's encoding.
type Contents []byte

// Contents returns the batch's changes so far. They are valid until it is changed or applied.
func (b *Batch) Contents() Contents { return b.batch.Repr() }

// All yields the changes in order. They refer to c.
func (c Contents) All() iter.Seq[journal.Change] {
	return func(yield func(journal.Change) bool) {
		for r := batchrepr.Read(c); ; {
			kind, key, value, ok, _ := r.Next() // Pebble has made these bytes, and they never left memory
			change := journal.Change{Key: key, Delete: kind != pebble.InternalKeyKindSet}
			if kind == pebble.InternalKeyKindRangeDelete {
				change.End = value
			} else if !change.Delete {
				change.Value = value
			}
			if !ok || !yield(change) {
				return
			}
		}
	}
}
