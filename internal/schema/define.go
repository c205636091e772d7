package schema

import (
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/limit"
)

// Definition is a new table's schema as its user gives it, by name.
type Definition struct {
	Columns     []Column // only Name, Type, Hidden and Default count
	Key         []string
	Partition   []string // columns, or transforms of them such as day(ts)
	OrderBy     string   // the default group's ordering column
	Groups      []GroupDefinition
	Aggregates  map[string]string // column to aggregate
	NullableKey bool
}

// GroupDefinition declares a group. Its ordering column is a member whether or not Columns lists it.
type GroupDefinition struct {
	Name    string
	Columns []string
	OrderBy string
}

// ColumnsOf returns the columns that would hold the fields of an Arrow schema.
func ColumnsOf(fields *arrow.Schema, exactTypes bool) ([]Column, error) {
	columns := make([]Column, fields.NumFields())
	for i, f := range fields.Fields() {
		t, err := TypeFor(f, exactTypes)
		if err != nil {
			return nil, err
		}
		columns[i] = Column{Name: f.Name, Type: t}
	}
	return columns, nil
}

// Define checks a definition and returns its schema.
func Define(d Definition) (*Schema, error) {
	if len(d.Columns) == 0 {
		return nil, fault.Invalidf("a table needs at least one column")
	}
	s := &Schema{Groups: []Group{{Name: DefaultGroup}}, NextID: 1, NullableKey: d.NullableKey}
	for _, c := range d.Columns {
		if err := s.appendColumn(Column{Name: c.Name, Type: c.Type, Hidden: c.Hidden, Default: c.Default}); err != nil {
			return nil, err
		}
	}
	for i := range s.Columns {
		s.Columns[i].Type = s.number(s.Columns[i].Type)
	}
	for _, step := range []func(Definition) error{s.defineKey, s.definePartition, s.defineGroups, s.defineAggregates, s.checkDefaults} {
		if err := step(d); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (s *Schema) appendColumn(c Column) error {
	if len(s.Columns) == limit.Columns {
		return fault.Invalidf("a table can have at most %d columns", limit.Columns)
	}
	if err := s.checkFree(c.Name); err != nil {
		return err
	}
	if !c.Type.Valid() {
		return fault.Invalidf("column %q has no valid type", c.Name)
	}
	c.ID = s.NextID
	s.Columns, s.NextID = append(s.Columns, c), s.NextID+1
	return nil
}

// number gives the fields of a type new ids.
func (s *Schema) number(t Type) Type {
	return t.Renumber(func(ColumnID) ColumnID {
		s.NextID++
		return s.NextID - 1
	})
}

var errGroupsNeedKey = fault.Invalidf("groups, ordering columns and aggregates merge the changes to a key, so they need a table with a key")

func (s *Schema) defineKey(d Definition) (err error) {
	if len(d.Key) == 0 {
		if d.OrderBy != "" || len(d.Groups) > 0 || len(d.Aggregates) > 0 {
			return errGroupsNeedKey
		}
		return nil
	}
	if s.Key, err = s.IDs(d.Key); err != nil {
		return fault.Invalidf("key: %w", err)
	}
	for _, id := range s.Key {
		if c := s.ByID(id); c.Type.IsNested() {
			return fault.Invalidf("key column %q is a %s, and a key cannot be nested; make columns of the fields that identify a row", c.Name, c.Type)
		} else if c.Type.IsFloat() || c.Type.Kind == JSON {
			return fault.Invalidf("key column %q is a %s, whose equal values can differ; use an integer, a decimal or a string", c.Name, c.Type)
		}
	}
	return nil
}

func (s *Schema) defineGroups(d Definition) error {
	placed := map[ColumnID]bool{}
	declared := map[string]bool{}
	for _, g := range d.Groups {
		if err := CheckName("group", g.Name); err != nil {
			return err
		}
		if declared[g.Name] {
			return fault.Invalidf("group %q is declared twice", g.Name)
		}
		declared[g.Name] = true
		if len(g.Columns) == 0 && g.OrderBy == "" {
			return fault.Invalidf("group %q has no columns", g.Name)
		}
		if err := s.defineGroup(g, placed); err != nil {
			return fault.Invalidf("group %q: %w", g.Name, err)
		}
	}
	if d.OrderBy == "" {
		return nil
	}
	if err := s.defineGroup(GroupDefinition{Name: DefaultGroup, OrderBy: d.OrderBy}, placed); err != nil {
		return fault.Invalidf("order by: %w", err)
	}
	return nil
}

// defineGroup adds a group, or adds to the default one. placed has the columns that some group has named.
func (s *Schema) defineGroup(g GroupDefinition, placed map[ColumnID]bool) (err error) {
	var at uint8
	if g.Name != DefaultGroup {
		if at, err = s.appendGroup(g.Name); err != nil {
			return err
		}
	}
	members := g.Columns
	if g.OrderBy != "" && !slices.Contains(members, g.OrderBy) {
		members = append(slices.Clip(members), g.OrderBy)
	}
	ids, err := s.IDs(members)
	if err != nil {
		return err
	}
	for _, id := range ids {
		c := s.ByID(id)
		switch {
		case s.IsKey(id):
			return fault.Invalidf("column %q is part of the key, which is in no group and orders none", c.Name)
		case placed[id] && c.Group != at:
			return fault.Invalidf("column %q is already in group %q", c.Name, s.Groups[c.Group].Name)
		}
		c.Group, placed[id] = at, true
		if c.Name == g.OrderBy {
			if err := s.Groups[at].orderBy(c); err != nil {
				return err
			}
		}
	}
	return nil
}

// appendGroup adds a group with no columns, and returns its index.
func (s *Schema) appendGroup(name string) (uint8, error) {
	if len(s.Groups) == limit.Groups {
		return 0, fault.Invalidf("a table can have at most %d groups", limit.Groups)
	}
	s.Groups = append(s.Groups, Group{Name: name})
	return uint8(len(s.Groups) - 1), nil
}

func (g *Group) orderBy(c *Column) error {
	if !c.Type.IsInteger() && !c.Type.IsInt128() && c.Type.Kind != String {
		return fault.Invalidf("ordering column %q is a %s; use an integer, a decimal, a date, a timestamp, a time, a uuid or a string", c.Name, c.Type)
	}
	if g.Order != 0 && g.Order != c.ID {
		return fault.Invalidf("group %q has an ordering column already", g.Name)
	}
	g.Order = c.ID
	return nil
}

func (s *Schema) defineAggregates(d Definition) error {
	for _, name := range slices.Sorted(maps.Keys(d.Aggregates)) {
		c, err := s.ByName(name)
		if err != nil {
			return fault.Invalidf("aggregate: %w", err)
		}
		if c.Aggregate, err = ParseAggregate(d.Aggregates[name]); err != nil {
			return fault.Invalidf("column %q: %w", name, err)
		}
		switch group := s.Groups[c.Group]; {
		case s.IsKey(c.ID):
			return fault.Invalidf("key column %q cannot be an aggregate", name)
		case group.Order != 0:
			return fault.Invalidf("aggregate column %q is in group %q, which is ordered; put it in a group with no ordering column", name, group.Name)
		}
		if err := c.fitAggregate(); err != nil {
			return err
		}
	}
	return nil
}

// fitAggregate refuses a type that the column's aggregate does not take, and gives a sum of decimals all the digits there are.
func (c *Column) fitAggregate() error {
	switch {
	case c.Aggregate == Sum && c.Type.Kind == Decimal:
		c.Type.Precision = MaxPrecision
	case c.Aggregate == Sum && c.Type.Kind != Int64 && c.Type.Kind != Float64:
		return fault.Invalidf("column %q is a %s, but sum takes int64, float64 or a decimal", c.Name, c.Type)
	case (c.Aggregate == Min || c.Aggregate == Max) && (c.Type.Kind == JSON || c.Type.IsNested()):
		return fault.Invalidf("column %q is %s, which has no order for %s", c.Name, c.Type, c.Aggregate)
	}
	return nil
}
