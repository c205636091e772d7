package mysql

import (
	"slices"
	"strings"
)

// The bits of sql_mode that matter here.
const (
	ansiQuotes         = 1 << 2
	noBackslashEscapes = 1 << 20
	strict             = 1<<21 | 1<<22
)

type tokenKind int

const (
	bare   tokenKind = iota // a keyword, a name, a number or a punctuation mark
	quoted                  // a name
	text                    // a string
)

type token struct {
	kind tokenKind
	text string // without quotes and escapes
}

func (t token) is(word string) bool { return t.kind == bare && strings.EqualFold(t.text, word) }

// tokens is what is left of a statement. Past its end it gives empty tokens.
type tokens struct{ rest []token }

func isWordByte(c byte) bool {
	return c >= 0x80 || c == '_' || c == '$' || c >= '0' && c <= '9' || c|0x20 >= 'a' && c|0x20 <= 'z'
}

// tokenize splits a statement that the server has accepted. Before the server logs one, it turns the versioned comments that it did
// not run into plain ones.
func tokenize(s string, mode uint64) *tokens {
	var all []token
	for inVersioned := false; s != ""; {
		switch c := s[0]; {
		case c <= ' ' || c == ';':
			s = s[1:]
		case c == '#' || strings.HasPrefix(s, "--") && (len(s) == 2 || s[2] <= ' '):
			_, s, _ = strings.Cut(s, "\n")
		case strings.HasPrefix(s, "/*!"):
			s, inVersioned = strings.TrimLeft(s[3:], "0123456789"), true
		case strings.HasPrefix(s, "/*"):
			_, s, _ = strings.Cut(s[2:], "*/")
		case inVersioned && strings.HasPrefix(s, "*/"):
			s, inVersioned = s[2:], false
		case c == '`' || c == '"' || c == '\'':
			t := token{kind: text}
			if c == '`' || c == '"' && mode&ansiQuotes != 0 {
				t.kind = quoted
			}
			t.text, s = unquote(s, t.kind == text && mode&noBackslashEscapes == 0)
			all = append(all, t)
		default:
			n := 1
			for isWordByte(c) && n < len(s) && isWordByte(s[n]) {
				n++
			}
			all, s = append(all, token{bare, s[:n]}), s[n:]
		}
	}
	return &tokens{all}
}

// unquote reads what s begins with, up to the quote that closes it.
func unquote(s string, backslashes bool) (value, rest string) {
	var b strings.Builder
	for i := 1; i < len(s); i++ {
		c, more := s[i], i+1 < len(s)
		switch {
		case c == s[0] && more && s[i+1] == c:
			i++
		case c == s[0]:
			return b.String(), s[i+1:]
		case c == '\\' && backslashes && more && s[i+1] != '%' && s[i+1] != '_':
			i++
			c = s[i]
			if letter := strings.IndexByte("0bnrtZ", c); letter >= 0 {
				c = "\x00\b\n\r\t\x1a"[letter]
			}
		}
		b.WriteByte(c)
	}
	return b.String(), ""
}

func (s *tokens) done() bool { return len(s.rest) == 0 }

func (s *tokens) next() (t token) {
	if !s.done() {
		t, s.rest = s.rest[0], s.rest[1:]
	}
	return t
}

// accept takes some words, if all of them come next.
func (s *tokens) accept(words ...string) bool {
	if len(s.rest) < len(words) || !slices.EqualFunc(s.rest[:len(words)], words, token.is) {
		return false
	}
	s.rest = s.rest[len(words):]
	return true
}

// startsWith reports whether any of some words comes next.
func (s *tokens) startsWith(words ...string) bool {
	return !s.done() && slices.ContainsFunc(words, s.rest[0].is)
}

// skipPast takes all up to and with some words, if they are there.
func (s *tokens) skipPast(words ...string) bool {
	for rest := (tokens{s.rest}); !rest.done(); rest.next() {
		if rest.accept(words...) {
			*s = rest
			return true
		}
	}
	return false
}

// split takes the rest, as the items between its commas. Commas within parentheses do not count.
func (s *tokens) split() (items []*tokens) {
	for depth, item := 0, new(tokens); !s.done(); {
		t := s.next()
		if t.is("(") {
			depth++
		} else if t.is(")") {
			depth--
		}
		if depth > 0 || !t.is(",") {
			item.rest = append(item.rest, t)
		}
		if depth == 0 && t.is(",") || s.done() {
			items, item = append(items, item), new(tokens)
		}
	}
	return items
}
