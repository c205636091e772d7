package mysql

import (
	"bytes"
	"context"
	"fmt"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/tarnlake/tarn/source/internal/mirror"
)

// rows applies an event with rows that one statement has inserted, updated or deleted.
func (l *changeLog) rows(ctx context.Context, to *mirror.Sink, e event) error {
	r := reader{rest: e.body()}
	m := l.maps[r.little(tableIDSize)]
	r.bytes(2)                    // flags
	r.bytes(int(r.little(2)) - 2) // the partition
	columns := int(r.packed())
	if m == nil && r.short || columns == 0 { // it only ends a statement
		return nil
	} else if m == nil {
		return fmt.Errorf("before %s the log has rows of a table that it has not described", l.read)
	}
	t, err := to.Target(m.id)
	if t == nil {
		return err
	}
	hasBefore, hasAfter := e.kind() != replication.WRITE_ROWS_EVENTv2, e.kind() != replication.DELETE_ROWS_EVENTv2
	why := ""
	switch {
	case e.kind() == replication.PARTIAL_UPDATE_ROWS_EVENT:
		why = "a session has logged partial JSON for it (binlog_row_value_options)"
	case hasBefore && len(t.Table.Key) == 0:
		why = "it has no primary key, and some of its rows were updated or deleted"
	case m.matched != t.Table:
		if why, err = l.match(ctx, m, t.Table); err != nil {
			return err
		}
	}
	if why == "" && (columns != len(m.columns) || !hasAll(&r, columns) || hasBefore && hasAfter && !hasAll(&r, columns)) {
		why = "a session has logged only some of its columns (binlog_row_image)"
	}
	if why != "" {
		return t.Doubt(ctx, why)
	}
	if written := &l.transaction.written; !slices.Contains(*written, m.id) {
		*written = append(*written, m.id)
	}
	for len(r.rest) > 0 {
		if hasBefore {
			l.before = m.readRow(&r, l.before[:0])
		}
		size := len(r.rest)
		if hasAfter {
			l.after = m.readRow(&r, l.after[:0])
		}
		if r.short {
			return errShort
		}
		// Keys are compared by their bytes, as the lake does. To the server, one that changes only its case may be the same.
		if hasBefore && (!hasAfter || slices.ContainsFunc(m.key, func(i int) bool { return !bytes.Equal(l.before[i], l.after[i]) })) {
			err = l.delete(ctx, t, m)
		}
		if hasAfter && err == nil {
			err = l.upsert(ctx, t, m, size-len(r.rest))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// hasAll reads which columns an event's rows have.
func hasAll(r *reader, columns int) bool {
	present := r.bytes((columns + 7) / 8)
	for i, b := range present {
		if bits.TrailingZeros8(^b) < min(columns-8*i, 8) {
			return false
		}
	}
	return !r.short
}

// readRow appends the bytes of each value, or nil for NULL.
func (m *tableMap) readRow(r *reader, values [][]byte) [][]byte {
	nulls := r.bytes((len(m.columns) + 7) / 8)
	for i := 0; i < len(m.columns) && !r.short; i++ {
		if bitutil.BitIsSet(nulls, i) {
			values = append(values, nil)
		} else {
			values = append(values, m.columns[i].take(r))
		}
	}
	return values
}

func (l *changeLog) delete(ctx context.Context, t *mirror.Target, m *tableMap) error {
	size := 0
	for _, i := range m.key {
		if err := l.add(ctx, t, m, i, l.before[i]); err != nil {
			return err
		}
		size += len(l.before[i])
	}
	return t.Delete(ctx, size)
}

func (l *changeLog) upsert(ctx context.Context, t *mirror.Target, m *tableMap, size int) error {
	for i, value := range l.after {
		if err := l.add(ctx, t, m, i, value); err != nil {
			return err
		}
	}
	return t.Upsert(ctx, size)
}

func (l *changeLog) add(ctx context.Context, t *mirror.Target, m *tableMap, column int, value []byte) error {
	if err := l.addLogged(ctx, t.Columns[m.places[column]], &m.columns[column], value); err != nil {
		return l.server.valueError(t.Table, m.places[column], err)
	}
	return nil
}
