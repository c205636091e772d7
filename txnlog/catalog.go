package txnlog

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/txnlog/internal/owner"
	"github.com/tarnlake/tarn/txnlog/internal/session"
)

// Spec describes a new table.
type Spec struct {
	Name     string
	Index    manifest.IndexKind
	Buckets  int // 0 is 1
	Schema   *schema.Schema
	Settings schema.Settings
	// View, if set, makes the table a view. Its source gets a consumer at its newest commit in the same step.
	View *manifest.View
	// Query, if set, makes it a plain view.
	Query string
}

func (s Spec) table() *manifest.Table {
	return &manifest.Table{
		Name: s.Name, Index: s.Index, Buckets: max(s.Buckets, 1), Schemas: []*schema.Schema{s.Schema}, Settings: s.Settings, View: s.View, Query: s.Query,
	}
}

// ReserveTable returns an empty table that does not exist, for Submit to create. The files in its folder stay while it is pinned.
func (l *Log) ReserveTable(ctx context.Context, s Spec) (*Pin, error) {
	r, err := call(ctx, l, owner.ReserveTable, 0, owner.None{})
	if err != nil {
		return nil, err
	}
	p := &Pin{Snapshot: manifest.Snapshot{Table: s.table()}}
	p.Table.ID = r.ID
	if p.pin, err = l.session.Pin(session.Bound{Table: r.ID}); err != nil {
		return nil, err
	}
	return p, nil
}

// Create makes a table, whose folder is then durable. A name that is taken is fault.ErrExists.
func (l *Log) Create(ctx context.Context, s Spec) (*manifest.Table, error) {
	op := owner.Create
	if len(s.table().FirstFeatures()) > 0 {
		op = owner.CreateWithFeatures
	}
	r, err := call(ctx, l, op, 0, owner.CreateRequest{Spec: s.table()})
	if err != nil {
		return nil, err
	}
	return l.Head(context.WithoutCancel(ctx), r.ID)
}

// Drop removes a table, unless a view needs it. Its files go at once, or with the first Sweep after its last pin.
func (l *Log) Drop(ctx context.Context, id manifest.TableID) error {
	return do(ctx, l, owner.Drop, id, owner.None{})
}

// Entry is a table's name and id.
type Entry struct {
	Name string
	ID   manifest.TableID
}

// Tables lists the lake's tables by name.
func (l *Log) Tables(ctx context.Context) ([]Entry, error) {
	return l.TablesLike(ctx, "")
}

// TablesLike is Tables, but may leave out those whose names differ from the given one in more than the case of ASCII
// letters. It then costs the same however many tables there are.
func (l *Log) TablesLike(ctx context.Context, name string) ([]Entry, error) {
	return sortedEntries(call(ctx, l, owner.List, 0, owner.ListRequest{Like: name}))
}

func sortedEntries(r owner.Names, err error) ([]Entry, error) {
	var entries []Entry
	for _, name := range slices.Sorted(maps.Keys(r.IDs)) {
		entries = append(entries, Entry{name, r.IDs[name]})
	}
	return entries, err
}

// Table returns the newest state of the table of that name, or fault.ErrNotFound with the nearest name.
func (l *Log) Table(ctx context.Context, name string) (*manifest.Table, error) {
	if id, ok := l.copies.ids.Load(name); ok { // which spares asking another process
		if t, err := l.Head(ctx, id.(manifest.TableID)); err == nil && t.Name == name {
			return t, nil
		}
		l.copies.ids.Delete(name)
	}
	r, err := call(ctx, l, owner.Find, 0, owner.Named{Name: name})
	if err != nil {
		return nil, err
	}
	if !l.Owns() {
		l.copies.ids.Store(strings.Clone(name), r.ID)
	}
	return l.Head(ctx, r.ID)
}
