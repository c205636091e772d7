package owner

import (
	"cmp"
	"errors"
	"slices"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/journal"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog/internal/record"
	"github.com/tarnlake/tarn/txnlog/internal/store"
)

// errSealed asks for a step to be taken again, with the store open for writing.
var errSealed = errors.New("the store is not open for writing")

// step is one request being decided: what it would write, and what would follow from that. Until it is
// applied it has changed nothing.
type step struct {
	*Owner

	batch *store.Batch
	bytes int   // that it sets
	err   error // the first failure to add to the batch
	edits []edit
	at    int64        // its time, once it has needed one
	then  func() error // runs once the step is durable

	nextRemotes []journal.Remote // nil unless it changes them

	made, renamed, dropped []*table
	names                  map[string]bool // those that it takes, and as false those that it only gives up

	heldUntil <-chan struct{} // set if a transaction's hold keeps the step waiting
}

// edit is a manifest.Edit with its result.
type edit struct {
	*manifest.Edit
	table   *table
	state   *manifest.Table
	backlog backlog
}

// flush is a batch on its way to the disk.
type flush struct {
	done chan struct{}
	err  error
}

// write adds to the step's batch.
func (s *step) write(add func(*store.Batch)) {
	if !s.Store.Writable() {
		s.err = errSealed
		return
	}
	if s.batch == nil {
		s.batch = s.Store.NewBatch()
	}
	add(s.batch)
}

func (s *step) setBytes(key record.Key, data []byte) {
	s.bytes += len(key) + len(data)
	s.write(func(b *store.Batch) { b.Set(key, data) })
}
func (s *step) delete(key record.Key) { s.write(func(b *store.Batch) { b.Delete(key) }) }
func (s *step) deleteRange(from, to record.Key) {
	s.write(func(b *store.Batch) { b.DeleteRange(from, to) })
}

func set[T any](s *step, key record.Key, value *T) {
	data, err := manifest.Encode(value)
	s.err = cmp.Or(s.err, err)
	s.setBytes(key, data)
}

// latest returns a table as the step has left it so far.
func (s *step) latest(t *table) edit {
	for i := len(s.edits) - 1; i >= 0; i-- {
		if s.edits[i].table == t {
			return s.edits[i]
		}
	}
	return edit{table: t, state: t.tip, backlog: t.backlog}
}

// edit makes a table's next version, and returns it.
func (s *step) edit(t *table, e *manifest.Edit) (*manifest.Table, error) {
	last := s.latest(t)
	if err := last.state.CheckHoldsRows(); err != nil && e.Name == "" {
		return nil, err
	}
	e.Version = last.state.Version + 1
	e.Features = last.state.Lacks(slices.Concat(e.Features, manifest.FeaturesOf(e.Schema), manifest.FeaturesOfSettings(e.Settings)))
	state, retired, err := manifest.Apply(last.state, e)
	if err != nil {
		return nil, err
	}
	if len(e.Features) > 0 {
		// This comes first, since a tarn of format 1 must never find the edit. It is written again for each feature: an
		// earlier owner may have died before its sync.
		if err := s.Store.Declare(store.NewestFormat); err != nil {
			return nil, err
		}
	}
	id, backlog := state.ID, last.backlog
	backlog.edits += replayWeight(state, e)
	// Storing the state anew once the edits outweigh it bounds the cost of both committing and opening. A new feature is
	// stored in the state too, so that a tarn that lacks it refuses the table before it meets an edit that it cannot read.
	// So is a new name, since the catalog is read from the states alone.
	if len(e.Features) > 0 || e.Name != "" || e.Forget || backlog.edits > 256+backlog.stateWeight(state) && !s.Store.LowOnSpace() {
		backlog = newBacklog(state)
		set(s, record.State(id), state)
		s.deleteRange(record.All(id, record.EditKind), record.Edit(id, e.Version))
	} else {
		set(s, record.Edit(id, e.Version), e)
	}
	if e.Commit != nil {
		set(s, record.Commit(id, e.Commit.Number), e.Commit)
	}
	for until, blocks := range record.Retirements(retired) {
		set(s, record.Retired(id, until, e.Version), &blocks)
		for file := range blocks.Files() {
			s.setBytes(record.Reference(id, file, until, e.Version), nil)
		}
	}
	s.edits = append(s.edits, edit{e, t, state, backlog})
	return state, nil
}

// editOnly is edit for a caller that does not need the new version.
func (s *step) editOnly(t *table, e manifest.Edit) error {
	_, err := s.edit(t, &e)
	return err
}

// apply hands the batch to the store and moves the tips. The caller holds Owner.deciding.
func (s *step) apply() *flush {
	if s.clock = max(s.clock, s.at); s.clockKnown.Load() {
		s.Store.SetClock(s.clock)
	}
	s.tellShippers()
	s.batch.Apply()
	s.wrote(s.bytes)
	s.headsMu.Lock()
	for _, e := range s.edits {
		e.table.tip, e.table.backlog = e.state, e.backlog
		e.table.remember(e.Edit)
	}
	s.headsMu.Unlock()
	return &flush{done: make(chan struct{})}
}

// finish waits for an applied step to be durable, and shows it. Whoever waits for f then finds every earlier
// step shown too, since each waits for the one before it.
func (s *step) finish(f, before *flush) error {
	defer close(f.done)
	err := s.batch.Wait()
	if before != nil {
		<-before.done
		err = cmp.Or(err, before.err)
	}
	f.err = err
	if err != nil {
		return fault.Errorf(fault.ErrUncertain, "the timeline failed, so the change is either whole or absent; look before you repeat it: %w", err)
	}
	s.headsMu.Lock()
	defer s.headsMu.Unlock()
	s.showing.Store(len(s.edits) > 1 || s.changesCatalog())
	defer s.showing.Store(false)
	for _, e := range s.edits {
		s.show(e.table, e.state)
		if e.Commit != nil {
			e.table.counts.Add(e.Commit)
		}
	}
	if s.changesCatalog() {
		s.showCatalog()
	}
	s.shownTime = max(s.shownTime, s.at)
	return nil
}

func (s *step) changesCatalog() bool { return s.names != nil }
