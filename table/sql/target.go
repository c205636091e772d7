//go:build cgo

package sql

import (
	"context"
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/text"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/sql/internal/duck"
	"github.com/tarnlake/tarn/table/sql/internal/pushdown"
)

// target is a table that a statement reads and then changes.
type target struct {
	*table.Table
	spec     table.Spec
	all, key columns
	read     *table.Snapshot
	writer   *table.Writer
	verb     string // the statement's
}

// write writes the first n columns of a query's rows, unless check refuses a batch. The rows start with the key. They
// may set some ordering columns, whose old values then follow those n.
//
// It refuses a change that the table would ignore in silence, for an ordering value below that of its row or of a tombstone.
func (t *target) write(ctx context.Context, rows *duck.Rows, n int, ordering columns, check func(arrow.RecordBatch) error) (err error) {
	defer rows.Close()
	tombstones := make([]*tombstoneCheck, len(ordering))
	for i, c := range ordering {
		if tombstones[i], err = newTombstoneCheck(t.read, c.Name, t.verb); err != nil {
			return err
		}
	}
	written := arrow.NewSchema(rows.Schema.Fields()[:n], nil)
	err = forEachBatch(rows, func(batch arrow.RecordBatch) error {
		if err := check(batch); err != nil {
			return err
		}
		for i, c := range ordering {
			values, err := exactly(batch, append(slices.Clip(t.key), c))
			if err != nil {
				return err
			}
			key, before, after := values[:len(t.key)], column.Borrow(batch.Column(n+i), c.Type), values[len(t.key)]
			if err := t.checkRise(c, before, after); err != nil {
				return err
			}
			if err := tombstones[i].add(ctx, key, before, after); err != nil {
				return err
			}
		}
		changes := array.NewRecordBatch(written, batch.Columns()[:n], batch.NumRows())
		defer changes.Release()
		return t.writer.Write(ctx, changes)
	})
	for i := 0; err == nil && i < len(tombstones); i++ {
		err = tombstones[i].check(ctx)
	}
	return err
}

func (t *target) checkRise(c pushdown.Column, before, after *column.Vector) error {
	for row := range before.Len {
		if before.IsNull(row) || !after.IsNull(row) && column.Compare(after, row, before, row) >= 0 {
			continue
		}
		to := []byte("NULL")
		if !after.IsNull(row) {
			to = text.Append(nil, after, row)
		}
		return fault.Invalidf("%s would lower the ordering column %q from %.60s to %.60s; it can only stay or rise, and nothing was written",
			t.verb, c.Name, text.Append(nil, before, row), to)
	}
	return nil
}

// exactly returns the first of a batch's columns that has each name, in the table's type. A value that does not fit
// whole is a *table.RowError. The vectors are valid while the batch is.
func exactly(batch arrow.RecordBatch, wanted columns) (vectors []*column.Vector, _ error) {
	for _, c := range wanted {
		v, err := cast.Array(batch.Column(batch.Schema().FieldIndices(c.Name)[0]), c.Type, true)
		if bad, ok := errors.AsType[*fault.Row](err); ok {
			return nil, &table.RowError{Row: bad.Row, Column: c.Name, Err: bad.Err}
		} else if err != nil {
			return nil, err
		}
		vectors = append(vectors, v)
	}
	return vectors, nil
}

// keyOf is exactly for the key, which also cannot be NULL.
func (t *target) keyOf(batch arrow.RecordBatch) ([]*column.Vector, error) {
	key, err := exactly(batch, t.key)
	for i, v := range key {
		for row := 0; v.HasNulls() && row < v.Len; row++ {
			if v.IsNull(row) {
				return nil, &table.RowError{Row: row, Column: t.key[i].Name, Err: errors.New("a key cannot be NULL")}
			}
		}
	}
	return key, err
}
