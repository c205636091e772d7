package syntax

import (
	"strings"

	"github.com/tarnlake/tarn/internal/lex"
	"github.com/tarnlake/tarn/internal/schema"
)

// Create is CREATE TABLE. Its columns come from Columns, from Query, from both by place, or from Like.
type Create struct {
	NewName
	Columns []Column
	Like    string
	Options []Option // with PRIMARY KEY as key, and PARTITION BY as partition-by
	Query   Span
}

// NewName is the name of what CREATE makes, and what it does if that is taken.
type NewName struct {
	Name                 string
	IfNotExists, Replace bool
}

// Column is a column's definition.
type Column struct {
	Name      string
	Fields    []string // in an ALTER TABLE, the path to a field of that column
	Type      schema.Type
	Default   Span // nil for none
	NotNull   bool
	Aggregate string
	Group     string
}

// Option is one of tarn's options or settings, as the command line has it: order-by, say, with a list of columns
// as a text with commas.
type Option struct{ Name, Value string }

func (*Create) body() {}

func (p *parser) newName(replace bool) NewName {
	first, ifNotExists := p.Peek(0), p.Accept("if", "not", "exists")
	if replace && ifNotExists {
		p.failAt(first, "say either OR REPLACE or IF NOT EXISTS")
	}
	return NewName{p.tableName(), ifNotExists, replace}
}

func (p *parser) create(replace bool) *Create {
	s := &Create{NewName: p.newName(replace)}
	switch {
	case p.Accept("like"):
		s.Like = p.tableName()
	case p.Accept("(", "like"):
		s.Like = p.tableName()
		p.Expect(")")
	case p.At("("):
		p.list(func() { p.element(s) })
	}
	for p.tableClause(s) {
	}
	p.refuseAny(refusedClauses)
	if s.Like == "" && p.Accept("as") {
		s.Query = p.until("a query")
	}
	if s.Columns == nil && s.Like == "" && s.Query == nil {
		p.Expected("columns in parentheses, LIKE or AS")
	}
	return s
}

func (p *parser) tableClause(s *Create) bool {
	switch {
	case p.Accept("primary", "key"):
		s.Options = append(s.Options, Option{"key", QuoteAll(p.columnNames())})
	case p.Accept("partition", "by"), p.Accept("partitioned", "by"):
		s.Options = append(s.Options, Option{"partition-by", p.partitionBy()})
	case p.Accept("with"):
		s.Options = append(s.Options, p.options()...)
	default:
		return false
	}
	return true
}

// element takes a column or the key.
func (p *parser) element(s *Create) {
	if p.Accept("constraint") {
		p.name("a constraint")
	}
	if p.At("primary") && p.tableClause(s) {
		return
	}
	if p.Peek(1).Is("(", "key") {
		p.refuseAny(refusedConstraints)
	}
	if p.Peek(1).Is(".") {
		p.failAt(p.Peek(0), "a column's name that holds a dot goes in double quotes")
	}
	c, key := p.column()
	s.Columns = append(s.Columns, c)
	if key {
		s.Options = append(s.Options, Option{"key", QuoteAll([]string{c.Name})})
	}
}

func (p *parser) column() (c Column, key bool) {
	c.Name = p.name("a column")
	c.Fields = p.fields()
	c.Type = p.columnType()
	for {
		p.refuseAny(refusedConstraints)
		switch {
		case p.Accept("primary", "key"):
			key = true
		case p.Accept("not", "null"):
			c.NotNull = true
		case p.Accept("null"):
		case p.Accept("default"):
			c.Default = p.constant()
		case p.Accept("aggregate"):
			c.Aggregate = Fold(p.name("an aggregate"))
		case p.Accept("group"):
			c.Group = p.name("a group")
		default:
			return c, key
		}
	}
}

// constant takes a column's default, up to whatever else may be said of the column.
func (p *parser) constant() Span {
	s, n := Span(p.Rest), 0
	for depth := 0; n < len(s); n++ {
		t := s[n]
		if depth == 0 && (t.Is(",", ")") || n > 0 && t.Is(afterDefault...)) {
			break
		}
		isCall := t.IsName() && s.Token(n+1).Is("(") && !t.Is("cast") && !s.Token(n-1).Is("::", "as")
		if isCall || t.Kind == lex.Parameter || t.Is(varying...) {
			p.refuse(t, "a DEFAULT of "+t.Source, "a default is a constant, which the rows that exist get too; give such a value in the INSERT")
		}
		if t.Is("(", "[", "{") {
			depth++
		} else if t.Is(")", "]", "}") {
			depth--
		}
	}
	if n == 0 {
		p.Expected("a value")
	}
	return p.Take(n)
}

var (
	afterDefault = strings.Fields("primary not null aggregate group unique check references collate generated constraint")
	varying      = strings.Fields(`select from current_date current_time current_timestamp localtime localtimestamp user current_user session_user
		current_role current_catalog current_schema`)
)

// options takes (name = value, ...).
func (p *parser) options() (options []Option) {
	p.list(func() {
		var o Option
		for more := true; more; more = p.Accept("-") {
			if t := p.Peek(0); t.Kind != lex.String && !t.IsName() {
				p.Expected("the name of an option")
			}
			o.Name += "-" + p.Next().Value()
		}
		o.Name = strings.ReplaceAll(Fold(o.Name[1:]), "_", "-")
		p.Expect("=")
		switch t := p.Peek(0); {
		case o.Name == "partition-by" && t.Kind != lex.String:
			o.Value = p.partitionBy()
		case t.Is("("), t.Kind == lex.Name:
			o.Value = QuoteAll(p.columnNames())
		case t.Is("true", "false"):
			o.Value = Fold(p.Next().Source)
		case t.Kind == lex.String || t.Kind == lex.Word || t.Kind == lex.Number:
			o.Value = p.Next().Value()
		default:
			p.Expected("a value, such as '1h'")
		}
		options = append(options, o)
	})
	return options
}

// QuoteAll returns names in double quotes, with commas between them.
func QuoteAll(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = lex.QuoteName(name)
	}
	return strings.Join(quoted, ",")
}
