package filter

import (
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/lex"
	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/internal/schema"
)

// Parse reads a filter on the columns of s. Each ? in it stands for the next of params. Blank text gives nil.
func Parse(text string, params []any, s *schema.Schema) (*Filter, error) {
	if blank := strings.TrimSpace(text) == ""; blank && len(params) > 0 {
		return nil, fault.Invalidf("there are %d parameters but no filter", len(params))
	} else if blank {
		return nil, nil
	}
	p := &parser{text: text, params: params, schema: s, named: map[schema.ColumnID]bool{}}
	p.Cursor = dialect.Stream(text, p.unexpected)
	root := p.disjunction(false)
	if !p.Done() {
		p.Expected("AND, OR or the end")
	}
	if p.Err != nil {
		return nil, p.Err
	}
	if len(p.bindings) < len(params) {
		return nil, fault.Invalidf("filter has %d ? for %d parameters", len(p.bindings), len(params))
	}
	compile(root)
	return &Filter{schema: s, root: root, columns: slices.Sorted(maps.Keys(p.named)), text: p.inlined()}, nil
}

// parser reads a filter by recursive descent. A rule that is told it is negated returns the node that is TRUE where
// its text is FALSE. After an error the rules still return a node or an operand, which is never used.
type parser struct {
	lex.Cursor
	text     string
	params   []any
	bindings []binding
	schema   *schema.Schema
	depth    int
	named    map[schema.ColumnID]bool
}

func (p *parser) disjunction(negated bool) node {
	return p.chain("OR", negated, negated, p.conjunction)
}

func (p *parser) conjunction(negated bool) node { return p.chain("AND", !negated, negated, p.negation) }

// chain reads terms with a keyword between them, and returns their AND or their OR.
func (p *parser) chain(keyword string, and, negated bool, rule func(bool) node) node {
	var terms []node
	for more := true; more; more = p.Accept(keyword) {
		terms = append(terms, rule(negated))
	}
	return join(and, terms...)
}

func (p *parser) negation(negated bool) node {
	if !p.At("NOT") && (!p.At("(") || p.opensOperand()) {
		return p.predicate(negated)
	}
	p.descend()
	defer p.ascend()
	if p.Next().Is("NOT") {
		return p.negation(!negated)
	}
	n := p.disjunction(negated)
	if !p.Accept(")") {
		p.Expected("AND, OR or )")
	}
	if operators[p.Peek(0).Source] != 0 || p.At("IS") {
		p.failAt(p.Peek(0), "a condition is not a value in a filter; write it by itself or after NOT, or use SQL")
	}
	return n
}

// opensOperand reports whether the ( that comes next encloses an operand or a row of them, and not a condition. A bool
// column is both, and means the same either way.
func (p *parser) opensOperand() bool {
	depth := 0
	for t := range dialect.Tokens(p.text[p.Peek(0).At:]) {
		switch {
		case t.Kind == lex.Bad, depth > limit.FilterDepth, operators[t.Source] != 0, t.Is("AND", "OR", "NOT", "IS", "ISNULL", "NOTNULL", "IN", "BETWEEN", "LIKE"):
			return false
		case t.Is("("):
			depth++
		case t.Is(")") && depth == 1:
			return true
		case t.Is(")"):
			depth--
		}
	}
	return false
}

// descend enters a rule that may recurse, and ascend leaves it.
func (p *parser) descend() {
	p.depth++
	if p.depth > limit.FilterDepth {
		p.failAt(p.Peek(0), "parentheses and NOT nest more than %d deep", limit.FilterDepth)
	}
}

func (p *parser) ascend() { p.depth-- }

// since returns a token stretched over all that was taken after it, for an error to quote.
func (p *parser) since(first lex.Token) lex.Token {
	first.Source = p.text[first.At : p.Previous.At+len(p.Previous.Source)]
	return first
}

func (p *parser) unexpected(t lex.Token, wanted string) error {
	switch {
	case t.Kind == lex.Bad:
		return p.errorAt(t, "%s", problemOf(t))
	case t.Is("+", "-", "*", "/", "%"):
		return p.errorAt(t, "expected %s; a filter has no arithmetic, and a date goes in single quotes", wanted)
	case t.Is("ILIKE", "SIMILAR", "REGEXP", "GLOB", "~"):
		return p.errorAt(t, "a filter matches patterns only with LIKE; use SQL for the others")
	default:
		return p.errorAt(t, "expected %s", wanted)
	}
}

func (p *parser) failAt(t lex.Token, format string, args ...any) {
	if p.Err == nil { // finding the place costs a pass over the text
		p.Fail(p.errorAt(t, format, args...))
	}
}

func (p *parser) errorAt(t lex.Token, format string, args ...any) error {
	cause := fmt.Errorf(format, args...)
	if t.Kind == lex.End {
		return fault.Invalidf("filter ends too soon: %w", cause)
	}
	return fault.Invalidf("filter, character %d, at %s: %w", utf8.RuneCountInString(p.text[:t.At])+1, excerpt(t.Source), cause)
}

func excerpt(text string) string {
	const longest = 40
	if utf8.RuneCountInString(text) > longest {
		return fmt.Sprintf("%#.*q...", longest, text)
	}
	return fmt.Sprintf("%#q", text)
}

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
