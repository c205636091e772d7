package typed

import (
	"context"
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/handle"
)

// Put upserts rows in one atomic, durable commit. Columns for which T has no field stay as they are.
func (t *Table[T]) Put(ctx context.Context, rows ...T) (table.Commit, error) {
	return t.write(ctx, rows, t.mapping.columns, false)
}

// Update is Put of only the named columns. The key, and the ordering columns of their groups, go with them.
func (t *Table[T]) Update(ctx context.Context, columns []string, rows ...T) (table.Commit, error) {
	named, err := t.mapping.named(columns)
	if err != nil {
		return t.failed(err)
	}
	if len(named) == 0 {
		return t.failed(fault.Invalidf("Update needs the names of the columns to change; Put writes them all"))
	}
	return t.write(ctx, rows, t.mapping.filter(func(c *mappedField) bool {
		return c.isKey || slices.ContainsFunc(named, func(n *mappedField) bool {
			return n == c || c.orders && !n.isKey && n.group == c.group
		})
	}), false)
}

// Delete removes the row with a key, if there is one, whatever its ordering values.
func (t *Table[T]) Delete(ctx context.Context, key ...any) (table.Commit, error) {
	fields := t.mapping.key
	if len(fields) == 0 {
		return t.failed(errNoKey(t.table))
	}
	if len(key) != len(fields) {
		return t.failed(fault.Invalidf("the key of table %q has %d columns, but %d values were given", t.table.Name(), len(fields), len(key)))
	}
	var b builder
	for i, c := range fields {
		v := column.Get(c.Type)
		if err := cast.Value(v, key[i], true); err != nil {
			if bad, ok := errors.AsType[*fault.Row](err); ok {
				err = &table.RowError{Row: bad.Row, Column: c.Name, Err: bad.Err}
			}
			return t.failed(err)
		}
		b.add(c.Name, v)
	}
	batch := b.finish(1, true)
	defer batch.Release()
	return t.table.Write(ctx, batch)
}

// DeleteRows removes the rows with the keys of the given ones, in one commit. Each delete carries its row's
// ordering values: it is ignored if the table holds later ones, and it keeps out earlier ones that come late.
func (t *Table[T]) DeleteRows(ctx context.Context, rows ...T) (table.Commit, error) {
	if len(t.mapping.key) == 0 {
		return t.failed(errNoKey(t.table))
	}
	return t.write(ctx, rows, t.mapping.filter(func(c *mappedField) bool { return c.isKey || c.orders }), true)
}

// failed ends a write with an error, which spoils the transaction if the table is bound to one.
func (t *Table[T]) failed(err error) (table.Commit, error) {
	return table.Commit{}, (*handle.Table)(t.table).Stage().Spoil(err)
}

func errNoKey(t *table.Table) error {
	return fault.Invalidf("table %q has no key, so it takes only inserts", t.Name())
}

// Batch turns rows into a batch for a writer, a transaction or a stream. Releasing it is optional.
func (t *Table[T]) Batch(rows ...T) (arrow.RecordBatch, error) {
	return encode(structsOf(rows), t.mapping.columns, false)
}

// batchRows bounds the memory that a large Put takes beside the caller's rows.
const batchRows = 32 << 10

func (t *Table[T]) write(ctx context.Context, rows []T, columns []*mappedField, deletes bool) (table.Commit, error) {
	w, err := t.table.NewWriter(ctx, table.WriterOptions{SizeHint: int64(len(rows))})
	if err != nil {
		return t.failed(err)
	}
	defer w.Close()
	for at := 0; at < len(rows); at += batchRows {
		batch, err := encode(structsOf(rows[at:min(at+batchRows, len(rows))]), columns, deletes)
		if err == nil {
			err = w.Write(ctx, batch)
			batch.Release()
		}
		if bad, ok := errors.AsType[*table.RowError](err); ok { // count from the caller's first row, not the batch's
			err = &table.RowError{Row: at + bad.Row, Column: bad.Column, Err: bad.Err}
		}
		if err != nil {
			return t.failed(err)
		}
	}
	return w.Commit(ctx)
}
