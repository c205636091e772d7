//go:build cgo

package sql

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/handle"
	"github.com/tarnlake/tarn/table/sql/internal/duck"
	"github.com/tarnlake/tarn/table/sql/internal/pushdown"
	"github.com/tarnlake/tarn/table/sql/internal/syntax"
)

var lookups = sync.Pool{New: func() any { return new(syntax.Lookup) }}

// TryLookup answers a query by key without DuckDB, in microseconds: one that selects columns of a table, and whose WHERE only
// equates each column of the key with a literal or a parameter. The batch has one row or none, is what [Conn.Query] would give,
// and needs no Release.
//
// It returns nil for any other statement, for a value that SQL might round or read in another way, and after any error. Run
// those as usual.
func (c *Conn) TryLookup(ctx context.Context, query string, params ...any) arrow.RecordBatch {
	l := lookups.Get().(*syntax.Lookup)
	defer lookups.Put(l)
	if !syntax.ParseLookup(query, l) {
		return nil
	}
	t := c.keyedTable(ctx, l.Table)
	if t == nil {
		return nil
	}
	key := t.keyOf(l, params)
	names, labels := t.selected(l, c.db.options.ExactTypes)
	if key == nil || names == nil {
		return nil
	}
	row, err := t.Get(ctx, key, names...)
	if head, _ := (*handle.Table)(t.Table).Head(ctx); !t.isCurrent(head) { // it was altered, renamed or dropped meanwhile
		return nil
	}
	switch {
	case errors.Is(err, table.ErrNotFound):
		return t.noRows(names, labels)
	case err != nil:
		return nil
	case slices.Equal(names, labels):
		return row
	}
	return array.NewRecordBatch(t.schemaOf(names, labels), row.Columns(), 1)
}

// keyedTable is what lookups need to know of a table, for as long as it keeps its name and its schema.
type keyedTable struct {
	*table.Table
	stored *schema.Schema
	all    columns
	places map[string]int // in all, by folded label
	key    []int          // places too
}

func (t *keyedTable) isCurrent(head *manifest.Table) bool {
	return head != nil && head.Name == t.Name() && head.Schema() == t.stored
}

// keyedTable returns the table of a name, or nil if there is none with a key. Outside a transaction, a name that is the
// table's own is answered from memory.
func (c *Conn) keyedTable(ctx context.Context, name string) *keyedTable {
	tx, err := c.transaction()
	if err != nil {
		return nil
	}
	if known, ok := c.db.keyed.Load(name); ok && tx == nil {
		t := known.(*keyedTable)
		if head, _ := (*handle.Table)(t.Table).Head(ctx); t.isCurrent(head) {
			return t
		}
		c.db.keyed.Delete(name)
	}
	r := &run{ctx: ctx, lake: c.db.lake, tx: tx, staged: tx != nil, tables: map[string]*table.Table{}}
	defer r.unpin()
	found, err := r.table(name)
	if err != nil {
		return nil
	}
	head, err := r.head(found)
	if err != nil || !head.Schema().Keyed() {
		return nil
	}
	t := &keyedTable{Table: r.writable(found), stored: head.Schema(), places: map[string]int{}}
	if t.all, err = columnsOf(t.stored.Declared()); err != nil {
		return nil
	}
	for i, column := range t.all {
		t.places[syntax.Fold(column.Label)] = i
	}
	for _, name := range t.stored.Names(t.stored.Key) {
		t.key = append(t.key, slices.Index(t.all.names(), name))
	}
	if tx == nil && name == t.Name() {
		c.db.keyed.Store(t.Name(), t)
	}
	return t
}

// place returns the place of the column that an item names, or -1.
func (t *keyedTable) place(l *syntax.Lookup, item syntax.Item) int {
	if at, ok := t.places[syntax.Fold(item.Name)]; ok && qualifies(l, item) {
		return at
	}
	return -1
}

func qualifies(l *syntax.Lookup, item syntax.Item) bool {
	return item.Qualifier == "" || syntax.Fold(item.Qualifier) == syntax.Fold(cmp.Or(l.Alias, l.Table))
}

// selected returns the columns that a lookup reads and their names in its result, or nil if DuckDB must work those out.
func (t *keyedTable) selected(l *syntax.Lookup, exactTypes bool) (names, labels []string) {
	asStored := true
	add := func(at int, alias string) {
		c := t.all[at]
		asStored = asStored && (exactTypes || c.Type.Kind <= schema.JSON) && keepsFieldNames(c.Type) && !slices.Contains(names, c.Name)
		names, labels = append(names, c.Name), append(labels, cmp.Or(alias, c.Label))
	}
	for _, item := range l.Items {
		switch at := t.place(l, item); {
		case item.Name == "" && qualifies(l, item):
			for at := range t.all {
				add(at, "")
			}
		case at < 0:
			return nil, nil
		default:
			add(at, item.Alias)
		}
	}
	if !asStored {
		return nil, nil
	}
	return names, labels
}

// keepsFieldNames reports whether SQL calls every field of a type by its own name.
func keepsFieldNames(t schema.Type) bool {
	return !t.IsNested() || slices.Equal(duck.Labels(t.FieldNames()), t.FieldNames()) &&
		!slices.ContainsFunc(t.Fields(), func(f schema.Field) bool { return !keepsFieldNames(f.Type) })
}

func (t *keyedTable) schemaOf(names, labels []string) *arrow.Schema {
	fields := make([]arrow.Field, len(names))
	for i, name := range names {
		fields[i] = t.all[slices.IndexFunc(t.all, func(c pushdown.Column) bool { return c.Name == name })].Type.Field(labels[i])
	}
	return arrow.NewSchema(fields, nil)
}

func (t *keyedTable) noRows(names, labels []string) arrow.RecordBatch {
	return array.NewRecordBuilder(memory.DefaultAllocator, t.schemaOf(names, labels)).NewRecordBatch()
}
