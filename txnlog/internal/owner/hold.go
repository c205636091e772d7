package owner

import (
	"context"
	"time"

	"github.com/tarnlake/tarn/internal/manifest"
)

const longestHold = 2 * time.Second

// hold keeps other commits to a table waiting while a transaction catches up with them, so that it cannot starve.
type hold struct {
	transaction manifest.FileID
	ended       context.Context
	end         context.CancelFunc
}

func newHold(t *manifest.Transaction) *hold {
	h := &hold{transaction: t.ID}
	h.ended, h.end = context.WithTimeout(context.Background(), min(t.Hold, longestHold))
	return h
}

// mustWait reports whether another transaction's hold keeps a commit waiting. The step must then do nothing, and is
// filled again once the hold has ended.
func (s *step) mustWait(t *table, mine *manifest.Transaction) bool {
	switch h := t.hold; {
	case h == nil:
	case h.ended.Err() != nil || mine != nil && mine.ID == h.transaction:
		t.endHold()
	default:
		s.heldUntil = h.ended.Done()
	}
	return s.heldUntil != nil
}

func (t *table) endHold() {
	t.hold.end()
	t.hold = nil
}

// Unhold ends a transaction's hold, if it has one.
var Unhold = tableEdit(67, 0, func(_ *step, t *table, q UnholdRequest) error {
	if t.hold != nil && t.hold.transaction == q.Transaction {
		t.endHold()
	}
	return nil
})

// UnholdRequest names a transaction.
type UnholdRequest struct {
	Transaction manifest.FileID `cbor:"File,omitzero"`
}
