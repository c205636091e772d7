// Package lex cuts text into tokens, and gives parsers a cursor over them. Filters, SQL statements and the select
// lists of views are each a [Dialect]; lists of column names share only the quoting.
//
// No text is lost or refused: the tokens, each with what came before it, add up to the text, and what cannot be read
// becomes a Bad token for the parser to report.
package lex

import (
	"iter"
	"strings"
	"unicode/utf8"
)

// Kind is what sort of token one is.
type Kind uint8

// The kinds of token. Those from Number on come only from a dialect's Special.
const (
	End    Kind = iota
	Bad         // a quote or a comment that is never closed, or what Special refuses
	Word        // a keyword or a bare name
	Name        // a name in quotes
	String      // a string in single quotes
	Symbol      // any other character, or an operator from Special
	Number
	Encoded // a string that the parser or DuckDB must decode, such as X'00ff' or $$text$$
	Parameter
)

// Token is one piece of a text. The zero Token is an End.
type Token struct {
	Kind      Kind
	asciiCase bool
	Source    string // as it was written
	Before    string // the spaces and comments that lead up to it
	At        int    // the offset of Source in the text
}

// Is reports whether t is one of the given keywords, in any case, or one of the given symbols.
func (t Token) Is(choices ...string) bool {
	if t.Kind != Word && t.Kind != Symbol {
		return false
	}
	for _, choice := range choices {
		// A letter outside ASCII is longer than the ASCII letter that it folds to.
		if (len(choice) == len(t.Source) || !t.asciiCase) && strings.EqualFold(t.Source, choice) {
			return true
		}
	}
	return false
}

// IsName reports whether t can name something, bare or in quotes.
func (t Token) IsName() bool { return t.Kind == Word || t.Kind == Name }

// Value returns a Name or a String without its quotes, and any other token as it was written.
func (t Token) Value() string {
	if t.Kind == Name || t.Kind == String {
		return Unquote(t.Source)
	}
	return t.Source
}

// Dialect is what differs between the languages.
type Dialect struct {
	IsSpace, StartsWord, InWord func(rune) bool

	NameQuotes     string // the characters that can quote a name
	CommentEnds    string // the characters that end a -- comment; empty if there are no comments of either sort
	NestedComments bool   // a /* within a comment needs a */ of its own
	ASCIICase      bool   // only ASCII letters have a case in keywords

	// Special, if set, is tried first at each token. It returns a size of 0 to leave the token to the common rules.
	Special func(text string) (_ Kind, size int)
}

// Tokens yields the tokens of a text. The last is an End.
func (d *Dialect) Tokens(text string) iter.Seq[Token] {
	return func(yield func(Token) bool) {
		for t := d.tokenAt(text, 0); yield(t) && t.Kind != End; {
			t = d.tokenAt(text, t.At+len(t.Source))
		}
	}
}

// tokenAt returns the first token at or after an offset.
func (d *Dialect) tokenAt(text string, from int) Token {
	rest := d.skipBlanks(text[from:])
	kind, size := d.first(rest)
	at := len(text) - len(rest)
	return Token{kind, d.ASCIICase, rest[:size], text[from:at], at}
}

// skipBlanks skips spaces and comments. It stops at a comment that is never closed.
func (d *Dialect) skipBlanks(text string) string {
	for {
		text = text[Prefix(text, d.IsSpace):]
		size := d.commentSize(text)
		if size <= 0 {
			return text
		}
		text = text[size:]
	}
}

// commentSize returns the size of the comment that starts a text: 0 if none does, and -1 if it is never closed.
func (d *Dialect) commentSize(text string) int {
	switch {
	case d.CommentEnds == "":
	case strings.HasPrefix(text, "--"):
		return Prefix(text, func(r rune) bool { return !strings.ContainsRune(d.CommentEnds, r) })
	case strings.HasPrefix(text, "/*"):
		for at, depth := 2, 1; at+1 < len(text); at++ {
			switch pair := text[at : at+2]; {
			case pair == "*/" && depth == 1:
				return at + 2
			case pair == "*/":
				at, depth = at+1, depth-1
			case pair == "/*" && d.NestedComments:
				at, depth = at+1, depth+1
			}
		}
		return -1
	}
	return 0
}

// first returns the kind and size of the token that starts a text.
func (d *Dialect) first(text string) (Kind, int) {
	if text == "" {
		return End, 0
	}
	if d.Special != nil {
		if kind, size := d.Special(text); size > 0 {
			return kind, size
		}
	}
	switch r, size := utf8.DecodeRuneInString(text); {
	case d.StartsWord(r):
		return Word, Prefix(text, d.InWord)
	case r == '\'':
		return Quoted(String, text, false)
	case strings.ContainsRune(d.NameQuotes, r):
		return Quoted(Name, text, false)
	case d.commentSize(text) < 0:
		return Bad, len(text)
	default:
		return Symbol, size
	}
}

// Prefix returns the size of the longest start of a text whose characters all pass a test.
func Prefix(text string, test func(rune) bool) int {
	for at, r := range text {
		if !test(r) {
			return at
		}
	}
	return len(text)
}

// IsDigit reports whether r is one of 0 to 9.
func IsDigit(r rune) bool { return '0' <= r && r <= '9' }

// Quoted measures the token that the first byte of a text opens and the same byte closes. Within it a doubled quote
// stands for one, and with escapes a backslash protects the next byte. It returns the given kind and the token's size,
// or Bad and the whole text's size if the quote is never closed.
func Quoted(kind Kind, text string, escapes bool) (Kind, int) {
	for at, quote := 1, text[0]; at < len(text); at++ {
		switch c := text[at]; {
		case c == '\\' && escapes, c == quote && at+1 < len(text) && text[at+1] == quote:
			at++
		case c == quote:
			return kind, at + 1
		}
	}
	return Bad, len(text)
}

// Unquote returns what is within the quotes of a token that Quoted measured without escapes.
func Unquote(token string) string {
	quote, inner := token[:1], token[1:len(token)-1]
	if !strings.Contains(inner, quote) {
		return inner
	}
	return strings.ReplaceAll(inner, quote+quote, quote)
}

// QuoteName returns a name in double quotes.
func QuoteName(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// QuoteString returns a string in single quotes.
func QuoteString(value string) string { return "'" + strings.ReplaceAll(value, "'", "''") + "'" }
