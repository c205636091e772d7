package syntax

import (
	"errors"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/lex"
	"github.com/tarnlake/tarn/internal/limit"
)

var errUnclosed = errors.New("is never closed")

// dialect cuts text where DuckDB does, as far as strings, comments and names go.
var dialect = lex.Dialect{
	IsSpace: isSpace, StartsWord: isLetter, InWord: func(r rune) bool { return isLetterOrDigit(r) || r == '$' },
	NameQuotes: `"`, CommentEnds: "\r\n", NestedComments: true, ASCIICase: true, Special: special,
}

// tokenize returns a script's tokens, the last of which is its end.
func tokenize(script string) (tokens Span, _ error) {
	for at, r := range script {
		if _, size := utf8.DecodeRuneInString(script[at:]); r == 0 || r == utf8.RuneError && size == 1 {
			return nil, errorAt(script, at, "the byte %#02x is not text; SQL is UTF-8, and other bytes go in a parameter", script[at])
		}
	}
	depth := 0
	for t := range dialect.Tokens(script) {
		depth += nesting(t)
		switch {
		case t.Kind == lex.Bad && strings.HasPrefix(t.Source, "/*"):
			return nil, errorAt(script, t.At, "this comment %w", errUnclosed)
		case t.Kind == lex.Bad:
			return nil, errorAt(script, t.At, "this quote %w", errUnclosed)
		case depth > limit.SQLDepth: // DuckDB has such a limit too, but finds it only after parsing all, at kilobytes for each token
			return nil, errorAt(script, t.At, "brackets nest more than %d deep", limit.SQLDepth)
		}
		tokens = append(tokens, t)
	}
	return tokens, nil
}

// special reads numbers, parameters, and the strings E'…', X'…', B'…' and $tag$…$tag$.
func special(s string) (lex.Kind, int) {
	first, rest := rune(s[0]), s[1:]
	switch {
	case strings.HasPrefix(rest, "'") && strings.ContainsRune("eExXbB", first):
		kind, size := lex.Quoted(lex.Encoded, rest, first == 'e' || first == 'E')
		return kind, 1 + size
	case first == '?', first == '$' && lex.Prefix(rest, lex.IsDigit) > 0:
		return lex.Parameter, 1 + lex.Prefix(rest, lex.IsDigit)
	case lex.IsDigit(first):
		return lex.Number, lex.Prefix(s, func(r rune) bool { return lex.IsDigit(r) || r == '.' })
	case first != '$':
		return lex.End, 0
	}
	size := 1 + lex.Prefix(rest, isLetterOrDigit)
	switch {
	case strings.HasPrefix(s[size:], "$"):
		tag := s[:size+1]
		if length := strings.Index(s[len(tag):], tag); length >= 0 {
			return lex.Encoded, length + 2*len(tag)
		}
		return lex.Bad, len(s)
	case size > 1:
		return lex.Parameter, size
	}
	return lex.Symbol, 1
}

func isLetterOrDigit(r rune) bool { return isLetter(r) || lex.IsDigit(r) }

func isSpace(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' }

func isLetter(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || r == '_' || r >= utf8.RuneSelf && !isSpace(r)
}

func errorAt(script string, at int, format string, args ...any) error {
	before := script[:at]
	line := strings.Count(before, "\n") + 1
	column := utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:]) + 1
	return fault.Invalidf("line "+strconv.Itoa(line)+", column "+strconv.Itoa(column)+": "+format, args...)
}

// nesting is 1 for a bracket that opens, -1 for one that closes, and else 0.
func nesting(t lex.Token) int {
	switch {
	case t.Kind != lex.Symbol:
	case t.Is("(", "[", "{"):
		return 1
	case t.Is(")", "]", "}"):
		return -1
	}
	return 0
}

// CountTokens counts a script's tokens without keeping them.
func CountTokens(script string) (n int) {
	for range dialect.Tokens(script) {
		n++
	}
	return n
}
