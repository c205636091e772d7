package groupby

import (
	"slices"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
)

// Query is a GROUP BY over the columns of one schema. It is immutable.
type Query struct {
	// Inputs are the columns that it reads, of which the first Keys are those it groups by.
	Inputs []schema.ColumnID
	Keys   int
	// Outputs are the names and types of its result: the keys, the aggregates, and a hidden column of state.
	Outputs []schema.Column

	inputTypes []schema.Type
	aggregates []aggregate
}

type aggregate struct {
	function function
	input    int         // an index into Inputs, or -1 for count(*)
	typ      schema.Type // of the input
}

// Compile checks a query, whose select list is such as "count(*) as n, sum(amount)".
func Compile(groupBy []string, selectList string, s *schema.Schema) (*Query, error) {
	if len(groupBy) == 0 {
		return nil, fault.Invalidf("a view needs at least one column to group by, which becomes its key")
	}
	keys, err := s.Project(groupBy)
	if err != nil {
		return nil, fault.Invalidf("group by: %w", err)
	}
	q := &Query{Inputs: keys, Keys: len(keys)}
	for _, id := range keys {
		c := s.ByID(id)
		if c.Type.IsFloat() || c.Type.Kind == schema.JSON || c.Type.IsNested() {
			return nil, fault.Invalidf("group by: column %q is a %s, which cannot be part of a view's key", c.Name, c.Type)
		}
		q.Outputs = append(q.Outputs, schema.Column{Name: c.Name, Type: c.Type})
	}
	items, err := parseSelect(selectList, s)
	if err != nil {
		return nil, err
	}
	for _, it := range items {
		if err := q.add(it); err != nil {
			return nil, fault.Invalidf("select: %w", err)
		}
	}
	q.inputTypes = s.Types(q.Inputs)
	taken := map[string]bool{}
	for _, c := range q.Outputs {
		if taken[c.Name] {
			return nil, fault.Invalidf("select: two columns would be named %q; give one another name with AS", c.Name)
		}
		taken[c.Name] = true
	}
	state := schema.Column{Name: "_state", Type: schema.Of(schema.Binary), Hidden: true}
	for taken[state.Name] {
		state.Name += "_"
	}
	q.Outputs = append(q.Outputs, state)
	return q, nil
}

func (q *Query) add(it item) error {
	a := aggregate{function: it.function, input: -1}
	if it.column != nil {
		if !slices.Contains(q.Inputs, it.column.ID) {
			q.Inputs = append(q.Inputs, it.column.ID)
		}
		a.input, a.typ = slices.Index(q.Inputs, it.column.ID), it.column.Type
	}
	if it.function == 0 {
		if a.input >= q.Keys {
			return fault.Invalidf("column %q is neither grouped by nor inside an aggregate", it.column.Name)
		}
		q.Outputs[a.input].Name = it.name
		return nil
	}
	t, ok := a.result()
	if !ok {
		return fault.Invalidf("%s does not take column %q, which is a %s", functionNames[a.function], it.column.Name, a.typ)
	}
	q.aggregates, q.Outputs = append(q.aggregates, a), append(q.Outputs, schema.Column{Name: it.name, Type: t})
	return nil
}

// result returns the aggregate's type, and whether it takes its input's. Widening the input can only widen it.
func (a aggregate) result() (schema.Type, bool) {
	isExact := a.typ.Kind == schema.Int32 || a.typ.Kind == schema.Int64 || a.typ.Kind == schema.Decimal
	switch {
	case a.function == count:
		return schema.Of(schema.Int64), true
	case a.keepsExtremes():
		return a.typ, a.typ.Kind != schema.JSON && !a.typ.IsNested()
	case a.function == sum && isExact:
		return schema.Type{Kind: schema.Decimal, Precision: schema.MaxPrecision, Scale: a.typ.Scale}, true
	default:
		return schema.Of(schema.Float64), isExact || a.typ.IsFloat()
	}
}

func (a aggregate) keepsExtremes() bool { return a.function == least || a.function == greatest }
