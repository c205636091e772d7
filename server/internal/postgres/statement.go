//go:build cgo

package postgres

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"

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
	st.takeNumericCasts(tokens)
	if tokens = dialect.Respell(tokens, s.Database); len(tokens) == 0 {
		return nil, sqlstate.SyntaxError.Errorf("syntax error: there is no statement")
	}
	st.names = dialect.ColumnNames(tokens)
	if st.tokens, st.sources, err = catalog.Expand(tokens, s.Session, len(st.params)); err != nil {
		return nil, err
	}
	if !dialect.IsQuery(tokens) {
		if st.writes, err = sql.Writes(st.tokens.String()); err != nil {
			return nil, err
		} else if st.writes && st.command != nil {
			return nil, sqlstate.SyntaxError.Errorf("COPY and DECLARE take a query, which only reads")
		}
	}
	return st, s.respellLiterals(st)
}

// takeNumericCasts makes $1::numeric the type of the parameter, and no cast, so that its value keeps all its digits.
func (st *statement) takeNumericCasts(tokens dialect.Tokens) {
	for i, t := range tokens {
		if t.Kind != dialect.Param || !tokens.At(i+1).Is("::") || !tokens.At(i+2).Is("numeric", "decimal") || tokens.At(i+3).Is("(", "[") {
			continue
		}
		if given := &st.params[t.Number()-1]; *given == nil || *given == value.Numeric {
			*given, tokens[i+1], tokens[i+2] = value.Numeric, dialect.RawToken(""), dialect.RawToken("")
		}
	}
}

// ambiguous matches the strings that PostgreSQL reads as bytes or as an array where one is wanted, and DuckDB in another way.
var ambiguous = regexp.MustCompile(`(?s)^(\\x[[:xdigit:]]*|\{.*\})$`)

// respellLiterals asks what type each ambiguous string's place calls for, by describing the statement with parameters there.
func (s *session) respellLiterals(st *statement) error {
	if !dialect.IsQuery(st.tokens) && !st.tokens[0].Is("with", "insert", "update", "delete", "merge") {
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

// render returns the statement's SQL, with a cast of each parameter that has a type.
func (st *statement) render(values []any) string {
	same := st.text != ""
	if st.casts == nil {
		st.casts = make([]string, len(st.params))
	}
	for i, t := range st.params {
		var cast string
		if t != nil {
			cast = t.Cast(values[i])
		}
		same, st.casts[i] = same && cast == st.casts[i], cast
	}
	if !same {
		st.text = st.tokens.Render(func(t dialect.Token) string {
			if n := t.Number(); n <= len(st.casts) && st.casts[n-1] != "" {
				return " CAST(" + t.Text + " AS " + st.casts[n-1] + ")"
			}
			return t.Text
		})
	}
	return st.text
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
		st.columns = columnsOf(signature.Schema, st.names)
	case dialect.Show, dialect.Set, dialect.Fetch:
		st.columns, err = s.columnsOfCommand(c)
	}
	st.described = err == nil
	return err
}

// bind returns a portal of a statement with values for its parameters. A query by key is answered at once.
func (s *session) bind(st *statement, raw [][]byte, formats formats) (*portal, error) {
	if err := s.checkNotFailed(st.command); err != nil {
		return nil, err
	}
	values, typed := make([]any, len(raw), len(raw)+len(st.sources)), true
	for i, t := range st.params {
		if t == nil && formats.inBinary(i) {
			return s.describeAndBind(st, raw, formats)
		}
		var err error
		if values[i], err = cmp.Or(t, value.Text).Decode(raw[i], formats.inBinary(i)); err != nil {
			return nil, fmt.Errorf("parameter $%d: %w", i+1, err)
		}
		typed = typed && t != nil
	}
	p := &portal{statement: st, told: st.told}
	if st.tokens == nil {
		return p, nil
	}
	p.sql, p.values = st.render(values), values
	if st.command == nil && !st.writes && st.sources == nil { // a lookup takes only text that means the same whatever its type
		if row := s.conn().Lookup(s.ctx, p.sql, values...); row != nil {
			p.lookedUp = true
			return p, p.hold(row, nil)
		}
	}
	if !typed {
		return s.describeAndBind(st, raw, formats)
	}
	return p, nil
}

func (s *session) describeAndBind(st *statement, raw [][]byte, formats formats) (*portal, error) {
	if err := s.describe(st); err != nil {
		return nil, err
	}
	return s.bind(st, raw, formats)
}

// withSources returns the values that a portal's SQL takes: its client's, and what the catalog needs to know.
func (s *session) withSources(ctx context.Context, p *portal) ([]any, error) {
	values := p.values
	for _, source := range p.sources {
		var data string
		var err error
		if source == catalog.Settings {
			data, err = s.settingsJSON()
		} else {
			data, err = catalog.Lake(ctx, s.server.Lake, s.tx.lakeTx(), source)
		}
		if values = append(values, data); err != nil {
			return nil, err
		}
	}
	return values[:p.tokens.Params()], nil // a client may declare more than it uses
}
