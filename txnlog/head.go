package txnlog

import (
	"context"
	"errors"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog/internal/owner"
)

// Head returns a table's newest state, or fault.ErrNotFound if it was dropped. Reading its files needs a Pin. In
// the owner's process it takes no lock.
func (l *Log) Head(ctx context.Context, id manifest.TableID) (*manifest.Table, error) {
	if o := l.owner.Load(); o != nil && ctx.Err() == nil {
		return o.Head(id)
	}
	c := l.copies.of(id)
	update, err := call(ctx, l, owner.Head, id, owner.HeadRequest{Version: c.version()})
	if errors.Is(err, fault.ErrNotFound) {
		l.copies.tables.Delete(id)
	}
	if err != nil {
		return nil, err
	}
	// After a takeover the update may be the owner's own state, which nobody else may apply edits to.
	if o := l.owner.Load(); o != nil {
		return o.Head(id)
	}
	return c.apply(update)
}

// known returns the newest state of a table that this process has seen, or nil.
func (l *Log) known(id manifest.TableID) *manifest.Table {
	if o := l.owner.Load(); o != nil {
		t, _ := o.Head(id)
		return t
	}
	return l.copies.known(id)
}
