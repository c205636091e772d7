// Package catalog gives a lake PostgreSQL's pg_catalog and information_schema.
//
// It knows no client's queries. relations.sql and functions.sql define the catalog in DuckDB's SQL, and [Expand] puts the
// definitions that a statement names into it: relations as CTEs, and functions in place. What they tell of the lake comes as a
// parameter. So the statement runs as any other, within its transaction and its limits, and may join the lake's tables.
package catalog

import (
	_ "embed"
	"slices"
	"sync"

	"github.com/tarnlake/tarn/server/internal/postgres/dialect"
)

//go:embed relations.sql
var relationsSQL string

//go:embed functions.sql
var functionsSQL string

// macro is one definition of a function.
type macro struct {
	params []string
	body   dialect.Tokens
}

type definitions struct {
	relations map[string]dialect.Tokens // the query of each, by its name, which has information_schema. before it
	functions map[string][]macro        // with the most parameters first
}

var defined = sync.OnceValue(func() definitions {
	statements, err := dialect.Split(relationsSQL + functionsSQL)
	if err != nil {
		panic(err)
	}
	d := definitions{map[string]dialect.Tokens{}, map[string][]macro{}}
	for _, s := range statements {
		open, as := s.Find("("), s.Find("as")
		name := s[2:min(open, as)].String()
		switch {
		case s[1].Is("view"):
			d.relations[name] = s[as+1:]
		case s[1].Is("table"):
			d.relations[name] = dialect.Tokens{dialect.RawToken("SELECT _s.* FROM (SELECT unnest([]::STRUCT" + s[open:].String() + "[]) AS _s)")}
		default:
			m := macro{body: s[as+1:]}
			for _, param := range s[open+1 : as-1].List() {
				m.params = append(m.params, param[0].Text)
			}
			d.functions[name] = append(d.functions[name], m)
			slices.SortFunc(d.functions[name], func(a, b macro) int { return len(b.params) - len(a.params) })
		}
	}
	return d
})
