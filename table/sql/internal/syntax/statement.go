package syntax

import (
	"strings"

	"github.com/tarnlake/tarn/internal/lex"
)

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
	p.refuseAny(refusedStatements)
	first, replace := p.Peek(0), p.Peek(2).Is("replace") && p.Peek(1).Is("or")
	verb = strings.ToUpper(first.Source)
	switch {
	case p.Accept("insert"):
		body = p.insert(with)
	case p.Accept("update"):
		body = p.update(with)
	case p.Accept("delete"):
		p.Expect("from")
		body = p.delete(with)
	case p.Accept("merge"):
		body = p.merge(with)
	case with != nil || first.Is(queryStarts...):
		verb, body = "SELECT", p.query()
	case p.Accept("truncate"):
		p.Accept("table")
		body = &Delete{Target: Target{Table: p.tableName()}}
	case p.Accept("begin"), p.Accept("start", "transaction"):
		verb, body = "BEGIN", p.begin()
	case p.Accept("commit"), p.Accept("end"):
		verb, body = "COMMIT", &Commit{}
		p.end()
	case p.Accept("rollback"), p.Accept("abort"):
		verb, body = "ROLLBACK", &Rollback{}
		p.end()
	case p.Accept("create", "table"), p.Accept("create", "or", "replace", "table"):
		verb, body = "CREATE TABLE", p.create(replace)
	case p.Accept("create", "view"), p.Accept("create", "or", "replace", "view"):
		verb, body = "CREATE VIEW", p.plainView(replace)
	case p.Accept("create", "materialized", "view"):
		verb, body = "CREATE MATERIALIZED VIEW", p.createView()
	case p.Accept("alter", "table"):
		verb, body = "ALTER TABLE", p.alter()
	case p.Accept("alter", "view"), p.Accept("alter", "materialized", "view"):
		verb, body = "ALTER VIEW", p.alterView()
	case p.Accept("drop", "table"):
		verb, body = "DROP TABLE", p.drop(false)
	case p.Accept("drop", "view"), p.Accept("drop", "materialized", "view"):
		verb, body = "DROP VIEW", p.drop(true)
	case p.Accept("show", "tables"), p.Accept("show", "all", "tables"):
		verb, body = "SHOW TABLES", &ShowTables{}
	case p.Accept("describe"), p.Accept("desc"), p.Accept("show", "columns", "from"):
		verb, body = "DESCRIBE", p.describe()
	case p.Accept("explain"):
		body = p.explain()
	case p.Accept("copy"):
		body = p.copy()
	default:
		if first.Is("create", "alter", "drop", "show") {
			verb = strings.TrimSpace(verb + " " + strings.ToUpper(p.Peek(1).Source))
		}
		p.failAt(first, "%.40s is not a statement that tarn supports; there are SELECT, INSERT, UPDATE, DELETE, MERGE, "+
			"CREATE, ALTER and DROP of a TABLE or VIEW, BEGIN, COMMIT, ROLLBACK, SHOW TABLES and DESCRIBE", verb)
	}
	p.finish()
	return verb, body
}

// with takes a WITH clause that comes before a statement that writes. That of a query is left in place.
func (p *parser) with() Span {
	if !p.At("with") {
		return nil
	}
	n := p.find(func(i int) bool {
		return i > 0 && p.Peek(i-1).Is(")") && p.Peek(i).Kind == lex.Word && !p.Peek(i).Is("as", "using")
	})
	if !p.Peek(n).Is("insert", "update", "delete", "merge") {
		return nil
	}
	return p.Take(n)
}

func (p *parser) query() *Query {
	if n := p.find(func(i int) bool { return p.Peek(i).Is("into") && !p.Peek(i+1).Is("name") }); n < len(p.Rest) {
		p.refuse(p.Peek(n), "SELECT INTO", "use CREATE TABLE ... AS SELECT")
	}
	p.Take(len(p.Rest))
	return &Query{}
}

func (p *parser) describe() Body {
	if p.At("table") && p.Peek(1).IsName() {
		p.Next()
	}
	if p.At(queryStarts...) || p.Peek(0).Kind == lex.String {
		return p.query()
	}
	return &Describe{p.tableName()}
}

func (p *parser) explain() *Query {
	p.Accept("analyze")
	if p.At("(") && p.Peek(1).Is("analyze", "format") {
		p.list(func() { p.until("an option", ",") })
	}
	p.with()
	if !p.At(queryStarts...) {
		p.refuse(p.Peek(0), strings.TrimSpace("EXPLAIN "+strings.ToUpper(p.Peek(0).Source)), "only a query can be explained")
	}
	inner := p.Rest
	p.query()
	return &Query{Inner: inner}
}

func (p *parser) copy() *Query {
	if n := p.find(func(i int) bool { return p.Peek(i).Is("from", "to") }); !p.Peek(n).Is("to") {
		p.refuse(p.Peek(n), "COPY FROM", "use INSERT INTO name BY NAME SELECT * FROM 'file', or tarn write")
	}
	q := &Query{NoRows: true}
	if p.Accept("(") {
		p.with()
		if !p.At(queryStarts...) {
			p.Expected("a query")
		}
		q.Inner = p.until("a query")
	}
	p.Take(len(p.Rest))
	return q
}

func (p *parser) drop(view bool) *Drop {
	d := &Drop{View: view, IfExists: p.Accept("if", "exists")}
	d.Table = p.tableName()
	p.Accept("restrict")
	if p.At(",") {
		p.refuse(p.Peek(0), "DROP of several tables", oneByOne)
	}
	return d
}
