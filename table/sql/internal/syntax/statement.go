package syntax

import "strings"

// Query is a statement that DuckDB runs whole, and that changes nothing in the lake.
type Query struct {
	NoRows bool // it is COPY ... TO
	Inner  Span // the query within an EXPLAIN or a COPY
}

// Describe is DESCRIBE of a table. That of a query is a Query.
type Describe struct{ Table string }

// ShowTables is SHOW TABLES.
type ShowTables struct{}

// Drop is DROP TABLE or DROP VIEW.
type Drop struct {
	Table          string
	View, IfExists bool
}

func (*Query) body()      {}
func (*Describe) body()   {}
func (*ShowTables) body() {}
func (*Drop) body()       {}

var queryStarts = []string{"select", "from", "values", "table", "with", "pivot", "unpivot", "pivot_wider", "pivot_longer", "summarize", "("}

func (p *parser) statement() (verb string, body Body) {
	p.refuseWithin()
	with := p.with()
	p.refuseAny(statements)
	first := p.peek(0)
	verb = strings.ToUpper(first.source)
	switch {
	case p.accept("insert"):
		body = p.insert(with)
	case p.accept("update"):
		body = p.update(with)
	case p.accept("delete"):
		p.expect("from")
		body = p.delete(with)
	case with != nil || first.is(queryStarts...):
		verb, body = "SELECT", p.query()
	case p.accept("truncate"):
		p.accept("table")
		body = &Delete{Target: Target{Table: p.tableName()}}
	case p.accept("create", "table"):
		verb, body = "CREATE TABLE", p.create()
	case p.accept("create", "materialized", "view"):
		verb, body = "CREATE MATERIALIZED VIEW", p.createView()
	case p.accept("alter", "table"):
		verb, body = "ALTER TABLE", p.alter()
	case p.accept("drop", "table"):
		verb, body = "DROP TABLE", p.drop(false)
	case p.accept("drop", "view"), p.accept("drop", "materialized", "view"):
		verb, body = "DROP VIEW", p.drop(true)
	case p.accept("show", "tables"), p.accept("show", "all", "tables"):
		verb, body = "SHOW TABLES", &ShowTables{}
	case p.accept("describe"), p.accept("desc"), p.accept("show", "columns", "from"):
		verb, body = "DESCRIBE", p.describe()
	case p.accept("explain"):
		body = p.explain()
	case p.accept("copy"):
		body = p.copy()
	default:
		if first.is("create", "alter", "drop", "show") {
			verb = strings.TrimSpace(verb + " " + strings.ToUpper(p.peek(1).source))
		}
		p.failAt(first, "%.40s is not a statement that tarn supports; there are SELECT, INSERT, UPDATE, DELETE, "+
			"CREATE TABLE, ALTER TABLE, DROP TABLE, SHOW TABLES and DESCRIBE", verb)
	}
	p.finish()
	return verb, body
}

// with takes a WITH clause that comes before a statement that writes. That of a query is left in place.
func (p *parser) with() Span {
	if !p.peek(0).is("with") {
		return nil
	}
	n := p.find(func(i int) bool {
		return i > 0 && p.peek(i-1).is(")") && p.peek(i).kind == word && !p.peek(i).is("as", "using")
	})
	if !p.peek(n).is("insert", "update", "delete", "merge") {
		return nil
	}
	return p.take(n)
}

func (p *parser) query() *Query {
	if n := p.find(func(i int) bool { return p.peek(i).is("into") && !p.peek(i+1).is("name") }); n < len(p.tokens) {
		p.refuse(p.peek(n), "SELECT INTO", "use CREATE TABLE ... AS SELECT")
	}
	p.take(len(p.tokens))
	return &Query{}
}

func (p *parser) describe() Body {
	if p.peek(0).is("table") && p.peek(1).isName() {
		p.take(1)
	}
	if p.peek(0).is(queryStarts...) || p.peek(0).kind == text {
		return p.query()
	}
	return &Describe{p.tableName()}
}

func (p *parser) explain() *Query {
	if p.accept("analyze"); p.peek(0).is("(") && p.peek(1).is("analyze", "format") {
		p.list(func() { p.until("an option", ",") })
	}
	if p.with(); !p.peek(0).is(queryStarts...) {
		p.refuse(p.peek(0), strings.TrimSpace("EXPLAIN "+strings.ToUpper(p.peek(0).source)), "only a query can be explained")
	}
	inner := p.tokens
	p.query()
	return &Query{Inner: inner}
}

func (p *parser) copy() *Query {
	if n := p.find(func(i int) bool { return p.peek(i).is("from", "to") }); !p.peek(n).is("to") {
		p.refuse(p.peek(n), "COPY FROM", "use INSERT INTO name BY NAME SELECT * FROM 'file', or tarn write")
	}
	q := &Query{NoRows: true}
	if p.accept("(") {
		if p.with(); !p.peek(0).is(queryStarts...) {
			p.expected("a query")
		}
		q.Inner = p.until("a query")
	}
	p.take(len(p.tokens))
	return q
}

func (p *parser) drop(view bool) *Drop {
	d := &Drop{View: view, IfExists: p.accept("if", "exists")}
	d.Table = p.tableName()
	if p.accept("restrict"); p.peek(0).is(",") {
		p.refuse(p.peek(0), "DROP of several tables", ownCommit)
	}
	return d
}
