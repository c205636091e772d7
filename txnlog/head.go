package txnlog

import (
	"context"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog/internal/owner"
)

// Head returns a table's newest state, or fault.ErrNotFound if it was dropped. Reading its files needs a Pin. In
// the owner's process it takes no lock.
func (l *Log) Head(ctx context.Context, id manifest.TableID) (*manifest.Table, error) {
	if o := l.owner.Load(); o != nil && ctx.Err() == nil {
		return o.Head(id)
	}
	update, err := call(ctx, l, owner.Head, id, owner.HeadRequest{Version: l.knownVersion(id)})
	if err != nil {
		return nil, err
	}
	return l.applyUpdate(id, update)
}

// Wait returns a table's newest state as soon as it has a commit after the given one.
func (l *Log) Wait(ctx context.Context, id manifest.TableID, after int64) (*manifest.Table, error) {
	for {
		update, err := call(ctx, l, owner.Wait, id, owner.WaitRequest{After: after, Version: l.knownVersion(id)})
		if err != nil {
			return nil, err
		}
		t, err := l.applyUpdate(id, update)
		if err != nil || t.Commit > after {
			return t, err
		}
	}
}

// Watcher follows the edits to all of a lake's tables. It is not safe for concurrent use.
type Watcher struct {
	log    *Log
	cursor owner.Cursor
}

// Watch returns a new watcher.
func (l *Log) Watch() *Watcher { return &Watcher{log: l} }

// Next waits until some tables were made or edited, by any process, since the last call, and returns them. The
// first call, and the first after a takeover, returns every table at once, even if there is none.
func (w *Watcher) Next(ctx context.Context) ([]manifest.TableID, error) {
	for {
		r, err := call(ctx, w.log, owner.Watch, 0, owner.WatchRequest{Since: w.cursor})
		if err != nil {
			return nil, err
		}
		fresh := r.Until.Owner != w.cursor.Owner
		w.cursor = r.Until
		if fresh || len(r.Tables) > 0 {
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

func (l *Log) knownVersion(id manifest.TableID) int64 {
	if t := l.known(id); t != nil {
		return t.Version
	}
	return 0
}

// applyUpdate brings this process's copy of a table up to date, and returns it.
func (l *Log) applyUpdate(id manifest.TableID, r owner.Update) (_ *manifest.Table, err error) {
	if o := l.owner.Load(); o != nil {
		return o.Head(id)
	}
	l.copiesMu.Lock()
	defer l.copiesMu.Unlock()
	t := l.copies[id]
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
	l.copies[id] = t
	return t, nil
}
