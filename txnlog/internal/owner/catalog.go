package owner

import (
	"context"
	"maps"
	"slices"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/txnlog/internal/record"
	"github.com/tarnlake/tarn/txnlog/internal/wire"
)

func (s *step) create() error {
	spec := s.q.Spec
	if spec == nil {
		return fault.Invalidf("a new table needs a definition")
	}
	if err := schema.CheckName("table", spec.Name); err != nil {
		return err
	}
	if _, taken := s.list().Names[spec.Name]; taken {
		return fault.Errorf(fault.ErrExists, "table %q already exists", spec.Name)
	}
	now := s.Now().UnixMicro()
	state := &manifest.Table{
		ID: s.nextTable, Name: spec.Name, Version: 1, Created: now, Time: now,
		Index: spec.Index, Buckets: spec.Buckets, Schemas: spec.Schemas, Settings: spec.Settings, View: spec.View,
	}
	if err := state.Check(); err != nil {
		return fault.Invalidf("%v", err)
	}
	if state.View != nil {
		if err := s.attachView(state); err != nil {
			return err
		}
	}
	if err := disk.MkdirAll(s.FS, state.ID.Dir(s.Lake)); err != nil {
		return err
	}
	s.nextTable++
	set(s, record.NextTable(), &s.nextTable)
	set(s, record.State(state.ID), state)
	set(s, record.Commit(state.ID, 0), &manifest.Commit{Time: now, Kind: manifest.CreateCommit})
	s.made, s.r.Table = &table{tip: state}, state.ID
	return nil
}

// attachView gives a new view its consumer.
func (s *step) attachView(view *manifest.Table) error {
	source, err := s.table(view.View.Source)
	if err != nil {
		return err
	}
	name := manifest.ViewConsumer(view.Name)
	if _, taken := source.tip.Consumers[name]; taken {
		return fault.Errorf(fault.ErrExists, "table %q already has a consumer %q; drop that first", source.tip.Name, name)
	}
	if slices.ContainsFunc(view.View.Columns, func(id schema.ColumnID) bool { return source.tip.Schema().ByID(id) == nil }) {
		return fault.Conflictf("a column that view %q needs was dropped from table %q meanwhile", view.Name, source.tip.Name)
	}
	return s.simply(source, manifest.Edit{Consumers: map[string]*manifest.Consumer{
		name: {Position: source.tip.Commit, Time: view.Created, View: view.Name, Columns: view.View.Columns},
	}})
}

func (s *step) drop(t *table) error {
	state := t.tip
	for _, name := range slices.Sorted(maps.Keys(state.Consumers)) {
		if view := state.Consumers[name].View; view != "" {
			return fault.Invalidf("view %q is made from table %q; drop the view first", view, state.Name)
		}
	}
	if state.View != nil {
		source, err := s.table(state.View.Source)
		if err == nil {
			err = s.simply(source, manifest.Edit{Consumers: map[string]*manifest.Consumer{manifest.ViewConsumer(state.Name): nil}})
		}
		if err != nil {
			return err
		}
	}
	s.delete(record.State(state.ID))
	s.dropped = t
	// Only once the table is out of the catalog can no new pin appear. What is left falls to a later sweep.
	s.then = func() error {
		_, _ = s.decide(context.Background(), &wire.Request{Op: wire.Sweep, Table: state.ID})
		return nil
	}
	return nil
}
