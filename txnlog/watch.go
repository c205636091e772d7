package txnlog

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog/internal/owner"
)

// Watcher follows the edits to all of a lake's tables. It is not safe for concurrent use.
type Watcher struct {
	log    *Log
	cursor owner.Cursor
}

// Watch returns a new watcher.
func (l *Log) Watch() *Watcher { return &Watcher{log: l} }

// Next waits until some tables were made, edited or dropped, by any process, since the last call, and returns them. The
// first call, the first after a takeover, and one that is far behind return every table that exists, even if there is none.
func (w *Watcher) Next(ctx context.Context) ([]manifest.TableID, error) {
	r, err := w.next(ctx)
	return r.Tables, err
}

func (w *Watcher) next(ctx context.Context) (owner.Edited, error) {
	for {
		r, err := call(ctx, w.log, owner.Watch, 0, owner.WatchRequest{Since: w.cursor})
		if err != nil {
			return owner.Edited{}, err
		}
		r.All = r.All || r.Until.Owner != w.cursor.Owner // an older owner does not say so
		w.cursor = r.Until
		if r.All || len(r.Tables) > 0 {
			return r, nil
		}
	}
}

// Wait returns a table's newest state as soon as it has a commit after the given one.
func (l *Log) Wait(ctx context.Context, id manifest.TableID, after int64) (*manifest.Table, error) {
	for {
		t, err := l.Head(ctx, id)
		if err != nil || t.Commit > after {
			return t, err
		}
		if l.Owns() {
			_, err = call(ctx, l, owner.Wait, id, owner.WaitRequest{After: after, Version: t.Version})
		} else {
			err = l.awaitEdit(ctx, t)
		}
		if err != nil {
			return nil, err
		}
	}
}

// waiters are the calls of Wait in a process that is not the owner. They share one Watcher, and so one connection.
type waiters struct {
	mu       sync.Mutex
	byTable  map[manifest.TableID]*tableWaiters
	watching bool
	watcher  *Watcher
	worker   sync.WaitGroup
}

type tableWaiters struct {
	*signal
	count int
}

// awaitEdit returns when a table may have changed.
func (l *Log) awaitEdit(ctx context.Context, t *manifest.Table) error {
	edited := l.waiters.add(l.life, t.ID)
	defer l.waiters.remove(t.ID, edited)
	// An edit from before the waiter was added wakes nobody.
	if head, err := l.Head(ctx, t.ID); err != nil || head.Version != t.Version {
		return err
	}
	var recheck <-chan time.Time
	if l.copies.drops.Load() == 0 { // an older owner, which would not report a drop
		recheck = time.After(l.options.Timeout / 4)
	}
	select {
	case <-edited.raised:
		return edited.err
	case <-recheck:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-l.life.Done():
		return owner.ErrClosed
	}
}

func (w *waiters) add(life context.Context, id manifest.TableID) *tableWaiters {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byTable[id] == nil {
		w.byTable[id] = &tableWaiters{signal: newSignal()}
	}
	w.byTable[id].count++
	if !w.watching && life.Err() == nil {
		w.watching = true
		w.worker.Go(w.watch)
	}
	return w.byTable[id]
}

func (w *waiters) remove(id manifest.TableID, from *tableWaiters) {
	w.mu.Lock()
	defer w.mu.Unlock()
	from.count--
	if from.count == 0 && w.byTable[id] == from {
		delete(w.byTable, id)
	}
}

// otherEditsPause keeps the commits to tables that nobody here waits for from costing a call each.
const otherEditsPause = 2 * time.Millisecond

// watch wakes waiters until there are none. Closing the Log fails it, which wakes all.
func (w *waiters) watch() {
	for {
		woken, more := w.wake(w.watcher.next(context.Background()))
		if !more {
			return
		} else if !woken {
			time.Sleep(otherEditsPause)
		}
	}
}

func (w *waiters) wake(edited owner.Edited, err error) (woken, more bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if edited.All || err != nil {
		edited.Tables = slices.Collect(maps.Keys(w.byTable))
	}
	for _, id := range edited.Tables {
		if waiting := w.byTable[id]; waiting != nil {
			waiting.raise(err)
			delete(w.byTable, id)
			woken = true
		}
	}
	w.watching = len(w.byTable) > 0
	return woken, w.watching
}

// close waits for the watching to stop, once the Log's life has ended.
func (w *waiters) close() {
	w.mu.Lock()
	watching := w.watching
	w.mu.Unlock()
	if watching {
		w.worker.Wait()
	}
}
