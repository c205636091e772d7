package filter

import (
	"slices"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
)

// Filter is a condition on the columns of one schema. It is immutable. A nil Filter is TRUE for every row.
type Filter struct {
	schema  *schema.Schema
	root    node
	columns []schema.ColumnID
	text    string
}

// Columns returns the columns that the filter names, ascending. The caller must not change them.
func (f *Filter) Columns() []schema.ColumnID {
	if f == nil {
		return nil
	}
	return f.columns
}

// String returns the filter with its parameters written as literals. Parse reads it back.
func (f *Filter) String() string {
	if f == nil {
		return ""
	}
	return f.text
}

// Select returns the rows for which the filter is TRUE. It asks for a column's vector at most once, and not
// at all if the answer is known without it.
func (f *Filter) Select(rows int, vector func(schema.ColumnID) *column.Vector) column.Bitmap {
	selected := column.NewBitmap(rows)
	selected.SetRange(0, rows)
	if f == nil || rows == 0 {
		return selected
	}
	vectors := make([]*column.Vector, len(f.columns))
	f.root.narrow(selected, func(id schema.ColumnID) *column.Vector {
		at, _ := slices.BinarySearch(f.columns, id)
		if vectors[at] == nil {
			vectors[at] = vector(id)
		}
		return vectors[at]
	})
	return selected
}

// Possible reports whether the filter may be TRUE for one of the rows that stats describes. For a column of
// which it knows nothing, stats reports false.
func (f *Filter) Possible(stats func(schema.ColumnID) (column.Stats, bool)) bool {
	return f == nil || possible(f.root, func(p predicate) bool { return p.possible(stats) })
}
