package model

import (
	"slices"
	"strings"
)

// column is known by its id, which is never reused.
type column struct {
	id             int
	name           string
	typ            valueType
	born           valueType // its type before any widening
	key, partition bool
	group          int // an index into layout.groups; meaningless for a key column
	orders         bool
	aggregate      string
}

// layout is a table's schema at one commit.
type layout struct {
	columns []column
	key     []int    // ids, in the order of the key
	groups  []string // the first is the default one
	nextID  int
}

func (l *layout) where(keep func(column) bool) []column {
	return slices.DeleteFunc(slices.Clone(l.columns), func(c column) bool { return !keep(c) })
}

func (l *layout) byID(id int) (column, bool) {
	for _, c := range l.columns {
		if c.id == id {
			return c, true
		}
	}
	return column{}, false
}

// holds reports whether none of a row's columns was dropped.
func (l *layout) holds(r row) bool {
	for id := range r {
		if _, ok := l.byID(id); !ok {
			return false
		}
	}
	return true
}

func (l *layout) keyed() bool { return len(l.key) > 0 }

func (l *layout) keyColumns() []column {
	columns := make([]column, len(l.key))
	for i, id := range l.key {
		columns[i], _ = l.byID(id)
	}
	return columns
}

func (l *layout) partitionColumns() []column {
	return l.where(func(c column) bool { return c.partition })
}

// ordering returns the id of a group's ordering column, or 0.
func (l *layout) ordering(group int) int {
	for _, c := range l.columns {
		if c.orders && c.group == group {
			return c.id
		}
	}
	return 0
}

func (l *layout) aggregates() bool {
	return slices.ContainsFunc(l.columns, func(c column) bool { return c.aggregate != "" })
}

func (l *layout) allGroups() []int {
	groups := make([]int, len(l.groups))
	for g := range groups {
		groups[g] = g
	}
	return groups
}

func (l *layout) groupNames(groups []int) (names []string) {
	for _, g := range groups {
		names = append(names, l.groups[g])
	}
	return names
}

// keyOf returns a text that stands for a row's key, whatever the columns are called.
func (l *layout) keyOf(r row) string {
	var text []byte
	for _, id := range l.key {
		text = append(appendValue(text, r[id]), ',')
	}
	return string(text)
}

func namesOf(columns []column) (names []string) {
	for _, c := range columns {
		names = append(names, c.name)
	}
	return names
}

func (c column) is(other column) bool { return c.id == other.id }

func (l *layout) String() string {
	var columns []string
	for _, c := range l.columns {
		columns = append(columns, c.name+" "+c.typ.String())
	}
	return strings.Join(columns, ", ")
}
