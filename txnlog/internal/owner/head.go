package owner

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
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
	// Under Owner.headsMu:
	recent    []*manifest.Edit // consecutive; the last made the tip
	sequence  uint64           // the owner's, when the head last changed
	committed signal
}

// signal wakes those who wait for something. It is guarded by Owner.headsMu, and free while nobody waits.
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

// show makes a durable state a table's head, unless a later one is. The caller holds Owner.headsMu.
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
	o.edited.raise()
	if state.Commit > old.Commit {
		t.committed.raise()
	}
}

// add puts a durable table in the catalog. The caller holds Owner.headsMu.
func (o *Owner) add(t *table) {
	o.show(t, t.tip)
	tables := maps.Clone(o.tables())
	tables[t.tip.ID] = t
	o.catalog.Store(&tables)
}

// remove takes a table out of the catalog. The caller holds Owner.headsMu.
func (o *Owner) remove(t *table) {
	tables := maps.Clone(o.tables())
	delete(tables, t.tip.ID)
	o.catalog.Store(&tables)
	o.show(t, t.tip)
	o.inlineBytes.Add(-t.tip.InlineBytes)
	t.committed.raise()
}

// The operations that follow the heads.
var (
	// Head brings the caller's copy of a table up to date.
	Head = fromMemory(3, 0, func(o *Owner, _ context.Context, id manifest.TableID, q HeadRequest) (Update, error) {
		return o.update(id, q.Version)
	})
	// Wait is Head, once the table has a later commit than the given one.
	Wait = fromMemory(5, slow, (*Owner).wait)
	// Watch returns the tables that were edited since a cursor, once there are any.
	Watch = fromMemory(6, slow, (*Owner).watch)
	// Heads returns all tables at one moment.
	Heads = lakeStep(4, 0, func(s *step, _ manifest.TableID, _ None, a *States) error {
		for _, t := range s.tables() {
			a.Tables = append(a.Tables, new(*t.tip))
		}
		return nil
	})
)

// HeadRequest says which version of a table the caller has; 0 is none.
type HeadRequest struct {
	Version int64 `cbor:"Version,omitzero"`
}

// WaitRequest is a HeadRequest with the commit to wait beyond.
type WaitRequest struct {
	After   int64 `cbor:"Number,omitzero"`
	Version int64 `cbor:"Version,omitzero"`
}

// Update is a table's whole state, or else the edits that the caller's copy lacks.
type Update struct {
	State *manifest.Table  `cbor:"State,omitzero"`
	Edits []*manifest.Edit `cbor:"Edits,omitzero"`
}

// States are the states of all tables.
type States struct {
	Tables []*manifest.Table `cbor:"States,omitzero"`
}

// Cursor is a place in one owner's sequence of edits.
type Cursor struct {
	Owner uint64 `cbor:"Owner"`
	Seq   uint64 `cbor:"Seq"`
}

// WatchRequest says up to where the caller knows of the edits.
type WatchRequest struct {
	Since Cursor `cbor:"Cursor,omitzero"`
}

// Edited are the tables that were edited up to a cursor.
type Edited struct {
	Tables []manifest.TableID `cbor:"Tables,omitzero"`
	Until  Cursor             `cbor:"Cursor,omitzero"`
}

// update returns what brings the caller's copy of a table up to the head.
func (o *Owner) update(id manifest.TableID, version int64) (Update, error) {
	t, err := o.table(id)
	if err != nil {
		return Update{}, err
	}
	o.headsMu.Lock()
	defer o.headsMu.Unlock()
	head := t.head.Load()
	switch {
	case version >= head.Version:
		return Update{}, nil
	case version <= 0 || len(t.recent) == 0 || version+1 < t.recent[0].Version:
		return Update{State: head}, nil
	}
	first := t.recent[0].Version
	return Update{Edits: t.recent[version+1-first : head.Version+1-first]}, nil
}

// remember keeps an edit for update. Earlier answers may still refer to the old slice.
func (t *table) remember(e *manifest.Edit) {
	if len(t.recent) >= 2*recentEdits {
		t.recent = slices.Clone(t.recent[recentEdits:])
	}
	t.recent = append(t.recent, e)
}

func (o *Owner) wait(ctx context.Context, id manifest.TableID, q WaitRequest) (Update, error) {
	for {
		o.headsMu.Lock()
		t, err := o.table(id)
		if err != nil || t.head.Load().Commit > q.After {
			o.headsMu.Unlock()
			return o.update(id, q.Version)
		}
		committed := t.committed.next()
		o.headsMu.Unlock()
		if err := o.await(ctx, committed); err != nil {
			return Update{}, err
		}
	}
}

func (o *Owner) watch(ctx context.Context, _ manifest.TableID, q WatchRequest) (Edited, error) {
	since := q.Since
	o.headsMu.Lock()
	if since == (Cursor{Owner: o.id, Seq: o.sequence}) {
		edited := o.edited.next()
		o.headsMu.Unlock()
		if err := o.await(ctx, edited); err != nil {
			return Edited{}, err
		}
		o.headsMu.Lock()
	}
	defer o.headsMu.Unlock()
	r := Edited{Until: Cursor{Owner: o.id, Seq: o.sequence}}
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
