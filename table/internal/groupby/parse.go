package groupby

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
)

// function is an aggregate. The zero value is none.
type function uint8

const (
	count function = iota + 1
	sum
	avg
	least
	greatest
)

var functionNames = []string{count: "count", sum: "sum", avg: "avg", least: "min", greatest: "max"}

// item is one entry of a select list.
type item struct {
	function function
	column   *schema.Column // nil for count(*)
	name     string
}

// token is a word, a quoted name, one other character or, if it is zero, the end.
type token struct {
	text           string
	isName, quoted bool
}

func (t token) is(text string) bool { return !t.quoted && strings.EqualFold(t.text, text) }

// parser reads a select list with one token in hand.
type parser struct {
	schema *schema.Schema
	token  token
	rest   string
}

func parseSelect(text string, s *schema.Schema) ([]item, error) {
	var items []item
	p := &parser{schema: s, rest: text}
	for p.next(); ; {
		it, err := p.item()
		if err == nil && p.token != (token{}) && !p.token.is(",") {
			err = p.expected("a comma or the end")
		}
		if err != nil {
			return nil, fault.Invalidf("select, item %d: %w", len(items)+1, err)
		}
		if items = append(items, it); !p.accept(",") {
			return items, nil
		}
	}
}

// next returns the token in hand, and takes up the one after it.
func (p *parser) next() token {
	previous, text := p.token, strings.TrimSpace(p.rest)
	if name, rest, ok := cutQuoted(text); ok {
		p.token, p.rest = token{name, true, true}, rest
		return previous
	}
	rest := strings.TrimLeftFunc(text, func(r rune) bool { return r == '_' || r == '$' || unicode.In(r, unicode.L, unicode.N, unicode.M) })
	isName := len(rest) < len(text)
	if !isName {
		_, size := utf8.DecodeRuneInString(text)
		rest = text[size:]
	}
	p.token, p.rest = token{text: text[:len(text)-len(rest)], isName: isName}, rest
	return previous
}

// cutQuoted cuts off a name in quotes, within which a doubled quote stands for one.
func cutQuoted(text string) (name, rest string, ok bool) {
	if text == "" || text[0] != '"' && text[0] != '`' {
		return "", "", false
	}
	var parts []string
	quote := text[:1]
	for rest = text; strings.HasPrefix(rest, quote); parts = append(parts, name) {
		if name, rest, ok = strings.Cut(rest[1:], quote); !ok {
			return "", "", false
		}
	}
	return strings.Join(parts, quote), rest, true
}

func (p *parser) accept(text string) bool {
	if !p.token.is(text) {
		return false
	}
	p.next()
	return true
}

func (p *parser) expected(what string) error {
	if p.token == (token{}) {
		return fmt.Errorf("expected %s, but the list ends", what)
	}
	return fmt.Errorf("expected %s at %.40q", what, p.token.text)
}

func (p *parser) item() (it item, err error) {
	if !p.token.isName {
		return it, p.expected("an aggregate, such as count(*) or sum(amount)")
	}
	if first := p.next(); p.accept("(") {
		it, err = p.call(first)
	} else if it.column, err = p.column(first); err == nil {
		it.name = it.column.Name
	}
	if err != nil {
		return it, err
	}
	if p.accept("as") || p.token.isName {
		if !p.token.isName {
			return it, p.expected("a name")
		}
		it.name = p.next().text
	}
	return it, nil
}

// call reads what follows a function's opening parenthesis.
func (p *parser) call(name token) (it item, err error) {
	at := slices.IndexFunc(functionNames, name.is)
	if at <= 0 {
		return it, fmt.Errorf("a view cannot keep %.40q; it has count, sum, avg, min and max", name.text)
	}
	it.function, it.name = function(at), functionNames[at]
	switch {
	case it.function == count && (p.accept("*") || p.accept("1")):
	case !p.token.isName:
		return it, p.expected("a column")
	default:
		argument := p.next()
		if argument.is("distinct") && !p.token.is(")") {
			return it, fmt.Errorf("a view cannot keep %s(distinct …); group by that column too, and make a view of that view", it.name)
		}
		if it.column, err = p.column(argument); err != nil {
			return it, err
		}
		it.name += "_" + it.column.Name
	}
	if !p.accept(")") {
		return it, fmt.Errorf("%w; an aggregate takes one column, and no expression", p.expected(")"))
	}
	return it, nil
}

// column finds a column by name. As in a filter, a bare name may differ in case if only one column then fits.
func (p *parser) column(t token) (*schema.Column, error) {
	c, err := p.schema.ByName(t.text)
	if err == nil {
		return c, nil
	}
	similar := slices.DeleteFunc(p.schema.Visible(), func(id schema.ColumnID) bool { return !t.is(p.schema.ByID(id).Name) })
	if len(similar) != 1 {
		return nil, err
	}
	return p.schema.ByID(similar[0]), nil
}
