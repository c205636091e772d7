//go:build cgo

package sql

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/sql/internal/duck"
	"github.com/tarnlake/tarn/table/sql/internal/pushdown"
	"github.com/tarnlake/tarn/table/sql/internal/syntax"
)

// assign returns SQL that makes an expression a value for a column. Its own type is given by name, if that is known.
//
// DuckDB casts as SQL does, which rounds. That would make another row's key of 1.5, so a number or a time that is
// bound for a key or an ordering column goes to tarn as text, to be kept whole or refused.
func assign(spec table.Spec, c pushdown.Column, expression, from string) string {
	to := duck.TypeName(c.Type)
	exact := slices.Contains(spec.Key, c.Name) || groupOf(spec, c.Name).OrderBy == c.Name
	widens := from == to || from == "INTEGER" && to == "BIGINT"
	if exact && !widens && (c.Type.IsInteger() || c.Type.Kind == schema.Decimal) {
		to = "VARCHAR"
	}
	return "CAST(" + expression + " AS " + to + ")"
}

// valueText returns a value of INSERT or SET as an expression that can stand anywhere.
func valueText(value syntax.Span) string {
	switch len(value) {
	case 0:
		return "NULL"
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

// selectFor returns a query that gives the rows of another as values for some columns, by place.
func selectFor(spec table.Spec, targets columns, with syntax.Span, query string, given [][]string) (string, error) {
	if len(given) != len(targets) {
		return "", miscount(len(given), targets)
	}
	items := make([]string, len(targets))
	for i, c := range targets {
		items[i] = assign(spec, c, fmt.Sprintf("#%d", i+1), given[i][1])
	}
	return fmt.Sprintf("%sSELECT %s FROM (%s)", withClause(with), strings.Join(items, ", "), query), nil
}

func miscount(values int, targets columns) error {
	return fault.Invalidf("each row has %d values, for the %d columns %.200s; name the columns that the values are for",
		values, len(targets), strings.Join(targets.names(), ", "))
}

// outline returns the name and the type of each column of a query, without running it.
func (r *run) outline(with syntax.Span, query string) ([][]string, error) {
	return r.conn.Strings(fmt.Sprintf("DESCRIBE %sSELECT * FROM (%s)", withClause(with), query), 2)
}

// pour hands all the rows of a query to write, and closes it. An error in a row counts it from the first, as 1.
func pour(rows *duck.Rows, write func(arrow.RecordBatch) error) error {
	defer rows.Close()
	var before int64
	for batch, err := range batches(rows) {
		if err == nil {
			err = write(batch)
		}
		if bad, ok := errors.AsType[*table.RowError](err); ok {
			var column string
			if bad.Column != "" {
				column = fmt.Sprintf(", column %q", bad.Column)
			}
			return fault.Invalidf("row %d%s: %w; nothing was written", before+int64(bad.Row)+1, column, bad.Err)
		} else if err != nil {
			return err
		}
		before += batch.NumRows()
	}
	return nil
}
