package syntax

import (
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/tarnlake/tarn/internal/lex"
)

// Lookup is a query that names columns of one table, and equates some with constants:
//
//	SELECT a, t.b AS c, * FROM name t WHERE k = 1 AND $1::DATE = day LIMIT 1
type Lookup struct {
	Items        []Item
	Table, Alias string
	Equalities   []Equality
	Limit        *Constant

	text string // that it was read from, if that is a lookup
}

// Item is a column, or with no Name all of them.
type Item struct{ Qualifier, Name, Alias string }

// Equality is a column that must have a value.
type Equality struct {
	Column Item
	Value  Constant
}

// Constant is a string, a number with its sign, TRUE, FALSE, or a parameter such as $1.
type Constant struct {
	Kind lex.Kind
	Text string // without quotes, or a parameter's $
	Cast string // the one word that names the type it is cast to, if any
}

var errNoLookup = errors.New("it is no lookup")

// ParseLookup reads a query into l, whose slices it reuses, and reports whether it is a lookup. It gives up at the first
// token that shows otherwise, so that other statements pay little.
func ParseLookup(text string, l *Lookup) bool {
	if text == l.text && text != "" { // as for a prepared statement
		return true
	}
	*l = Lookup{Items: l.Items[:0], Equalities: l.Equalities[:0]}
	p := lookupParser{dialect.Stream(text, func(lex.Token, string) error { return errNoLookup })}
	p.Expect("select")
	for more := true; more; more = p.Accept(",") {
		item := p.column()
		if item.Name != "" && p.Accept("as") {
			item.Alias = p.name()
		}
		l.Items = append(l.Items, item)
	}
	p.Expect("from")
	if l.Table = p.name(); p.Accept("as") || !p.At("where") {
		l.Alias = p.name()
	}
	p.Expect("where")
	for more := true; more; more = p.Accept("and") {
		l.Equalities = append(l.Equalities, p.equality())
	}
	if p.Accept("limit") {
		l.Limit = new(p.constant())
	}
	p.Accept(";")
	if p.Err != nil || !p.Done() || !utf8.ValidString(text) || strings.Contains(text, "\x00") {
		return false
	}
	l.text = text
	return true
}

type lookupParser struct{ lex.Cursor }

func (p *lookupParser) name() string {
	t := p.Next()
	if !t.IsName() || isReserved(t) || t.Value() == "" {
		p.Fail(errNoLookup)
	}
	return t.Value()
}

func (p *lookupParser) column() (item Item) {
	if p.Peek(1).Is(".") {
		item.Qualifier = p.name()
		p.Next()
	}
	if !p.Accept("*") {
		item.Name = p.name()
	}
	return item
}

func (p *lookupParser) equality() (e Equality) {
	if t := p.Peek(0); t.IsName() && !isReserved(t) && p.Peek(1).Kind != lex.String {
		e.Column = p.column()
		p.Expect("=")
		e.Value = p.constant()
		return e
	}
	e.Value = p.constant()
	p.Expect("=")
	e.Column = p.column()
	return e
}

// constant takes a value that is cast once at most, in any of the three ways.
func (p *lookupParser) constant() (c Constant) {
	switch {
	case p.Accept("cast", "("):
		c = p.value()
		p.Expect("as")
		c.Cast = p.word()
		p.Expect(")")
	case p.Peek(0).Kind == lex.Word && p.Peek(1).Kind == lex.String:
		c.Cast = p.word()
		c.Kind, c.Text = lex.String, p.Next().Value()
	default:
		if c = p.value(); p.Peek(1).Before == "" && !strings.HasPrefix(c.Text, "-") && p.Accept(":", ":") { // which binds tighter than a sign
			c.Cast = p.word()
		}
	}
	return c
}

func (p *lookupParser) word() string {
	if p.Peek(0).Kind != lex.Word {
		p.Fail(errNoLookup)
	}
	return Fold(p.Next().Source)
}

func (p *lookupParser) value() Constant {
	switch t := p.Next(); {
	case t.Kind == lex.String:
		return Constant{Kind: t.Kind, Text: t.Value()}
	case t.Kind == lex.Parameter && t.Source[0] == '$':
		return Constant{Kind: t.Kind, Text: t.Source[1:]}
	case t.Is("true", "false"):
		return Constant{Kind: lex.Word, Text: Fold(t.Source)}
	case t.Kind == lex.Number && p.apart():
		return Constant{Kind: t.Kind, Text: t.Source}
	case t.Is("-") && p.Peek(0).Kind == lex.Number:
		if number := p.Next(); p.apart() {
			return Constant{Kind: lex.Number, Text: "-" + number.Source}
		}
	}
	p.Fail(errNoLookup)
	return Constant{}
}

// apart reports whether no word touches the number that was just taken.
func (p *lookupParser) apart() bool { return p.Peek(0).Kind != lex.Word || p.Peek(0).Before != "" }
