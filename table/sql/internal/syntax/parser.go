package syntax

import (
	"fmt"
	"strings"
)

// parser reads one statement. After its first error it is at the end, so loops stop and callers need not check.
type parser struct {
	script string
	tokens Span // those that are left
	end    int  // where they end in the script
	err    error
}

func (p *parser) peek(ahead int) token {
	if ahead >= len(p.tokens) {
		return token{at: p.end}
	}
	return p.tokens[ahead]
}

func (p *parser) take(n int) Span {
	n = min(n, len(p.tokens))
	taken := p.tokens[:n]
	p.tokens = p.tokens[n:]
	return taken
}

func (p *parser) done() bool { return len(p.tokens) == 0 }

// accept takes the given keywords and symbols, if all of them come next.
func (p *parser) accept(sequence ...string) bool {
	for i, s := range sequence {
		if !p.peek(i).is(s) {
			return false
		}
	}
	p.take(len(sequence))
	return true
}

func (p *parser) expect(sequence ...string) {
	if !p.accept(sequence...) {
		p.expected(strings.ToUpper(strings.Join(sequence, " ")))
	}
}

func (p *parser) expected(what string) {
	found := "the end of the statement"
	if !p.done() {
		found = fmt.Sprintf("%.40s", p.peek(0).source)
	}
	p.failAt(p.peek(0), "expected %s, not %s", what, found)
}

func (p *parser) failAt(t token, format string, args ...any) {
	if p.err == nil {
		p.err = errorAt(p.script, t.at, format, args...)
	}
	p.tokens = nil
}

// name takes a name. What it is the name of ("a column") goes in the error.
func (p *parser) name(of string) string {
	t := p.peek(0)
	if !t.isName() {
		p.expected("the name of " + of)
	}
	p.take(1)
	return t.value()
}

func (p *parser) tableName() string {
	first := p.peek(0)
	name := p.name("a table")
	if p.peek(0).is(".") && Fold(name) == "main" {
		p.take(1)
		name = p.name("a table")
	}
	if p.peek(0).is(".") {
		p.failAt(first, "a lake has no schemas; a table's name that holds a dot goes in double quotes")
	}
	return name
}

// list calls item for each of some things with commas between them, in parentheses.
func (p *parser) list(item func()) {
	p.expect("(")
	for item(); p.accept(",") && !p.peek(0).is(")"); {
		item()
	}
	if !p.accept(")") {
		p.expected("a comma or )")
	}
}

// columnNames takes one name, or several in parentheses.
func (p *parser) columnNames() (names []string) {
	one := func() { names = append(names, p.name("a column")) }
	if p.peek(0).is("(") {
		p.list(one)
	} else {
		one()
	}
	return names
}

// find returns how far off the first token is that lies outside brackets and that stop accepts, or else the
// end of the statement or of the brackets that the parser is in.
func (p *parser) find(stop func(ahead int) bool) int {
	depth := 0
	for i, t := range p.tokens {
		if depth == 0 && (t.nesting() < 0 || !p.tokens.token(i-1).is(".") && stop(i)) {
			return i
		}
		depth += t.nesting()
	}
	return len(p.tokens)
}

// until takes an expression or a clause, which ends before any of the given keywords and symbols.
func (p *parser) until(what string, stops ...string) Span {
	n := p.find(func(i int) bool {
		return p.peek(i).is(stops...) && (!p.peek(i).is("from") || !p.tokens.token(i-1).is("distinct"))
	})
	if n == 0 {
		p.expected(what)
	}
	return p.take(n)
}

// finish checks that nothing is left.
func (p *parser) finish() {
	if p.refuseAny(clauses); !p.done() {
		p.expected("the end of the statement")
	}
}
