//go:build cgo

package postgres

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/server/internal/postgres/catalog"
	"github.com/tarnlake/tarn/server/internal/postgres/dialect"
	"github.com/tarnlake/tarn/server/internal/postgres/sqlstate"
	"github.com/tarnlake/tarn/server/internal/postgres/value"
	"github.com/tarnlake/tarn/table/sql"
)

// statement is one that is parsed, and can be run any number of times. An empty one has neither a command nor tokens.
type statement struct {
	command dialect.Command // if the session carries it out
	tokens  dialect.Tokens  // for table/sql: the whole statement, or the query of a COPY or a DECLARE
	writes  bool
	names   []string         // of its columns, as dialect.ColumnNames gives them
	params  []*value.Type    // nil where the client has left it to the server, until the statement is described
	sources []catalog.Source // which are further parameters
	size    int              // what it counts towards session.held

	described bool
	columns   []value.Column // once it is described
	told      []value.Column // what the client was last told of them

	casts []string // of its parameters, when it was last bound
	text  string   // the tokens with those casts
}

// prepare parses a statement, whose parameters may have declared types.
func (s *session) prepare(tokens dialect.Tokens, declared []uint32) (_ *statement, err error) {
	st := &statement{params: make([]*value.Type, max(len(declared), tokens.Params()))}
	for i, oid := range declared {
		st.params[i] = value.Declared(oid)
	}
	if st.command, err = dialect.Parse(tokens); err != nil || len(tokens) == 0 {
		return st, err
	}
	if err := s.checkNotFailed(st.command); err != nil {
		return nil, err
	}
	switch c := st.command.(type) {
	case nil:
	case dialect.Declare:
		tokens = c.Query
	case dialect.Copy:
		if tokens, st.writes = c.Query, c.From; c.From {
			return st, nil
		}
	default:
		return st, nil
	}
	st.takeCasts(tokens)
	if tokens = dialect.Respell(tokens, s.Database); len(tokens) == 0 {
		return nil, sqlstate.SyntaxError.Errorf("syntax error: there is no statement")
	}
	st.names = dialect.ColumnNames(tokens)
	if st.tokens, st.sources, err = catalog.Expand(tokens, s.Session, len(st.params)); err != nil {
		return nil, err
	}
	var known bool
	if st.writes, known = dialect.Writes(tokens); !known {
		_, err = sql.Writes(dialect.Verb(tokens).Text) // which says what to do instead
		return nil, cmp.Or(err, sqlstate.SyntaxError.Errorf("syntax error: the statement has no verb, such as SELECT"))
	} else if st.writes && st.command != nil {
		return nil, sqlstate.SyntaxError.Errorf("COPY and DECLARE take a query, which only reads")
	}
	return st, s.respellLiterals(st)
}

// takeCasts gives a parameter that has no type the one that it is cast to, as in $1::oid[], which DuckDB may not tell from others.
// A cast to a numeric with no scale is dropped, so that the value keeps all its digits.
func (st *statement) takeCasts(tokens dialect.Tokens) {
	for i, t := range tokens {
		if t.Kind != dialect.Param || !tokens.At(i+1).Is("::") || tokens.At(i+3).Is("with", "without") {
			continue
		}
		given, to := &st.params[t.Number()-1], value.Named(tokens.At(i+2).Value())
		if to != nil && tokens.At(i+3).Is("[") {
			to = to.Array
		}
		if *given = cmp.Or(*given, to); *given == value.Numeric && to == value.Numeric && !tokens.At(i+3).Is("(") {
			tokens[i+1], tokens[i+2] = dialect.RawToken(""), dialect.RawToken("")
		}
	}
}

// ambiguous matches the strings that PostgreSQL reads as bytes or as an array where one is wanted, and DuckDB in another way.
var ambiguous = regexp.MustCompile(`(?s)^(\\x[[:xdigit:]]*|\{.*\})$`)

// respellLiterals asks what type each ambiguous string's place calls for, by describing the statement with parameters there.
func (s *session) respellLiterals(st *statement) error {
	if !dialect.IsQueryOrChange(st.tokens) {
		return nil
	}
	var probe dialect.Tokens
	var places []int
	first := len(st.params) + len(st.sources)
	for i, t := range st.tokens {
		if t.Kind != dialect.String {
			continue
		}
		if text := t.Value(); ambiguous.MatchString(text) && (text == "{}" || !json.Valid([]byte(text))) {
			if places = append(places, i); probe == nil {
				probe = slices.Clone(st.tokens)
			}
			probe[i].Text = " $" + strconv.Itoa(first+len(places))
		}
	}
	if places == nil {
		return nil
	}
	signature, err := s.signature(probe.String())
	for i := 0; err == nil && i < len(places); i++ { // after an error, running the statement tells what is wrong
		t, literal := value.ColumnOf(signature.Params[first+i]).Type, &st.tokens[places[i]]
		if t == value.Bytea || t.Element != nil {
			decoded, err := t.Decode([]byte(literal.Value()), false)
			if err != nil {
				return err
			}
			*literal = dialect.RawToken("CAST(" + value.Literal(decoded) + " AS " + t.Cast(decoded) + ")")
		}
	}
	if err != nil && sqlstate.Of(err) == sqlstate.Cancelled {
		return err
	}
	return nil
}

func (s *session) signature(text string) (signature sql.Signature, err error) {
	ctx, cancel := s.statementContext()
	defer cancel(nil)
	err = s.work(ctx, cancel, func() error {
		signature, err = s.conn().Describe(ctx, text)
		return err
	})
	return signature, err
}

// describe finds a statement's columns, and the types of the parameters that have none.
func (s *session) describe(st *statement) (err error) {
	if err := s.checkNotFailed(st.command); err != nil || st.described {
		return err
	}
	var signature sql.Signature
	if st.tokens != nil {
		if signature, err = s.signature(st.render(make([]any, len(st.params)))); err != nil {
			return err
		}
	}
	for i, t := range st.params {
		if t == nil && i < len(signature.Params) {
			t = value.ColumnOf(signature.Params[i]).Type
		}
		st.params[i] = cmp.Or(t, value.Text)
	}
	switch c := st.command.(type) {
	case nil:
		st.columns = st.columnsOf(signature.Schema)
	case dialect.Show, dialect.Set, dialect.Fetch:
		st.columns, err = s.columnsOfCommand(c)
	}
	st.described = err == nil
	return err
}

// columnsOf returns the columns of the statement's rows as PostgreSQL names them.
func (st *statement) columnsOf(schema *arrow.Schema) []value.Column {
	columns := columnsOf(schema)
	for i := range columns {
		c := &columns[i]
		if len(st.names) == len(columns) {
			c.Name = cmp.Or(st.names[i], c.Name)
		}
		// DuckDB has no type for OIDs. asyncpg asks the catalog about every array type but theirs and text's, so the answer can have no other.
		if c.Type == value.Int8.Array && st.sources != nil && strings.HasSuffix(c.Name, "typoids") {
			c.Type = value.OID.Array
		}
	}
	return columns
}
