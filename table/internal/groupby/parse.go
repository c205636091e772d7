package groupby

import (
	"fmt"
	"slices"
	"unicode"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/lex"
	"github.com/tarnlake/tarn/internal/schema"
)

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
	function  function
	column    *schema.Column   // nil for count(*)
	transform schema.Transform // of a key, which has no function
	name      string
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
	switch t, err := schema.ParseTransform(first.Source); {
	case !p.Accept("("):
		it.column = p.column(first)
		it.name = it.column.Name
	case err == nil:
		it.column, it.transform = p.column(p.name("a column")), t
		it.name = keyName(it.column, t)
		p.Expect(")")
	default:
		it = p.call(first)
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

// column returns the column that a token names, or the field that follows it. If there is none it fails, and returns an empty one.
func (p *parser) column(name lex.Token) *schema.Column {
	c, ok, err := schema.FindPath(p.schema, name, &p.Cursor)
	if ok {
		return c
	} else if err == nil {
		_, err = p.schema.ByName(name.Value())
	}
	p.Fail(err)
	return new(schema.Column)
}
