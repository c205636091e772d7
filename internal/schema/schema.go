package schema

import (
	"cmp"
	"slices"

	"github.com/tarnlake/tarn/internal/fault"
)

// ColumnID names a column for the life of its table. Ids start at 1; 0 is no column.
type ColumnID uint32

// Column is one column of a table.
type Column struct {
	ID        ColumnID  `cbor:"ID"`
	Name      string    `cbor:"Name"`
	Type      Type      `cbor:"Type"`
	Group     uint8     `cbor:"Group"` // an index into Schema.Groups; meaningless for a key column
	Aggregate Aggregate `cbor:"Aggregate"`
	Hidden    bool      `cbor:"Hidden"` // a view's working state, which no query can name
	Default   Default   `cbor:"Default,omitzero"`
}

// checkFlat refuses a nested column for a use that needs its values to be ordered or hashed.
func (c *Column) checkFlat(use string) error {
	if c.Type.IsNested() {
		return fault.Invalidf("column %q is a %s, and a nested column cannot %s", c.Name, c.Type, use)
	}
	return nil
}

// Schema is a table's columns at one commit.
type Schema struct {
	Since       int64      `cbor:"Since"`   // the commit that made this version
	Columns     []Column   `cbor:"Columns"` // in order of id, which is also the order shown
	Key         []ColumnID `cbor:"Key"`
	Partition   []ColumnID `cbor:"Partition"` // the columns that changes are routed by; see partition.go
	Groups      []Group    `cbor:"Groups"`    // the first is the default group; groups are never added or removed
	NextID      ColumnID   `cbor:"NextID"`
	NullableKey bool       `cbor:"NullableKey"` // true for a view

	Conversions Conversions `cbor:"Conversions,omitzero"` // all that the table has had

	Transforms    []Transform      `cbor:"Transforms,omitzero"`    // of each of Partition; nil if all are Identity
	BasePartition []PartitionField `cbor:"BasePartition,omitzero"` // in place of Partition, if a column is outside the key

	whole *Schema // see Pruned
}

// ByID returns a column, or a field that can be read as one. It returns nil if the schema has neither with that id.
func (s *Schema) ByID(id ColumnID) *Column {
	if c := s.column(id); c != nil {
		return c
	}
	return s.asColumn(id)
}

func (s *Schema) column(id ColumnID) *Column {
	if at := int(id) - 1; at >= 0 && at < len(s.Columns) && s.Columns[at].ID == id {
		return &s.Columns[at]
	}
	at, ok := slices.BinarySearchFunc(s.Columns, id, func(c Column, id ColumnID) int { return cmp.Compare(c.ID, id) })
	if !ok {
		return nil
	}
	return &s.Columns[at]
}

// ByName returns a visible column, or an error that suggests the nearest name.
func (s *Schema) ByName(name string) (*Column, error) {
	for i := range s.Columns {
		if c := &s.Columns[i]; c.Name == name && !c.Hidden {
			return c, nil
		}
	}
	if holder, _ := s.cutColumn(name); holder != nil {
		return nil, fault.Invalidf("%q is inside the column %q, and only a whole column can be used here", name, holder.Name)
	}
	return nil, fault.Invalidf("unknown column %q%s", name, fault.Suggest(name, s.Names(s.Visible())))
}

// Project returns the ids of the named columns and fields, or with none named, of all visible columns.
func (s *Schema) Project(names []string) ([]ColumnID, error) {
	if len(names) == 0 {
		return s.Visible(), nil
	}
	return idsOf(names, s.ByPath)
}

// IDs returns the ids of the named columns.
func (s *Schema) IDs(names []string) ([]ColumnID, error) { return idsOf(names, s.ByName) }

func idsOf(names []string, find func(string) (*Column, error)) ([]ColumnID, error) {
	ids := make([]ColumnID, len(names))
	for i, name := range names {
		c, err := find(name)
		if err != nil {
			return nil, err
		}
		if slices.Contains(ids[:i], c.ID) {
			return nil, fault.Invalidf("column %q is named twice", name)
		}
		ids[i] = c.ID
	}
	return ids, nil
}

// Names returns the names of the given columns, which must exist.
func (s *Schema) Names(ids []ColumnID) []string {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = s.ByID(id).Name
	}
	return names
}

// Types returns the types of the given columns, which must exist.
func (s *Schema) Types(ids []ColumnID) []Type {
	types := make([]Type, len(ids))
	for i, id := range ids {
		types[i] = s.ByID(id).Type
	}
	return types
}

// Visible returns the columns that a query for all columns gives.
func (s *Schema) Visible() []ColumnID {
	return s.where(func(c *Column) bool { return !c.Hidden })
}

// All returns every column, hidden ones too.
func (s *Schema) All() []ColumnID {
	return s.where(func(*Column) bool { return true })
}

// Members returns the columns of the given groups.
func (s *Schema) Members(groups GroupSet) []ColumnID {
	return s.where(func(c *Column) bool { return groups.Has(c.Group) && !s.IsKey(c.ID) })
}

func (s *Schema) where(keep func(*Column) bool) []ColumnID {
	ids := make([]ColumnID, 0, len(s.Columns))
	for i := range s.Columns {
		if keep(&s.Columns[i]) {
			ids = append(ids, s.Columns[i].ID)
		}
	}
	return ids
}

// Keyed reports whether the table has a key.
func (s *Schema) Keyed() bool { return len(s.Key) > 0 }

// IsKey reports whether a column is part of the key.
func (s *Schema) IsKey(id ColumnID) bool { return slices.Contains(s.Key, id) }

// IsOrdering reports whether a column orders its group.
func (s *Schema) IsOrdering(id ColumnID) bool {
	return slices.ContainsFunc(s.Groups, func(g Group) bool { return g.Order == id })
}

// Aggregates reports whether any column is an aggregate.
func (s *Schema) Aggregates() bool {
	return slices.ContainsFunc(s.Columns, func(c Column) bool { return c.Aggregate != Overwrite })
}
