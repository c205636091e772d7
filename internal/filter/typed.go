package filter

import "github.com/tarnlake/tarn/internal/schema"

func timeKind(t token) literalKind {
	switch {
	case t.is("DATE"):
		return dateLiteral
	case t.is("TIMESTAMP"):
		return timestampLiteral
	case t.is("TIMESTAMPTZ"):
		return instantLiteral
	}
	return nullLiteral
}

// timeType reads the rest of the name of a type of date or time, given its first word. It returns nullLiteral for
// any other name.
func (p *parser) timeType(first token) literalKind {
	kind := timeKind(first)
	if with := p.token.is("WITH"); kind == timestampLiteral && (with || p.token.is("WITHOUT")) {
		if p.next(); !p.accept("TIME") || !p.accept("ZONE") {
			return nullLiteral
		} else if with {
			return instantLiteral
		}
	}
	return kind
}

// prefixed reads DATE '2024-03-01' and the like, after their first word.
func (p *parser) prefixed(first token) (operand, error) {
	kind := p.timeType(first)
	if kind == nullLiteral || p.token.kind != stringToken {
		return operand{}, p.expected("TIME ZONE and then a time in single quotes")
	}
	return p.typed(first, literal{kind, p.next().value})
}

// castCall reads CAST('2024-03-01' AS DATE), after its first word.
func (p *parser) castCall(first token) (operand, error) {
	p.next()
	value := p.next()
	if value.kind != stringToken || !p.accept("AS") {
		return operand{}, p.errorAt(first, castsOnly)
	}
	kind := p.timeType(p.next())
	if kind == nullLiteral || !p.accept(")") {
		return operand{}, p.errorAt(first, castsOnly)
	}
	return p.typed(first, literal{kind, value.value})
}

// castSuffix reads the ::DATE that follows an operand.
func (p *parser) castSuffix(o operand) (operand, error) {
	colons := p.next()
	kind := p.timeType(p.next())
	if kind == nullLiteral || o.literal.kind != stringLiteral || o.argument != nil {
		return operand{}, p.errorAt(colons, castsOnly)
	}
	return p.typed(o.token, literal{kind, o.literal.text})
}

const castsOnly = "a filter casts only a string in quotes, to DATE, TIMESTAMP or TIMESTAMPTZ; leave the cast out, or use SQL"

// typed checks a date or time that was written from a token up to the one in hand.
func (p *parser) typed(t token, l literal) (operand, error) {
	t.to = p.previous.to
	if _, _, err := l.micros(schema.TimestampTZ); err != nil {
		return operand{}, errorAt(p.text, t, err)
	}
	return operand{token: t, literal: l}, nil
}
