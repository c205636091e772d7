//go:build cgo

package sql

import (
	"context"
	"iter"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/sql/internal/duck"
	"github.com/tarnlake/tarn/table/sql/internal/pushdown"
)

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
	source.Read = func(ctx context.Context, places []int) iter.Seq2[arrow.RecordBatch, error] {
		return func(yield func(arrow.RecordBatch, error) bool) {
			for changed, err := range t.Changes(ctx, q) {
				if err != nil {
					yield(nil, err)
				} else if !yieldColumns(changed.Rows, places, yield) {
					return
				}
			}
		}
	}
	return source
}

func yieldColumns(batch arrow.RecordBatch, places []int, yield func(arrow.RecordBatch, error) bool) bool {
	fields, arrays := make([]arrow.Field, len(places)), make([]arrow.Array, len(places))
	for i, at := range places {
		fields[i], arrays[i] = batch.Schema().Field(at), batch.Column(at)
	}
	projected := array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, batch.NumRows())
	defer projected.Release()
	return yield(projected, nil)
}

var logColumns = columns{
	plainColumn("commit", schema.Int64), plainColumn("time", schema.TimestampTZ), plainColumn("kind", schema.String),
	plainColumn("rows", schema.Int64), plainColumn("bytes", schema.Int64), plainColumn("stream", schema.String),
	plainColumn("epoch", schema.Int64),
}

// log gives a table's commits, up to the one that the statement sees.
func (r *run) log(t *table.Table) (*duck.Source, error) {
	newest, err := r.pin(t, table.At{})
	if err != nil {
		return nil, err
	}
	source := sourceOf(logColumns)
	source.Ordered = true
	source.Read = func(ctx context.Context, places []int) iter.Seq2[arrow.RecordBatch, error] {
		return func(yield func(arrow.RecordBatch, error) bool) {
			if batch, err := readLog(ctx, t, newest.Commit()); err != nil {
				yield(nil, err)
			} else {
				yieldColumns(batch, places, yield)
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
