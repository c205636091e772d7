//go:build cgo

package sql

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/lex"
	"github.com/tarnlake/tarn/table/sql/internal/duck"
	"github.com/tarnlake/tarn/table/sql/internal/syntax"
)

// Signature is what a statement takes and gives.
type Signature struct {
	// Params has a field for each of ? or $1, of the type that its place calls for, or else a string. An interval is
	// Arrow's of months, days and nanoseconds.
	Params []arrow.Field
	// Schema is that of its rows when the parameters have those types, or nil if it is of a kind that gives none.
	Schema *arrow.Schema
}

// Describe returns the signature of one statement, without running it. An error does not end the transaction.
func (c *Conn) Describe(ctx context.Context, statement string) (Signature, error) {
	release, err := c.db.holdScript(statement)
	defer release()
	if err != nil {
		return Signature{}, err
	}
	parsed, err := syntax.Parse(statement)
	if err != nil {
		return Signature{}, err
	} else if len(parsed.Statements) != 1 || parsed.Named != nil {
		return Signature{}, fault.Invalidf("Describe takes one statement, whose parameters are ? or $1")
	}
	tx, err := c.transaction()
	if err != nil {
		return Signature{}, err
	}
	s := &script{Script: parsed, pipes: &pipeCopies{db: c.db}}
	defer s.pipes.remove()
	if err := c.checkAllowed(s); err != nil {
		return Signature{}, err
	}
	r, err := c.db.newRun(ctx, s, 0)
	if err != nil {
		return Signature{}, err
	}
	defer r.close()
	r.tx, r.staged = tx, tx != nil
	in := &inference{run: r, types: map[string]duck.ParamType{}}
	signature := Signature{Params: make([]arrow.Field, parsed.Positional)}
	if signature.Schema, err = in.statement(); err != nil {
		return Signature{}, err
	}
	for i := range signature.Params {
		signature.Params[i] = in.typeOf(syntax.Positional(i + 1)).Field(fmt.Sprintf("$%d", i+1))
	}
	return signature, nil
}

// statement finds the types of the statement's parameters, and returns the schema of its rows.
func (in *inference) statement() (*arrow.Schema, error) {
	text := in.run.statement.Text
	if err := in.run.declareShadowed(text); err != nil {
		return nil, err
	}
	switch s := in.run.statement.Body.(type) {
	case *syntax.Query:
		if !s.NoRows {
			return in.query(text)
		}
	case *syntax.ShowTables, *syntax.Describe:
		var result Result
		defer result.close()
		err := in.run.execute(&result)
		return result.Schema, err
	case *syntax.Insert:
		return nil, in.insert(s)
	case *syntax.Update:
		return nil, in.write(s.Target, s.Assignments)
	case *syntax.Delete:
		return nil, in.write(s.Target)
	case *syntax.Merge:
		var sets []syntax.Assignments
		for _, w := range s.Clauses {
			sets = append(sets, w.Assignments)
			in.condition(w.Condition)
		}
		if s.Using != nil {
			in.joinUsing = syntax.QuoteAll(s.Using)
		}
		return nil, in.write(s.Target, sets...)
	}
	return nil, nil
}

func (in *inference) insert(s *syntax.Insert) error {
	target := syntax.Target{Table: s.Table, Alias: s.Alias, With: s.With}
	if s.Query.HasParameters() {
		if err := in.compose(fmt.Sprintf("%sSELECT 1 FROM (%s)", withClause(s.With), s.Query)); err != nil {
			return err
		}
	}
	sets := []syntax.Assignments{s.Partition}
	for _, row := range s.Values {
		sets = append(sets, syntax.Assignments{Columns: s.Columns, Values: row})
	}
	in.condition(s.Where)
	if err := in.write(target, sets...); err != nil || s.OnConflict == nil {
		return err
	}
	// Left to itself, a bare name would be ambiguous between the table's row and the excluded one.
	_, _, all, err := in.run.stored(s.Table)
	if err != nil {
		return err
	}
	in.joinUsing, in.joined = syntax.QuoteAll(all.labels()), tableCall(s.Table)+" AS excluded"
	target.Where = s.OnConflict.Where
	return in.write(target, s.OnConflict.Assignments)
}

func (in *inference) condition(c syntax.Span) {
	if c.HasParameters() {
		in.items = append(in.items, "CAST(("+c.String()+") AS BOOLEAN)")
	}
}

// write infers from a query that has the conditions of a statement that writes, and each of its values cast for its column.
func (in *inference) write(target syntax.Target, sets ...syntax.Assignments) error {
	t, _, all, err := in.run.stored(target.Table)
	if err != nil {
		return err
	}
	named := append(all[:len(all):len(all)], changeColumns...)
	for _, set := range sets {
		given := all
		if set.Columns != nil {
			if given, err = named.pick(set.Columns); err != nil {
				return err
			}
		}
		for i, value := range set.Values[:min(len(set.Values), len(given))] { // running it tells of a wrong count
			if len(value) == 1 && value[0].Kind == lex.Parameter {
				in.learn(value[0].Source[1:], duck.ParamType{Type: given[i].Type})
			} else if value.HasParameters() {
				in.items = append(in.items, value.String())
			}
		}
	}
	items := strings.Join(in.items, ", ")
	if in.items = nil; items == "" && !target.With.HasParameters() && !target.From.HasParameters() && !target.Where.HasParameters() {
		return nil
	}
	q := selection{Target: target, table: t.Name()}
	from := q.from()
	if in.joinUsing != "" {
		from = fmt.Sprintf("%s AS %s JOIN %s USING (%s)", tableCall(q.table), q.alias(), cmp.Or(in.joined, target.From.String()), in.joinUsing)
	}
	return in.compose(fmt.Sprintf("%sSELECT %s FROM %s WHERE %s", withClause(target.With), cmp.Or(items, "1"), from, q.condition()))
}

// compose infers from a query that was put together from parts of the statement.
func (in *inference) compose(query string) error {
	parsed, err := syntax.Parse(query)
	if err == nil {
		err = in.params(parsed.Statements[0].Text)
	}
	return withoutExcerpt(err)
}
