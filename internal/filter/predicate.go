package filter

import (
	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/internal/schema"
)

func (p *parser) predicate(negated bool) node {
	left := p.operand()
	if op := operators[p.Peek(0).Source]; op != 0 {
		p.Next()
		return p.compare(left, op.negateIf(negated), p.operand())
	}
	if p.Accept("IS") {
		return p.is(left, negated != p.Accept("NOT"))
	}
	if p.At("ISNULL", "NOTNULL") {
		return p.isNull(left, negated != p.Next().Is("NOTNULL"))
	}
	not := p.Accept("NOT")
	switch {
	case p.Accept("IN"):
		return p.in(left, negated != not)
	case p.Accept("BETWEEN"):
		return p.between(left, negated != not)
	case p.Accept("LIKE"):
		return p.like(left, negated != not)
	case not:
		p.Expected("IN, BETWEEN or LIKE")
	case !left.isCondition():
		p.Expected("a comparison, IN, BETWEEN, LIKE or IS")
	}
	return p.compare(left, equal.negateIf(negated), operand{token: left.token, literal: literal{boolLiteral, "true"}})
}

func (p *parser) compare(left operand, op operator, right operand) node {
	switch {
	case left.isNull() || right.isNull() || p.Err != nil:
		return constant(false)
	case left.row != nil || right.row != nil:
		return p.compareRows(left, op, right)
	case left.column == nil && right.column == nil:
		order, err := left.literal.compare(right.literal)
		if err != nil {
			p.failAt(right.token, "%w", err)
		}
		return constant(op.has(order))
	case left.column == nil:
		return p.compare(right, op.mirror(), left)
	case right.column == nil:
		return &set{column: left.column, ranges: rangesOf(op, p.locate(right, left.column))}
	case categoryOf(left.column.Type) != categoryOf(right.column.Type):
		p.failAt(right.token, "column %q (%s) cannot be compared with column %q (%s)",
			left.column.Name, left.column.Type, right.column.Name, right.column.Type)
	}
	return &columnComparison{left.column.ID, right.column.ID, op}
}

// compareRows compares two rows item by item. The first pair that differs decides their order.
func (p *parser) compareRows(left operand, op operator, right operand) node {
	if len(left.row) != len(right.row) {
		p.failAt(right.token, "the sides have %d and %d values; give each the same number", max(1, len(left.row)), max(1, len(right.row)))
		return constant(false)
	}
	if op == equal || op == below|above {
		terms := make([]node, len(left.row))
		for i := range terms {
			terms[i] = p.compare(left.row[i], op, right.row[i])
		}
		return join(op == equal, terms...)
	}
	last := len(left.row) - 1
	if last >= limit.FilterDepth {
		p.failAt(left.token, "rows of more than %d values can only be compared with = and <>", limit.FilterDepth)
	}
	n := p.compare(left.row[last], op, right.row[last])
	for i := last - 1; i >= 0; i-- {
		decides, ties := p.compare(left.row[i], op&^equal, right.row[i]), p.compare(left.row[i], equal, right.row[i])
		n = join(false, decides, join(true, ties, n))
	}
	return n
}

// locate returns where a literal lies among the values of a column.
func (p *parser) locate(o operand, c *schema.Column) (s span) {
	var err error
	if a := o.argument; a != nil {
		a.literal, err = literalOf(a.value, c.Type, 0)
		o.literal = a.literal
	}
	if err == nil {
		s, err = o.literal.span(c.Type)
	}
	if err != nil {
		p.failAt(o.token, "column %q has the type %s: %w", c.Name, c.Type, err)
	}
	return s
}

// is reads what follows IS or IS NOT.
func (p *parser) is(left operand, negated bool) node {
	switch {
	case p.Accept("NULL") || left.isCondition() && p.Accept("UNKNOWN"):
		return p.isNull(left, negated)
	case p.Accept("DISTINCT"):
		return p.distinct(left, negated)
	case !p.At("TRUE", "FALSE"):
		p.Expected("NULL, TRUE, FALSE or DISTINCT FROM")
	}
	n := p.compare(left, equal.negateIf(negated), p.operand())
	if negated {
		return join(false, n, nullTest(left, false))
	}
	return n
}

