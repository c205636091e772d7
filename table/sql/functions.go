//go:build cgo

package sql

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/sql/internal/duck"
	"github.com/tarnlake/tarn/table/sql/internal/pushdown"
)

const (
	tableChanges = "table_changes"
	tableLog     = "table_log"
)

var functions = []duck.Function{
	{Name: pushdown.TableAt, Parameters: []string{"name", "commit := ''"}},
	{Name: tableChanges, Parameters: []string{"name", "since := 0", "until := ''", "mode := 'retract'"}},
	{Name: tableLog, Parameters: []string{"name"}},
}

// bind answers a call of a table function.
func (r *run) bind(call duck.Call) (*duck.Source, error) {
	name, ok := call.Arguments[0].(string)
	if !ok {
		return nil, fault.Invalidf("%s takes a table's name first, in single quotes", call.Function)
	}
	r.mu.Lock()
	qualifier := r.analysis.Qualifier(name)
	r.mu.Unlock()
	if qualifier != "" {
		return nil, fault.NotFoundf("there is no table %s.%s: a lake has no schemas", qualifier, name)
	}
	t, err := r.table(name)
	if err != nil {
		return nil, err
	}
	switch head, err := r.head(t); {
	case err != nil:
		return nil, err
	case head.Query != "":
		return nil, &undeclaredView{t.Name(), head.Query}
	case call.Function == tableLog:
		return r.log(t)
	}
	at, err := atOf(call.Arguments[1])
	if err != nil {
		return nil, err
	}
	if call.Function == pushdown.TableAt {
		p, err := r.pin(t, at)
		if err != nil {
			return nil, err
		}
		return r.scan(name, p), nil
	}
	first, err := r.pinCommitted(t, at)
	if err != nil {
		return nil, err
	}
	if at, err = atOf(call.Arguments[2]); err != nil {
		return nil, err
	}
	last, err := r.pinCommitted(t, at)
	if err != nil {
		return nil, err
	}
	return changesOf(r.unbound(t), first, last, table.ChangeMode(fmt.Sprint(call.Arguments[3]))), nil
}

func atOf(argument any) (table.At, error) {
	switch at := argument.(type) {
	case int64:
		return table.AtCommit(at), nil
	case time.Time:
		return table.AtTime(at), nil
	case string:
		return table.ParseAt(at)
	}
	return table.At{}, fault.Invalidf("a commit is named by its number, a time or a tag, and not by NULL")
}

func sourceOf(all columns) *duck.Source {
	source := new(duck.Source)
	for _, c := range all {
		source.Columns = append(source.Columns, duck.Column{Name: c.Label, Type: c.Type})
	}
	return source
}

func plainColumn(name string, kind schema.Kind) pushdown.Column {
	return pushdown.Column{Name: name, Label: name, Type: schema.Of(kind)}
}

// changeColumns are what a batch of changes has before the table's own.
var changeColumns = columns{plainColumn(change.CommitField, schema.Int64), plainColumn(change.OpField, schema.String)}

// changesOf gives the changes after one commit, up to another.
func changesOf(t *table.Table, from, to *pinned, mode table.ChangeMode) *duck.Source {
	q := table.ChangeQuery{From: new(from.Commit()), To: new(to.Commit()), Mode: mode}
	source := sourceOf(slices.Concat(changeColumns, to.columns))
	source.Ordered = true
	// Every column is read, whichever the query needs: they all decide whether a row has changed.
	source.Read = func(ctx context.Context, places []int) iter.Seq2[duck.Part, error] {
		return func(yield func(duck.Part, error) bool) {
			for changed, err := range t.Changes(ctx, q) {
				if err != nil {
					yield(nil, err)
				} else if !yield(partOf(changed.Rows, source.Columns, places), nil) {
					return
				}
			}
		}
	}
	return source
}

// partOf returns a part that has a copy of some of a batch's columns.
func partOf(batch arrow.RecordBatch, all []duck.Column, places []int) duck.Part {
	copied := &column.Batch{Rows: int(batch.NumRows())}
	for _, at := range places {
		shared, err := cast.Array(batch.Column(at), all[at].Type, false)
		if err != nil {
			return func(context.Context) (*column.Batch, error) { return nil, err }
		}
		v := column.Get(shared.Type)
		v.AppendRange(shared, 0, copied.Rows)
		copied.Columns = append(copied.Columns, v)
	}
	return func(context.Context) (*column.Batch, error) { return copied, nil }
}

var logColumns = columns{
	plainColumn("commit", schema.Int64), plainColumn("time", schema.TimestampTZ), plainColumn("kind", schema.String),
	plainColumn("rows", schema.Int64), plainColumn("bytes", schema.Int64), plainColumn("stream", schema.String),
	plainColumn("epoch", schema.Int64),
}

// log gives a table's commits, up to the one that the statement sees.
func (r *run) log(t *table.Table) (*duck.Source, error) {
	newest, err := r.pinCommitted(t, table.At{})
	if err != nil {
		return nil, err
	}
	source := sourceOf(logColumns)
	source.Ordered = true
	source.Read = func(ctx context.Context, places []int) iter.Seq2[duck.Part, error] {
		return func(yield func(duck.Part, error) bool) {
			if batch, err := readLog(ctx, r.unbound(t), newest.Commit()); err != nil {
				yield(nil, err)
			} else {
				yield(partOf(batch, source.Columns, places), nil)
			}
		}
	}
	return source, nil
}

func readLog(ctx context.Context, t *table.Table, last int64) (arrow.RecordBatch, error) {
	fields, batch := make([]arrow.Field, len(logColumns)), new(column.Batch)
	for i, c := range logColumns {
		fields[i], batch.Columns = c.Type.Field(c.Name), append(batch.Columns, column.New(c.Type))
	}
	for e, err := range t.Log(ctx) {
		if err != nil {
			return nil, err
		} else if e.Commit > last {
			break
		}
		var stream *string
		if e.Stream != "" {
			stream = &e.Stream
		}
		for i, value := range []any{e.Commit, e.Time, e.Kind, e.Rows, e.Bytes, stream, e.Epoch} {
			if err := cast.Value(batch.Columns[i], value, false); err != nil {
				return nil, err
			}
		}
		batch.Rows++
	}
	return batch.ToArrow(arrow.NewSchema(fields, nil)), nil
}
