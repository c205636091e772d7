//go:build cgo

package sql

import (
	"errors"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/handle"
	"github.com/tarnlake/tarn/table/internal/write"
)

type pinKey struct {
	table *table.Table
	at    table.At
}

// pinned is a commit of a table that the statement reads.
type pinned struct {
	*table.Snapshot
	columns columns
}

// pin returns the same commit for a table throughout the statement, however often DuckDB asks.
func (r *run) pin(t *table.Table, at table.At) (*pinned, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if p, ok := r.pins[pinKey{t, at}]; ok {
		return p, nil
	}
	snapshot, err := t.Snapshot(r.ctx, at)
	if err != nil {
		return nil, err
	}
	p := &pinned{Snapshot: snapshot}
	r.pins[pinKey{t, at}] = p
	fields, err := snapshot.Schema()
	if err == nil {
		p.columns, err = columnsOf(fields)
	}
	return p, err
}

// pinCommitted is pin without what the transaction has staged, which is no part of a table's history yet.
func (r *run) pinCommitted(t *table.Table, at table.At) (*pinned, error) {
	p, err := r.pin(t, at)
	if err != nil || at != (table.At{}) {
		return p, err
	}
	if p, err = r.pin(t, table.AtCommit(p.Commit())); errors.Is(err, table.ErrNotFound) {
		return nil, fault.NotFoundf("table %q has no history: it is not yet committed, or has been dropped", t.Name())
	}
	return p, err
}

// unpin lets go of all that the statement has seen of the lake.
func (r *run) unpin() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range r.pins {
		_ = p.Close() // it cannot fail
	}
	clear(r.pins)
	clear(r.tables)
	if r.tx != nil && !r.staged {
		_ = r.tx.Close() // nor can this
	}
	r.tx = nil
}

// moment returns the transaction that the statement reads in. If it has none, it begins one that only reads. The caller holds mu.
func (r *run) moment() (_ *table.Tx, err error) {
	if r.tx == nil {
		r.tx, err = r.lake.Begin(r.ctx, table.TxOptions{})
	}
	return r.tx, err
}

// table returns the same table for a name throughout the statement.
func (r *run) table(name string) (*table.Table, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if t, ok := r.tables[name]; ok {
		return t, nil
	}
	tx, err := r.moment()
	if err != nil {
		return nil, err
	}
	t, err := tx.Table(r.ctx, name)
	if errors.Is(err, table.ErrNotFound) {
		names, _ := (*write.Tx)(tx).TablesLike(r.ctx, name) // if that fails, the name stays not found
		if i := matchName(name, names); i >= 0 {
			t, err = tx.Table(r.ctx, names[i])
		}
	}
	if err != nil {
		return nil, err
	}
	if earlier, ok := r.tables[t.Name()]; ok {
		t = earlier
	}
	r.tables[name], r.tables[t.Name()] = t, t
	return t, nil
}

// head returns a table's state, as the statement sees it.
func (r *run) head(t *table.Table) (*manifest.Table, error) { return (*handle.Table)(t).Head(r.ctx) }

// unbound returns a handle on a table that is no part of the statement's transaction.
func (r *run) unbound(t *table.Table) *table.Table {
	return (*table.Table)((*handle.Lake)(r.lake).Table(&manifest.Table{ID: (*handle.Table)(t).ID(), Name: t.Name()}))
}

// writable returns the handle through which the statement changes a table. Outside a transaction, that commits at once.
func (r *run) writable(t *table.Table) *table.Table {
	if r.staged {
		return t
	}
	return r.unbound(t)
}

// atomically calls work within a transaction. If the statement is in none, it is one of its own, which starts over at a
// later moment after a conflict.
func (r *run) atomically(result *Result, work func() error) error {
	if r.staged {
		return work()
	}
	commits, err := r.lake.Transact(r.ctx, func(tx *table.Tx) error {
		r.unpin()
		r.tx, r.staged, result.Commit, result.DroppedTags = tx, true, table.Commit{}, nil
		if err := r.renewViews(); err != nil {
			return err
		}
		return work()
	})
	if c, ok := commits[result.Table]; ok {
		result.Commit = c
	}
	return err
}

// transact has change read a table and write to it, atomically.
func (r *run) transact(name string, result *Result, change func(*target) error) error {
	return r.atomically(result, func() (err error) {
		t := &target{verb: r.statement.Verb}
		if t.Table, t.spec, t.all, err = r.stored(name); err != nil {
			return err
		}
		if t.key, err = t.all.pick(t.spec.Key); err != nil {
			return err
		}
		if t.writer, err = t.NewWriter(r.ctx, table.WriterOptions{}); err != nil {
			return err
		}
		defer t.writer.Close()
		p, err := r.pin(t.Table, table.At{})
		if err != nil {
			return err
		}
		t.read, result.Table = p.Snapshot, t.Name()
		if err = change(t); err == nil {
			result.Commit, err = t.writer.Commit(r.ctx)
		}
		return err
	})
}

// narrow makes the name mergeTarget stand for those rows of a table that pass a filter, if there is one.
func (r *run) narrow(t *table.Table, where string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tables[mergeTarget], r.targetFilter = t, where
}
