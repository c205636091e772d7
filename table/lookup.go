package table

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/internal/rowcache"
)

// Key identifies a row: one value for each column of the table's key, in order. A value is any Go value that
// fits its column, or a string that holds its text ("42", "2024-03-01", base64 for binary).
type Key []any

// keyColumns is some keys by column, in the types of a schema.
type keyColumns []*column.Vector

func castKeys(t *manifest.Table, s *schema.Schema, keys ...Key) (keyColumns, error) {
	if !s.Keyed() {
		return nil, cmp.Or(t.CheckHoldsRows(), fault.Invalidf("table %q has no key to look rows up by; scan it with a filter", t.Name))
	}
	for _, key := range keys {
		if len(key) != len(s.Key) {
			return nil, fault.Invalidf("table %q has the key (%s), so give a value for each of those: %d, not %d",
				t.Name, strings.Join(s.Names(s.Key), ", "), len(s.Key), len(key))
		}
	}
	vectors := make(keyColumns, len(s.Key))
	for i, id := range s.Key {
		c := s.ByID(id)
		vectors[i] = column.Get(c.Type)
		for _, key := range keys {
			if err := cast.Value(vectors[i], key[i], true); err != nil {
				if row, ok := errors.AsType[*fault.Row](err); ok {
					err = row.Err
				}
				return nil, fault.Invalidf("key column %q: %w", c.Name, err)
			}
		}
		if !s.NullableKey && vectors[i].Nulls() > 0 {
			return nil, fault.Invalidf("key column %q cannot be NULL", c.Name)
		}
	}
	return vectors, nil
}

func (k keyColumns) free() {
	for _, v := range k {
		v.Free()
	}
}

// describe shows the first row of some columns, as in `day=2024-03-01, id=7`.
func describe(names []string, values []*column.Vector) string {
	parts := make([]string, len(values))
	for i, v := range values {
		switch {
		case v.IsNull(0):
			parts[i] = names[i] + "=NULL"
		case v.Type.Kind == schema.String:
			parts[i] = fmt.Sprintf("%s=%.200q", names[i], v.Bytes(0))
		default:
			parts[i] = fmt.Sprintf("%s=%.200s", names[i], text.Append(nil, v, 0))
		}
	}
	return strings.Join(parts, ", ")
}

// Get returns the row of a key as a batch of one row, or ErrNotFound. With no columns named it gives all. The
// batch is the caller's to keep, and needs no Release.
func (t *Table) Get(ctx context.Context, key Key, columns ...string) (row arrow.RecordBatch, err error) {
	err = t.atHead(ctx, func(at manifest.Snapshot) error {
		row, err = t.get(ctx, at, key, columns)
		return err
	})
	return row, err
}

// atHead runs a lookup at the newest commit, at first without a pin, which in a process that is not the owner would cost as
// much as the lookup. Files never change, so a read gives the right rows or finds that one was cleaned meanwhile.
func (t *Table) atHead(ctx context.Context, read func(manifest.Snapshot) error) error {
	if t.stage() == nil {
		if replica := t.eng().Replica; replica != nil {
			if err := replica.Current(ctx); err != nil {
				return err
			}
		}
		head, err := t.head(ctx)
		if err != nil {
			return err
		}
		if err := read(manifest.Snapshot{Table: head, Commit: head.Commit}); !errors.Is(err, ErrCorrupt) && !errors.Is(err, ErrExpired) {
			return err
		}
	}
	return t.eng().Do(ctx, func(ctx context.Context) error {
		pin, done, err := t.pinForRead(ctx, At{})
		if err != nil {
			return err
		}
		defer done()
		return read(pin.Snapshot)
	})
}

// Get is [Table.Get] at the snapshot's commit.
func (s *Snapshot) Get(ctx context.Context, key Key, columns ...string) (arrow.RecordBatch, error) {
	if err := s.handle().BeginRead(); err != nil {
		return nil, err
	}
	defer s.handle().EndRead()
	return s.table().get(ctx, s.pin().Snapshot, key, columns)
}

// get serves a row from the cache if that has it, and otherwise reads it.
func (t *Table) get(ctx context.Context, at manifest.Snapshot, key Key, columns []string) (arrow.RecordBatch, error) {
	if err := t.eng().Enter(); err != nil {
		return nil, err
	}
	defer t.eng().Leave()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	s := at.Schema()
	vectors, err := castKeys(at.Table, s, key)
	if err != nil {
		return nil, err
	}
	defer vectors.free()
	request := rowcache.NewRequest(t.id(), vectors, columns)
	if row := t.eng().Rows.Get(request, at); row != nil {
		return row, nil
	}

	p, err := t.eng().Rows.Projection(s, request, columns)
	if err != nil {
		return nil, err
	}
	batch, _, err := t.eng().Reader.Lookup(ctx, at, vectors, p.IDs)
	if err != nil {
		return nil, err
	}
	defer batch.Free()
	if batch.Rows == 0 {
		return nil, fault.NotFoundf("key %s not found in table %q", describe(s.Names(s.Key), vectors), t.Name())
	}
	return t.eng().Rows.Put(request, at, p, batch), nil
}

// Lookup returns the rows of many keys, all at one commit, in the order asked. Keys that have no row are left
// out: row i is that of keys[found[i]]. With no columns named it gives all. The caller should Release the rows.
func (t *Table) Lookup(ctx context.Context, keys []Key, columns ...string) (rows arrow.RecordBatch, found []int, err error) {
	err = t.atHead(ctx, func(at manifest.Snapshot) error {
		rows, found, err = lookUp(ctx, t.eng(), at, keys, columns)
		return err
	})
	return rows, found, err
}

// Lookup is [Table.Lookup] at the snapshot's commit.
func (s *Snapshot) Lookup(ctx context.Context, keys []Key, columns ...string) (rows arrow.RecordBatch, found []int, err error) {
	if err := s.handle().BeginRead(); err != nil {
		return nil, nil, err
	}
	defer s.handle().EndRead()
	return lookUp(ctx, s.table().eng(), s.pin().Snapshot, keys, columns)
}

func lookUp(ctx context.Context, eng *engine.Engine, at manifest.Snapshot, keys []Key, columns []string) (rows arrow.RecordBatch, found []int, err error) {
	err = eng.Do(ctx, func(ctx context.Context) error {
		ids, err := at.Schema().Project(columns)
		if err != nil {
			return err
		}
		vectors, err := castKeys(at.Table, at.Schema(), keys...)
		if err != nil {
			return err
		}
		defer vectors.free()
		batch, indexes, err := eng.Reader.Lookup(ctx, at, vectors, ids)
		if err != nil {
			return err
		}
		rows, found = batch.ToArrow(at.Schema().Arrow(ids)), make([]int, len(indexes))
		for i, index := range indexes {
			found[i] = int(index)
		}
		return nil
	})
	return rows, found, err
}
