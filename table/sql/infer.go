//go:build cgo

package sql

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/lex"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table/sql/internal/duck"
	"github.com/tarnlake/tarn/table/sql/internal/syntax"
)

// mostProbes is how many uses of parameters are looked at one by one, each by binding the whole query.
const mostProbes = 64

// inference finds the types of a statement's parameters. DuckDB tells them where a parameter is compared, cast, or given to
// a function that has one form. The other uses are probed one at a time, with NULL in place of the rest.
type inference struct {
	run   *run
	types map[string]duck.ParamType

	// For a statement that writes:
	items             []string // the expressions that are yet to be looked at
	joinUsing, joined string   // the columns by which its table is joined, if there is no condition; and to what, if not its FROM
}

func (in *inference) learn(name string, t duck.ParamType) {
	if _, known := in.types[name]; !known {
		in.types[name] = t
	}
}

func (in *inference) typeOf(name string) duck.ParamType {
	if t, known := in.types[name]; known {
		return t
	}
	return paramOf(schema.String)
}

func paramOf(k schema.Kind) duck.ParamType { return duck.ParamType{Type: schema.Of(k)} }

func (in *inference) bind(query syntax.Span) (s duck.Signature, err error) {
	err = in.run.withViews(func() error {
		s, err = in.run.conn.Signature(query.String())
		return err
	})
	return s, err
}

// query finds the types of a query's parameters, and returns the schema that it has with them.
func (in *inference) query(query syntax.Span) (*arrow.Schema, error) {
	s, err := in.bind(query)
	if err != nil {
		return nil, err
	}
	if in.probeAll(query, s); s.Schema != nil {
		return s.Schema, nil
	}
	s, err = in.bind(withParams(query, func(name string) string { return "CAST($" + name + " AS " + in.typeOf(name).Name() + ")" }))
	if err == nil && s.Schema == nil { // a table function waits for a value
		s, err = in.bind(withParams(query, func(name string) string { return "CAST(NULL AS " + in.typeOf(name).Name() + ")" }))
	}
	return s.Schema, err
}

// params finds the types of a query's parameters.
func (in *inference) params(query syntax.Span) error {
	s, err := in.bind(query)
	if err == nil {
		in.probeAll(query, s)
	}
	return err
}

// probeAll takes the types that binding a query has told, and probes for the others.
func (in *inference) probeAll(query syntax.Span, told duck.Signature) {
	for name, t := range told.Params {
		in.learn(name, t)
	}
	probes := 0
	for _, probe := range []func(syntax.Span, int){in.probeBesideOperand, in.probeByTrial} {
		for at, t := range query {
			if t.Kind != lex.Parameter {
				continue
			}
			if _, known := in.types[t.Source[1:]]; !known && probes < mostProbes {
				alone := withParams(query, func(string) string { return "NULL" })
				alone[at] = t
				probe(alone, at)
				probes++
			}
		}
	}
}

// probeBesideOperand gives a parameter the type of what it is compared with or added to, or after ANY and IN a list of that.
func (in *inference) probeBesideOperand(query syntax.Span, at int) {
	param, list, arithmetic := query[at].Source, false, false
	before, after := query.Token(at-1), query.Token(at+1)
	operators := []string{"+", "-", "*", "/", "%"}
	switch start, end := query.OperandStart(at-1), query.OperandEnd(at+2); {
	case before.Is("(") && after.Is(")") && query.Token(at-2).Is("any", "all", "some"):
		query[at-2].Source, list = "", true
	case before.Is("in"):
		query[at].Source, list = "("+param+")", true
	case before.Is(operators...) && start < at-1:
		query[start].Source = "coalesce(" + query[start].Source
		query[at-1].Source, query[at].Source, arithmetic = ",", param+")", true
	case after.Is(operators...) && end > at+2:
		query[at].Source, query[at+1].Source, arithmetic = "coalesce("+param, ",", true
		query[end-1].Source += ")"
	}
	s, _ := in.bind(query) // if it fails, nothing is learnt
	t, told := s.Params[param[1:]]
	switch {
	case !told:
	case list:
		if nested, err := schema.TypeFor(arrow.Field{Type: arrow.ListOfField(t.Field("element"))}, true); err == nil {
			in.learn(param[1:], duck.ParamType{Type: nested})
		}
	case !arithmetic || t.IsNumber():
		in.learn(param[1:], t)
	}
}

// probeByTrial gives a parameter the first of the usual types that its place takes.
func (in *inference) probeByTrial(query syntax.Span, at int) {
	param := query[at].Source
	for _, t := range []duck.ParamType{paramOf(schema.String), paramOf(schema.Int64), paramOf(schema.Int32), {Interval: true}, paramOf(schema.TimestampTZ)} {
		query[at].Source = "CAST(NULL AS " + t.Name() + ")"
		if _, err := in.bind(query); err == nil {
			in.learn(param[1:], t)
			return
		}
	}
}

// withParams returns a copy of a query, with other text in place of each parameter.
func withParams(query syntax.Span, text func(name string) string) syntax.Span {
	query = slices.Clone(query)
	for i, t := range query {
		if t.Kind == lex.Parameter {
			query[i].Source = text(t.Source[1:])
		}
	}
	return query
}
