package filter

import (
	"github.com/tarnlake/tarn/internal/schema"
)

func (p *parser) predicate(negated bool) (node, error) {
	left, err := p.operand()
	if err != nil {
		return nil, err
	}
	if o := p.token.comparison(); o != 0 {
		p.next()
		return p.compareWithNext(left, o.negateIf(negated))
	}
	if p.accept("IS") {
		return p.is(left, negated != p.accept("NOT"))
	}
	if p.token.is("ISNULL") || p.token.is("NOTNULL") {
		return p.isNull(left, negated != p.next().is("NOTNULL"))
	}
	not := p.accept("NOT")
	switch {
	case p.accept("IN"):
		return p.in(left, negated != not)
	case p.accept("BETWEEN"):
		return p.between(left, negated != not)
	case p.accept("LIKE"):
		return p.like(left, negated != not)
	case not:
		return nil, p.expected("IN, BETWEEN or LIKE")
	case !left.isTruth():
		return nil, p.expected("a comparison, IN, BETWEEN, LIKE or IS")
	}
	return p.compare(left, equal.negateIf(negated), truth(left.token, true))
}

func (p *parser) compareWithNext(left operand, o orders) (node, error) {
	right, err := p.operand()
	if err != nil {
		return nil, err
	}
	return p.compare(left, o, right)
}

func (p *parser) compare(left operand, o orders, right operand) (node, error) {
	switch {
	case left.isNull() || right.isNull():
		return constant(false), nil
	case left.row != nil || right.row != nil:
		return p.compareRows(left, o, right)
	case left.column == nil && right.column == nil:
		order, err := left.literal.compare(right.literal)
		if err != nil {
			return nil, errorAt(p.text, right.token, err)
		}
		return constant(o.has(order)), nil
	case left.column == nil:
		return p.compare(right, o.mirror(), left)
	case right.column == nil:
		s, err := p.place(right, left.column)
		return &set{column: left.column, cuts: cutsOf(o, s)}, err
	case familyOf(left.column.Type) != familyOf(right.column.Type):
		return nil, p.errorAt(right.token, "column %q (%s) cannot be compared with column %q (%s)",
			left.column.Name, left.column.Type, right.column.Name, right.column.Type)
	}
	return &pair{left.column.ID, right.column.ID, o}, nil
}

// place finds a literal among the values of a column.
func (p *parser) place(o operand, c *schema.Column) (s span, err error) {
	if a := o.argument; a != nil {
		a.literal, err = literalOf(a.value, c.Type, 0)
		o.literal = a.literal
	}
	if err == nil {
		s, err = o.literal.span(c.Type)
	}
	if err != nil {
		return span{}, p.errorAt(o.token, "column %q has the type %s: %w", c.Name, c.Type, err)
	}
	return s, nil
}

// list reads the items of an IN list.
func (p *parser) list(each func(operand) error) error {
	if p.token.is("?") {
		return p.listItem(true, each)
	}
	if !p.accept("(") {
		return p.expected("a list in parentheses")
	}
	for first := true; !p.accept(")"); first = false {
		if !first && !p.accept(",") {
			return p.expected("a comma or )")
		}
		if err := p.listItem(false, each); err != nil {
			return err
		}
	}
	return nil
}

// listItem reads one item, or a slice that is the whole list.
func (p *parser) listItem(bare bool, each func(operand) error) error {
	if !p.token.is("?") {
		item, err := p.operand()
		if err != nil {
			return err
		}
		return each(item)
	}
	whole := bare || p.previous.is("(") && lex(p.text, p.token.to).is(")")
	items, err := p.bind(whole, bare)
	for i := 0; err == nil && i < len(items); i++ {
		err = each(items[i])
	}
	return err
}

func (p *parser) in(left operand, negated bool) (node, error) {
	var (
		terms    []node
		literals []span
	)
	err := p.list(func(item operand) error {
		if left.column != nil && item.column == nil && item.row == nil && !item.isNull() {
			s, err := p.place(item, left.column)
			literals = append(literals, s)
			return err
		}
		term, err := p.compare(left, equal.negateIf(negated), item)
		terms = append(terms, term)
		return err
	})
	if err != nil {
		return nil, err
	}
	if len(literals) > 0 {
		s := &set{column: left.column, cuts: unionOf(literals)}
		if negated {
			s.cuts = s.cuts.complement()
		}
		terms = append(terms, s)
	}
	return join(negated, terms...), nil
}

func (p *parser) between(left operand, negated bool) (node, error) {
	low, err := p.compareWithNext(left, (above | equal).negateIf(negated))
	if err != nil {
		return nil, err
	}
	if !p.accept("AND") {
		return nil, p.expected("AND")
	}
	high, err := p.compareWithNext(left, (below | equal).negateIf(negated))
	if err != nil {
		return nil, err
	}
	return join(!negated, low, high), nil
}

func (p *parser) like(left operand, negated bool) (node, error) {
	if c := left.column; c == nil || c.Type.Kind != schema.String && c.Type.Kind != schema.JSON {
		return nil, p.errorAt(left.token, "LIKE needs a string or json column on its left")
	}
	text, err := p.stringOperand()
	escape := operand{literal: literal{kind: stringLiteral}}
	if err == nil && p.accept("ESCAPE") {
		escape, err = p.stringOperand()
	}
	if err != nil || text.isNull() || escape.isNull() {
		return constant(false), err
	}
	pattern, err := parsePattern(text.literal.text, escape.literal.text)
	if err != nil {
		return nil, errorAt(p.text, text.token, err)
	}
	return newLike(left.column, pattern, negated), nil
}

func (p *parser) stringOperand() (operand, error) {
	o, err := p.operand()
	if err == nil && o.literal.kind != stringLiteral && !o.isNull() {
		return operand{}, p.errorAt(o.token, "expected a string in single quotes")
	}
	return o, err
}
