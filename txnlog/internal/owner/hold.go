package owner

import (
	"context"
	"time"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog/internal/wire"
)

const longestHold = 2 * time.Second

// hold keeps other commits to a table waiting while a transaction catches up.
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

// takeTurn locks Owner.deciding, once no hold is in the request's way.
func (o *Owner) takeTurn(ctx context.Context, q *wire.Request) error {
	for {
		o.deciding.Lock()
		t := o.tables()[q.Table]
		if t == nil || t.hold == nil || q.Op != wire.Write && q.Op != wire.CommitEpoch {
			return nil
		}
		h := t.hold
		if h.ended.Err() != nil || q.Write != nil && q.Write.Transaction != nil && q.Write.Transaction.ID == h.transaction {
			t.endHold()
			return nil
		}
		o.deciding.Unlock()
		if err := o.await(ctx, h.ended.Done()); err != nil {
			return err
		}
	}
}

func (t *table) endHold() {
	t.hold.end()
	t.hold = nil
}

func (s *step) unhold(t *table) error {
	if t.hold != nil && t.hold.transaction == s.q.File {
		t.endHold()
	}
	return nil
}
