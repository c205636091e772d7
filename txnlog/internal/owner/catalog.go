package owner

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/txnlog/internal/record"
	"github.com/tarnlake/tarn/txnlog/internal/store"
)

// The operations on the catalog.
var (
	// List returns the id of each table, by name.
	List = fromMemory(1, 0, (*Owner).listTables)
	// Find returns the id of the table with a name.
	Find = fromMemory(2, 0, (*Owner).find)
	// Create makes a table.
	Create = lakeStep(64, needsRoom, (*step).create)
	// CreateWithFeatures is Create for a schema that an owner of format 1 must refuse.
	CreateWithFeatures = lakeStep(100, needsRoom, (*step).create)
	// Drop removes a table.
	Drop = tableEdit(65, slow, (*step).drop)
)

// Names are the ids of all tables.
type Names struct {
	IDs map[string]manifest.TableID `cbor:"Names,omitzero"`
}

// ListRequest may narrow a list.
type ListRequest struct {
	Like string `cbor:"Like,omitzero"` // a name that the others may differ from only in the case of ASCII letters
}

// Named is a request that names one table, stream, tag or consumer.
type Named struct {
	Name string `cbor:"Name,omitzero"`
}

// Found is the id of a table.
type Found struct {
	ID manifest.TableID `cbor:"Table,omitzero"`
}

// CreateRequest has a new table's name, index, buckets, schema, settings and view.
type CreateRequest struct {
	Spec *manifest.Table `cbor:"Spec,omitzero"`
}

func (o *Owner) listTables(_ context.Context, _ manifest.TableID, q ListRequest) (Names, error) {
	names := o.catalog.Load().byName
	if q.Like == "" {
		return Names{maps.Collect(names.Scan)}, nil
	}
	found := Names{map[string]manifest.TableID{}}
	// This tries each letter in both cases, as long as some name starts that way.
	var extend func(prefix string)
	extend = func(prefix string) {
		names.Ascend(prefix, func(name string, id manifest.TableID) bool {
			switch at := len(prefix); {
			case !strings.HasPrefix(name, prefix):
			case at < len(q.Like):
				extend(prefix + q.Like[at:at+1])
				if other := q.Like[at] ^ ('a' - 'A'); 'a' <= other && other <= 'z' || 'A' <= other && other <= 'Z' {
					extend(prefix + string(rune(other)))
				}
			case name == prefix:
				found.IDs[name] = id
			}
			return false
		})
	}
	extend("")
	return found, nil
}

// suggestFrom is how many names on either side of a missing one are searched for a likeness.
const suggestFrom = 100

func (o *Owner) find(_ context.Context, _ manifest.TableID, q Named) (Found, error) {
	names := o.catalog.Load().byName
	if id, ok := names.Get(q.Name); ok {
		return Found{id}, nil
	}
	near := func(walk func(string, func(string, manifest.TableID) bool)) (found []string) {
		walk(q.Name, func(name string, _ manifest.TableID) bool {
			found = append(found, name)
			return len(found) < suggestFrom
		})
		return found
	}
	candidates := append(near(names.Descend), near(names.Ascend)...)
	slices.Sort(candidates)
	return Found{}, fault.NotFoundf("there is no table %q%s", q.Name, fault.Suggest(q.Name, candidates))
}

func (s *step) create(_ manifest.TableID, q CreateRequest, a *Found) error {
	spec := q.Spec
	if spec == nil {
		return fault.Invalidf("a new table needs a definition")
	}
	if err := schema.CheckName("table", spec.Name); err != nil {
		return err
	}
	if _, taken := s.catalog.Load().byName.Get(spec.Name); taken {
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
	if state.Features = manifest.FeaturesOf(state.Schema()); len(state.Features) > 0 {
		if err := s.Store.Declare(store.NewestFormat); err != nil {
			return err
		}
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
	s.made, a.ID = &table{id: state.ID, name: state.Name, tip: state}, state.ID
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
	return s.editOnly(source, manifest.Edit{Consumers: map[string]*manifest.Consumer{
		name: {Position: source.tip.Commit, Time: view.Created, View: view.Name, Columns: view.View.Columns},
	}})
}

func (s *step) drop(t *table, _ None) error {
	state := t.tip
	for _, name := range slices.Sorted(maps.Keys(state.Consumers)) {
		if view := state.Consumers[name].View; view != "" {
			return fault.Invalidf("view %q is made from table %q; drop the view first", view, state.Name)
		}
	}
	if state.View != nil {
		source, err := s.table(state.View.Source)
		if err == nil {
			err = s.editOnly(source, manifest.Edit{Consumers: map[string]*manifest.Consumer{manifest.ViewConsumer(state.Name): nil}})
		}
		if err != nil {
			return err
		}
	}
	s.delete(record.State(state.ID))
	s.dropped = t
	// Only once the table is out of the catalog can no new pin appear. What is left falls to a later sweep.
	s.then = func() error {
		s.setUnswept(t.id, false)
		if s.decide(context.Background(), func(s *step) error { return s.sweepFolder(t.id, nil, new(Cleaned)) }) != nil {
			s.setUnswept(t.id, true)
		}
		return nil
	}
	return nil
}
