package target

import (
	"maps"

	"github.com/tarnlake/tarn/internal/column"
)

// WithConstant returns t with a value for the rows of a file that lacks a column.
func (t *Target) WithConstant(i int, value *column.Vector) *Target {
	with := *t
	with.constants = map[int]*column.Vector{}
	maps.Copy(with.constants, t.constants)
	with.constants[i] = value
	return &with
}

// Constant returns a vector that has a column's constant in each of some rows, or nil if the column has none.
func (t *Target) Constant(i, rows int) *column.Vector {
	value := t.constants[i]
	if value == nil {
		return nil
	}
	v := column.Get(value.Type)
	v.AppendRows(value, make([]int32, rows))
	return v
}

// MissingKey returns the name of a key column that has neither a constant nor one of the given names, or "".
func (t *Target) MissingKey(names []string) string {
	found := map[int]bool{}
	for _, name := range names {
		found[t.Find(name)] = true
	}
	for i, c := range t.Columns {
		if c.Key && !found[i] && t.constants[i] == nil {
			return c.Name
		}
	}
	return ""
}
