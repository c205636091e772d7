package syntax

import (
	"cmp"

	"github.com/tarnlake/tarn/internal/lex"
)

// parser reads one statement.
type parser struct {
	lex.Cursor
	script string
}

// newParser returns a parser of some of a script's tokens, the last of which only marks their end.
func newParser(script string, tokens Span) *parser {
	return &parser{lex.NewCursor(tokens, func(found lex.Token, wanted string) error {
		return errorAt(script, found.At, "expected %s, not %.40s", wanted, cmp.Or(found.Source, "the end of the statement"))
	}), script}
}

func (p *parser) failAt(t lex.Token, format string, args ...any) {
	p.Fail(errorAt(p.script, t.At, format, args...))
}

// name takes a name. What it is the name of ("a column") goes in the error.
func (p *parser) name(of string) string {
	t := p.Peek(0)
	if !t.IsName() {
		p.Expected("the name of " + of)
	}
	p.Next()
	return t.Value()
}

func (p *parser) tableName() string {
	first := p.Peek(0)
	name := p.name("a table")
	if p.At(".") && Fold(name) == "main" {
		p.Next()
		name = p.name("a table")
	}
	if p.At(".") {
		p.failAt(first, "a lake has no schemas; a table's name that holds a dot goes in double quotes")
	}
	return name
}

// list calls item for each of some things with commas between them, in parentheses.
func (p *parser) list(item func()) {
	p.Expect("(")
	for item(); p.Accept(",") && !p.At(")"); {
		item()
	}
	if !p.Accept(")") {
		p.Expected("a comma or )")
	}
}

// columnNames takes one name, or several in parentheses.
func (p *parser) columnNames() (names []string) {
	one := func() { names = append(names, p.name("a column")) }
	if p.At("(") {
		p.list(one)
	} else {
		one()
	}
	return names
}

// alias takes the alias of a table, if one comes next and is none of the given keywords.
func (p *parser) alias(keywords ...string) string {
	if next := p.Peek(0); p.Accept("as") || next.IsName() && !next.Is(keywords...) {
		return p.name("an alias")
	}
	return ""
}

// find returns how far off the first token is that lies outside brackets and that stop accepts, or else the
// end of the statement or of the brackets that the parser is in.
func (p *parser) find(stop func(ahead int) bool) int {
	depth := 0
	for i, t := range p.Rest {
		if depth == 0 && (nesting(t) < 0 || !Span(p.Rest).Token(i-1).Is(".") && stop(i)) {
			return i
		}
		depth += nesting(t)
	}
	return len(p.Rest)
}

// until takes an expression or a clause, which ends before any of the given keywords and symbols, outside a CASE.
func (p *parser) until(what string, stops ...string) Span {
	cases := 0
	n := p.find(func(i int) bool {
		t, before := p.Peek(i), Span(p.Rest).Token(i-1)
		switch {
		case t.Is("case") && !before.Is("as"):
			cases++
		case t.Is("end") && cases > 0:
			cases--
		}
		return cases == 0 && t.Is(stops...) && (!t.Is("from") || !before.Is("distinct"))
	})
	if n == 0 {
		p.Expected(what)
	}
	return p.Take(n)
}

// finish checks that nothing is left.
func (p *parser) finish() {
	p.refuseAny(refusedClauses)
	if !p.Done() {
		p.Expected("the end of the statement")
	}
}
