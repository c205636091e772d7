package filter

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
)

// operand is a column, a row of two or more operands, or else a literal.
type operand struct {
	token    token
	column   *schema.Column
	row      []operand
	literal  literal
	argument *argument // if the literal is a parameter
}

func truth(t token, value bool) operand {
	return operand{token: t, literal: literal{boolLiteral, strconv.FormatBool(value)}}
}

func (o operand) isNull() bool {
	return o.column == nil && o.row == nil && o.literal.kind == nullLiteral
}

// isTruth reports whether the operand is a condition by itself.
func (o operand) isTruth() bool {
	if o.column != nil {
		return o.column.Type.Kind == schema.Bool
	}
	return o.isNull() || o.literal.kind == boolLiteral
}

func (p *parser) operand() (operand, error) {
	o, err := p.uncast()
	if err == nil && p.token.is("::") {
		return p.castSuffix(o)
	}
	return o, err
}

func (p *parser) uncast() (operand, error) {
	t := p.token
	var l literal
	switch {
	case t.is("("):
		return p.parenthesised()
	case t.is("?"):
		operands, err := p.bind(false, false)
		if err != nil {
			return operand{}, err
		}
		return operands[0], nil
	case t.kind == numberToken:
		l = literal{numberLiteral, t.value}
	case t.kind == stringToken:
		l = literal{stringLiteral, t.value}
	case t.kind == bytesToken:
		l = literal{bytesLiteral, t.value}
	case t.is("NULL"):
	case t.is("TRUE") || t.is("FALSE"):
		l = truth(t, t.is("TRUE")).literal
	case t.is("-") || t.is("+"):
		return p.signed()
	case t.kind == nameToken || t.kind == wordToken && !slices.ContainsFunc([]string{"AND", "OR", "NOT"}, t.is):
		return p.word()
	default:
		return operand{}, p.expected("a column or a value")
	}
	t.to = p.next().to
	return operand{token: t, literal: l}, nil
}

// signed reads a number after one sign or more.
func (p *parser) signed() (o operand, err error) {
	t, negative := p.token, false
	for p.token.is("-") || p.token.is("+") {
		negative = negative != p.next().is("-")
	}
	switch {
	case p.token.kind == numberToken || isNumberWord(p.token):
		o.literal = literal{numberLiteral, p.next().value}
	case p.token.is("("):
		if o, err = p.parenthesised(); err != nil {
			return operand{}, err
		}
	default:
		return operand{}, p.expected("a number")
	}
	if t.to = p.previous.to; o.literal.kind != numberLiteral || o.argument != nil {
		return operand{}, p.errorAt(t, "a filter has no arithmetic, so only a number takes a sign")
	}
	digits, wasNegative := strings.CutPrefix(o.literal.text, "-")
	if negative != wasNegative {
		digits = "-" + digits
	}
	return operand{token: t, literal: literal{numberLiteral, digits}}, nil
}

func isNumberWord(t token) bool { return t.is("NaN") || t.is("Inf") || t.is("Infinity") }

// word reads a column, a typed literal or a number that has a name. A column may be called date or nan.
func (p *parser) word() (operand, error) {
	t := p.next()
	if timeKind(t) != nullLiteral && (p.token.kind == stringToken || p.token.is("WITH") || p.token.is("WITHOUT")) {
		return p.prefixed(t)
	}
	if t.is("CAST") && p.token.is("(") {
		return p.castCall(t)
	}
	if c := p.findColumn(t); c != nil {
		p.named[c.ID] = true
		return operand{token: t, column: c}, nil
	}
	if isNumberWord(t) {
		return operand{token: t, literal: literal{numberLiteral, t.value}}, nil
	}
	if p.token.is("(") {
		return operand{}, p.errorAt(t, "a filter has no functions; use SQL for those")
	}
	hint := fault.Suggest(t.value, p.schema.Names(p.schema.Visible()))
	if before := strings.TrimSpace(p.text[:t.from]); hint == "" && before != "" && strings.Contains("=<>,", before[len(before)-1:]) {
		hint = "; a string goes in single quotes"
	}
	return operand{}, p.errorAt(t, "unknown column %.255q%s", t.value, hint)
}

// findColumn lets a bare name differ in case, as SQL does, if only one column then fits.
func (p *parser) findColumn(t token) (found *schema.Column) {
	similar := 0
	for i := range p.schema.Columns {
		switch c := &p.schema.Columns[i]; {
		case c.Hidden:
		case c.Name == t.value:
			return c
		case t.is(c.Name):
			found = c
			similar++
		}
	}
	if similar > 1 {
		return nil
	}
	return found
}
