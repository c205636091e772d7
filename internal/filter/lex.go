package filter

import (
	"encoding/hex"
	"strings"
	"unicode"

	"github.com/tarnlake/tarn/internal/lex"
)

var dialect = lex.Dialect{
	IsSpace: unicode.IsSpace, StartsWord: func(r rune) bool { return r == '_' || unicode.IsLetter(r) }, InWord: inWord,
	NameQuotes: "\"`", CommentEnds: "\n", Special: special,
}

func inWord(r rune) bool {
	return r == '_' || r == '$' || unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r)
}

// special reads bytes such as X'00ff', numbers, and the operators of two characters.
func special(text string) (lex.Kind, int) {
	switch pair := text[:min(2, len(text))]; pair {
	case "==", "<>", "!=", "<=", ">=", "::":
		return lex.Symbol, 2
	case "x'", "X'":
		kind, size := lex.Quoted(lex.Encoded, text[1:], false)
		if _, err := decodeBytes(text[:1+size]); err != nil {
			kind = lex.Bad
		}
		return kind, 1 + size
	}
	if digits := strings.TrimPrefix(text, "."); digits == "" || !lex.IsDigit(rune(digits[0])) {
		return lex.End, 0
	}
	size := numberSize(text)
	if junk := lex.Prefix(text[size:], inWord); junk > 0 {
		return lex.Bad, size + junk
	}
	return lex.Number, size
}

// decodeBytes returns the value of a token such as X'00ff'.
func decodeBytes(token string) ([]byte, error) {
	return hex.DecodeString(strings.TrimSuffix(token[2:], "'"))
}

// numberSize returns the size of the number that starts a text.
func numberSize(text string) int {
	skipDigits := func(at int) int { return at + lex.Prefix(text[at:], lex.IsDigit) }
	size := skipDigits(0)
	if strings.HasPrefix(text[size:], ".") {
		size = skipDigits(size + 1)
	}
	if size+1 < len(text) && text[size]|0x20 == 'e' {
		digits := size + 1
		if text[digits] == '+' || text[digits] == '-' {
			digits++
		}
		if end := skipDigits(digits); end > digits {
			return end
		}
	}
	return size
}

// problemOf says what is wrong with a Bad token.
func problemOf(t lex.Token) string {
	switch first := t.Source[:1]; first {
	case "/":
		return "this comment is not closed with */"
	case "'", `"`, "`":
		return "this " + first + " is never closed"
	case "x", "X":
		return "write bytes as pairs of hex digits, as in X'00ff'"
	}
	return "this is not a number; put a string in single quotes, and a column's name in double quotes"
}

// operators are the comparisons, by their symbols. Any other token gives 0.
var operators = map[string]operator{
	"=": equal, "==": equal, "<>": below | above, "!=": below | above,
	"<": below, "<=": below | equal, ">": above, ">=": above | equal,
}
