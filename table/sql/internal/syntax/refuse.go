package syntax

import (
	"strings"

	"github.com/tarnlake/tarn/internal/lex"
)

// refusal names what tarn cannot honour by its first keywords, and says what to do instead.
type refusal struct{ keywords, instead string }

const (
	oneByOne     = "use a statement for each, between BEGIN and COMMIT"
	noSavepoints = "a transaction is committed or rolled back whole"
	noSession    = "a statement leaves nothing behind but what it commits to the lake; use WITH, CREATE VIEW or CREATE TABLE"
	noSettings   = "there are no session settings; a table's own are changed with ALTER TABLE ... SET"
	noExtensions = "DuckDB runs with JSON, Parquet and ICU, and loads nothing else"
	oneLake      = "SQL sees one lake, and files through read_csv, read_json and read_parquet"
	noChecks     = "the only constraint is the PRIMARY KEY, which is given when the table is created"
	noDefaults   = "a column's DEFAULT is a constant, given when the column is made; give any other value in the INSERT"
	noIndexes    = "a table is indexed by its key; for other columns there is ALTER TABLE ... SET (bloom = 'a,b')"
	maintenance  = "maintenance runs by itself, and on demand with tarn compact and tarn clean"
	useParams    = "pass parameters with the statement"
)

var refusedStatements = []refusal{
	{"savepoint", noSavepoints}, {"release", noSavepoints},
	{"set", noSettings}, {"reset", noSettings}, {"pragma", noSettings},
	{"install", noExtensions}, {"force install", noExtensions}, {"load", noExtensions},
	{"attach", oneLake}, {"detach", oneLake}, {"use", oneLake}, {"connect", oneLake},
	{"create schema", oneLake}, {"create database", oneLake}, {"create secret", oneLake}, {"import", oneLake},
	{"export", "copy the lake with tarn backup, or a table with COPY ... TO"},
	{"vacuum", maintenance}, {"analyze", maintenance}, {"checkpoint", maintenance}, {"force checkpoint", maintenance},
	{"prepare", useParams}, {"execute", useParams}, {"deallocate", useParams},
	{"call", "read a table function with SELECT * FROM"},
	{"create or replace materialized", "DROP the view first"},
	{"create or replace temp", noSession}, {"create or replace temporary", noSession},
	{"create or replace macro", noSession}, {"create or replace function", noSession},
	{"create temp", noSession}, {"create temporary", noSession}, {"create local", noSession},
	{"create macro", noSession}, {"create function", noSession}, {"create type", noSession}, {"create sequence", noSession},
	{"create index", noIndexes}, {"create unique index", noIndexes},
}

var refusedClauses = []refusal{
	{"returning", "read the rows with a query, or the commit's with table_changes"},
	{"on duplicate key", "use ON CONFLICT DO UPDATE"}, {"default values", "write VALUES (DEFAULT, ...)"},
	{"cascade", "drop the views that depend on it first"},
	{"limit", "choose the rows with WHERE key IN (SELECT ... LIMIT n)"},
	{"order by", "rows have no order; an ordering column is given with WITH (order_by = 'column')"},
}

var refusedEnds = []refusal{{"to savepoint", noSavepoints}, {"to", noSavepoints}, {"and chain", "BEGIN another transaction"}}

var refusedConstraints = []refusal{
	{"unique", noChecks}, {"check", noChecks}, {"foreign key", noChecks}, {"references", noChecks},
	{"generated", noDefaults}, {"auto_increment", noDefaults}, {"autoincrement", noDefaults},
	{"collate", "strings compare by bytes; use COLLATE in the query"},
}

var refusedAlterations = []refusal{
	{"rename to", "a table is renamed by a statement of its own"},
	{"add primary key", noChecks}, {"add constraint", noChecks}, {"add unique", noChecks}, {"add check", noChecks},
	{"add foreign key", noChecks}, {"drop constraint", noChecks}, {"drop primary key", noChecks},
	{"set not null", noChecks}, {"drop not null", noChecks}, {"set default", noDefaults}, {"drop default", noDefaults},
}

// refuseAny fails if what comes next is one of the refusals.
func (p *parser) refuseAny(refusals []refusal) {
	at := p.Peek(0)
	for _, r := range refusals {
		if p.Accept(strings.Fields(r.keywords)...) {
			p.refuse(at, strings.ToUpper(r.keywords), r.instead)
		}
	}
}

func (p *parser) refuse(at lex.Token, what, instead string) {
	p.failAt(at, "%s is not supported: %s", what, instead)
}

// refuseWithin looks through a whole statement for what DuckDB would accept, but would not apply to the lake.
func (p *parser) refuseWithin() {
	s := Span(p.Rest)
	for i, t := range s {
		next, third := s.Token(i+1), s.Token(i+2)
		switch {
		case t.Is("at") && next.Is("(") && third.Is("version", "timestamp") && s.Token(i+3).Is("="):
			p.refuse(t, "AT", "read an earlier commit with table_at('name', commit)")
		case t.Is("dbgen", "dsdgen") && next.Is("("): // these make tables
			p.refuse(t, t.Source, noSession)
		case t.Is("information_schema") && next.Is("."):
			p.refuse(t, "INFORMATION_SCHEMA", "use SHOW TABLES and DESCRIBE")
		case t.Is("as", "materialized") && next.Is("(") && third.Is("insert", "update", "delete", "merge", "copy") && s.Token(i+3).IsName():
			p.refuse(third, strings.ToUpper(third.Source)+" inside WITH", oneByOne)
		}
	}
}
