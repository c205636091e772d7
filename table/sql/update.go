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
	"github.com/tarnlake/tarn/table/sql/internal/pushdown"
	"github.com/tarnlake/tarn/table/sql/internal/syntax"
)

func (r *run) update(s *syntax.Update, result *Result) error {
	t, err := r.table(s.Table)
	if err != nil {
		return err
	}
	result.Table = t.Name()
	result.Commit, err = r.transact(t, func(spec table.Spec, all columns, w *table.Writer) error {
		u := update{selection: selection{Target: s.Target, table: t.Name()}}
		if err := u.build(s, spec, all); err != nil {
			return err
		}
		p, err := r.pin(t, table.At{})
		if err != nil {
			return err
		}
		return u.write(r, p.Snapshot, w)
	})
	return err
}

// update is the query of an UPDATE. It selects the key, the new values, the ordering columns that keep their values,
// and last the old values of the ordering columns that are set.
type update struct {
	selection
	key        columns
	ordering   columns           // the ordering columns that it sets
	tombstones []*tombstoneCheck // for each of those
}

// write runs the query, which reads the table at a snapshot, and writes its changes.
func (u *update) write(r *run, at *table.Snapshot, w *table.Writer) error {
	for _, c := range u.ordering {
		check, err := newTombstoneCheck(at, c.Name)
		if err != nil {
			return err
		}
		u.tombstones = append(u.tombstones, check)
	}
	rows, err := r.query(u.String(), u.names...)
	if err != nil {
		return err
	}
	err = forEachBatch(rows, func(batch arrow.RecordBatch) error {
		if err := u.checkOrder(r.ctx, batch); err != nil {
			return err
		}
		n := len(u.names) - len(u.ordering)
		changes := array.NewRecordBatch(arrow.NewSchema(batch.Schema().Fields()[:n], nil), batch.Columns()[:n], batch.NumRows())
		defer changes.Release()
		return w.Write(r.ctx, changes)
	})
	for i := 0; err == nil && i < len(u.tombstones); i++ {
		err = u.tombstones[i].check(r.ctx)
	}
	return err
}

// build chooses what the query selects.
func (u *update) build(s *syntax.Update, spec table.Spec, all columns) error {
	if len(spec.Key) == 0 {
		return fault.Invalidf("table %q has no key, so it takes no UPDATE; replace its rows with INSERT OVERWRITE", u.table)
	}
	set, err := all.pick(s.Columns)
	if err != nil {
		return err
	}
	if err := u.addColumns(all, spec.Key...); err != nil {
		return err
	}
	u.key, _ = all.pick(spec.Key) // addColumns has checked the names
	var kept []string
	for i, c := range set {
		switch order := groupOf(spec, c.Name).OrderBy; {
		case slices.Contains(spec.Key, c.Name):
			return fault.Invalidf("UPDATE cannot set the key column %q; INSERT the row under its new key, and DELETE the old one", c.Name)
		case spec.Aggregates[c.Name] != "":
			return fault.Invalidf("UPDATE cannot set the aggregate column %q, which is the %s of what is written to it; INSERT a value, or DELETE the row to start afresh",
				c.Name, spec.Aggregates[c.Name])
		case order == c.Name:
			u.ordering = append(u.ordering, c)
		case order != "" && !slices.Contains(kept, order) && !slices.Contains(set.names(), order):
			kept = append(kept, order)
		}
		u.add(c.Name, castFor(spec, c, valueText(s.Values[i]), ""))
	}
	return u.addColumns(all, append(kept, u.ordering.names()...)...)
}

// checkOrder refuses to lower an ordering value. The table would ignore such a change, in silence.
func (u *update) checkOrder(ctx context.Context, batch arrow.RecordBatch) error {
	key := make([]*column.Vector, len(u.key))
	for i, c := range u.key {
		key[i] = column.Borrow(batch.Column(i), c.Type)
	}
	for i, c := range u.ordering {
		at := slices.Index(u.names, c.Name)
		after, err := cast.Array(batch.Column(at), c.Type, true)
		if bad, ok := errors.AsType[*fault.Row](err); ok {
			return &table.RowError{Row: bad.Row, Column: c.Name, Err: bad.Err}
		} else if err != nil {
			return err
		}
		before := column.Borrow(batch.Column(len(u.names)-len(u.ordering)+i), c.Type)
		for row := range before.Len {
			if !before.IsNull(row) && (after.IsNull(row) || column.Compare(after, row, before, row) < 0) {
				return errLowered(c, before, after, row)
			}
		}
		if err := u.tombstones[i].add(ctx, key, before, after); err != nil {
			return err
		}
	}
	return nil
}

func errLowered(c pushdown.Column, before, after *column.Vector, row int) error {
	to := []byte("NULL")
	if !after.IsNull(row) {
		to = text.Append(nil, after, row)
	}
	return fault.Invalidf("UPDATE would lower the ordering column %q from %.60s to %.60s; it can only stay or rise, and nothing was written",
		c.Name, text.Append(nil, before, row), to)
}
