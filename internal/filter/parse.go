package filter

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/internal/schema"
)

// Parse reads a filter on the columns of s. Each ? in it stands for the next of params. Blank text gives nil.
func Parse(text string, params []any, s *schema.Schema) (*Filter, error) {
	if blank := strings.TrimSpace(text) == ""; blank && len(params) > 0 {
		return nil, fault.Invalidf("there are %d parameters but no filter", len(params))
	} else if blank {
		return nil, nil
	}
	p := &parser{text: text, params: params, schema: s, token: lex(text, 0), named: map[schema.ColumnID]bool{}}
	root, err := p.disjunction(false)
	if err != nil {
		return nil, err
	}
	if p.token.kind != endToken {
		return nil, p.expected("AND, OR or the end")
	}
	if len(p.bindings) < len(params) {
		return nil, fault.Invalidf("filter has %d ? for %d parameters", len(p.bindings), len(params))
	}
	compile(root)
	return &Filter{schema: s, root: root, columns: slices.Sorted(maps.Keys(p.named)), text: p.inlined()}, nil
}

// parser descends the grammar with one token in hand. A rule that is told it is negated returns the node
// that is TRUE where its text is FALSE.
type parser struct {
	text            string
	params          []any
	bindings        []binding
	schema          *schema.Schema
	previous, token token
	depth           int
	named           map[schema.ColumnID]bool
}

func (p *parser) next() token {
	p.previous, p.token = p.token, lex(p.text, p.token.to)
	return p.previous
}

// accept passes over a keyword or symbol, if it is next.
func (p *parser) accept(text string) bool {
	if !p.token.is(text) {
		return false
	}
	p.next()
	return true
}

func (p *parser) disjunction(negated bool) (node, error) {
	return p.chain("OR", negated, negated, p.conjunction)
}

func (p *parser) conjunction(negated bool) (node, error) {
	return p.chain("AND", !negated, negated, p.negation)
}

func (p *parser) chain(keyword string, and, negated bool, rule func(bool) (node, error)) (node, error) {
	var terms []node
	for more := true; more; more = p.accept(keyword) {
		term, err := rule(negated)
		if err != nil {
			return nil, err
		}
		terms = append(terms, term)
	}
	return join(and, terms...), nil
}

func (p *parser) negation(negated bool) (node, error) {
	if !p.token.is("NOT") && (!p.token.is("(") || p.opensOperand()) {
		return p.predicate(negated)
	}
	if err := p.descend(); err != nil {
		return nil, err
	}
	defer p.ascend()
	if p.next().is("NOT") {
		return p.negation(!negated)
	}
	n, err := p.disjunction(negated)
	if err == nil && !p.accept(")") {
		return nil, p.expected("AND, OR or )")
	}
	if err == nil && (p.token.comparison() != 0 || p.token.is("IS")) {
		return nil, p.errorAt(p.token, "a condition is not a value in a filter; write it by itself or after NOT, or use SQL")
	}
	return n, err
}

// descend enters a rule that may hold itself, and ascend leaves it.
func (p *parser) descend() error {
	if p.depth++; p.depth > limit.FilterDepth {
		return p.errorAt(p.token, "parentheses and NOT nest more than %d deep", limit.FilterDepth)
	}
	return nil
}

func (p *parser) ascend() { p.depth-- }

// expected reports that the token in hand is not what the grammar needs.
func (p *parser) expected(what string) error {
	switch t := p.token; {
	case t.kind == badToken:
		return p.errorAt(t, "%s", t.value)
	case t.kind == symbolToken && strings.Contains("+-*/%", t.value):
		return p.errorAt(t, "expected %s; a filter has no arithmetic, and a date goes in single quotes", what)
	case t.is("ILIKE") || t.is("SIMILAR") || t.is("REGEXP") || t.is("GLOB") || t.is("~"):
		return p.errorAt(t, "a filter matches patterns only with LIKE; use SQL for the others")
	default:
		return p.errorAt(t, "expected %s", what)
	}
}

func (p *parser) errorAt(t token, format string, args ...any) error {
	return errorAt(p.text, t, fmt.Errorf(format, args...))
}

func errorAt(text string, t token, cause error) error {
	if t.kind == endToken {
		return fault.Invalidf("filter ends too soon: %w", cause)
	}
	return fault.Invalidf("filter, character %d, at %s: %w", utf8.RuneCountInString(text[:t.from])+1, excerpt(text[t.from:t.to]), cause)
}

func excerpt(text string) string {
	const longest = 40
	if utf8.RuneCountInString(text) > longest {
		return fmt.Sprintf("%#.*q...", longest, text)
	}
	return fmt.Sprintf("%#q", text)
}
