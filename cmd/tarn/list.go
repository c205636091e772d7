package main

import (
	"encoding/json"
	"io"
	"iter"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/spf13/cobra"

	"github.com/tarnlake/tarn/table"
)

// list prints the records of a lake, such as its tags: as rows, or with --json as an object to a line.
type list[T any] struct {
	app     *app
	json    bool
	columns string        // as for table.ParseSchema
	cells   func(T) []any // each nil, a string, an int64 or a time
}

// listFlags adds --json to a command that prints a list.
func listFlags[T any](a *app, cmd *cobra.Command, columns string, cells func(T) []any) *list[T] {
	l := &list[T]{app: a, columns: columns, cells: cells}
	cmd.Flags().BoolVar(&l.json, "json", false, "print a line of JSON for each")
	return l
}

// printAll takes the results of a call that lists records.
func (l *list[T]) printAll(records []T, err error) error {
	if err != nil {
		return err
	}
	return l.print(func(yield func(T, error) bool) {
		for _, record := range records {
			if !yield(record, nil) {
				return
			}
		}
	})
}

func (l *list[T]) print(records iter.Seq2[T, error]) error {
	schema, err := table.ParseSchema(l.columns)
	if err != nil {
		return err
	}
	rows := array.NewRecordBuilder(memory.DefaultAllocator, schema)
	defer rows.Release()
	for record, err := range records {
		switch {
		case err != nil:
			return err
		case l.json:
			if err := printJSON(l.app.stdout, record); err != nil {
				return err
			}
		default:
			appendRow(rows, l.cells(record))
		}
	}
	if l.json {
		return nil
	}
	batch := rows.NewRecordBatch()
	defer batch.Release()
	return (&output{app: l.app}).printBatch(batch)
}

func appendRow(rows *array.RecordBuilder, cells []any) {
	for i, cell := range cells {
		switch cell := cell.(type) {
		case string:
			rows.Field(i).(*array.StringBuilder).Append(cell)
		case int64:
			rows.Field(i).(*array.Int64Builder).Append(cell)
		case time.Time:
			rows.Field(i).(*array.TimestampBuilder).Append(arrow.Timestamp(cell.UnixMicro()))
		default:
			rows.Field(i).AppendNull()
		}
	}
}

// orNull returns a cell that is NULL for the zero value.
func orNull[T comparable](v T) any {
	if v == *new(T) {
		return nil
	}
	return v
}

// numberOrNull returns the cell of an optional number.
func numberOrNull(n *int64) any {
	if n == nil {
		return nil
	}
	return *n
}

// printJSON prints a value on one line.
func printJSON(w io.Writer, v any) error {
	e := json.NewEncoder(w)
	e.SetEscapeHTML(false)
	return e.Encode(v)
}

func mapSlice[T, U any](values []T, convert func(T) U) []U {
	converted := make([]U, len(values))
	for i, v := range values {
		converted[i] = convert(v)
	}
	return converted
}
