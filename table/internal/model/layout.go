package model

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"
)

// column is known by its id, which is never reused.
type column struct {
	id             int
	name           string
	typ            valueType
	firstType      valueType // its type before any widening
	key, partition bool
	group          int // an index into layout.groups; meaningless for a key column
	orders         bool
	aggregate      string
	initial        value // its default

	// A column with a period, or with under, partitions the table too, but a delete by it is never an overwrite.
	period       string       // "hour", "day", "month" or "year"
	under        Partitioning // if set, the only one under which it partitions the table
	wholePeriods bool         // a condition on it must not divide a period
}

// mostGroups is the most that a random table comes to have.
const mostGroups = 6

// layout is a table's schema at one commit.
type layout struct {
	columns     []column
	key         []int    // ids, in the order of the key
	groups      []string // the first is the default one
	nextID      int
	conversions []conversion
}

func (l *layout) clone() *layout {
	return &layout{slices.Clone(l.columns), l.key, l.groups, l.nextID, l.conversions}
}

func (l *layout) where(keep func(column) bool) []column {
	return slices.DeleteFunc(slices.Clone(l.columns), func(c column) bool { return !keep(c) })
}

func (l *layout) byID(id int) (column, bool) {
	columns := l.columns
	if id >= fieldIDs {
		columns = l.readable()
	}
	for _, c := range columns {
		if c.id == id {
			return c, true
		}
	}
	return column{}, false
}

// hasColumnsOf reports whether none of a row's columns or fields was dropped.
func (l *layout) hasColumnsOf(r row) bool { return hasAll(l.columns, r) }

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
		if c.initial != nil {
			columns[len(columns)-1] += fmt.Sprintf(" default %q", c.typ.spell(c.initial))
		}
	}
	return strings.Join(columns, ", ")
}

// value is nil for NULL, or a bool, an int64 (for integers, dates and times), a float64, a *big.Int (a
// decimal without its point) or a string (for string, binary, json and the text of a uuid). nested.go has the others.
type value any

// row holds values by column id. A column that it lacks is NULL.
type row map[int]value

// valueType is a column's type.
type valueType struct {
	name             string
	precision, scale int
	inner            *[]column // the fields of a list, a struct or a map
}

func (t valueType) String() string {
	if t.isNested() {
		return t.nestedString()
	}
	if t.name == "decimal" {
		return fmt.Sprintf("decimal(%d,%d)", t.precision, t.scale)
	}
	return t.name
}

func (t valueType) isFloat() bool { return t.name == "float32" || t.name == "float64" }

func (t valueType) isNumber() bool {
	return t.isFloat() || slices.Contains([]string{"int32", "int64", "decimal"}, t.name)
}

// compare orders two values of one column that are not NULL.
func compare(a, b value) int {
	switch a := a.(type) {
	case int64:
		return cmp.Compare(a, b.(int64))
	case float64:
		if b := b.(float64); math.IsNaN(a) || math.IsNaN(b) {
			return cmp.Compare(b, a) // cmp has NaN below everything
		}
		return cmp.Compare(a, b.(float64))
	case *big.Int:
		return a.Cmp(b.(*big.Int))
	default:
		return strings.Compare(fmt.Sprint(a), fmt.Sprint(b))
	}
}

// appendValue appends a text that is the same only for values that no reader can tell apart.
func appendValue(dst []byte, v value) []byte {
	switch v := v.(type) {
	case nil:
		return append(dst, "NULL"...)
	case int64:
		return strconv.AppendInt(dst, v, 10)
	case string:
		return strconv.AppendQuote(dst, v)
	default:
		return fmt.Append(dst, v)
	}
}

// text shows some columns of a row.
func (r row) text(columns []column) string {
	var out []byte
	for i, c := range columns {
		if i > 0 {
			out = append(out, ' ')
		}
		out = c.typ.appendText(append(append(out, c.name...), '='), r.at(c.id))
	}
	return string(out)
}

// goValue returns a value that is not NULL as a caller gives it in a key or a parameter.
func (t valueType) goValue(v value) any {
	switch t.name {
	case "decimal":
		return new(big.Rat).SetFrac(v.(*big.Int), powerOfTen(t.scale))
	case "binary":
		return []byte(v.(string))
	case "date":
		return time.Unix(v.(int64)*24*60*60, 0).UTC()
	case "timestamp", "timestamptz":
		return time.UnixMicro(v.(int64)).UTC()
	case "time":
		return t.spell(v)
	default:
		return v
	}
}

func powerOfTen(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }
