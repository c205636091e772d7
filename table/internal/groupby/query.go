package groupby

import (
	"fmt"
	"slices"
	"unicode"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/lex"
	"github.com/tarnlake/tarn/internal/schema"
)

// Query is a GROUP BY over the columns of one schema. It is immutable.
type Query struct {
	// Inputs are the columns that it reads, of which the first Keys are those it groups by.
	Inputs []schema.ColumnID
	Keys   int
	// Outputs are the names and types of its result: the keys, the aggregates, and a hidden column of state.
	Outputs []schema.Column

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
	keys, err := s.IDs(groupBy)
	if err != nil {
		return nil, fault.Invalidf("group by: %w", err)
	}
	q := &Query{Inputs: keys, Keys: len(keys)}
	for _, id := range keys {
		c := s.ByID(id)
		if c.Type.IsFloat() || c.Type.Kind == schema.JSON {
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
		return a.typ, a.typ.Kind != schema.JSON
	case a.function == sum && isExact:
		return schema.Type{Kind: schema.Decimal, Precision: schema.MaxPrecision, Scale: a.typ.Scale}, true
	default:
		return schema.Of(schema.Float64), isExact || a.typ.IsFloat()
	}
}

func (a aggregate) keepsExtremes() bool { return a.function == least || a.function == greatest }

// function is an aggregate. The zero value is none.
type function uint8

const (
	count function = iota + 1
	sum
	avg
	least
	greatest
)

var functionNames = []string{count: "count", sum: "sum", avg: "avg", least: "min", greatest: "max"}

// item is one entry of a select list.
type item struct {
	function function
	column   *schema.Column // nil for count(*)
	name     string
}

// selectDialect has no comments and no numbers: a word may start with a digit, as a column's name may.
var selectDialect = lex.Dialect{IsSpace: unicode.IsSpace, StartsWord: inWord, InWord: inWord, NameQuotes: "\"`"}

func inWord(r rune) bool {
	return r == '_' || r == '$' || unicode.In(r, unicode.L, unicode.N, unicode.M)
}

// parser reads a select list.
type parser struct {
	lex.Cursor
	schema *schema.Schema
}

func parseSelect(text string, s *schema.Schema) (items []item, _ error) {
	p := parser{selectDialect.Stream(text, unexpected), s}
	for more := true; more; more = p.Accept(",") {
		items = append(items, p.item())
	}
	if !p.Done() {
		p.Expected("a comma or the end")
	}
	if p.Err != nil {
		return nil, fault.Invalidf("select, item %d: %w", len(items), p.Err)
	}
	return items, nil
}

func unexpected(found lex.Token, wanted string) error {
	switch found.Kind {
	case lex.End:
		return fmt.Errorf("expected %s, but the list ends", wanted)
	case lex.Bad, lex.String: // the opening quote is the mistake
		return fmt.Errorf("expected %s at %q", wanted, found.Source[:1])
	}
	return fmt.Errorf("expected %s at %.40q", wanted, found.Value())
}

// name takes a name. The error for any other token says what was wanted.
func (p *parser) name(wanted string) lex.Token {
	if !p.Peek(0).IsName() {
		p.Expected(wanted)
	}
	return p.Next()
}

func (p *parser) item() (it item) {
	first := p.name("an aggregate, such as count(*) or sum(amount)")
	if p.Accept("(") {
		it = p.call(first)
	} else {
		it.column = p.column(first)
		it.name = it.column.Name
	}
	if p.Accept("as") || p.Peek(0).IsName() {
		it.name = p.name("a name").Value()
	}
	return it
}

// call reads what follows a function's opening parenthesis.
func (p *parser) call(name lex.Token) (it item) {
	at := slices.IndexFunc(functionNames, func(known string) bool { return name.Is(known) })
	if at <= 0 {
		p.Fail(fmt.Errorf("a view cannot keep %.40q; it has count, sum, avg, min and max", name.Value()))
		return it
	}
	it.function, it.name = function(at), functionNames[at]
	if it.function != count || !p.Accept("*") && !p.Accept("1") {
		argument := p.name("a column")
		if argument.Is("distinct") && !p.At(")") {
			p.Fail(fmt.Errorf("a view cannot keep %s(distinct …); group by that column too, and make a view of that view", it.name))
		}
		it.column = p.column(argument)
		it.name += "_" + it.column.Name
	}
	if !p.Accept(")") {
		p.Fail(fmt.Errorf("%w; an aggregate takes one column, and no expression", unexpected(p.Peek(0), ")")))
	}
	return it
}

// column returns the column that a token names. If there is none it fails, and returns an empty one.
func (p *parser) column(name lex.Token) *schema.Column {
	if c, ok := schema.Find(p.schema, name); ok {
		return c
	}
	_, err := p.schema.ByName(name.Value())
	p.Fail(err)
	return new(schema.Column)
}
