package filter

import (
	"strconv"
	"strings"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/lex"
	"github.com/tarnlake/tarn/internal/schema"
)

// operand is a column, a row of two or more operands, or else a literal.
type operand struct {
	token    lex.Token
	column   *schema.Column
	row      []operand
	literal  literal
	argument *argument // if the literal is a parameter
}

func (o operand) isNull() bool {
	return o.column == nil && o.row == nil && o.literal.kind == nullLiteral
}

// isCondition reports whether the operand is a condition by itself.
func (o operand) isCondition() bool {
	if o.column != nil {
		return o.column.Type.Kind == schema.Bool
	}
	return o.isNull() || o.literal.kind == boolLiteral
}

// operand reads an operand, and the ::DATE or the like that may follow it.
func (p *parser) operand() operand {
	o := p.primary()
	if !p.At("::") {
		return o
	}
	colons := p.Next()
	kind := p.timeType(p.Next())
	if kind == nullLiteral || o.literal.kind != stringLiteral || o.argument != nil {
		p.failAt(colons, castsOnly)
	}
	return p.timeOperand(o.token, literal{kind, o.literal.text})
}

// primary reads an operand without a cast.
func (p *parser) primary() operand {
	var l literal
	switch t := p.Peek(0); {
	case t.Kind == lex.Number:
		l = literal{numberLiteral, t.Source}
	case t.Kind == lex.String:
		l = literal{stringLiteral, t.Value()}
	case t.Kind == lex.Encoded:
		decoded, _ := decodeBytes(t.Source) // the lexer has checked it
		l = literal{bytesLiteral, string(decoded)}
	case t.Is("("):
		return p.parenthesised()
	case t.Is("?"):
		if bound := p.bind(false, false); len(bound) == 1 {
			return bound[0]
		}
	case t.Is("NULL"):
	case t.Is("TRUE", "FALSE"):
		l = literal{boolLiteral, strconv.FormatBool(t.Is("TRUE"))}
	case t.Is("-", "+"):
		return p.signed()
	case t.IsName() && !t.Is("AND", "OR", "NOT"):
		return p.word()
	default:
		p.Expected("a column or a value")
	}
	return operand{token: p.Next(), literal: l}
}

// parenthesised reads (a), which is a, or the row (a, b).
func (p *parser) parenthesised() operand {
	p.descend()
	defer p.ascend()
	first := p.Next()
	var row []operand
	for more := p.Err == nil; more; more = p.Accept(",") {
		row = append(row, p.operand())
	}
	if !p.Accept(")") {
		p.Expected("a comma or )")
	}
	if len(row) == 1 {
		return row[0]
	}
	return operand{token: p.since(first), row: row}
}

// signed reads a number after one sign or more.
func (p *parser) signed() (o operand) {
	first, negative := p.Peek(0), false
	for p.At("-", "+") {
		negative = negative != p.Next().Is("-")
	}
	switch t := p.Peek(0); {
	case t.Kind == lex.Number || isNumberWord(t):
		o.literal = literal{numberLiteral, p.Next().Source}
	case t.Is("("):
		o = p.parenthesised()
	default:
		p.Expected("a number")
	}
	if o.literal.kind != numberLiteral || o.argument != nil {
		p.failAt(p.since(first), "a filter has no arithmetic, so only a number takes a sign")
	}
	digits, wasNegative := strings.CutPrefix(o.literal.text, "-")
	if negative != wasNegative {
		digits = "-" + digits
	}
	return operand{token: p.since(first), literal: literal{numberLiteral, digits}}
}

func isNumberWord(t lex.Token) bool { return t.Is("NaN", "Inf", "Infinity") }

