package typed

import (
	"context"
	"errors"
	"reflect"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/table"
)

// Table is a table whose rows are values of the struct type T. T may have only some of the columns.
type Table[T any] struct {
	Reader[T]
	table *table.Table
}

// Open opens a table of T, and creates it from T's fields and tags if the lake has none of that name.
func Open[T any](ctx context.Context, lake *table.Lake, name string) (*Table[T], error) {
	return open[T](ctx, lake, name, Options{})
}

// Options say what [OpenWith] and [OpenIn] may do to a table.
type Options struct {
	// Evolve adds a column for each field that the table lacks, in one commit, with the group and the default of its tag.
	// It adds the fields that a nested column lacks too. It changes no type, and cannot add a key, partition, ordering or aggregate column.
	Evolve bool
	// ExactTypes makes a new column a list, a struct or a map, and not json, for a slice, an array, a struct or a map. It
	// makes one uuid, and not string, for a field of any package's type UUID.
	ExactTypes bool
}

// OpenWith is [Open] with options.
func OpenWith[T any](ctx context.Context, lake *table.Lake, name string, o Options) (*Table[T], error) {
	return open[T](ctx, lake, name, o)
}

// OpenIn is [OpenWith] within a transaction. The table is bound to that, as [table.Tx.Table] describes.
func OpenIn[T any](ctx context.Context, tx *table.Tx, name string, o Options) (*Table[T], error) {
	return open[T](ctx, tx, name, o)
}

// lakeOrTx is what opening a table needs of a [table.Lake] or a [table.Tx].
type lakeOrTx interface {
	Table(context.Context, string) (*table.Table, error)
	Create(context.Context, string, table.Spec) (*table.Table, error)
}

func open[T any](ctx context.Context, lake lakeOrTx, name string, o Options) (*Table[T], error) {
	spec, err := specOf[T](o)
	if err != nil {
		return nil, err
	}
	t, err := lake.Table(ctx, name)
	if errors.Is(err, table.ErrNotFound) {
		if t, err = lake.Create(ctx, name, spec); errors.Is(err, table.ErrExists) {
			t, err = lake.Table(ctx, name)
		}
	}
	if err == nil && o.Evolve {
		err = evolve(ctx, t, reflect.TypeFor[T](), spec.Schema, o.ExactTypes)
	}
	if err != nil {
		return nil, err
	}
	return For[T](ctx, t)
}

// For gives typed access to a table that exists. It is [table.ErrInvalid] if a field has no column, cannot
// hold its column's kind of value, or has a tag that the table contradicts. A field that no tag names finds
// its column whatever the case and underscores.
func For[T any](ctx context.Context, t *table.Table) (*Table[T], error) {
	fields, err := fieldsOf(reflect.TypeFor[T]())
	if err != nil {
		return nil, err
	}
	spec, err := t.Spec(ctx)
	if err != nil {
		return nil, err
	}
	m, err := newMapping(fields, spec)
	if err != nil {
		return nil, fault.Invalidf("%s does not fit table %q: %w", reflect.TypeFor[T](), t.Name(), err)
	}
	return &Table[T]{Reader[T]{t, m}, t}, nil
}

// Untyped returns the table itself, for all that is not about rows: compaction, streams, tags and so on.
func (t *Table[T]) Untyped() *table.Table { return t.table }

// At returns a reader of a snapshot of the table, valid until that is closed. It may come from [table.LakeSnapshot.Table].
func (t *Table[T]) At(s *table.Snapshot) Reader[T] { return Reader[T]{s, t.mapping} }
