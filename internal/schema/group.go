package schema

import (
	"iter"
	"math/bits"

	"github.com/tarnlake/tarn/internal/fault"
)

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
	return 0, fault.Invalidf("unknown group %q; the groups are %q, and altering the table can add another", name, s.GroupNames(s.AllGroups()))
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

// TermDigits is the most digits that a change to a sum of decimals may have. It takes ten billion such changes to one key to
// outgrow MaxPrecision.
const TermDigits = 28

// SumsDecimals reports whether the column is a sum of decimals.
func (c *Column) SumsDecimals() bool { return c.Aggregate == Sum && c.Type.Kind == Decimal }
