//go:build cgo

package sql

import (
	"github.com/tarnlake/tarn/table"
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
	return r.keep(pinKey{t, at}, snapshot)
}

// repin starts an attempt of a transaction: it reads its table at a snapshot, and the other tables afresh.
func (r *run) repin(t *table.Table, snapshot *table.Snapshot) (*pinned, error) {
	r.unpin()
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.keep(pinKey{table: t}, snapshot)
}

// keep holds a snapshot until unpin.
func (r *run) keep(key pinKey, snapshot *table.Snapshot) (*pinned, error) {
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
