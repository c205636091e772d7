package lex

import "strings"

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
