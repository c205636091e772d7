package owner

import (
	"cmp"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog/internal/record"
	"github.com/tarnlake/tarn/txnlog/internal/store"
)

// load reads every table from the store, while no request uses it.
func (o *Owner) load() error {
	next, err := get[manifest.TableID](o.Store, record.NextTable())
	if err != nil {
		return err
	}
	o.nextTable = *cmp.Or(next, new(manifest.TableID(1)))
	loaded := map[manifest.TableID]*table{}
	err = scan(o.Store, record.States(), record.States().End(), func(_ record.Key, state *manifest.Table) (bool, error) {
		t, err := o.replay(state)
		loaded[state.ID] = t
		return true, err
	})
	if err != nil {
		return err
	}
	o.headsMu.Lock()
	defer o.headsMu.Unlock()
	for id, t := range o.tables() {
		fresh := loaded[id]
		if fresh == nil {
			t.tip = t.head.Load()
			o.remove(t)
			continue
		}
		t.tip, t.backlog, t.recent, loaded[id] = fresh.tip, fresh.backlog, nil, t
	}
	for _, t := range loaded {
		o.show(t, t.tip)
	}
	o.catalog.Store(&loaded)
	return nil
}

// replay applies to a stored state the edits that came after it.
func (o *Owner) replay(state *manifest.Table) (*table, error) {
	t := &table{tip: state}
	from, to := record.Edit(state.ID, state.Version+1), record.All(state.ID, record.EditKind).End()
	return t, scan(o.Store, from, to, func(_ record.Key, e *manifest.Edit) (_ bool, err error) {
		t.backlog += weight(e)
		t.tip, _, err = manifest.Apply(t.tip, e)
		return true, err
	})
}

// weight is about how many blocks could be loaded in the time that it takes to replay an edit.
func weight(e *manifest.Edit) int {
	n := 2
	for _, part := range e.Parts {
		n += len(part.Blocks)
	}
	for _, r := range e.Rewrites {
		n += len(r.Inputs) + len(r.Outputs)
	}
	return n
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
