//go:build cgo

package sql

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tarnlake/tarn/internal/lex"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/sql/internal/duck"
	"github.com/tarnlake/tarn/table/sql/internal/syntax"
)

func (r *run) showTables(result *Result) error {
	list := r.lake.Tables
	if r.tx != nil {
		list = r.tx.Tables
	}
	names, err := list(r.ctx)
	if err != nil {
		return err
	}
	for i, name := range names {
		names[i] = lex.QuoteString(name)
	}
	return result.set(r.conn.Query("SELECT unnest(["+strings.Join(names, ", ")+"]::VARCHAR[])", "name"))
}

// describe gives the columns that DuckDB's DESCRIBE has, with a column's part in the table under extra.
func (r *run) describe(s *syntax.Describe, result *Result) error {
	t, spec, all, err := r.definition(s.Table)
	if err != nil {
		return err
	}
	if spec.Query != "" { // its columns follow those of its tables
		return result.set(r.start("DESCRIBE FROM "+lex.QuoteName(t.Name()), ""))
	}
	rows := make([]string, len(all))
	for i, c := range all {
		nullable, key, initial, extra := "'YES'", "NULL", "NULL", "NULL"
		if value, ok := defaultOf(spec, c.Name); ok && (c.Type.IsNumber() || c.Type.Kind == schema.Bool) {
			initial = lex.QuoteString(value)
		} else if ok {
			initial = lex.QuoteString(lex.QuoteString(value))
		}
		if !spec.Schema.Field(i).Nullable {
			nullable = "'NO'"
		}
		if slices.Contains(spec.Key, c.Name) {
			key = "'PRI'"
		}
		if roles := rolesOf(spec, c.Name); roles != nil {
			extra = lex.QuoteString(strings.Join(roles, ", "))
		}
		rows[i] = fmt.Sprintf("(%s, typeof(NULL::%s), %s, %s, %s, %s)", lex.QuoteString(c.Label), duck.TypeName(c.Type), nullable, key, initial, extra)
	}
	return result.set(r.conn.Query("VALUES "+strings.Join(rows, ", "), "column_name", "column_type", "null", "key", "default", "extra"))
}

// definition returns a table as the statement sees it.
func (r *run) definition(name string) (t *table.Table, spec table.Spec, all columns, err error) {
	if t, err = r.table(name); err != nil {
		return nil, spec, nil, err
	}
	if spec, err = t.Spec(r.ctx); err != nil {
		return nil, spec, nil, err
	}
	all, err = columnsOf(spec.Schema)
	return t, spec, all, err
}

// stored is definition for a table that holds rows, which a plain view does not.
func (r *run) stored(name string) (t *table.Table, spec table.Spec, all columns, err error) {
	if t, spec, all, err = r.definition(name); err == nil {
		err = (&manifest.Table{Name: t.Name(), Query: spec.Query}).CheckHoldsRows()
	}
	return t, spec, all, err
}

func rolesOf(spec table.Spec, column string) (roles []string) {
	if t, ok := partitionColumns(spec)[column]; ok && t == schema.Identity {
		roles = append(roles, "partition")
	} else if ok {
		roles = append(roles, "partition by "+t.String())
	}
	g := groupOf(spec, column)
	if g.Name != "" {
		roles = append(roles, "group "+g.Name)
	}
	if g.OrderBy == column {
		roles = append(roles, "ordering")
	}
	if aggregate := spec.Aggregates[column]; aggregate != "" {
		roles = append(roles, "aggregate "+aggregate)
	}
	return roles
}

// groupOf returns the group of a column outside the key. The default one has no name.
func groupOf(spec table.Spec, column string) table.Group {
	for _, g := range spec.Groups {
		if g.OrderBy == column || slices.Contains(g.Columns, column) {
			return g
		}
	}
	return table.Group{OrderBy: spec.OrderBy}
}
