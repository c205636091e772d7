package mirror

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/tarnlake/tarn/source/internal/catalog"
	"github.com/tarnlake/tarn/source/internal/vector"
	"github.com/tarnlake/tarn/table"
)

// The sizes of the batches that rows are written in. All tables together have about pendingBytes.
const (
	smallestBatch, largestBatch = 16 << 10, 512 << 10
	pendingBytes                = 16 << 20
)

var (
	defaultGroup    = []string{"default"}
	errTableDropped = errors.New("a mirrored table was dropped from the lake")
)

// Target is where the changes to one table go.
type Target struct {
	// Rows takes the changes. It has a vector for each of Table's columns, of the column's type, or of strings for its text.
	*vector.Rows
	// Table is the source's table at this place in the log. It is never modified: an alteration makes another.
	Table *catalog.Table

	session *session
	tracked *tracked
	copy    *copyJob // nil if the changes go to the log's own transaction
	name    string
	layout  layout

	writer   *table.Writer
	attached bool  // it is among the session's written
	counted  int64 // of the rows
	// lastTransaction is the last that asked for the target. Before it there were rowsBefore, and it may have truncated.
	lastTransaction, rowsBefore int64
	truncated                   bool
	shared                      []span // the rows that go to a copy too
	// intercept, if not nil, takes the next batch in place of the writer.
	intercept func(context.Context, arrow.RecordBatch) error
}

func (s *session) newTarget(t *tracked, c *copyJob, source *catalog.Table) (*Target, error) {
	target := &Target{session: s, tracked: t, copy: c, name: s.lakeName(t.table)}
	return target, target.describe(source)
}

func (t *Target) describe(source *catalog.Table) (err error) {
	if t.layout, err = t.session.layout(source); err != nil {
		return err
	}
	if t.Rows != nil {
		t.counted, t.rowsBefore = t.counted-t.Total(), t.rowsBefore-t.Total()
	}
	limit := min(max(pendingBytes/len(t.session.tables), smallestBatch), largestBatch)
	t.Table, t.Rows = source, vector.NewRows(t.layout.decoded, limit, t.write)
	return nil
}

// attach makes the session's next commit take the target's rows.
func (t *Target) attach() {
	s := t.session
	if t.lastTransaction != s.transaction {
		t.lastTransaction, t.rowsBefore, t.truncated = s.transaction, t.Total(), false
	}
	if !t.attached {
		if !s.hasChanges() {
			s.pace.begin()
		}
		t.attached, s.written = true, append(s.written, t)
	}
}

func (t *Target) detach() {
	t.attached = false
	t.closeWriter()
}

func (t *Target) closeWriter() {
	if t.writer != nil {
		_ = t.writer.Close() // it never fails
		t.writer = nil
	}
}

func (t *Target) hasPartOfTransaction() bool {
	return t.session.reading && t.lastTransaction == t.session.transaction && (t.truncated || t.Total() > t.rowsBefore)
}

// takeCount returns how many rows were added since it was last called.
func (t *Target) takeCount() int64 {
	n := t.Total() - t.counted
	t.counted += n
	return n
}

func (t *Target) transaction(ctx context.Context) (*table.Tx, error) {
	if t.copy != nil {
		return t.copy.tx, nil
	}
	return t.session.open(ctx)
}

// lakeTable returns the table as the target's transaction has it.
func (t *Target) lakeTable(ctx context.Context) (*table.Table, error) {
	tx, err := t.transaction(ctx)
	if err != nil {
		return nil, err
	}
	lakeTable, err := tx.Table(ctx, t.name)
	if errors.Is(err, table.ErrNotFound) || err == nil && t.copy == nil && lakeTable.ID() != t.tracked.entry.ID {
		return nil, errTableDropped
	}
	return lakeTable, err
}

func (t *Target) write(ctx context.Context, batch arrow.RecordBatch) error {
	if intercept := t.intercept; intercept != nil {
		t.intercept = nil
		return intercept(ctx, batch)
	}
	if err := t.session.keepAlive(ctx); err != nil {
		return err
	}
	if err := t.passOn(ctx, batch); err != nil {
		return err
	}
	if t.writer == nil {
		lakeTable, err := t.lakeTable(ctx)
		if err != nil {
			return err
		}
		if t.writer, err = lakeTable.NewWriter(ctx, table.WriterOptions{Groups: defaultGroup}); err != nil {
			return err
		}
	}
	return writeError(t.name, t.layout, t.writer.Write(ctx, batch))
}

// stage hands all rows so far to the transaction, whose reads then see them. They follow those of a copy, so it waits for that.
func (t *Target) stage(ctx context.Context) error {
	if t.copy != nil {
		if err := t.copy.awaitRows(ctx); err != nil {
			return err
		}
	}
	if err := t.Flush(ctx); err != nil || t.writer == nil {
		return err
	}
	defer t.closeWriter()
	_, err := t.writer.Commit(ctx)
	return err
}

// staged is stage, and returns the table for more than adding rows.
func (t *Target) staged(ctx context.Context) (*table.Table, error) {
	t.session.stopSharing(t.tracked)
	if err := t.stage(ctx); err != nil {
		return nil, err
	}
	return t.lakeTable(ctx)
}

