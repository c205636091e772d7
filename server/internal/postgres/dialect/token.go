package dialect

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
)

// Kind is what sort of token one is.
type Kind uint8

// The kinds of token.
const (
	End    Kind = iota
	Word        // a keyword or a bare name
	Name        // a name in double quotes
	String      // in single quotes, with or without E before them, or between dollars
	Number
	Param  // $1
	Symbol // one character, or ::
	Raw    // SQL that the server has put in, and that is not looked at again
)

// Token is one piece of a statement. The zero Token is an End.
type Token struct {
	Kind   Kind
	Text   string // as it was written
	Before string // the spaces and comments that lead up to it
}

// RawToken returns a token that stands for some SQL.
func RawToken(text string) Token { return Token{Raw, text, " "} }

// Is reports whether t is one of the given keywords, in any case, or one of the given symbols.
func (t Token) Is(choices ...string) bool {
	if t.Kind != Word && t.Kind != Symbol {
		return false
	}
	for _, choice := range choices {
		if len(choice) == len(t.Text) && strings.EqualFold(choice, t.Text) {
			return true
		}
	}
	return false
}

// IsName reports whether t can name something.
func (t Token) IsName() bool { return t.Kind == Word || t.Kind == Name }

// Names reports whether t is a name, which is in lower case, bare or in quotes.
func (t Token) Names(name string) bool {
	return t.Kind == Word && t.Is(name) || t.Kind == Name && t.Value() == name
}

// Value returns a word in lower case, a name or a string without its quotes and escapes, and any other token as it is.
func (t Token) Value() string {
	switch {
	case t.Kind == Word:
		return Fold(t.Text)
	case t.Kind != Name && t.Kind != String:
		return t.Text
	case t.Text[0] == '$':
		tag := strings.IndexByte(t.Text[1:], '$') + 2
		return t.Text[tag : len(t.Text)-tag]
	case t.Text[0] == 'e' || t.Text[0] == 'E':
		return string(Unescape(nil, []byte(strings.ReplaceAll(t.Text[2:len(t.Text)-1], "''", `\'`))))
	}
	return strings.ReplaceAll(t.Text[1:len(t.Text)-1], t.Text[:1]+t.Text[:1], t.Text[:1])
}

// Number returns that of a parameter, counted from 1.
func (t Token) Number() int {
	n, _ := strconv.Atoi(t.Text[1:]) // Split has checked it
	return n
}

// Fold returns a name with its ASCII letters in lower case.
func Fold(name string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, name)
}

// QuoteName returns a name in double quotes.
func QuoteName(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// QuoteString returns a string in single quotes.
func QuoteString(value string) string { return "'" + strings.ReplaceAll(value, "'", "''") + "'" }

// Unescape appends some text with each backslash escape replaced by its byte, as in E'…' and in COPY's text format.
func Unescape(dst, text []byte) []byte {
	if bytes.IndexByte(text, '\\') < 0 {
		return append(dst, text...)
	}
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c == '\\' && i+1 < len(text) {
			i++
			c = text[i]
			if control := strings.IndexByte("bfnrtv", c); control >= 0 {
				c = "\b\f\n\r\t\v"[control]
			} else if n, size := leadingDigits(text[i:], 8, 3); size > 0 {
				c, i = n, i+size-1
			} else if n, size := leadingDigits(text[i+1:], 16, 2); c == 'x' && size > 0 {
				c, i = n, i+size
			}
		}
		dst = append(dst, c)
	}
	return dst
}

func leadingDigits(text []byte, base, most int) (value byte, size int) {
	for ; size < min(most, len(text)); size++ {
		digit, err := strconv.ParseUint(string(text[size:size+1]), base, 8)
		if err != nil {
			break
		}
		value = value*byte(base) + byte(digit)
	}
	return value, size
}

// Tokens are a statement or a part of one, whose brackets are balanced.
type Tokens []Token

// At returns the token at a place, or outside the tokens an End.
func (ts Tokens) At(i int) Token {
	if i < 0 || i >= len(ts) {
		return Token{}
	}
	return ts[i]
}

// String returns the tokens as they were written.
func (ts Tokens) String() string { return ts.Render(func(t Token) string { return t.Text }) }

// Render is String with other text for each parameter.
func (ts Tokens) Render(param func(Token) string) string {
	size := 0
	for _, t := range ts {
		size += len(t.Before) + len(t.Text)
	}
	var b strings.Builder
	b.Grow(size)
	for i, t := range ts {
		if i > 0 {
			b.WriteString(t.Before)
		}
		if t.Kind == Param {
			t.Text = param(t)
		}
		b.WriteString(t.Text)
	}
	return b.String()
}

// Params returns the highest number of a parameter.
func (ts Tokens) Params() (n int) {
	for _, t := range ts {
		if t.Kind == Param {
			n = max(n, t.Number())
		}
	}
	return n
}

// Enclosed returns the tokens in parentheses.
func (ts Tokens) Enclosed() Tokens {
	return slices.Concat(Tokens{{Symbol, "(", " "}}, ts, Tokens{{Symbol, ")", ""}})
}

// nesting is 1 for a bracket that opens, -1 for one that closes, and else 0.
func (t Token) nesting() int {
	if t.Kind == Symbol {
		switch t.Text[0] {
		case '(', '[', '{':
			return 1
		case ')', ']', '}':
			return -1
		}
	}
	return 0
}

// Closing returns the place of the bracket that closes the one at a place. For any other token it returns the place.
func (ts Tokens) Closing(at int) int {
	for depth := ts.At(at).nesting(); depth > 0 && at < len(ts); depth += ts.At(at).nesting() {
		at++
	}
	return at
}

// Opening is Closing in the other direction.
func (ts Tokens) Opening(at int) int {
	for depth := ts.At(at).nesting(); depth < 0 && at > 0; depth += ts.At(at).nesting() {
		at--
	}
	return at
}

// Find returns the place of the first of some keywords and symbols outside brackets, or else the number of tokens.
func (ts Tokens) Find(choices ...string) (at int) {
	for at < len(ts) && !ts[at].Is(choices...) {
		at = ts.Closing(at) + 1
	}
	return min(at, len(ts))
}

// List returns what lies between the commas that are outside brackets.
func (ts Tokens) List() (items []Tokens) {
	for len(ts) > 0 {
		n := ts.Find(",")
		items, ts = append(items, ts[:n:n]), ts[min(n+1, len(ts)):]
	}
	return items
}
