package schema

import (
	"cmp"
	"iter"
	"math/bits"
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
}

// Schema is a table's columns at one commit.
type Schema struct {
	Since       int64      `cbor:"Since"`   // the commit that made this version
	Columns     []Column   `cbor:"Columns"` // in order of id, which is also the order shown
	Key         []ColumnID `cbor:"Key"`
	Partition   []ColumnID `cbor:"Partition"`
	Groups      []Group    `cbor:"Groups"` // the first is the default group; groups are never added or removed
	NextID      ColumnID   `cbor:"NextID"`
	NullableKey bool       `cbor:"NullableKey"` // true for a view
}

// ByID returns a column, or nil if the schema has none with that id.
func (s *Schema) ByID(id ColumnID) *Column {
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
	return nil, fault.Invalidf("unknown column %q%s", name, fault.Suggest(name, s.Names(s.Visible())))
}

// Project returns the ids of the named columns, or with none named, of all visible ones.
func (s *Schema) Project(names []string) ([]ColumnID, error) {
	if len(names) == 0 {
		return s.Visible(), nil
	}
	return s.IDs(names)
}

// IDs returns the ids of the named columns.
func (s *Schema) IDs(names []string) ([]ColumnID, error) {
	ids := make([]ColumnID, len(names))
	for i, name := range names {
		c, err := s.ByName(name)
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

// PartitionOf returns those of a key's columns that partition the table, in the order of s.Partition.
func PartitionOf[T any](s *Schema, key []T) []T {
	columns := make([]T, len(s.Partition))
	for i, id := range s.Partition {
		columns[i] = key[slices.Index(s.Key, id)]
	}
	return columns
}

// IsOrdering reports whether a column orders its group.
func (s *Schema) IsOrdering(id ColumnID) bool {
	return slices.ContainsFunc(s.Groups, func(g Group) bool { return g.Order == id })
}

// Aggregates reports whether any column is an aggregate.
func (s *Schema) Aggregates() bool {
	return slices.ContainsFunc(s.Columns, func(c Column) bool { return c.Aggregate != Overwrite })
}

// DefaultGroup holds the columns that no declared group names.
const DefaultGroup = "default"

// Group is a set of columns that are written, ordered and deleted together.
type Group struct {
	Name  string   `cbor:"Name"`
	Order ColumnID `cbor:"Order"` // 0 if the group has no ordering column
}

// GroupSet has bit i set for Schema.Groups[i].
type GroupSet uint64

// Has reports whether a group is in the set.
func (g GroupSet) Has(group uint8) bool { return g>>group&1 != 0 }

// All yields the groups in the set.
func (g GroupSet) All() iter.Seq[uint8] {
	return func(yield func(uint8) bool) {
		for rest := uint64(g); rest != 0 && yield(uint8(bits.TrailingZeros64(rest))); rest &= rest - 1 {
		}
	}
}

// AllGroups returns the set of the schema's groups.
func (s *Schema) AllGroups() GroupSet { return 1<<len(s.Groups) - 1 }

// OrderedGroups returns the groups that have an ordering column.
func (s *Schema) OrderedGroups() GroupSet {
	var set GroupSet
	for i, g := range s.Groups {
		if g.Order != 0 {
			set |= 1 << i
		}
	}
	return set
}

// GroupByName returns a group's index in Groups.
func (s *Schema) GroupByName(name string) (uint8, error) {
	for i, g := range s.Groups {
		if g.Name == name {
			return uint8(i), nil
		}
	}
	return 0, fault.Invalidf("unknown group %q; the groups are %q", name, s.GroupNames(s.AllGroups()))
}

// GroupNames returns the names of the groups in a set.
func (s *Schema) GroupNames(set GroupSet) []string {
	var names []string
	for g := range set.All() {
		names = append(names, s.Groups[g].Name)
	}
	return names
}

// Aggregate says how a column folds its changes. The numbers are stored in the timeline.
type Aggregate uint8

// The ways to fold. All but Overwrite skip NULLs.
const (
	Overwrite Aggregate = iota
	Sum
	Min
	Max
	First
	Last
)

var aggregateNames = [...]string{Overwrite: "", Sum: "sum", Min: "min", Max: "max", First: "first", Last: "last"}

func (a Aggregate) String() string { return aggregateNames[a] }

// ParseAggregate reads an aggregate's name.
func ParseAggregate(name string) (Aggregate, error) {
	for a := Sum; a <= Last; a++ {
		if a.String() == name {
			return a, nil
		}
	}
	return 0, fault.Invalidf("unknown aggregate %q; use sum, min, max, first or last", name)
}
