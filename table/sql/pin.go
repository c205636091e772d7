//go:build cgo

package sql

import (
	"context"
	"errors"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/handle"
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
	return r.addPin(pinKey{t, at}, snapshot)
}

// repin starts an attempt of a transaction: it reads its table at a snapshot, and the other tables afresh.
func (r *run) repin(t *table.Table, snapshot *table.Snapshot) (*pinned, error) {
	r.unpin()
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.addPin(pinKey{table: t}, snapshot)
}

// addPin keeps a snapshot until unpin.
func (r *run) addPin(key pinKey, snapshot *table.Snapshot) (*pinned, error) {
	p := &pinned{Snapshot: snapshot}
	r.pins[key] = p
	fields, err := snapshot.Schema()
	if err == nil {
		p.columns, err = columnsOf(fields)
	}
	return p, err
}

func (r *run) unpin() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range r.pins {
		_ = p.Close() // it cannot fail
	}
	clear(r.pins)
}

// table returns the same table for a name throughout the statement.
func (r *run) table(name string) (*table.Table, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if t, ok := r.tables[name]; ok {
		return t, nil
	}
	t, err := r.lake.Table(r.ctx, name)
	if errors.Is(err, table.ErrNotFound) {
		names := r.tablesLike(name)
		if i := matchName(name, names); i >= 0 {
			t, err = r.lake.Table(r.ctx, names[i])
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

// tablesLike returns some names of tables, among them all that are the given one in another case. If it fails there are none.
func (r *run) tablesLike(name string) (names []string) {
	eng := (*handle.Lake)(r.lake).Engine()
	_ = eng.Do(r.ctx, func(ctx context.Context) error {
		entries, err := eng.Log.TablesLike(ctx, name)
		for _, entry := range entries {
			names = append(names, entry.Name)
		}
		return err
	})
	return names
}

// transact runs change until it commits, each time at the newest commit of a table.
func (r *run) transact(name string, result *Result, change func(*target) error) error {
	t, err := r.table(name)
	if err != nil {
		return err
	}
	result.Table = t.Name()
	result.Commit, err = t.Transact(r.ctx, func(snapshot *table.Snapshot, w *table.Writer) error {
		p, err := r.repin(t, snapshot)
		if err != nil {
			return err
		}
		spec, err := t.Spec(r.ctx)
		if err != nil {
			return err
		}
		key, err := p.columns.pick(spec.Key)
		if err != nil {
			return err
		}
		return change(&target{t, spec, p.columns, key, snapshot, w, r.statement.Verb})
	})
	return err
}

// narrow makes the name mergeTarget stand for those rows of a table that pass a filter, if there is one.
func (r *run) narrow(t *table.Table, where string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tables[mergeTarget], r.targetFilter = t, where
}
