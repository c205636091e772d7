package postgres

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/tarnlake/tarn/source/internal/mirror"
)

// tuple is a row of the log.
type tuple struct {
	values [][]byte // nil for NULL
	// unchanged lists the columns whose values are stored out of line, and were left out since an update kept them.
	unchanged []int
}

func (t *tuple) read(r *reader, columns int) error {
	t.values, t.unchanged = t.values[:0], t.unchanged[:0]
	if n := int(r.uint16()); n != columns {
		return fmt.Errorf("the server sent a row of %d columns for a table of %d", n, columns)
	}
	for i := range columns {
		var value []byte
		switch kind := r.byte(); kind {
		case 't':
			value = r.bytes(int(r.uint32()))
		case 'u':
			t.unchanged = append(t.unchanged, i)
		case 'n':
		default:
			return fmt.Errorf("the server sent a value of the kind %q, which tarn does not understand", kind)
		}
		t.values = append(t.values, value)
	}
	return nil
}

// change applies an insert, an update or a delete.
func (l *changeLog) change(ctx context.Context, t *mirror.Target, kind byte, r *reader) error {
	columns, size := len(t.Columns), len(r.rest)
	if kind != 'I' && len(t.Table.Key) == 0 {
		return t.Doubt(ctx, "it has been given a key")
	}
	hasOld := r.byte() != 'N'
	if hasOld {
		if err := l.oldRow.read(r, columns); err != nil {
			return err
		}
		if kind == 'D' {
			return l.delete(ctx, t)
		}
		r.byte()
	}
	row := &l.newRow
	if err := row.read(r, columns); err != nil {
		return err
	}
	if hasOld {
		// The old row has the key's values, and with REPLICA IDENTITY FULL all others. An unchanged value is never NULL.
		row.unchanged = slices.DeleteFunc(row.unchanged, func(i int) bool {
			row.values[i] = l.oldRow.values[i]
			return row.values[i] != nil
		})
	}
	switch {
	case len(row.unchanged) > 0 && (kind == 'I' || slices.ContainsFunc(row.unchanged, t.Table.IsKey)):
		return t.Doubt(ctx, "the log lacks a value of one of its rows")
	case !hasOld || !slices.ContainsFunc(t.Table.Key, func(i int) bool { return !bytes.Equal(row.values[i], l.oldRow.values[i]) }):
	case len(row.unchanged) > 0:
		return t.Move(ctx, row.unchanged, func() error { return l.addOldKey(t) }, func() error { return l.addNewRow(t) })
	default:
		if err := l.delete(ctx, t); err != nil {
			return err
		}
	}
	if err := l.addNewRow(t); err != nil {
		return err
	}
	return t.Upsert(ctx, size)
}

func (l *changeLog) delete(ctx context.Context, t *mirror.Target) error {
	if err := l.addOldKey(t); err != nil {
		return err
	}
	size := 0
	for _, i := range t.Table.Key {
		size += len(l.oldRow.values[i])
	}
	return t.Delete(ctx, size)
}

func (l *changeLog) addOldKey(t *mirror.Target) error {
	for _, i := range t.Table.Key {
		if err := l.add(t.Columns[i], l.oldRow.values[i]); err != nil {
			return mirror.ValueError(t.Table, i, err)
		}
	}
	return nil
}

func (l *changeLog) addNewRow(t *mirror.Target) error {
	for i, value := range l.newRow.values {
		if value == nil && slices.Contains(l.newRow.unchanged, i) {
			t.Omit(i)
		} else if err := l.add(t.Columns[i], value); err != nil {
			return mirror.ValueError(t.Table, i, err)
		}
	}
	return nil
}
