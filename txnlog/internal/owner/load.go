package owner

import (
	"cmp"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog/internal/record"
	"github.com/tarnlake/tarn/txnlog/internal/store"
)

// readCatalog reads the names of all tables and the next id from the store, while no request uses it.
func (o *Owner) readCatalog() (*catalog, error) {
	next, err := get[manifest.TableID](o.Store, record.NextTable())
	if err != nil {
		return nil, err
	}
	o.nextTable = *cmp.Or(next, new(manifest.TableID(1)))
	c := newCatalog()
	err = o.Store.Scan(record.States(), record.States().End(), func(key, state []byte) (bool, error) {
		name, err := manifest.DecodeName(state)
		c.add(&table{id: manifest.TableID(record.Key(key).Number(0)), name: name})
		return true, err
	})
	if err != nil {
		return nil, err
	}
	return c, o.Store.Scan(record.PastNames(), record.PastNames().End(), func(key, name []byte) (bool, error) {
		id := manifest.TableID(record.Key(key).Number(1))
		t, _ := c.byID.Get(id)
		c.addPastName(cmp.Or(t, &table{id: id}), pastName{string(name), record.Key(key).Number(0)})
		return true, nil
	})
}

// loadOnce loads a table unless it is loaded. Nothing changes a table before that, so its records are all durable.
func (o *Owner) loadOnce(t *table) error {
	if t.head.Load() != nil {
		return nil
	}
	o.loading.Lock()
	defer o.loading.Unlock()
	if t.head.Load() != nil {
		return nil
	}
	if err := o.readState(t); err != nil {
		return err
	}
	o.inlineBytes.Add(t.tip.InlineBytes)
	t.head.Store(t.tip)
	return nil
}

// reload catches up with a store that was reopened after a failure, while no request uses it. A step that failed may
// or may not be in it.
func (o *Owner) reload() error {
	o.feed = feed{} // some of what it has may be lost
	stored, err := o.readCatalog()
	if err == nil {
		err = o.readRemotes()
	}
	if err != nil {
		return err
	}
	for id, fresh := range stored.byID.Scan {
		if t := o.listed(id); t == nil || t.head.Load() != nil {
			if err := o.readState(fresh); err != nil {
				return err
			}
		}
	}
	o.headsMu.Lock()
	defer o.headsMu.Unlock()
	o.showing.Store(true)
	defer o.showing.Store(false)
	for id, t := range o.tables() {
		fresh, exists := stored.byID.Get(id)
		if !exists {
			o.showDrop(t)
			continue
		}
		if t.name != fresh.name {
			t.name = fresh.name
		}
		if fresh.tip != nil {
			t.tip, t.backlog, t.recent, t.recentWeight = fresh.tip, fresh.backlog, nil, 0
		}
		stored.add(t)
		if past, renamed := stored.past.Get(id); renamed {
			stored.past.Set(id, pastNames{t, past.names})
		}
	}
	for _, t := range stored.byID.Scan {
		if t.tip != nil {
			o.show(t, t.tip)
		}
	}
	o.catalog.Store(stored)
	o.setClock(o.Store.Clock())
	return nil
}

// readState sets a table's tip from its stored state and the edits that came after it.
func (o *Owner) readState(t *table) error {
	state, err := get[manifest.Table](o.Store, record.State(t.id))
	if err != nil {
		return err
	} else if state == nil {
		return fault.Corruptf("the timeline has lost the state of table %q", t.name)
	}
	t.tip, t.backlog = state, newBacklog(state)
	return o.readEdits(t)
}

// readEdits applies the stored edits that come after a table's tip.
func (o *Owner) readEdits(t *table) error {
	from, to := record.Edit(t.id, t.tip.Version+1), record.All(t.id, record.EditKind).End()
	return scan(o.Store, from, to, func(_ record.Key, e *manifest.Edit) (_ bool, err error) {
		t.backlog.edits += replayWeight(t.tip, e)
		t.tip, _, err = manifest.Apply(t.tip, e)
		return true, err
	})
}

// get returns the value of a key, or nil if it has none.
func get[T any](s *store.Store, key record.Key) (*T, error) {
	data, err := s.Get(key)
	if data == nil || err != nil {
		return nil, err
	}
	return manifest.Decode[T](data)
}

// scan is Store.Scan with the values decoded.
func scan[T any](s *store.Store, from, to record.Key, each func(record.Key, *T) (bool, error)) error {
	return s.Scan(from, to, func(key, data []byte) (bool, error) {
		value, err := manifest.Decode[T](data)
		if err != nil {
			return false, err
		}
		return each(key, value)
	})
}
