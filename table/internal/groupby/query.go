package groupby

import (
	"slices"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
)

// Query is a GROUP BY over the columns of one schema. It is immutable.
type Query struct {
	// Inputs are the columns that it reads, of which the first Keys are those it groups by. One that is transformed may come again.
	Inputs     []schema.ColumnID
	Keys       int
	Transforms []schema.Transform // of each key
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
	q := &Query{Keys: len(groupBy)}
	for _, text := range groupBy {
		if err := q.addKey(text, s); err != nil {
			return nil, fault.Invalidf("group by: %w", err)
		}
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

// addKey adds a column to group by, or a transform of one such as hour(ts).
func (q *Query) addKey(text string, s *schema.Schema) error {
	name, t, err := schema.CutTransform(text, func(name string) bool {
		_, err := s.ByPath(name)
		return err == nil
	})
	if err != nil {
		return fault.Invalidf("%s: %w", text, err)
	}
	c, err := s.ByPath(name)
	switch {
	case err != nil:
		return err
	case q.keyOf(c.ID, t) >= 0:
		return fault.Invalidf("column %q is named twice", text)
	case c.Type.IsFloat() || c.Type.Kind == schema.JSON || c.Type.IsNested():
		return fault.Invalidf("column %q is a %s, which cannot be part of a view's key", c.Name, c.Type)
	}
	q.Inputs, q.Transforms = append(q.Inputs, c.ID), append(q.Transforms, t)
	q.Outputs = append(q.Outputs, schema.Column{Name: keyName(c, t), Type: c.Type})
	return t.Check(c)
}

// keyName returns the name that a key has unless the select list gives another.
func keyName(c *schema.Column, t schema.Transform) string {
	if t == schema.Identity {
		return c.Name
	}
	return c.Name + "_" + t.String()
}

// keyOf returns the index of the key that is a transform of a column, or -1.
func (q *Query) keyOf(id schema.ColumnID, t schema.Transform) int {
	for i := range q.Transforms {
		if q.Inputs[i] == id && q.Transforms[i] == t {
			return i
		}
	}
	return -1
}

// ByTime reports whether any key is a period of time.
func (q *Query) ByTime() bool {
	return slices.ContainsFunc(q.Transforms, func(t schema.Transform) bool { return t != schema.Identity })
}

// input returns the index of the input that has a column's own values, which it adds if need be.
func (q *Query) input(id schema.ColumnID) int {
	if at := q.keyOf(id, schema.Identity); at >= 0 {
		return at
	}
	if !slices.Contains(q.Inputs[q.Keys:], id) {
		q.Inputs = append(q.Inputs, id)
	}
	return q.Keys + slices.Index(q.Inputs[q.Keys:], id)
}

func (q *Query) add(it item) error {
	if it.function == 0 {
		at := q.keyOf(it.column.ID, it.transform)
		if at < 0 {
			return fault.Invalidf("column %q is neither grouped by nor inside an aggregate", it.transform.Of(it.column.Name))
		}
		q.Outputs[at].Name = it.name
		return nil
	}
	a := aggregate{function: it.function, input: -1}
	if it.column != nil {
		a.input, a.typ = q.input(it.column.ID), it.column.Type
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
