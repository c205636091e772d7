// Package handle says what table's Lake, Table, Loader and Snapshot are made of. Those are defined as the types here, whose
// methods they do not inherit, so table exports none of this. Its subpackages and tests convert a pointer to reach
// the engine:
//
//	eng := (*handle.Table)(t).Engine()
package handle

import (
	"context"
	"sync"

	"github.com/tarnlake/tarn/compaction"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/internal/expiry"
	"github.com/tarnlake/tarn/table/internal/publish"
	"github.com/tarnlake/tarn/table/internal/views"
	"github.com/tarnlake/tarn/table/internal/write"
	"github.com/tarnlake/tarn/txnlog"
)

// Lake is an open lake.
type Lake struct{ eng *engine.Engine }

// Open opens a lake with all its maintenance, so that any program refreshes views and publishes tables.
func Open(dir string, o engine.Options) (*Lake, error) {
	eng, err := engine.Open(dir, o, func(eng *engine.Engine) []compaction.Job {
		eng.CheckViews = views.Checker(eng)
		return []compaction.Job{expiry.NewJob(eng), views.Job(eng), publish.NewJob(eng)}
	})
	if err != nil {
		return nil, err
	}
	return &Lake{eng}, nil
}

// Engine returns the lake's parts.
func (l *Lake) Engine() *engine.Engine { return l.eng }

// Table returns a handle on one of the lake's tables.
func (l *Lake) Table(head *manifest.Table) *Table {
	return &Table{eng: l.eng, id: head.ID, name: head.Name}
}

// Staged returns a handle on a table that is bound to a transaction.
func Staged(stage *write.Stage, name string) *Table {
	return &Table{stage.Tx().Engine(), stage.ID(), name, stage}
}

// Table is one table of an open lake.
type Table struct {
	eng   *engine.Engine
	id    manifest.TableID
	name  string
	stage *write.Stage
}

// Engine returns the parts of the table's lake.
func (t *Table) Engine() *engine.Engine { return t.eng }

// ID returns the table's id.
func (t *Table) ID() manifest.TableID { return t.id }

// Name returns the name that the table had when the handle was made.
func (t *Table) Name() string { return t.name }

// Stage returns the table's part of the transaction that the handle is bound to, or nil.
func (t *Table) Stage() *write.Stage { return t.stage }

// Unbound refuses, for a handle that is bound to a transaction, something that cannot be part of one.
func (t *Table) Unbound(what string) error {
	if t.stage != nil {
		return fault.Invalidf("%s cannot be part of a transaction; take table %q from the lake for that", what, t.name)
	}
	return nil
}

// Head returns the table's newest state, or its definition within the transaction, with no pin on its files.
func (t *Table) Head(ctx context.Context) (*manifest.Table, error) {
	if err := t.eng.Enter(); err != nil {
		return nil, err
	}
	defer t.eng.Leave()
	if t.stage != nil {
		return t.stage.Head()
	}
	return t.eng.Log.Head(ctx, t.id)
}

// Snapshot returns a snapshot of the table, which in the end calls release in place of the pin's own.
func (t *Table) Snapshot(pin *txnlog.Pin, release func()) *Snapshot {
	return &Snapshot{table: t, pin: pin, release: &release}
}

// Loader is a load into one table.
type Loader struct{ loader *write.Loader }

// LoaderOf returns a handle on a load.
func LoaderOf(l *write.Loader) *Loader { return &Loader{l} }

// Internal returns the load itself.
func (l *Loader) Internal() *write.Loader { return l.loader }

// Snapshot is a pinned commit. The pin is released once the snapshot is closed and its last read has ended.
type Snapshot struct {
	table   *Table
	pin     *txnlog.Pin
	release *func() // a pointer, since table.Snapshot was released as a comparable type

	mu     sync.Mutex
	reads  int // in progress
	closed bool
}

// Table returns the snapshot's table.
func (s *Snapshot) Table() *Table { return s.table }

// Pin returns the commit, whose files stay until the snapshot is closed.
func (s *Snapshot) Pin() *txnlog.Pin { return s.pin }

// BeginRead keeps the pin until EndRead, or reports that the snapshot is closed.
func (s *Snapshot) BeginRead() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return fault.Errorf(fault.ErrClosed, "the snapshot of table %q is closed", s.table.name)
	}
	s.reads++
	return nil
}

// EndRead ends a read that BeginRead allowed.
func (s *Snapshot) EndRead() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reads--
	if s.closed && s.reads == 0 {
		(*s.release)()
	}
}

// Close refuses further reads. It is safe to repeat.
func (s *Snapshot) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed && s.reads == 0 {
		(*s.release)()
	}
	s.closed = true
}
