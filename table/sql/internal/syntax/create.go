package syntax

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tarnlake/tarn/internal/schema"
)

// Create is CREATE TABLE. Its columns come from Columns, from Query, from both by place, or from Like.
type Create struct {
	Table       string
	IfNotExists bool
	Columns     []Column
	Like        string
	Options     []Option // with PRIMARY KEY as key, and PARTITION BY as partition-by
	Query       Span
}

// Column is a column's definition.
type Column struct {
	Name      string
	Type      schema.Type
	NotNull   bool
	Aggregate string
	Group     string
}

// Option is one of tarn's options or settings, as the command line has it: order-by, say, with a list of columns
// as a text with commas.
type Option struct{ Name, Value string }

func (*Create) body() {}

func (p *parser) create() *Create {
	s := &Create{IfNotExists: p.accept("if", "not", "exists")}
	s.Table = p.tableName()
	switch {
	case p.accept("like"):
		s.Like = p.tableName()
	case p.accept("(", "like"):
		s.Like = p.tableName()
		p.expect(")")
	case p.peek(0).is("("):
		p.list(func() { p.element(s) })
	}
	for p.tableClause(s) {
	}
	if p.refuseAny(clauses); s.Like == "" && p.accept("as") {
		s.Query = p.until("a query")
	}
	if s.Columns == nil && s.Like == "" && s.Query == nil {
		p.expected("columns in parentheses, LIKE or AS")
	}
	return s
}

func (p *parser) tableClause(s *Create) bool {
	switch {
	case p.accept("primary", "key"):
		s.Options = append(s.Options, Option{"key", QuoteAll(p.columnNames())})
	case p.accept("partition", "by"), p.accept("partitioned", "by"):
		s.Options = append(s.Options, Option{"partition-by", QuoteAll(p.columnNames())})
	case p.accept("with"):
		s.Options = append(s.Options, p.options()...)
	default:
		return false
	}
	return true
}

// element takes a column or the key.
func (p *parser) element(s *Create) {
	if p.accept("constraint") {
		p.name("a constraint")
	}
	if p.peek(0).is("primary") && p.tableClause(s) {
		return
	}
	if p.peek(1).is("(", "key") {
		p.refuseAny(constraints)
	}
	c, key := p.column()
	if s.Columns = append(s.Columns, c); key {
		s.Options = append(s.Options, Option{"key", QuoteAll([]string{c.Name})})
	}
}

func (p *parser) column() (c Column, key bool) {
	c.Name = p.name("a column")
	c.Type = p.columnType()
	for {
		switch p.refuseAny(constraints); {
		case p.accept("primary", "key"):
			key = true
		case p.accept("not", "null"):
			c.NotNull = true
		case p.accept("null"):
		case p.accept("aggregate"):
			c.Aggregate = Fold(p.name("an aggregate"))
		case p.accept("group"):
			c.Group = p.name("a group")
		default:
			return c, key
		}
	}
}

// typeNames are SQL's names for the types, beyond those that package schema knows.
var typeNames = map[string]schema.Kind{
	"tinyint": schema.Int32, "smallint": schema.Int32, "int": schema.Int32, "int2": schema.Int32, "int4": schema.Int32,
	"int8": schema.Int64, "long": schema.Int64, "float": schema.Float32, "float4": schema.Float32, "float8": schema.Float64,
	"char": schema.String, "character": schema.String, "nvarchar": schema.String, "bytea": schema.Binary,
	"varbinary": schema.Binary, "datetime": schema.Timestamp, "jsonb": schema.JSON,
}

func (p *parser) columnType() (t schema.Type) {
	first := p.peek(0)
	name := Fold(p.name("a type"))
	_ = name == "double" && p.accept("precision") || name == "character" && p.accept("varying")
	var err error
	if kind, ok := typeNames[name]; ok {
		t = schema.Of(kind)
	} else if name == "decimal" || name == "numeric" {
		t.Kind = schema.Decimal
	} else if t, err = schema.ParseType(name); err != nil {
		p.failAt(first, "%w", err)
	}
	switch sizes := p.sizes(); {
	case t.Kind == schema.Decimal && len(sizes) == 0:
		t, err = schema.DecimalOf(18, 3) // as in DuckDB
	case t.Kind == schema.Decimal && len(sizes) <= 2:
		t, err = schema.DecimalOf(sizes[0], append(sizes, 0)[1])
	case len(sizes) == 0, len(sizes) == 1 && t.Kind == schema.String:
	case t.Kind != schema.Timestamp && t.Kind != schema.TimestampTZ || !slices.Equal(sizes, []int{6}):
		p.failAt(first, "the type %s takes no such size", name)
	}
	if err != nil {
		p.failAt(first, "%w", err)
	}
	if t.Kind == schema.Timestamp && !p.accept("without", "time", "zone") && p.accept("with", "time", "zone") {
		t.Kind = schema.TimestampTZ
	}
	if p.peek(0).is("[", "array") {
		p.refuse(first, "a list column", "nested values go in a json column")
	}
	return t
}

func (p *parser) sizes() (sizes []int) {
	if p.peek(0).is("(") {
		p.list(func() {
			n, err := strconv.Atoi(p.peek(0).source)
			if err != nil {
				p.expected("a whole number")
			}
			p.take(1)
			sizes = append(sizes, n)
		})
	}
	return sizes
}

// options takes (name = value, ...).
func (p *parser) options() (options []Option) {
	p.list(func() {
		var o Option
		for more := true; more; more = p.accept("-") {
			if t := p.peek(0); t.kind != text && !t.isName() {
				p.expected("the name of an option")
			}
			o.Name += "-" + p.take(1).token(0).value()
		}
		o.Name = strings.ReplaceAll(Fold(o.Name[1:]), "_", "-")
		p.expect("=")
		switch t := p.peek(0); {
		case t.is("("), t.kind == quoted:
			o.Value = QuoteAll(p.columnNames())
		case t.is("true", "false"):
			o.Value = Fold(p.take(1).String())
		case t.kind == text || t.kind == word || t.kind == number:
			o.Value = p.take(1).token(0).value()
		default:
			p.expected("a value, such as '1h'")
		}
		options = append(options, o)
	})
	return options
}

// QuoteAll returns names in double quotes, with commas between them.
func QuoteAll(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = Quote(name)
	}
	return strings.Join(quoted, ",")
}
