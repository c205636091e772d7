package write

import (
	"cmp"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
)

const absent = -1

// binding says which field of a batch is which column.
type binding struct {
	fields      []field // ascending by column id
	op, carried int     // the places of the reserved fields, or absent
}

type field struct {
	*schema.Column
	at  int // its place in the batch
	key bool
}

// bind matches a batch's fields with columns by name. Only tarn itself may name hidden ones. With skipUntyped, a field
// that has no type needs no column.
func bind(batch *arrow.Schema, s *schema.Schema, hidden, skipUntyped bool) (*binding, error) {
	result := &binding{fields: make([]field, 0, batch.NumFields()), op: absent, carried: absent}
	names := columnsByName{columns: s.Columns}
	for at := range batch.NumFields() {
		name := batch.Field(at).Name
		switch {
		case name == change.CommitField:
		case name == change.OpField && result.op == absent:
			result.op = at
		case name == change.CarriedField && result.carried == absent:
			result.carried = at
		case schema.Reserved(name):
			return nil, duplicateColumn(name)
		default:
			c := names.find(name)
			if c == nil && skipUntyped && schema.IsUntyped(batch.Field(at)) {
				continue
			}
			if c == nil || c.Hidden && !hidden {
				_, err := s.ByName(name)
				return nil, err
			}
			result.fields = append(result.fields, field{c, at, s.IsKey(c.ID)})
		}
	}
	slices.SortFunc(result.fields, func(a, b field) int { return cmp.Compare(a.ID, b.ID) })
	for i := 1; i < len(result.fields); i++ {
		if result.fields[i].ID == result.fields[i-1].ID {
			return nil, duplicateColumn(result.fields[i].Name)
		}
	}
	return result, nil
}

func duplicateColumn(name string) error { return fault.Invalidf("the input has column %q twice", name) }

// columnsByName looks columns up by name. It builds no index while they are asked for in the table's order.
type columnsByName struct {
	columns []schema.Column
	next    int
	index   map[string]int
}

func (f *columnsByName) find(name string) *schema.Column {
	for ; f.next < len(f.columns); f.next++ {
		if f.columns[f.next].Name == name {
			return &f.columns[f.next]
		}
	}
	if f.index == nil {
		f.index = make(map[string]int, len(f.columns))
		for i := range f.columns {
			f.index[f.columns[i].Name] = i
		}
	}
	if at, ok := f.index[name]; ok {
		return &f.columns[at]
	}
	return nil
}
