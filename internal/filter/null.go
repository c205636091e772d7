package filter

func (p *parser) is(left operand, negated bool) (node, error) {
	if p.accept("NULL") || left.isTruth() && p.accept("UNKNOWN") {
		return p.isNull(left, negated)
	}
	if p.accept("DISTINCT") {
		return p.distinct(left, negated)
	}
	if !p.token.is("TRUE") && !p.token.is("FALSE") {
		return nil, p.expected("NULL, TRUE, FALSE or DISTINCT FROM")
	}
	n, err := p.compareWithNext(left, equal.negateIf(negated))
	if err != nil || !negated {
		return n, err
	}
	return join(false, n, nullTest(left, false)), nil
}

// distinct reads the rest of IS DISTINCT FROM, to which NULL is a value like any other.
func (p *parser) distinct(left operand, negated bool) (node, error) {
	if !p.accept("FROM") {
		return nil, p.expected("FROM")
	}
	right, err := p.operand()
	if err != nil {
		return nil, err
	}
	if left.row != nil || right.row != nil {
		return nil, p.errorAt(left.token, oneAtATime)
	}
	n, err := p.compare(left, equal.negateIf(!negated), right)
	if err != nil {
		return nil, err
	}
	if negated {
		return join(false, n, join(true, nullTest(left, false), nullTest(right, false))), nil
	}
	return join(false, n, join(true, nullTest(left, false), nullTest(right, true)), join(true, nullTest(left, true), nullTest(right, false))), nil
}

const oneAtATime = "IS takes one column or value; test each of a row's on its own"

func (p *parser) isNull(o operand, negated bool) (node, error) {
	if o.row != nil {
		return nil, p.errorAt(o.token, oneAtATime)
	}
	return nullTest(o, negated), nil
}

func nullTest(o operand, negated bool) node {
	switch {
	case o.column == nil:
		return constant(o.isNull() != negated)
	case negated:
		return &set{column: o.column, cuts: cuts{bottom}}
	default:
		return &set{column: o.column, null: true}
	}
}
