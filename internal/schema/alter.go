package schema

import (
	"slices"

	"github.com/tarnlake/tarn/internal/fault"
)

// Each alteration returns a new schema and leaves Since for the timeline to set.

func (s *Schema) clone() *Schema {
	next := *s
	next.Columns = slices.Clone(s.Columns)
	return &next
}

// Add returns s with one more column, in the named group or, for "", the default one.
func (s *Schema) Add(name string, t Type, group string) (*Schema, error) {
	return s.AddWithDefault(name, t, group, Default{})
}

// AddWithDefault is Add for a column that may have a default, which text.CheckDefault has checked.
func (s *Schema) AddWithDefault(name string, t Type, group string, d Default) (*Schema, error) {
	c := Column{Name: name, Type: t, Default: d}
	if group != "" {
		var err error
		if c.Group, err = s.GroupByName(group); err != nil {
			return nil, err
		}
	}
	next := s.clone()
	if err := next.appendColumn(c); err != nil {
		return nil, err
	}
	next.Columns[len(next.Columns)-1].Type = next.number(t)
	return next, nil
}

// AddGroup returns s with one more group. That has no columns but, if one is given, a new ordering column.
func (s *Schema) AddGroup(name string, ordering *Column) (*Schema, error) {
	if err := CheckName("group", name); err != nil {
		return nil, err
	}
	switch _, err := s.GroupByName(name); {
	case !s.Keyed():
		return nil, errGroupsNeedKey
	case err == nil:
		return nil, fault.Invalidf("there is a group %q already; add columns to it", name)
	}
	next := s.clone()
	next.Groups = slices.Clone(s.Groups)
	at, err := next.appendGroup(name)
	if err != nil || ordering == nil {
		return next, err
	}
	if next, err = next.AddWithDefault(ordering.Name, ordering.Type, name, ordering.Default); err != nil {
		return nil, err
	}
	if err := next.Groups[at].orderBy(&next.Columns[len(next.Columns)-1]); err != nil {
		return nil, err
	}
	return next, next.checkDefaults(Definition{})
}

// Rename returns s with another name for a column or a field.
func (s *Schema) Rename(from, to string) (*Schema, error) {
	if s.IsPath(from) {
		return s.renameField(from, to)
	}
	next := s.clone()
	c, err := next.ByName(from)
	if err != nil {
		return nil, err
	}
	if err := s.checkFree(to); err != nil {
		return nil, err
	}
	c.Name = to
	return next, nil
}

// Drop returns s without a column or a field.
func (s *Schema) Drop(name string) (*Schema, error) {
	if s.IsPath(name) {
		return s.dropField(name)
	}
	c, err := s.ByName(name)
	switch {
	case err != nil:
		return nil, err
	case s.IsKey(c.ID):
		return nil, fault.Invalidf("column %q is part of the key, and cannot be dropped", name)
	case s.partitions(c.ID):
		return nil, fault.Invalidf("column %q partitions the table, and cannot be dropped", name)
	case s.IsOrdering(c.ID):
		return nil, fault.Invalidf("column %q is the ordering column of group %q, and cannot be dropped", name, s.Groups[c.Group].Name)
	case len(s.Columns) == 1:
		return nil, fault.Invalidf("column %q is the only one; drop the table instead", name)
	}
	next := s.clone()
	next.Columns = slices.DeleteFunc(next.Columns, func(other Column) bool { return other.ID == c.ID })
	return next, nil
}

// WidenedAs returns s with the type that another schema of the table has for each of some columns, where that is wider.
// Both must have those columns. A float stays as it is, since a wider one equals other literals.
func (s *Schema) WidenedAs(other *Schema, ids []ColumnID) *Schema {
	for _, id := range ids {
		if to := other.ByID(id).Type; !to.IsFloat() && s.ByID(id).Type.WidensTo(to) {
			s = s.clone()
			s.ByID(id).Type = to
		}
	}
	return s
}

// Widen returns s with a wider type for a column or a field.
func (s *Schema) Widen(name string, to Type) (*Schema, error) {
	if s.IsPath(name) {
		return s.widenField(name, to)
	}
	next := s.clone()
	c, err := next.ByName(name)
	if err == nil {
		to, err = widened(name, c.Type, to)
	}
	switch {
	case err != nil:
		return nil, err
	case c.Aggregate != Overwrite && !to.IsNested():
		return nil, fault.Invalidf("column %q is an aggregate (%s), and cannot be widened", name, c.Aggregate)
	}
	c.Type = to
	return next, nil
}