// word reads a column, a typed literal or a number that has a name. A column may be called date or nan.
func (p *parser) word() operand {
	t := p.Next()
	if timeKind(t) != nullLiteral && (p.Peek(0).Kind == lex.String || p.At("WITH", "WITHOUT")) {
		return p.prefixed(t)
	}
	if t.Is("CAST") && p.Accept("(") {
		return p.castCall(t)
	}
	switch c, found, err := schema.FindPath(p.schema, t, &p.Cursor); {
	case err != nil:
		p.failAt(p.since(t), "%w", err)
		return operand{}
	case found && c.Type.IsNested() && !p.atNullTest():
		p.failAt(p.since(t), "%q is a %s, which a filter can only test with IS NULL; name a struct's field, or use SQL", c.Name, c.Type)
		return operand{}
	case found:
		p.named[c.ID] = true
		return operand{token: t, column: c}
	case isNumberWord(t):
		return operand{token: t, literal: literal{numberLiteral, t.Source}}
	case p.At("("):
		p.failAt(t, "a filter has no functions; use SQL for those")
	}
	hint := fault.Suggest(t.Value(), p.schema.Names(p.schema.Visible()))
	if before := strings.TrimSpace(p.text[:t.At]); hint == "" && before != "" && strings.Contains("=<>,", before[len(before)-1:]) {
		hint = "; a string goes in single quotes"
	}
	p.failAt(t, "unknown column %.255q%s", t.Value(), hint)
	return operand{}
}

// atNullTest reports whether IS NULL or the like comes next, after any closing parentheses.
func (p *parser) atNullTest() bool {
	for t := range dialect.Tokens(p.text[p.Peek(0).At:]) {
		if !t.Is(")", "IS", "NOT") {
			return t.Is("NULL", "ISNULL", "NOTNULL")
		}
	}
	return false
}

// timeKind returns the kind of literal that a type's first word stands for, or nullLiteral if it is no date, time or UUID.
func timeKind(t lex.Token) literalKind {
	switch {
	case t.Is("DATE"):
		return dateLiteral
	case t.Is("TIMESTAMP"):
		return timestampLiteral
	case t.Is("TIMESTAMPTZ"):
		return instantLiteral
	case t.Is("TIME"):
		return timeOfDayLiteral
	case t.Is("UUID"):
		return uuidLiteral
	}
	return nullLiteral
}

// timeType is timeKind, but also reads the WITH or WITHOUT TIME ZONE that may follow the first word.
func (p *parser) timeType(first lex.Token) literalKind {
	kind := timeKind(first)
	if kind != timestampLiteral || !p.At("WITH", "WITHOUT") {
		return kind
	}
	if p.Next().Is("WITH") {
		kind = instantLiteral
	}
	if !p.Accept("TIME") || !p.Accept("ZONE") {
		return nullLiteral
	}
	return kind
}

// prefixed reads DATE '2024-03-01' and the like, after their first word.
func (p *parser) prefixed(first lex.Token) operand {
	kind := p.timeType(first)
	if kind == nullLiteral || p.Peek(0).Kind != lex.String {
		p.Expected("TIME ZONE and then a time in single quotes")
	}
	return p.timeOperand(first, literal{kind, p.Next().Value()})
}

// castCall reads CAST('2024-03-01' AS DATE), after its opening parenthesis.
func (p *parser) castCall(first lex.Token) operand {
	value, as := p.Next(), p.Next()
	kind := p.timeType(p.Next())
	if value.Kind != lex.String || !as.Is("AS") || kind == nullLiteral || !p.Accept(")") {
		p.failAt(first, castsOnly)
	}
	return p.timeOperand(first, literal{kind, value.Value()})
}

const castsOnly = "a filter casts only a string in quotes, to DATE, TIMESTAMP, TIMESTAMPTZ, TIME or UUID; leave the cast out, or use SQL"

// timeOperand checks a date, time or UUID that has just been read, from its first token on.
func (p *parser) timeOperand(first lex.Token, l literal) operand {
	if _, err := l.span(l.namedType()); err != nil {
		p.failAt(p.since(first), "%w", err)
	}
	return operand{token: p.since(first), literal: l}
}
