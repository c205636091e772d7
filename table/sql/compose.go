//go:build cgo

package sql

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tarnlake/tarn/internal/lex"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/sql/internal/duck"
	"github.com/tarnlake/tarn/table/sql/internal/pushdown"
	"github.com/tarnlake/tarn/table/sql/internal/syntax"
)

// selection is a query for the rows that an UPDATE or a DELETE is for.
type selection struct {
	syntax.Target
	table        string
	items, names []string
}

func (s *selection) alias() string { return lex.QuoteName(cmp.Or(s.Alias, s.Table)) }

func (s *selection) add(name, expression string) {
	s.names, s.items = append(s.names, name), append(s.items, expression)
}

// addColumns adds some of the table's columns as they are.
func (s *selection) addColumns(some columns) {
	for _, c := range some {
		s.add(c.Name, qualified(s.alias(), c))
	}
}

// qualified returns SQL for a column of the FROM item that has an alias.
func qualified(alias string, c pushdown.Column) string { return alias + "." + lex.QuoteName(c.Label) }

func (s *selection) condition() string {
	if s.Where == nil {
		return "true"
	}
	return "(" + s.Where.String() + ")"
}

func (s *selection) from() string {
	from := tableCall(s.table) + " AS " + s.alias()
	if s.From != nil {
		from += ", " + s.From.String()
	}
	return from
}

func (s *selection) String() string {
	return fmt.Sprintf("%sSELECT %s FROM %s WHERE %s", withClause(s.With), strings.Join(s.items, ", "), s.from(), s.condition())
}

// castFor returns SQL that casts an expression for a column. from names the expression's type, if that is known.
//
// DuckDB casts as SQL does, which rounds. That would make another row's key of 1.5, so a number or a time that is
// bound for a key or an ordering column goes to tarn as text, to be kept whole or refused.
func castFor(spec table.Spec, c pushdown.Column, expression, from string) string {
	to := duck.TypeName(c.Type)
	switch {
	case c.Type.Kind == schema.JSON && from == "JSON[]": // a cast would print the list as SQL does
		return "to_json(" + expression + ")"
	case !c.Type.IsNested() || expression == "NULL":
	case from == "VARCHAR" || from == "JSON": // tarn reads the text
		return expression
	default:
		return duck.CheckedCast(expression, c.Name, c.Type)
	}
	widens := from == to || from == "INTEGER" && to == "BIGINT"
	if isExact(spec, c.Name) && !widens && (c.Type.IsInteger() || c.Type.Kind == schema.Decimal) {
		to = "VARCHAR"
	}
	return "CAST(" + expression + " AS " + to + ")"
}

// isExact reports whether a column's values are never rounded.
func isExact(spec table.Spec, name string) bool {
	return slices.Contains(spec.Key, name) || groupOf(spec, name).OrderBy == name
}

// valueText returns a value of INSERT or SET for a column as an expression that can stand anywhere.
func valueText(spec table.Spec, c pushdown.Column, value syntax.Span) string {
	switch len(value) {
	case 0:
		return defaultText(spec, c)
	case 1:
		return value.String()
	}
	return "(" + value.String() + ")"
}

// withClause returns a WITH clause for the front of a query, or nothing.
func withClause(with syntax.Span) string {
	if with == nil {
		return ""
	}
	return with.String() + " "
}

// tableCall returns SQL for a table's rows that no CTE or file can stand in for.
func tableCall(name string) string { return pushdown.TableAt + "(" + lex.QuoteString(name) + ")" }
