package filter

import (
	"slices"

	"github.com/tarnlake/tarn/internal/limit"
)

// conditionWords show that parentheses hold a condition.
var conditionWords = []string{"AND", "OR", "NOT", "IS", "ISNULL", "NOTNULL", "IN", "BETWEEN", "LIKE"}

// opensOperand reports whether the ( in hand holds an operand or a row of them, and not a condition. A bool column
// is both, and means the same either way.
func (p *parser) opensOperand() bool {
	for t, depth := p.token, 0; t.kind != endToken && t.kind != badToken && depth <= limit.FilterDepth; t = lex(p.text, t.to) {
		switch {
		case t.is("("):
			depth++
		case t.is(")"):
			if depth--; depth == 0 {
				return true
			}
		case t.comparison() != 0 || slices.ContainsFunc(conditionWords, t.is):
			return false
		}
	}
	return false
}

// parenthesised reads (a), which is a, or the row (a, b).
func (p *parser) parenthesised() (operand, error) {
	if err := p.descend(); err != nil {
		return operand{}, err
	}
	defer p.ascend()
	o := operand{token: p.next()}
	for more := true; more; more = p.accept(",") {
		item, err := p.operand()
		if err != nil {
			return operand{}, err
		}
		o.row = append(o.row, item)
	}
	if !p.accept(")") {
		return operand{}, p.expected("a comma or )")
	}
	if o.token.to = p.previous.to; len(o.row) == 1 {
		return o.row[0], nil
	}
	return o, nil
}

// compareRows compares item by item, and the first pair that differs decides an order.
func (p *parser) compareRows(left operand, o orders, right operand) (node, error) {
	if len(left.row) != len(right.row) {
		return nil, p.errorAt(right.token, "the sides have %d and %d values; give each the same number", max(1, len(left.row)), max(1, len(right.row)))
	}
	if o == equal || o == below|above {
		terms := make([]node, len(left.row))
		for i := range terms {
			var err error
			if terms[i], err = p.compare(left.row[i], o, right.row[i]); err != nil {
				return nil, err
			}
		}
		return join(o == equal, terms...), nil
	}
	last := len(left.row) - 1
	if last >= limit.FilterDepth {
		return nil, p.errorAt(left.token, "rows of more than %d values can only be compared with = and <>", limit.FilterDepth)
	}
	n, err := p.compare(left.row[last], o, right.row[last])
	if err != nil {
		return nil, err
	}
	for i := last - 1; i >= 0; i-- {
		decides, err := p.compare(left.row[i], o&^equal, right.row[i])
		if err != nil {
			return nil, err
		}
		ties, _ := p.compare(left.row[i], equal, right.row[i]) // the same operands have just compared
		n = join(false, decides, join(true, ties, n))
	}
	return n, nil
}
