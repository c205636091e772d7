package filter

import (
	"encoding/hex"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	endToken    tokenKind = iota
	wordToken             // a keyword or a bare name
	nameToken             // "a name"
	stringToken           // 'a string'
	bytesToken            // X'00ff'
	numberToken
	symbolToken
	badToken // its value says what is wrong
)

type token struct {
	kind     tokenKind
	value    string // without quotes
	from, to int    // its place in the filter
}

// is reports whether t is the given keyword or symbol.
func (t token) is(text string) bool {
	return (t.kind == wordToken || t.kind == symbolToken) && strings.EqualFold(t.value, text)
}

// comparison returns the operator that t is, or 0.
func (t token) comparison() orders {
	if t.kind != symbolToken {
		return 0
	}
	return comparison(t.value)
}

// lex returns the first token at or after a position.
func lex(text string, at int) token {
	rest, closed := skipBlanks(text[at:])
	kind, value, size := badToken, "this comment is not closed with */", len(rest)
	if closed {
		kind, value, size = firstToken(rest)
	}
	at = len(text) - len(rest)
	return token{kind, value, at, at + size}
}

// skipBlanks skips white space and comments. It stops, reporting false, at a comment that never ends.
func skipBlanks(text string) (string, bool) {
	for {
		switch text = strings.TrimLeftFunc(text, unicode.IsSpace); {
		case strings.HasPrefix(text, "--"):
			_, text, _ = strings.Cut(text, "\n")
		case strings.HasPrefix(text, "/*"):
			_, rest, closed := strings.Cut(text[2:], "*/")
			if !closed {
				return text, false
			}
			text = rest
		default:
			return text, true
		}
	}
}

func firstToken(text string) (kind tokenKind, value string, size int) {
	r, size := utf8.DecodeRuneInString(text)
	switch {
	case text == "":
		return endToken, "", 0
	case r == '\'':
		return quoted(stringToken, text)
	case r == '"' || r == '`':
		return quoted(nameToken, text)
	case (r == 'x' || r == 'X') && strings.HasPrefix(text[1:], "'"):
		kind, value, size = quoted(bytesToken, text[1:])
		decoded, err := hex.DecodeString(value)
		if kind == badToken || err != nil {
			return badToken, "write bytes as pairs of hex digits, as in X'00ff'", size + 1
		}
		return kind, string(decoded), size + 1
	case isDigit(text, 0) || r == '.' && isDigit(text, 1):
		size = numberSize(text)
		if junk := wordSize(text[size:]); junk > 0 {
			return badToken, "this is not a number; put a string in single quotes, and a column's name in double quotes", size + junk
		}
		return numberToken, text[:size], size
	case r == '_' || unicode.IsLetter(r):
		size = wordSize(text)
		return wordToken, text[:size], size
	case len(text) > 1 && (comparison(text[:2]) != 0 || text[:2] == "::"):
		size = 2
	}
	return symbolToken, text[:size], size
}

// quoted reads up to the closing quote. A doubled quote stands for one.
func quoted(kind tokenKind, text string) (_ tokenKind, value string, size int) {
	quote := text[:1]
	for size = 1; ; size++ {
		n := strings.Index(text[size:], quote)
		if n < 0 {
			return badToken, "this " + quote + " is never closed", len(text)
		}
		if size += n + 1; !strings.HasPrefix(text[size:], quote) {
			return kind, strings.ReplaceAll(text[1:size-1], quote+quote, quote), size
		}
	}
}

func isDigit(text string, at int) bool { return at < len(text) && '0' <= text[at] && text[at] <= '9' }

func skipDigits(text string, at int) int {
	for isDigit(text, at) {
		at++
	}
	return at
}

func numberSize(text string) int {
	size := skipDigits(text, 0)
	if strings.HasPrefix(text[size:], ".") {
		size = skipDigits(text, size+1)
	}
	if size+1 < len(text) && text[size]|0x20 == 'e' {
		digits := size + 1
		if text[digits] == '+' || text[digits] == '-' {
			digits++
		}
		if isDigit(text, digits) {
			size = skipDigits(text, digits)
		}
	}
	return size
}

func wordSize(text string) int {
	return len(text) - len(strings.TrimLeftFunc(text, func(r rune) bool {
		return r == '_' || r == '$' || unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r)
	}))
}

// comparison returns the operator that a symbol stands for, or 0.
func comparison(symbol string) orders {
	switch symbol {
	case "=", "==":
		return equal
	case "<>", "!=":
		return below | above
	case "<":
		return below
	case "<=":
		return below | equal
	case ">":
		return above
	case ">=":
		return above | equal
	}
	return 0
}
