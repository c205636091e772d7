package syntax

import (
	"errors"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/limit"
)

var errUnclosed = errors.New("is never closed")

// lexer cuts text where DuckDB does, as far as strings, comments and names go.
type lexer struct {
	script string
	at     int
}

// lex returns a script's tokens, the last of which is its end.
func lex(script string) (Span, error) {
	for at, r := range script {
		if _, size := utf8.DecodeRuneInString(script[at:]); r == 0 || r == utf8.RuneError && size == 1 {
			return nil, errorAt(script, at, "the byte %#02x is not text; SQL is UTF-8, and other bytes go in a parameter", script[at])
		}
	}
	l := lexer{script: script}
	var tokens Span
	for depth := 0; ; {
		from := l.at
		if !l.skipSpace() {
			return nil, errorAt(script, l.at, "this comment %w", errUnclosed)
		}
		t := token{before: script[from:l.at], at: l.at}
		if l.at == len(script) {
			return append(tokens, t), nil
		}
		var closed bool
		if t.kind, closed = l.scan(); !closed {
			return nil, errorAt(script, t.at, "this quote %w", errUnclosed)
		}
		t.source = script[t.at:l.at]
		// DuckDB has such a limit too, but finds it only after parsing all, at kilobytes for each token.
		if depth += t.nesting(); depth > limit.SQLDepth {
			return nil, errorAt(script, t.at, "brackets nest more than %d deep", limit.SQLDepth)
		}
		tokens = append(tokens, t)
	}
}

func (l *lexer) rest() string { return l.script[l.at:] }

func (l *lexer) skipWhile(f func(rune) bool) {
	l.at = len(l.script) - len(strings.TrimLeftFunc(l.rest(), f))
}

// skipSpace reports false, and stays at its start, for a comment that does not end.
func (l *lexer) skipSpace() bool {
	for {
		l.skipWhile(isSpace)
		switch {
		case strings.HasPrefix(l.rest(), "--"):
			l.skipWhile(func(r rune) bool { return r != '\n' && r != '\r' })
		case !strings.HasPrefix(l.rest(), "/*"):
			return true
		case !l.skipComment():
			return false
		}
	}
}

func (l *lexer) skipComment() bool {
	for at, depth := l.at, 0; at+1 < len(l.script); at++ {
		switch l.script[at : at+2] {
		case "/*":
			at, depth = at+1, depth+1
		case "*/":
			if at, depth = at+1, depth-1; depth == 0 {
				l.at = at + 1
				return true
			}
		}
	}
	return false
}

func (l *lexer) scan() (_ kind, closed bool) {
	rest := l.rest()
	r, size := utf8.DecodeRuneInString(rest)
	l.at += size
	switch {
	case r == '\'':
		return text, l.skipQuoted('\'', false)
	case r == '"':
		return quoted, l.skipQuoted('"', false)
	case strings.ContainsRune("eExXbB", r) && strings.HasPrefix(l.rest(), "'"):
		l.at++
		return opaque, l.skipQuoted('\'', r == 'e' || r == 'E')
	case r == '?':
		l.skipWhile(isDigit)
		return parameter, true
	case r == '$':
		return l.scanDollar()
	case isDigit(r):
		l.skipWhile(func(r rune) bool { return isDigit(r) || r == '.' })
		return number, true
	case isLetter(r):
		l.skipWhile(func(r rune) bool { return isLetter(r) || isDigit(r) || r == '$' })
		return word, true
	}
	return symbol, true
}

func (l *lexer) skipQuoted(quote byte, escapes bool) bool {
	for ; l.at < len(l.script); l.at++ {
		switch c := l.script[l.at]; {
		case c == '\\' && escapes, c == quote && l.at+1 < len(l.script) && l.script[l.at+1] == quote:
			l.at++
		case c == quote:
			l.at++
			return true
		}
	}
	return false
}

// scanDollar follows a $, which starts $1, $name or a string such as $tag$...$tag$.
func (l *lexer) scanDollar() (_ kind, closed bool) {
	from := l.at
	if l.skipWhile(isDigit); l.at > from {
		return parameter, true
	}
	l.skipWhile(func(r rune) bool { return isLetter(r) || isDigit(r) })
	switch {
	case strings.HasPrefix(l.rest(), "$"):
		l.at++
		tag := l.script[from-1 : l.at]
		length := strings.Index(l.rest(), tag)
		l.at += length + len(tag)
		return opaque, length >= 0
	case l.at > from:
		return parameter, true
	}
	return symbol, true
}

func isSpace(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' }

func isDigit(r rune) bool { return '0' <= r && r <= '9' }

func isLetter(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || r == '_' || r >= utf8.RuneSelf && !isSpace(r)
}

func errorAt(script string, at int, format string, args ...any) error {
	before := script[:at]
	line := strings.Count(before, "\n") + 1
	column := utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:]) + 1
	return fault.Invalidf("line "+strconv.Itoa(line)+", column "+strconv.Itoa(column)+": "+format, args...)
}
