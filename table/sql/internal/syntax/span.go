package syntax

import (
	"slices"
	"strings"

	"github.com/tarnlake/tarn/internal/lex"
)

// Span is a query, an expression or a clause.
type Span []lex.Token

// String returns the span as it was written, but with each ? given the name that Positional returns.
func (s Span) String() string {
	var b strings.Builder
	for i, t := range s {
		if i > 0 {
			b.WriteString(t.Before)
		}
		b.WriteString(t.Source)
	}
	return b.String()
}

// Has reports whether the span holds any of the keywords and symbols.
func (s Span) Has(choices ...string) bool {
	return slices.ContainsFunc(s, func(t lex.Token) bool { return t.Is(choices...) })
}

// HasParameters reports whether the span takes any.
func (s Span) HasParameters() bool {
	return slices.ContainsFunc(s, func(t lex.Token) bool { return t.Kind == lex.Parameter })
}

// AsString returns a span that is NULL, a plain string or, if wanted, a plain number, as NULL or as a string
// in single quotes. For any other it returns "".
func (s Span) AsString(numbers bool) string {
	switch last := s.Token(len(s) - 1); {
	case len(s) == 1 && last.Is("null"):
		return "NULL"
	case len(s) == 1 && last.Kind == lex.String:
		return last.Source
	case numbers && last.Kind == lex.Number && len(s) == 1:
		return "'" + last.Source + "'"
	case numbers && last.Kind == lex.Number && len(s) == 2 && s[0].Is("-"):
		return "'-" + last.Source + "'"
	}
	return ""
}

// Names returns every word and quoted name that could stand for a table or a column: all but those of functions,
// of a literal's type, and those that qualify another name.
func (s Span) Names() []string {
	var names []string
	for i, t := range s {
		if next := s.Token(i + 1); t.IsName() && !next.Is("(", ".") && next.Kind != lex.String {
			names = append(names, t.Value())
		}
	}
	return names
}

// OperandStart returns where the operand starts that ends before a place: a name with its qualifiers, a number, a call, or
// something in brackets. If there is none, it returns the place.
func (s Span) OperandStart(end int) int {
	at := end
	for depth := 0; at > 0 && (depth < 0 || at == end && nesting(s[at-1]) < 0); at-- {
		depth += nesting(s[at-1])
	}
	for t := s.Token(at - 1); (t.IsName() || t.Kind == lex.Number) && !isReserved(t); t = s.Token(at - 1) {
		if at--; !s.Token(at - 1).Is(".") {
			break
		}
		at--
	}
	return at
}

// OperandEnd is OperandStart for the end of the operand that starts at a place.
func (s Span) OperandEnd(start int) int {
	at := start
	for t := s.Token(at); (t.IsName() || t.Kind == lex.Number) && !isReserved(t); t = s.Token(at) {
		if at++; !s.Token(at).Is(".") {
			break
		}
		at++
	}
	for opened, depth := at, 0; at < len(s) && (depth > 0 || at == opened && nesting(s[at]) > 0); at++ {
		depth += nesting(s[at])
	}
	return at
}

// Token returns the token at a place, or outside the span an End.
func (s Span) Token(i int) lex.Token {
	if i < 0 || i >= len(s) {
		return lex.Token{}
	}
	return s[i]
}

// Fold returns a name as SQL compares it. As in DuckDB, only ASCII letters have a case.
func Fold(name string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, name)
}
