package store

import "context"

// Compact rewrites a writable store without its deleted records, unless it is cramped or holds more than the
// given bytes.
func (s *Store) Compact(ctx context.Context, most int64) {
	if s.gate.fail(s.db.Flush()); s.Writable() && !s.Cramped() && s.db.Metrics().Total().TablesSize <= most {
		_ = s.db.Compact(ctx, []byte{0}, []byte{0xff}, false) // a failure of the disk shows in Failed
	}
}

// Rest seals a writable store, which frees the space of its logs, and leaves it open for reading. It must not
// run beside any other call.
func (s *Store) Rest() {
	if s.Close(); s.Failed() == nil {
		s.sealed, _ = s.checkSeal() // without a seal it is taken to have crashed, which is safe
		_ = s.open(reading)         // its failure shows in Failed
	}
}