// Truncate removes all rows, and leaves the columns of other groups alone.
func (t *Target) Truncate(ctx context.Context) error {
	lakeTable, err := t.staged(ctx)
	if err != nil {
		return err
	}
	t.truncated = true
	return truncate(ctx, lakeTable)
}

func truncate(ctx context.Context, t *table.Table) error {
	w, err := t.NewWriter(ctx, table.WriterOptions{Overwrite: true, Groups: defaultGroup})
	if err != nil {
		return err
	}
	defer w.Close()
	_, err = w.Commit(ctx)
	return err
}

// Doubt has the table copied anew, since the log cannot say what became of it. The target is then of no more use. The reason
// completes "the table is copied anew, since".
func (t *Target) Doubt(ctx context.Context, reason string) error {
	return t.session.doubt(ctx, t.tracked, reason)
}

// Move adds an update that changes a row's key and omits some columns, which keep the values that they had under the old key.
// oldKey gives the key's columns a value, and newRow all columns.
func (t *Target) Move(ctx context.Context, omitted []int, oldKey, newRow func() error) error {
	lakeTable, err := t.staged(ctx)
	if err != nil {
		return err
	}
	var names []string
	for _, column := range omitted {
		names = append(names, t.layout.stored[column].Name)
	}
	var old arrow.RecordBatch
	err = t.addAlone(ctx, oldKey, t.Delete, func(ctx context.Context, row arrow.RecordBatch) (err error) {
		key := make(table.Key, len(t.Table.Key))
		for i, column := range t.Table.Key {
			key[i] = keyValue(row.Column(column), 0)
		}
		if old, err = lakeTable.Get(ctx, key, names...); err != nil {
			return err
		}
		return t.write(ctx, row)
	})
	if errors.Is(err, table.ErrNotFound) {
		return t.Doubt(ctx, "it lacks a row whose key was changed")
	} else if err != nil {
		return err
	}
	return t.addAlone(ctx, newRow, t.Upsert, func(ctx context.Context, row arrow.RecordBatch) error {
		fields, columns := slices.Clone(t.layout.decoded), slices.Clone(row.Columns()[:len(t.layout.decoded)])
		for i, column := range omitted {
			fields[column], columns[column] = old.Schema().Field(i), old.Column(i)
		}
		return t.write(ctx, array.NewRecordBatch(arrow.NewSchema(fields, nil), columns, 1))
	})
}

// addAlone adds one row when none is waiting, and gives it to take.
func (t *Target) addAlone(ctx context.Context, fill func() error, end func(context.Context, int) error, take func(context.Context, arrow.RecordBatch) error) error {
	if err := fill(); err != nil {
		return err
	}
	t.intercept = take
	if err := end(ctx, 0); err != nil {
		return err
	}
	return t.Flush(ctx)
}

// keyValue returns a value in a form that table.Key takes.
func keyValue(values arrow.Array, row int) any {
	switch values := values.(type) {
	case *array.FixedSizeBinary:
		return fmt.Sprintf("%x-%x-%x-%x-%x", values.Value(row)[:4], values.Value(row)[4:6], values.Value(row)[6:8], values.Value(row)[8:10], values.Value(row)[10:])
	case *array.Date32:
		return values.Value(row)
	case *array.Timestamp:
		return values.Value(row)
	case *array.Time64:
		return values.Value(row)
	case *array.Decimal128:
		return values.Value(row).ToString(values.DataType().(*arrow.Decimal128Type).Scale)
	}
	return values.ValueStr(row)
}

// Alter follows a change to the table's columns, which it matches by their ids. Where the lake cannot do the same without new
// rows, it calls Doubt. The table's name is left as it is.
func (t *Target) Alter(ctx context.Context, next *catalog.Table) error {
	s, old := t.session, t.Table
	next = new(*next)
	next.ID, next.Schema, next.Name = old.ID, old.Schema, old.Name
	lakeTable, err := t.staged(ctx)
	if err != nil {
		return err
	}
	if s.moveTypes(t.name, old, next) {
		if err := s.putSettings(ctx); err != nil {
			return err
		}
	}
	spec, err := lakeTable.Spec(ctx)
	if err != nil {
		return err
	}
	alterations, why, err := s.alterations(spec, t.layout, old, next)
	if err != nil {
		return err
	}
	if why != "" {
		return t.Doubt(ctx, why)
	}
	if len(alterations) > 0 {
		if _, err := lakeTable.Alter(ctx, alterations...); err != nil {
			return fmt.Errorf("table %q cannot follow a change to the columns of %s: %w; mend that, or leave it out of --tables", t.name, next.FullName(), err)
		}
		s.notify("%s was altered as %s was", t.name, next.FullName())
		for i, c := range next.Columns {
			if note := s.columnNote(next, i); note != "" && old.Find(c.ID) < 0 {
				s.notify("%s", note)
			}
		}
	}
	t.tracked.table, t.tracked.changed = next, time.Now()
	if err := t.describe(next); err != nil || t.copy != nil {
		return err
	}
	t.tracked.entry.Table = next
	return s.put(ctx, t.tracked.entry)
}
