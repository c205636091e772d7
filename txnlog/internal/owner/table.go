package owner

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog/internal/wire"
)

// recentEdits is how far behind another process may be and still be sent edits instead of a whole state.
const recentEdits = 512

// table is what the owner has of one table.
type table struct {
	// Under Owner.deciding:
	tip     *manifest.Table
	backlog int // the weight of the edits since its state was stored
	hold    *hold

	head atomic.Pointer[manifest.Table]
	// Under Owner.showing:
	recent    []*manifest.Edit // consecutive; the last made the tip
	sequence  uint64           // the owner's, when the head last changed
	committed signal
}

// signal wakes those who wait for something. It is guarded by Owner.showing, and free while nobody waits.
type signal struct{ waiting chan struct{} }

func (s *signal) next() <-chan struct{} {
	if s.waiting == nil {
		s.waiting = make(chan struct{})
	}
	return s.waiting
}

func (s *signal) raise() {
	if s.waiting != nil {
		close(s.waiting)
		s.waiting = nil
	}
}

func (o *Owner) tables() map[manifest.TableID]*table { return *o.catalog.Load() }

func (o *Owner) table(id manifest.TableID) (*table, error) {
	if t := o.tables()[id]; t != nil {
		return t, nil
	}
	return nil, fault.NotFoundf("the table was dropped")
}

// Head returns a table's newest durable state.
func (o *Owner) Head(id manifest.TableID) (*manifest.Table, error) {
	t, err := o.table(id)
	if err != nil {
		return nil, err
	}
	return t.head.Load(), nil
}

// show makes a durable state a table's head, unless a later one is. The caller holds Owner.showing.
func (o *Owner) show(t *table, state *manifest.Table) {
	old := t.head.Load()
	if old == nil {
		old = &manifest.Table{}
	}
	if state.Version <= old.Version {
		return
	}
	t.head.Store(state)
	o.inlineBytes.Add(state.InlineBytes - old.InlineBytes)
	o.sequence++
	t.sequence = o.sequence
	if o.edited.raise(); state.Commit > old.Commit {
		t.committed.raise()
	}
}

// add puts a durable table in the catalog. The caller holds Owner.showing.
func (o *Owner) add(t *table) {
	o.show(t, t.tip)
	tables := maps.Clone(o.tables())
	tables[t.tip.ID] = t
	o.catalog.Store(&tables)
}

// remove takes a table out of the catalog. The caller holds Owner.showing.
func (o *Owner) remove(t *table) {
	tables := maps.Clone(o.tables())
	delete(tables, t.tip.ID)
	o.catalog.Store(&tables)
	o.show(t, t.tip)
	o.inlineBytes.Add(-t.tip.InlineBytes)
	t.committed.raise()
}

func (o *Owner) list() wire.Response {
	names := map[string]manifest.TableID{}
	for id, t := range o.tables() {
		names[t.head.Load().Name] = id
	}
	return wire.Response{Names: names}
}

func (o *Owner) find(name string) (wire.Response, error) {
	names := o.list().Names
	if id, ok := names[name]; ok {
		return wire.Response{Table: id}, nil
	}
	return wire.Response{}, fault.NotFoundf("there is no table %q%s", name, fault.Suggest(name, slices.Sorted(maps.Keys(names))))
}

// update returns what brings the caller's copy of a table up to the head.
func (o *Owner) update(q *wire.Request) (wire.Response, error) {
	t, err := o.table(q.Table)
	if err != nil {
		return wire.Response{}, err
	}
	o.showing.Lock()
	defer o.showing.Unlock()
	head := t.head.Load()
	switch {
	case q.Version >= head.Version:
		return wire.Response{}, nil
	case q.Version <= 0 || len(t.recent) == 0 || q.Version+1 < t.recent[0].Version:
		return wire.Response{State: head}, nil
	}
	first := t.recent[0].Version
	return wire.Response{Edits: t.recent[q.Version+1-first : head.Version+1-first]}, nil
}

// remember keeps an edit for update. Earlier answers may still refer to the old slice.
func (t *table) remember(e *manifest.Edit) {
	if len(t.recent) >= 2*recentEdits {
		t.recent = slices.Clone(t.recent[recentEdits:])
	}
	t.recent = append(t.recent, e)
}

func (o *Owner) wait(ctx context.Context, q *wire.Request) (wire.Response, error) {
	for {
		o.showing.Lock()
		t, err := o.table(q.Table)
		if err != nil || t.head.Load().Commit > q.Number {
			o.showing.Unlock()
			return o.update(q)
		}
		committed := t.committed.next()
		o.showing.Unlock()
		if err := o.await(ctx, committed); err != nil {
			return wire.Response{}, err
		}
	}
}

func (o *Owner) watch(ctx context.Context, since wire.Cursor) (wire.Response, error) {
	o.showing.Lock()
	if since == (wire.Cursor{Owner: o.id, Seq: o.sequence}) {
		edited := o.edited.next()
		o.showing.Unlock()
		if err := o.await(ctx, edited); err != nil {
			return wire.Response{}, err
		}
		o.showing.Lock()
	}
	defer o.showing.Unlock()
	r := wire.Response{Cursor: wire.Cursor{Owner: o.id, Seq: o.sequence}}
	for id, t := range o.tables() {
		if since.Owner != o.id || t.sequence > since.Seq {
			r.Tables = append(r.Tables, id)
		}
	}
	return r, nil
}

func (o *Owner) await(ctx context.Context, event <-chan struct{}) error {
	select {
	case <-event:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-o.life.Done():
		return ErrClosed
	}
}
