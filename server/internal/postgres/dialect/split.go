package dialect

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tarnlake/tarn/server/internal/postgres/sqlstate"
)

// The limits of a text.
const (
	MostTokens = 1 << 20
	MostParams = 1<<16 - 1 // what the protocol can count
	mostDepth  = 1000
)

// ErrTooLong is the error for more than MostTokens.
var ErrTooLong = sqlstate.LimitExceeded.Errorf("the SQL has more than %d words and symbols; load many rows with COPY", MostTokens)

// Split returns the statements of a text, without the empty ones.
func Split(text string) (statements []Tokens, _ error) {
	if !utf8.ValidString(text) {
		return nil, sqlstate.BadEncoding.Errorf("the SQL is not UTF-8")
	}
	tokens := make(Tokens, 0, min(len(text)/5+2, 1024))
	var open []byte // the brackets
	for count := 0; count <= MostTokens; count++ {
		t, err := first(text)
		if err != nil {
			return nil, err
		}
		text = text[len(t.Before)+len(t.Text):]
		switch last := len(open) - 1; {
		case t.nesting() > 0 && len(open) == mostDepth:
			return nil, sqlstate.LimitExceeded.Errorf("brackets nest more than %d deep", mostDepth)
		case t.nesting() > 0:
			open = append(open, t.Text[0])
		case t.nesting() < 0 && (last < 0 || strings.IndexByte("([{", open[last]) != strings.IndexByte(")]}", t.Text[0])):
			return nil, sqlstate.SyntaxError.Errorf("syntax error: a %s closes nothing", t.Text)
		case t.nesting() < 0:
			open = open[:last]
		case t.Kind != End && !t.Is(";"):
		case last >= 0:
			return nil, sqlstate.SyntaxError.Errorf("syntax error: a %c is never closed", open[last])
		default:
			if n := len(tokens); n > 0 {
				statements, tokens = append(statements, tokens[:n:n]), tokens[n:]
			}
			if t.Kind == End {
				return statements, nil
			}
			continue
		}
		tokens = append(tokens, t)
	}
	return nil, ErrTooLong
}

// first returns the first token of a text.
func first(text string) (Token, error) {
	blank := blanks(text)
	if blank < 0 {
		return Token{}, sqlstate.SyntaxError.Errorf("syntax error: a comment is never closed")
	}
	rest := text[blank:]
	kind, size := measure(rest)
	if size < 0 {
		return Token{}, sqlstate.SyntaxError.Errorf("syntax error: the quote of %.40s is never closed", rest)
	}
	t := Token{kind, rest[:size], text[:blank]}
	if kind == Param {
		if n, err := strconv.Atoi(t.Text[1:]); err != nil || n < 1 || n > MostParams {
			return Token{}, sqlstate.UnknownParameter.Errorf("there is no parameter %.40s; they are numbered from 1 to %d", t.Text, MostParams)
		}
	}
	return t, nil
}

// blanks returns the size of the spaces and comments that start a text, or -1 if a comment is never closed.
func blanks(text string) (at int) {
	for depth := 0; at < len(text) || depth > 0; {
		switch rest := text[at:]; {
		case rest == "":
			return -1
		case strings.HasPrefix(rest, "/*"):
			at, depth = at+2, depth+1
		case depth > 0 && strings.HasPrefix(rest, "*/"):
			at, depth = at+2, depth-1
		case depth > 0, rest[0] == ' ', '\t' <= rest[0] && rest[0] <= '\r':
			at++
		case strings.HasPrefix(rest, "--"):
			at += span(rest, func(c byte) bool { return c != '\n' && c != '\r' })
		default:
			return at
		}
	}
	return at
}

// measure returns the kind and size of the token that starts a text. The size is -1 if its quote is never closed.
func measure(text string) (Kind, int) {
	if text == "" {
		return End, 0
	}
	switch c, rest := text[0], text[1:]; {
	case c == '\'':
		return String, quoted(text, 0)
	case c == '"':
		return Name, quoted(text, 0)
	case (c == 'e' || c == 'E') && strings.HasPrefix(rest, "'"):
		return String, quoted(text, 1)
	case isLetter(c):
		return Word, span(text, func(c byte) bool { return isLetter(c) || isDigit(c) || c == '$' })
	case isDigit(c):
		return Number, span(text, func(c byte) bool { return isDigit(c) || c == '.' })
	case c == ':' && strings.HasPrefix(rest, ":"):
		return Symbol, 2
	case c != '$':
		return Symbol, 1
	case span(rest, isDigit) > 0:
		return Param, 1 + span(rest, isDigit)
	}
	size := 1 + span(text[1:], func(c byte) bool { return isLetter(c) || isDigit(c) })
	if !strings.HasPrefix(text[size:], "$") {
		return Symbol, 1
	}
	tag := text[:size+1]
	if length := strings.Index(text[len(tag):], tag); length >= 0 {
		return String, length + 2*len(tag)
	}
	return String, -1
}

// quoted measures a token whose quote opens at a place. After a prefix, which is E, a backslash protects the next byte.
func quoted(text string, opens int) int {
	for at, quote := opens+1, text[opens]; at < len(text); at++ {
		switch c := text[at]; {
		case c == '\\' && opens > 0, c == quote && at+1 < len(text) && text[at+1] == quote:
			at++
		case c == quote:
			return at + 1
		}
	}
	return -1
}

func span(text string, test func(byte) bool) (n int) {
	for n < len(text) && test(text[n]) {
		n++
	}
	return n
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' || c == '_' || c >= utf8.RuneSelf }
