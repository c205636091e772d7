package txnlog

import (
	"context"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog/internal/owner"
	"github.com/tarnlake/tarn/txnlog/internal/wire"
)

// Head returns a table's newest state, or fault.ErrNotFound if it was dropped. Reading its files needs a Pin. In
// the owner's process it takes no lock.
func (l *Log) Head(ctx context.Context, id manifest.TableID) (*manifest.Table, error) {
	if o := l.owner.Load(); o != nil && ctx.Err() == nil {
		return o.Head(id)
	}
	return l.refresh(ctx, &wire.Request{Op: wire.Head, Table: id})
}

// Wait returns a table's newest state as soon as it has a commit after the given one.
func (l *Log) Wait(ctx context.Context, id manifest.TableID, after int64) (*manifest.Table, error) {
	for {
		t, err := l.refresh(ctx, &wire.Request{Op: wire.Wait, Table: id, Number: after})
		if err != nil || t.Commit > after {
			return t, err
		}
	}
}

// Watcher follows the edits to all of a lake's tables. It is not safe for concurrent use.
type Watcher struct {
	log    *Log
	cursor wire.Cursor
}

// Watch returns a new watcher.
func (l *Log) Watch() *Watcher { return &Watcher{log: l} }

// Next waits until some tables were made or edited, by any process, since the last call, and returns them. The
// first call, and the first after a takeover, returns every table at once, even if there is none.
func (w *Watcher) Next(ctx context.Context) ([]manifest.TableID, error) {
	for {
		r, err := w.log.call(ctx, &wire.Request{Op: wire.Watch, Cursor: w.cursor})
		if err != nil {
			return nil, err
		}
		fresh := r.Cursor.Owner != w.cursor.Owner
		if w.cursor = r.Cursor; fresh || len(r.Tables) > 0 {
			return r.Tables, nil
		}
	}
}

// known returns the newest state of a table that this process has seen, or nil.
func (l *Log) known(id manifest.TableID) *manifest.Table {
	if o := l.owner.Load(); o != nil {
		t, _ := o.Head(id)
		return t
	}
	l.copiesMu.Lock()
	defer l.copiesMu.Unlock()
	return l.copies[id]
}

// refresh makes a request whose answer brings this process's copy of a table up to date.
func (l *Log) refresh(ctx context.Context, q *wire.Request) (*manifest.Table, error) {
	if t := l.known(q.Table); t != nil {
		q.Version = t.Version
	}
	r, err := l.call(ctx, q)
	if err != nil {
		return nil, err
	}
	if o := l.owner.Load(); o != nil {
		return o.Head(q.Table)
	}
	l.copiesMu.Lock()
	defer l.copiesMu.Unlock()
	t := l.copies[q.Table]
	if r.State != nil && (t == nil || r.State.Version > t.Version) {
		t = r.State
	}
	if t == nil {
		return nil, owner.ErrClosed
	}
	for _, e := range r.Edits {
		// Another goroutine may have applied some of them meanwhile.
		if e.Version > t.Version {
			if t, _, err = manifest.Apply(t, e); err != nil {
				return nil, err
			}
		}
	}
	l.copies[q.Table] = t
	return t, nil
}
