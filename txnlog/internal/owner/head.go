package owner

import (
	"context"
	"os"
	"slices"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog/internal/record"
	"github.com/tarnlake/tarn/txnlog/internal/shm"
	"github.com/tarnlake/tarn/txnlog/internal/wire"
)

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

// Head returns a table's newest durable state. Once the table is loaded it takes no lock, unless a step that changes
// several tables is being shown.
func (o *Owner) Head(id manifest.TableID) (*manifest.Table, error) {
	defer o.awaitShown()
	t := o.listed(id)
	if t == nil {
		return nil, errDropped
	}
	if head := t.head.Load(); head != nil {
		return head, nil
	}
	if err := o.enter(false); err != nil {
		return nil, err
	}
	defer o.opened.RUnlock()
	t, err := o.table(id)
	if err != nil {
		return nil, err
	}
	return t.head.Load(), nil
}

// awaitShown follows a read of a head or the catalog that took no lock. If that saw a part of a step, any later read sees
// the rest.
func (o *Owner) awaitShown() {
	if o.showing.Load() {
		o.headsMu.Lock()
		defer o.headsMu.Unlock()
	}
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
	o.announce(t.id)
	t.head.Store(state)
	o.inlineBytes.Add(state.InlineBytes - old.InlineBytes)
	if state.Commit > old.Commit {
		t.committed.raise()
	}
}

// announce tells those who follow the heads that a table is about to change. The caller holds Owner.headsMu until it has.
func (o *Owner) announce(id manifest.TableID) {
	if o.shared != nil {
		o.shared.Announce(id, o.drops.count)
	}
	o.edits.add(id)
	o.unswept[id] = true
	o.edited.raise()
}

// Share implements wire.Handler. The memory is made when it is first asked for, so that a process alone pays nothing.
func (o *Owner) Share() (_ *os.File, err error) {
	o.headsMu.Lock()
	defer o.headsMu.Unlock()
	if o.shared == nil {
		if o.shared, err = shm.Create(o.drops.count); err != nil {
			return nil, err
		}
	}
	return o.shared.File(), nil
}

// The operations that follow the heads.
var (
	// Head brings the caller's copy of a table up to date.
	Head = fromMemory(3, 0, func(o *Owner, _ context.Context, id manifest.TableID, q HeadRequest) (Update, error) {
		return o.update(id, q.Version)
	})
	// Wait is Head, once the table has a later commit than the given one.
	Wait = fromMemory(5, slow|waits, (*Owner).wait)
	// Watch returns the tables that were made, edited or dropped since a cursor, once there are any.
	Watch = fromMemory(6, slow|waits, (*Owner).watch)
	// Heads returns all tables at one moment.
	Heads = Op[None, States]{4, slow, heads}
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
	Tables    []*manifest.Table `cbor:"States,omitzero"`
	PastNames []record.Pair     `cbor:"Records,omitzero"` // the records of the names that those had before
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
	All    bool               `cbor:"All,omitzero"` // the caller's cursor said nothing, so these are all that exist
}

func heads(ctx context.Context, o *Owner, _ wire.Header, _ None) (a States, _ error) {
	for id := range o.tables() {
		_, _ = o.Head(id) // loads the table while commits go on; the step reports a failure
	}
	err := o.enterAndDecide(ctx, false, func(s *step) error {
		for _, t := range s.tables() {
			if err := s.loadOnce(t); err != nil {
				return err
			}
			a.Tables = append(a.Tables, new(*t.tip))
			past, _ := s.catalog.Load().past.Get(t.id)
			for _, n := range past.names {
				a.PastNames = append(a.PastNames, record.Pair{Key: record.PastName(t.id, n.until), Value: []byte(n.name)})
			}
		}
		return nil
	})
	return a, err
}

// update returns what brings the caller's copy of a table up to the head.
func (o *Owner) update(id manifest.TableID, version int64) (Update, error) {
	if _, err := o.Head(id); err != nil {
		return Update{}, err
	}
	o.headsMu.Lock()
	defer o.headsMu.Unlock()
	t := o.listed(id) // under the lock, so that the answer has every change that was announced
	if t == nil {
		return Update{}, errDropped
	}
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

// remember keeps the edit that made the tip for update, and forgets the oldest once the state would be cheaper to send.
// Earlier answers may still refer to the old slice.
func (t *table) remember(e *manifest.Edit) {
	t.recent, t.recentWeight = append(t.recent, e), t.recentWeight+weight(e)
	enough := 16 + t.backlog.stateWeight(t.tip)
	if t.recentWeight <= 2*enough {
		return
	}
	first := 0
	for ; t.recentWeight > enough && first < len(t.recent)-1; first++ {
		t.recentWeight -= weight(t.recent[first])
	}
	t.recent = slices.Clone(t.recent[first:])
}

func (o *Owner) wait(ctx context.Context, id manifest.TableID, q WaitRequest) (Update, error) {
	if _, err := o.Head(id); err != nil {
		return Update{}, err
	}
	for {
		o.headsMu.Lock()
		t := o.listed(id)
		if t == nil || t.head.Load().Commit > q.After {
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
	if since == (Cursor{Owner: o.id, Seq: o.edits.count}) {
		edited := o.edited.next()
		o.headsMu.Unlock()
		if err := o.await(ctx, edited); err != nil {
			return Edited{}, err
		}
		o.headsMu.Lock()
	}
	defer o.headsMu.Unlock()
	r := Edited{Until: Cursor{Owner: o.id, Seq: o.edits.count}}
	var known bool
	if r.Tables, known = o.edits.since(since.Seq); !known || since.Owner != o.id {
		r.Tables, r.All = o.catalog.Load().byID.Keys(), true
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
