package catalog

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tarnlake/tarn/server/internal/postgres/dialect"
	"github.com/tarnlake/tarn/server/internal/postgres/sqlstate"
)

// Version is the one of PostgreSQL whose catalog this resembles.
const Version = "17.0 (tarn)"

// Session is what the catalog tells of a session.
type Session struct {
	User, Database string
	Writes         bool
	PID            uint32
}

// Source is something that an expanded statement takes as a parameter, in JSON.
type Source string

// The sources. Settings is an object of their names and values; the others are what [Lake] gives.
const (
	Tables   Source = "_lake"
	Sizes    Source = "_sizes"
	Settings Source = "_settings"
)

// Expand returns a statement that has the definitions of what it names of the catalog. Its sources are further parameters, after
// the given number of them. A statement that takes no WITH is left as it is.
func Expand(statement dialect.Tokens, s Session, params int) (dialect.Tokens, []Source, error) {
	if !dialect.IsQueryOrChange(statement) {
		return statement, nil, nil
	}
	e := expansion{definitions: defined(), Session: s, params: params}
	statement = showNames(statement)
	if !slices.ContainsFunc(statement, e.knows) {
		return statement, nil, nil
	}
	out := e.expand(statement, false)
	if e.err != nil || e.with == nil {
		return out, e.sources, e.err
	}
	with := dialect.Tokens{{Kind: dialect.Word, Text: "WITH"}}
	switch out[0].Before = " "; {
	case out[0].Is("with") && out.At(1).Is("recursive"):
		with, out = append(with, out[1]), out[2:]
	case out[0].Is("with"):
		out = out[1:]
	default:
		e.with = e.with[:len(e.with)-1] // its last comma
	}
	return slices.Concat(with, e.with, out), e.sources, nil
}

type expansion struct {
	definitions
	Session
	params int

	with     dialect.Tokens // the CTEs, each with a comma after it
	declared []string
	sources  []Source
	made     int // counts tokens, as calls within calls may multiply them
	err      error
}

var regTypes = []string{"regclass", "regtype", "regnamespace"}

// functionColumns hold the names of functions, and are compared with the OID 0 to ask whether there is one.
var functionColumns = []string{"typinput", "typoutput", "typreceive", "typsend"}

// renamed are the functions that DuckDB has under other names.
var renamed = map[string]string{
	"json_build_object": "json_object", "jsonb_build_object": "json_object", "json_build_array": "json_array",
	"jsonb_build_array": "json_array", "json_agg": "json_group_array", "to_jsonb": "to_json", "btrim": "trim",
}

// knows reports whether a token may be something to expand.
func (e *expansion) knows(t dialect.Token) bool {
	if !t.IsName() {
		return false
	}
	name := t.Value()
	return name == "information_schema" || e.relations[name] != nil || e.functions[name] != nil || renamed[name] != "" || slices.Contains(regTypes, name)
}

// expand returns a part of the statement, or with own set, of a definition. Only those see the names that start with _.
func (e *expansion) expand(ts dialect.Tokens, own bool) (out dialect.Tokens) {
	for i := 0; i < len(ts) && e.err == nil; i++ {
		t, name := ts[i], ts[i].Value()
		if e.made++; e.made > dialect.MostTokens {
			e.err = dialect.ErrTooLong
		}
		calls, qualified := ts.At(i+1).Is("("), ts.At(i-1).Is(".") && !ts.At(i-2).Names("information_schema")
		switch {
		case t.Is("::") && ts.At(i+1).Is(regTypes...):
			start := operandStart(out)
			out = append(out[:start], e.cast(slices.Clone(out[start:]), ts[i+1].Value(), ts.At(i+3), ts.At(i+2).Is("::", "as"))...)
			i++
		case t.Text == "0" && ts.At(i-1).Is("=", ">") && (ts.At(i-2).Is(functionColumns...) || ts.At(i-3).Is(functionColumns...)):
			out = append(out, dialect.RawToken("'-'"))
		case !t.IsName():
			out = append(out, t)
		case t.Is("indkey", "indoption", "indclass") && ts.At(i+1).Is("[") && ts.At(i+2).Kind != dialect.Symbol: // these count from 0
			out = append(out, t, ts[i+1], dialect.RawToken("1 + "))
			i++
		case qualified:
			out = append(out, t)
		case t.Is("cast") && calls && ts.At(ts.Closing(i+1)-1).Is(regTypes...) && ts.At(ts.Closing(i+1)-2).Is("as"):
			end := ts.Closing(i + 1)
			out = append(out, e.cast(e.expand(ts[i+2:end-2], own), ts[end-1].Value(), ts.At(end+2), ts.At(end+1).Is("::", "as"))...)
			i = end
		case name == "information_schema" && ts.At(i+1).Is(".") && ts.At(i+2).IsName():
			if ts.At(i+3).Is("(", ".") { // a function or a column's qualifier, which needs no schema
				out, i = append(out, dialect.RawToken("")), i+1
			} else {
				out, i = append(out, e.standardRelation(ts[i+2].Value(), ts.At(i+3))...), i+2
			}
		case calls && own && e.constant(name).Kind != dialect.End:
			out = append(out, dialect.Tokens{e.constant(name)}.Enclosed()...)
			i += 2
		case calls && e.functions[name] != nil && (own || name[0] != '_' || strings.HasPrefix(name, "_pg_")):
			end := ts.Closing(i + 1)
			args := ts[i+2 : end].List()
			for j := range args {
				args[j] = e.expand(args[j], own)
			}
			call := e.call(name, args...)
			if !call.At(1).Is("select") && isFromItem(ts, i) {
				call, end = asTable(call, ts, i, end)
			}
			out, i = append(out, call...), end
		case calls && renamed[name] != "":
			out = append(out, dialect.RawToken(renamed[name]))
		case t.Is("current_user", "session_user", "current_role", "current_schema", "current_catalog") && !ts.At(i-1).Is("as"):
			out = append(out, e.call(name)...)
		default:
			if !calls && e.relations[name] != nil && (own || name[0] != '_') {
				e.declare(name)
			}
			out = append(out, t)
		}
	}
	return out
}

