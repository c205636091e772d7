//go:build cgo

package sql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/sql/internal/duck"
	"github.com/tarnlake/tarn/table/sql/internal/syntax"
	"github.com/tarnlake/tarn/table/view"
)

func (r *run) create(s *syntax.Create, result *Result) error {
	return r.unlessTaken(s.Table, s.IfNotExists, result, func() error {
		spec, rows, err := r.contents(s)
		if err != nil {
			return err
		}
		if rows == nil {
			_, err := r.lake.Create(r.ctx, s.Table, spec)
			return err
		}
		defer rows.Close()
		// Most queries that fail do so before their first rows, and then no table is ever seen.
		if err := rows.Prefetch(); err != nil {
			return err
		}
		t, err := r.lake.Create(r.ctx, s.Table, spec)
		if err != nil {
			return err
		}
		if result.Commit, err = r.fill(t, rows); err != nil && !errors.Is(err, table.ErrUncertain) {
			err = r.uncreate(t, err)
		}
		return err
	})
}

// unlessTaken calls create if no table has the name, in any case.
func (r *run) unlessTaken(name string, ifNotExists bool, result *Result, create func() error) error {
	result.Table = name
	t, err := r.table(name)
	switch {
	case err == nil:
		result.Table, err = t.Name(), fault.Errorf(fault.ErrExists, "table %q already exists", t.Name())
	case errors.Is(err, table.ErrNotFound):
		err = create()
	}
	if ifNotExists && errors.Is(err, table.ErrExists) {
		result.Commit.Skipped, err = true, nil
	}
	return err
}

// contents returns what a CREATE TABLE makes, and with AS, the query for its rows.
func (r *run) contents(s *syntax.Create) (spec table.Spec, rows *duck.Rows, err error) {
	switch {
	case s.Like != "":
		if _, spec, _, err = r.definition(s.Like); err == nil {
			err = configure(&spec, s)
		}
		return spec, nil, err
	case s.Columns == nil:
		if rows, err = r.query(s.Query.String()); err != nil {
			return spec, nil, err
		}
		spec.Schema = rows.Schema
		if err = configure(&spec, s); err != nil {
			rows.Close()
		}
		return spec, rows, err
	}
	fields := make([]arrow.Field, len(s.Columns))
	for i, c := range s.Columns {
		fields[i] = c.Type.Field(c.Name)
	}
	spec.Schema = arrow.NewSchema(fields, nil)
	if err = configure(&spec, s); err != nil || s.Query == nil {
		return spec, nil, err
	}
	all, err := columnsOf(spec.Schema)
	if err == nil {
		rows, err = r.inserted(&syntax.Insert{Query: s.Query}, spec, all)
	}
	return spec, rows, err
}

func (r *run) fill(t *table.Table, rows *duck.Rows) (table.Commit, error) {
	w, err := t.NewWriter(r.ctx, table.WriterOptions{})
	if err != nil {
		return table.Commit{}, err
	}
	defer w.Close()
	commit, err := r.commit(w, rows)
	commit.Skipped = false // the table was made, if only with no rows
	return commit, err
}

// uncreate drops a table that could not be filled, unless someone else has written to it meanwhile.
func (r *run) uncreate(t *table.Table, cause error) error {
	ctx := context.WithoutCancel(r.ctx)
	d, err := t.Describe(ctx)
	if err == nil && d.Commit == 0 {
		err = r.lake.Drop(ctx, t.Name())
	}
	if err != nil && !errors.Is(err, table.ErrNotFound) {
		return fmt.Errorf("%w; the empty table %q is left, as dropping it failed: %w", cause, t.Name(), err)
	}
	return cause
}

func (r *run) createView(s *syntax.CreateView, result *Result) error {
	return r.unlessTaken(s.View, s.IfNotExists, result, func() error {
		source, _, all, err := r.definition(s.Source)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(append(s.Aggregates, s.Where), syntax.Span.HasParameters) {
			return fault.Invalidf("a view's query is stored, so it takes no parameters")
		}
		key, err := all.pick(s.GroupBy)
		if err != nil {
			return err
		}
		aggregates := make([]string, len(s.Aggregates))
		for i, a := range s.Aggregates {
			aggregates[i] = a.String()
		}
		_, err = view.Create(r.ctx, r.lake, s.View, view.Spec{
			From: source.Name(), GroupBy: key.names(), Select: strings.Join(aggregates, ", "), Where: s.Where.String(),
		})
		return err
	})
}
