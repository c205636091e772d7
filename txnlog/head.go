package txnlog

import (
	"context"
	"errors"
	"time"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog/internal/owner"
	"github.com/tarnlake/tarn/txnlog/internal/shm"
)

// Head returns a table's newest state, or fault.ErrNotFound if it was dropped. Reading its files needs a Pin. It takes no
// lock in the owner's process, nor in another while the owner's shared memory says that the table has not changed.
func (l *Log) Head(ctx context.Context, id manifest.TableID) (*manifest.Table, error) {
	if err := ctx.Err(); err != nil && l.life.Err() == nil {
		return nil, err
	}
	if o := l.owner.Load(); o != nil {
		return o.Head(id)
	}
	if l.life.Err() != nil {
		return nil, owner.ErrClosed
	}
	c, now := l.copies.of(id), l.readMark(id)
	if t := c.asOf(now); t != nil {
		return t, nil
	}
	if c.version() > 0 && now.memory == nil && l.mapShared(ctx) { // a table that is asked for only once gains nothing
		now = l.readMark(id)
	}
	return l.askForHead(ctx, id, c, now)
}

func (l *Log) askForHead(ctx context.Context, id manifest.TableID, c *tableCopy, now mark) (*manifest.Table, error) {
	if err := l.enter(ctx, l.queues.quick); err != nil {
		return nil, err
	}
	defer l.queues.quick.leave()
	if t := c.asOf(now); t != nil { // a call ahead in the queue has asked
		return t, nil
	}
	update, err := callThrough(ctx, l, nil, owner.Head, id, owner.HeadRequest{Version: c.version()})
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
	return c.apply(update, now)
}

// readMark reads the owner's shared memory. It says nothing after a drop, so that the owner is asked and tells of it.
func (l *Log) readMark(id manifest.TableID) mark {
	memory := l.shared.Load()
	if memory == nil {
		return mark{}
	}
	counts, alive := memory.Read(id)
	if !alive {
		l.shared.CompareAndSwap(memory, nil)
	}
	if !alive || counts.Drops != l.copies.drops.Load() {
		return mark{}
	}
	return mark{memory, counts.Changes}
}

// mapShared maps the owner's shared memory if that is yet to be done, and reports whether it did.
func (l *Log) mapShared(ctx context.Context) bool {
	// An owner that reports no drops is too old to have any.
	if l.shared.Load() != nil || l.copies.drops.Load() == 0 || !l.mapping.TryLock() {
		return false
	}
	defer l.mapping.Unlock()
	if time.Since(l.mappingFailed) < time.Second {
		return false
	}
	file, err := l.client.Share(ctx)
	var memory *shm.Reader
	if err == nil {
		defer file.Close()
		memory, err = shm.Map(file)
	}
	if err != nil { // the owner is then asked each time
		l.mappingFailed = time.Now()
		return false
	}
	l.shared.Store(memory)
	return true
}

// known returns the newest state of a table that this process has seen, or nil.
func (l *Log) known(id manifest.TableID) *manifest.Table {
	if o := l.owner.Load(); o != nil {
		t, _ := o.Head(id)
		return t
	}
	return l.copies.known(id)
}
