//go:build cgo

package sql

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/lex"
	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/sql/internal/duck"
	"github.com/tarnlake/tarn/table/sql/internal/syntax"
)

// newView is DuckDB's name for a view that is being created. No table has a tab in its name.
const newView = "\"the\tview\""

// undeclaredView is the error of binding a plain view's name. A statement learns of its views that way, so one that has
// none pays nothing for them.
type undeclaredView struct{ name, query string }

func (v *undeclaredView) Error() string {
	return fmt.Sprintf("%q is a plain view, which has no commits of its own; read it by its name alone", v.name)
}

func (*undeclaredView) Unwrap() error { return fault.ErrInvalid }

// withViews calls start, which has DuckDB bind a query, until every view that the query reads is declared.
func (r *run) withViews(start func() error) error {
	for {
		err := start()
		v, ok := errors.AsType[*undeclaredView](err)
		if !ok || r.views[syntax.Fold(v.name)] != nil {
			return err
		}
		if err := r.declareView(v); err != nil {
			return err
		}
	}
}

// declareView makes a temporary DuckDB view of a plain view, after those that it reads.
func (r *run) declareView(v *undeclaredView) error {
	path := strings.Join(append(slices.Clip(r.declaring), v.name), " reads ")
	switch {
	case slices.Contains(r.declaring, v.name):
		return fault.Invalidf("a view cannot read itself, and %s", path)
	case len(r.declaring) >= limit.ViewDepth:
		return fault.Invalidf("views nest more than %d deep", limit.ViewDepth)
	}
	r.declaring = append(r.declaring, v.name)
	defer func() { r.declaring = r.declaring[:len(r.declaring)-1] }()
	query, err := parseView(v.query)
	if err == nil {
		err = r.prepareText(query)
	}
	if err == nil {
		err = r.defineView(lex.QuoteName(v.name), query)
	}
	if err != nil && !errors.As(err, new(*viewError)) {
		return &viewError{v.name, withoutExcerpt(err)}
	} else if err == nil {
		r.views[syntax.Fold(v.name)] = query
	}
	return err
}

func (r *run) defineView(quotedName string, query syntax.Span) error {
	r.analyse("")
	return r.withViews(func() error {
		return r.conn.Define(fmt.Sprintf("CREATE OR REPLACE TEMP VIEW %s AS SELECT * FROM (%s)", quotedName, query))
	})
}

// viewError is a fault in the query of a view, such as a table that has since been renamed.
type viewError struct {
	view string
	err  error
}

func (e *viewError) Error() string { return fmt.Sprintf("in view %q: %v", e.view, e.err) }

func (e *viewError) Unwrap() error { return e.err }

// parseView checks a stored query, which a program may have stored without SQL.
func parseView(text string) (syntax.Span, error) {
	script, err := syntax.Parse(text)
	if err != nil {
		return nil, err
	}
	if len(script.Statements) != 1 || script.Statements[0].Verb != "SELECT" || script.Statements[0].Text.HasParameters() {
		return nil, fault.Invalidf("a view is one query, with no parameters")
	}
	return script.Statements[0].Text, nil
}

// renewViews drops the declarations of views, which may be others at another moment.
func (r *run) renewViews() error {
	if len(r.views) == 0 {
		return nil
	}
	for name := range r.views {
		if err := r.conn.Define("DROP VIEW " + lex.QuoteName(name)); err != nil {
			return err
		}
	}
	clear(r.views)
	if _, creates := r.statement.Body.(*syntax.PlainView); creates { // which declares them itself, to find a cycle
		return nil
	}
	return r.declareShadowed(r.statement.Text)
}

// mentions reports whether the statement, or a view that it has read, holds any of some keywords and symbols.
func (r *run) mentions(choices ...string) bool {
	for _, query := range r.views {
		if query.Has(choices...) {
			return true
		}
	}
	return r.statement.Text.Has(choices...)
}

func (r *run) createPlainView(s *syntax.PlainView, result *Result) error {
	spec := table.Spec{Query: s.Query.String()}
	if s.Columns != nil {
		spec.Query = fmt.Sprintf("SELECT * FROM (%s) %s(%s)", spec.Query, lex.QuoteName(s.Name), syntax.QuoteAll(s.Columns))
	}
	return r.atomically(result, func() error {
		return r.createAs(s.NewName, plainView, result, func(old *table.Table) error {
			if old != nil { // only then can a view that the query reads name this one
				r.declaring = []string{old.Name()}
				defer func() { r.declaring = nil }()
			}
			query, err := parseView(spec.Query)
			if err == nil {
				err = r.prepareText(query)
			}
			if err == nil { // DuckDB takes some queries, such as a PIVOT that finds its own columns, but not as views
				err = r.defineView(newView, query)
			}
			if err != nil {
				return err
			}
			rows, err := r.conn.Query("FROM " + newView + " LIMIT 0")
			if err != nil {
				return err
			}
			rows.Close()
			spec.Schema = storable(rows)
			_, err = r.replace(old, s.Name, spec, result)
			return err
		})
	})
}

// storable returns the columns of a view's query, with names that the lake can store. Only a description shows those.
func storable(rows *duck.Rows) *arrow.Schema {
	fields := rows.Schema.Fields()
	for i, f := range fields {
		if schema.Reserved(f.Name) || schema.CheckName("column", f.Name) != nil {
			fields[i].Name = fmt.Sprintf("(column %d)", i+1)
		}
	}
	return arrow.NewSchema(fields, nil)
}
