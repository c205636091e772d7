//go:build cgo

package sql

import (
	"slices"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/lex"
	"github.com/tarnlake/tarn/table/sql/internal/duck"
	"github.com/tarnlake/tarn/table/sql/internal/syntax"
)

// checkAllowed refuses a script that has a statement which the connection may not run. Package duck checks the calls of
// DuckDB's functions.
func (c *Conn) checkAllowed(s *script) error {
	for i, statement := range s.Statements {
		var err error
		query, _ := statement.Body.(*syntax.Query)
		switch confined := c.db.options.Confined; {
		case c.reader && writes(statement):
			err = fault.Deniedf("this connection may only read, so it takes no %s", statement.Verb)
		case confined && query != nil && query.NoRows:
			err = fault.Deniedf("COPY to a file is not allowed; run the query, and keep its rows at the client")
		case confined && slices.ContainsFunc(statement.Text, isOwnFunction):
			err = fault.Deniedf("the functions with which tarn casts values and parses SQL are its own")
		}
		if err != nil {
			return s.locate(i, err, false)
		}
	}
	return nil
}

// isOwnFunction reports whether a token names a function that trusts its arguments to come from tarn.
func isOwnFunction(t lex.Token) bool {
	if !t.IsName() {
		return false
	}
	name := syntax.Fold(t.Value())
	return duck.IsCastFunction(name) || name == "json_serialize_sql" || name == "json_deserialize_sql"
}

// What parsing and analysing a script takes in Go, at most.
const (
	bytesPerToken = 512
	copiesOfText  = 4
)

// holdScript takes the memory of a script that is about to be parsed, which only a confined DB limits.
func (db *DB) holdScript(text string) (release func(), _ error) {
	hold := db.duck.Hold("SQL of this length")
	if hold == nil {
		return hold.Release, nil
	}
	return hold.Release, hold.Take(copiesOfText*len(text) + bytesPerToken*syntax.CountTokens(text))
}
