package owner

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/btree"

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
	return namesLike(o.catalog.Load().byName, q.Like), nil
}

func namesLike(names *btree.Map[string, manifest.TableID], like string) Names {
	if like == "" {
		return Names{maps.Collect(names.Scan)}
	}
	found := Names{map[string]manifest.TableID{}}
	// This tries each letter in both cases, as long as some name starts that way.
	var extend func(prefix string)
	extend = func(prefix string) {
		names.Ascend(prefix, func(name string, id manifest.TableID) bool {
			switch at := len(prefix); {
			case !strings.HasPrefix(name, prefix):
			case at < len(like):
				extend(prefix + like[at:at+1])
				if other := like[at] ^ ('a' - 'A'); 'a' <= other && other <= 'z' || 'A' <= other && other <= 'Z' {
					extend(prefix + string(rune(other)))
				}
			case name == prefix:
				found.IDs[name] = id
			}
			return false
		})
	}
	extend("")
	return found
}

// suggestFrom is how many names on either side of a missing one are searched for a likeness.
const suggestFrom = 100

func (o *Owner) find(_ context.Context, _ manifest.TableID, q Named) (Found, error) {
	return findName(o.catalog.Load().byName, q.Name)
}

func findName(names *btree.Map[string, manifest.TableID], wanted string) (Found, error) {
	if id, ok := names.Get(wanted); ok {
		return Found{id}, nil
	}
	near := func(walk func(string, func(string, manifest.TableID) bool)) (found []string) {
		walk(wanted, func(name string, _ manifest.TableID) bool {
			found = append(found, name)
			return len(found) < suggestFrom
		})
		return found
	}
	candidates := append(near(names.Descend), near(names.Ascend)...)
	slices.Sort(candidates)
	return Found{}, fault.NotFoundf("there is no table %q%s", wanted, fault.Suggest(wanted, candidates))
}

func (s *step) create(_ manifest.TableID, q CreateRequest, a *Found) (err error) {
	if q.Spec == nil {
		return fault.Invalidf("a new table needs a definition")
	}
	a.ID, err = s.makeTable(q.Spec, s.newTableID)
	return err
}

func (s *step) newTableID() manifest.TableID {
	s.nextTable++
	set(s, record.NextTable(), &s.nextTable)
	return s.nextTable - 1
}

// makeTable creates a table. It asks for the id only once it has found nothing to refuse.
func (s *step) makeTable(spec *manifest.Table, id func() manifest.TableID) (manifest.TableID, error) {
	if err := cmp.Or(schema.CheckName("table", spec.Name), s.takeName(spec.Name)); err != nil {
		return 0, err
	}
	now := s.time()
	state := &manifest.Table{
		Name: spec.Name, Version: 1, Created: now, Time: now,
		Index: spec.Index, Buckets: spec.Buckets, Schemas: spec.Schemas, Settings: spec.Settings, View: spec.View, Query: spec.Query,
	}
	if err := state.Check(); err != nil {
		return 0, fault.Invalidf("%v", err)
	}
	if state.Features = state.FirstFeatures(); len(state.Features) > 0 {
		if err := s.Store.Declare(store.NewestFormat); err != nil {
			return 0, err
		}
	}
	if state.View != nil {
		if err := s.attachView(state); err != nil {
			return 0, err
		}
	}
	state.ID = id()
	if err := disk.MkdirAll(s.FS, state.ID.Dir(s.Lake)); err != nil {
		return 0, err
	}
	set(s, record.State(state.ID), state)
	set(s, record.Commit(state.ID, 0), &manifest.Commit{Time: now, Kind: manifest.CreateCommit})
	s.made = append(s.made, &table{id: state.ID, name: state.Name, tip: state})
	return state.ID, nil
}

// takeName refuses a name that some table has, as the step has left them so far.
func (s *step) takeName(name string) error {
	taken, changed := s.names[name]
	if !changed {
		_, taken = s.catalog.Load().byName.Get(name)
	}
	if taken {
		return fault.Errorf(fault.ErrExists, "table %q already exists", name)
	}
	s.setName(name, true)
	return nil
}

func (s *step) setName(name string, taken bool) {
	if s.names == nil {
		s.names = map[string]bool{}
	}
	s.names[name] = taken
}

// attachView gives a new view its consumer.
func (s *step) attachView(view *manifest.Table) error {
	source, err := s.table(view.View.Source)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(view.View.Columns, func(id schema.ColumnID) bool { return source.tip.Schema().ByID(id) == nil }) {
		return fault.Conflictf("a column that view %q needs was dropped from table %q meanwhile", view.Name, source.tip.Name)
	}
	return s.addViewConsumer(source, view.Name, manifest.Consumer{Position: source.tip.Commit, Time: view.Created, Columns: view.View.Columns})
}

func (s *step) addViewConsumer(source *table, view string, c manifest.Consumer) error {
	name := manifest.ViewConsumer(view)
	if _, taken := s.latest(source).state.Consumers[name]; taken {
		return fault.Errorf(fault.ErrExists, "table %q already has a consumer %q; drop that first", source.tip.Name, name)
	}
	c.View = view
	return s.editOnly(source, manifest.Edit{Consumers: map[string]*manifest.Consumer{name: &c}})
}

func (s *step) drop(t *table, _ None) error {
	state := s.latest(t).state
	if err := state.CheckNoViews(func(string) bool { return false }); err != nil {
		return err
	}
	if err := s.giveUpName(t); err != nil {
		return err
	}
	s.delete(record.State(t.id))
	if !s.Store.LowOnSpace() { // without it, only this owner can still serve the table's earlier moments
		set(s, record.Dropped(t.id), state)
	}
	s.dropped = append(s.dropped, t)
	// Only once a table is out of the catalog can no new pin appear. What is left falls to a later sweep.
	s.then = func() error {
		for _, t := range s.dropped {
			s.setUnswept(t.id, false)
			if s.decide(context.Background(), func(s *step) error { return s.sweepFolder(t.id, nil, new(Cleaned)) }) != nil {
				s.setUnswept(t.id, true)
			}
		}
		return nil
	}
	return nil
}
