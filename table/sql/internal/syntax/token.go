package syntax

import (
	"slices"
	"strings"
)

type kind uint8

const (
	end    kind = iota
	word        // a keyword or a bare name
	quoted      // a name in double quotes
	text        // a string in single quotes
	opaque      // any other string, which only DuckDB decodes
	number
	parameter
	symbol // one character
)

type token struct {
	kind   kind
	source string // as DuckDB is to read it
	before string // the spaces and comments that lead up to it
	at     int    // its place in the script
}

// is reports whether t is one of the keywords, given in lower case, or one of the symbols.
func (t token) is(choices ...string) bool {
	for _, s := range choices {
		if (t.kind == word || t.kind == symbol) && len(s) == len(t.source) && Fold(t.source) == s {
			return true
		}
	}
	return false
}

func (t token) isName() bool { return t.kind == word || t.kind == quoted }

// value returns a name or a string without its quotes.
func (t token) value() string {
	if t.kind != quoted && t.kind != text {
		return t.source
	}
	quote := t.source[:1]
	return strings.ReplaceAll(t.source[1:len(t.source)-1], quote+quote, quote)
}

// nesting is 1 for a bracket that opens, -1 for one that closes, and else 0.
func (t token) nesting() int {
	switch {
	case t.is("(", "[", "{"):
		return 1
	case t.is(")", "]", "}"):
		return -1
	}
	return 0
}

// Span is a query, an expression or a clause.
type Span []token

// String returns the span as it was written, but with each ? given the name that Positional returns.
func (s Span) String() string {
	var b strings.Builder
	for i, t := range s {
		if i > 0 {
			b.WriteString(t.before)
		}
		b.WriteString(t.source)
	}
	return b.String()
}

// Has reports whether the span holds any of the keywords, given in lower case, or of the symbols.
func (s Span) Has(choices ...string) bool {
	return slices.ContainsFunc(s, func(t token) bool { return t.is(choices...) })
}

// HasParameters reports whether the span takes any.
func (s Span) HasParameters() bool {
	return slices.ContainsFunc(s, func(t token) bool { return t.kind == parameter })
}

// AsString returns a span that is NULL, DEFAULT, a plain string or, if wanted, a plain number, as NULL or as a string in
// single quotes. For any other it returns "".
func (s Span) AsString(numbers bool) string {
	switch last := s.token(len(s) - 1); {
	case len(s) == 0, len(s) == 1 && last.is("null"):
		return "NULL"
	case len(s) == 1 && last.kind == text:
		return last.source
	case numbers && last.kind == number && len(s) == 1:
		return "'" + last.source + "'"
	case numbers && last.kind == number && len(s) == 2 && s[0].is("-"):
		return "'-" + last.source + "'"
	}
	return ""
}

// Names returns every word and quoted name that could stand for a table or a column: all but those of functions,
// of a literal's type, and those that qualify another name.
func (s Span) Names() []string {
	var names []string
	for i, t := range s {
		if next := s.token(i + 1); t.isName() && !next.is("(", ".") && next.kind != text {
			names = append(names, t.value())
		}
	}
	return names
}

func (s Span) token(i int) token {
	if i < 0 || i >= len(s) {
		return token{}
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

// Quote returns a name in double quotes.
func Quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// Literal returns a string in single quotes.
func Literal(value string) string { return "'" + strings.ReplaceAll(value, "'", "''") + "'" }
