package table

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/internal/rowcache"
)

// Get returns the row of a key as a batch of one row, or ErrNotFound. With no columns named it gives all. The
// batch is the caller's to keep, and needs no Release.
func (t *Table) Get(ctx context.Context, key Key, columns ...string) (arrow.RecordBatch, error) {
	head, err := t.head(ctx)
	if err != nil {
		return nil, err
	}
	return t.get(ctx, t.pinForRead, manifest.Snapshot{Table: head, Commit: head.Commit}, key, columns)
}

// Get is [Table.Get] at the snapshot's commit.
func (s *Snapshot) Get(ctx context.Context, key Key, columns ...string) (arrow.RecordBatch, error) {
	if err := s.handle().BeginRead(); err != nil {
		return nil, err
	}
	defer s.handle().EndRead()
	return s.table().get(ctx, s.pinForRead, s.pin().Snapshot, key, columns)
}

// get serves a row from the cache if that has it for seen, which needs no pin, and otherwise reads it.
func (t *Table) get(ctx context.Context, from pinFunc, seen manifest.Snapshot, key Key, columns []string) (arrow.RecordBatch, error) {
	if err := t.eng().Enter(); err != nil {
		return nil, err
	}
	defer t.eng().Leave()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	vectors, err := castKeys(seen.Table, seen.Schema(), key)
	if err != nil {
		return nil, err
	}
	defer func() { vectors.free() }()
	name := rowcache.Name(t.id(), vectors, columns)
	if row := t.eng().Rows.Get(name, seen); row != nil {
		return row, nil
	}

	pin, done, err := from(ctx, At{})
	if err != nil {
		return nil, err
	}
	defer done()
	s := pin.Schema()
	if s != seen.Schema() { // a key column was perhaps widened since
		if vectors, err = castKeys(pin.Table, s, key); err != nil {
			return nil, err
		}
	}
	p, err := t.eng().Rows.Projection(s, columns)
	if err != nil {
		return nil, err
	}
	batch, _, err := t.eng().Reader.Lookup(ctx, pin.Snapshot, vectors, p.IDs)
	if err != nil {
		return nil, err
	}
	defer batch.Free()
	if batch.Rows == 0 {
		return nil, fault.NotFoundf("key %s not found in table %q", describe(s.Names(s.Key), vectors), t.Name())
	}
	return t.eng().Rows.Put(name, pin.Snapshot, p, batch), nil
}

// Lookup returns the rows of many keys, all at one commit, in the order asked. Keys that have no row are left
// out: row i is that of keys[found[i]]. With no columns named it gives all. The caller should Release the rows.
func (t *Table) Lookup(ctx context.Context, keys []Key, columns ...string) (rows arrow.RecordBatch, found []int, err error) {
	return lookUpFrom(ctx, t.eng(), t.pinForRead, keys, columns)
}

// Lookup is [Table.Lookup] at the snapshot's commit.
func (s *Snapshot) Lookup(ctx context.Context, keys []Key, columns ...string) (rows arrow.RecordBatch, found []int, err error) {
	return lookUpFrom(ctx, s.table().eng(), s.pinForRead, keys, columns)
}

func lookUpFrom(ctx context.Context, eng *engine.Engine, from pinFunc, keys []Key, columns []string) (rows arrow.RecordBatch, found []int, err error) {
	err = eng.Do(ctx, func(ctx context.Context) error {
		pin, done, err := from(ctx, At{})
		if err != nil {
			return err
		}
		defer done()
		ids, err := pin.Schema().Project(columns)
		if err != nil {
			return err
		}
		vectors, err := castKeys(pin.Table, pin.Schema(), keys...)
		if err != nil {
			return err
		}
		defer vectors.free()
		batch, indexes, err := eng.Reader.Lookup(ctx, pin.Snapshot, vectors, ids)
		if err != nil {
			return err
		}
		rows, found = batch.ToArrow(pin.Schema().Arrow(ids)), make([]int, len(indexes))
		for i, index := range indexes {
			found[i] = int(index)
		}
		return nil
	})
	return rows, found, err
}
