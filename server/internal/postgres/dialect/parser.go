package dialect

import (
	"cmp"
	"strings"

	"github.com/tarnlake/tarn/server/internal/postgres/sqlstate"
)

// parser reads one command. It keeps the first error and then stands at the end, so its loops stop by themselves.
type parser struct {
	rest Tokens
	err  error
}

func (p *parser) done() bool { return len(p.rest) == 0 }

func (p *parser) peek() Token { return p.rest.At(0) }

func (p *parser) take(n int) (taken Tokens) {
	n = min(n, len(p.rest))
	taken, p.rest = p.rest[:n:n], p.rest[n:]
	return taken
}

func (p *parser) next() Token { return p.take(1).At(0) }

// accept takes a sequence of keywords and symbols, if all of it comes next.
func (p *parser) accept(sequence ...string) bool {
	for i, s := range sequence {
		if !p.rest.At(i).Is(s) {
			return false
		}
	}
	p.take(len(sequence))
	return true
}

// acceptAny takes one of some keywords and symbols, if that comes next.
func (p *parser) acceptAny(choices ...string) bool {
	return p.peek().Is(choices...) && p.next().Kind != End
}

func (p *parser) expect(sequence ...string) {
	if !p.accept(sequence...) {
		p.expected(strings.ToUpper(strings.Join(sequence, " ")))
	}
}

func (p *parser) expected(what string) {
	p.fail(sqlstate.SyntaxError.Errorf("syntax error: expected %s, not %.40s", what, cmp.Or(p.peek().Text, "the end of the statement")))
}

func (p *parser) refuse(what, instead string) {
	p.fail(sqlstate.NotSupported.Errorf("%s is not supported: %s", what, instead))
}

func (p *parser) fail(err error) { p.rest, p.err = nil, cmp.Or(p.err, err) }

func (p *parser) name() string {
	if !p.peek().IsName() {
		p.expected("a name")
	}
	return p.next().Value()
}

// enclosed takes what is in the parentheses that come next.
func (p *parser) enclosed() Tokens {
	n := p.rest.Closing(0) - 1
	p.expect("(")
	inner := p.take(max(n, 0))
	p.expect(")")
	return inner
}

// writtenName takes the name of a table or a column, whose case counts first, as it does in a query.
func (p *parser) writtenName() string {
	if p.peek().Kind == Word {
		return p.next().Text
	}
	return p.name()
}

// columns takes names with commas between them, with or without parentheses.
func (p *parser) columns() (names []string) {
	enclosed := p.accept("(")
	for more := true; more; more = p.accept(",") {
		names = append(names, p.writtenName())
	}
	if enclosed {
		p.expect(")")
	}
	return names
}