// distinct reads the rest of IS DISTINCT FROM, to which NULL is a value like any other.
func (p *parser) distinct(left operand, negated bool) node {
	p.Expect("FROM")
	right := p.operand()
	if left.row != nil || right.row != nil {
		p.failAt(left.token, oneAtATime)
	}
	n := p.compare(left, equal.negateIf(!negated), right)
	if negated {
		return join(false, n, join(true, nullTest(left, false), nullTest(right, false)))
	}
	return join(false, n, join(true, nullTest(left, false), nullTest(right, true)), join(true, nullTest(left, true), nullTest(right, false)))
}

const oneAtATime = "IS takes one column or value; test each of a row's on its own"

func (p *parser) isNull(o operand, negated bool) node {
	if o.row != nil {
		p.failAt(o.token, oneAtATime)
	}
	return nullTest(o, negated)
}

func nullTest(o operand, negated bool) node {
	switch {
	case o.column == nil:
		return constant(o.isNull() != negated)
	case negated:
		return &set{column: o.column, ranges: ranges{bottom}}
	default:
		return &set{column: o.column, null: true}
	}
}

// list calls each for the items of an IN list. A ? that is the whole list, in parentheses or not, may be a slice.
func (p *parser) list(each func(operand)) {
	parameter := func(whole, bare bool) {
		for _, item := range p.bind(whole, bare) {
			each(item)
		}
	}
	if p.At("?") {
		parameter(true, true)
		return
	}
	if !p.Accept("(") {
		p.Expected("a list in parentheses")
	}
	for first := true; p.Err == nil && !p.Accept(")"); first = false {
		switch {
		case !first && !p.Accept(","):
			p.Expected("a comma or )")
		case p.At("?"):
			parameter(first && p.Peek(1).Is(")"), false)
		default:
			each(p.operand())
		}
	}
}

func (p *parser) in(left operand, negated bool) node {
	var terms []node
	var literals []span
	p.list(func(item operand) {
		if left.column != nil && item.column == nil && item.row == nil && !item.isNull() {
			literals = append(literals, p.locate(item, left.column))
		} else {
			terms = append(terms, p.compare(left, equal.negateIf(negated), item))
		}
	})
	if len(literals) > 0 {
		s := &set{column: left.column, ranges: unionOf(literals)}
		if negated {
			s.ranges = s.ranges.complement()
		}
		terms = append(terms, s)
	}
	return join(negated, terms...)
}

func (p *parser) between(left operand, negated bool) node {
	low := p.compare(left, (above | equal).negateIf(negated), p.operand())
	p.Expect("AND")
	return join(!negated, low, p.compare(left, (below|equal).negateIf(negated), p.operand()))
}

func (p *parser) like(left operand, negated bool) node {
	if c := left.column; c == nil || c.Type.Kind != schema.String && c.Type.Kind != schema.JSON {
		p.failAt(left.token, "LIKE needs a string or json column on its left")
	}
	text, escape := p.stringOperand(), operand{literal: literal{kind: stringLiteral}}
	if p.Accept("ESCAPE") {
		escape = p.stringOperand()
	}
	if p.Err != nil || text.isNull() || escape.isNull() {
		return constant(false)
	}
	pattern, err := parsePattern(text.literal.text, escape.literal.text)
	if err != nil {
		p.failAt(text.token, "%w", err)
		return constant(false)
	}
	return newLike(left.column, pattern, negated)
}

func (p *parser) stringOperand() operand {
	o := p.operand()
	if o.literal.kind != stringLiteral && !o.isNull() {
		p.failAt(o.token, "expected a string in single quotes")
	}
	return o
}