// cast returns a cast to a type whose values are both names and OIDs. A constant is written to be compared with OIDs, and any
// other expression to be shown, unless a further cast says which is wanted.
func (e *expansion) cast(operand dialect.Tokens, to string, further dialect.Token, castFurther bool) dialect.Tokens {
	first := operand.At(0).Kind
	wantsOID := first == dialect.String || first == dialect.Param
	if castFurther && further.Is("oid", "int", "int4", "integer", "int8", "bigint", "text", "varchar") {
		wantsOID = !further.Is("text", "varchar")
	}
	if wantsOID {
		return e.call("_"+to+"_oid", operand)
	}
	return e.call("_"+to+"_name", operand)
}

// call returns a function's body with arguments, which are expanded already, in place of its parameters.
func (e *expansion) call(name string, args ...dialect.Tokens) (out dialect.Tokens) {
	at := slices.IndexFunc(e.functions[name], func(m macro) bool { return len(m.params) <= len(args) })
	if at < 0 {
		e.err = sqlstate.SyntaxError.Errorf("%s takes more than %d arguments", name, len(args))
		return nil
	}
	m := e.functions[name][at]
	for _, t := range e.expand(m.body, true) {
		if n := slices.Index(m.params, t.Text); n < 0 || t.Kind != dialect.Word {
			out = append(out, t)
		} else if e.made += len(args[n]); e.made <= dialect.MostTokens {
			out = append(out, args[n].Enclosed()...)
		} else {
			e.err = dialect.ErrTooLong
		}
	}
	return out.Enclosed()
}

// constant returns what one of the server's own functions stands for, or an End.
func (e *expansion) constant(name string) dialect.Token {
	switch source := Source(name); source {
	case Tables, Sizes, Settings:
		if !slices.Contains(e.sources, source) {
			e.sources = append(e.sources, source)
		}
		return dialect.Token{Kind: dialect.Param, Text: "$" + strconv.Itoa(e.params+1+slices.Index(e.sources, source))}
	case "_types":
		return dialect.RawToken(dialect.QuoteString(typesJSON()))
	case "_version":
		return dialect.RawToken(dialect.QuoteString(Version))
	case "_user":
		return dialect.RawToken(dialect.QuoteString(e.User))
	case "_database":
		return dialect.RawToken(dialect.QuoteString(e.Database))
	case "_writes":
		return dialect.RawToken(strconv.FormatBool(e.Writes))
	case "_pid":
		return dialect.RawToken(strconv.Itoa(int(e.PID)))
	}
	return dialect.Token{}
}

// declare adds the CTE of a relation, after those that it reads.
func (e *expansion) declare(name string) {
	if !slices.Contains(e.declared, name) {
		e.declared = append(e.declared, name)
		query := e.expand(e.relations[name], true).Enclosed()
		e.with = slices.Concat(e.with, dialect.Tokens{dialect.RawToken(dialect.QuoteName(name) + " AS")}, query, dialect.Tokens{dialect.RawToken(", ")})
	}
}

// standardRelation returns the FROM item for a relation of information_schema. Its CTE has the schema in its name, so as to
// hide no table of the lake, and then needs an alias unless the next token starts one.
func (e *expansion) standardRelation(name string, next dialect.Token) dialect.Tokens {
	full := "information_schema." + name
	if e.relations[full] == nil {
		e.err = sqlstate.UnknownTable.Errorf("there is no relation %s", full)
		return nil
	}
	e.declare(full)
	item := dialect.QuoteName(full)
	if !startsAlias(next) {
		item += " AS " + dialect.QuoteName(name)
	}
	return dialect.Tokens{dialect.RawToken(item + " ")}
}
