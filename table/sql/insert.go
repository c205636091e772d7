//go:build cgo

package sql

import (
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

func (r *run) insert(s *syntax.Insert, result *Result) error {
	switch {
	case s.OnConflict != nil:
		return r.insertOnConflict(s, result)
	case s.Overwrite:
		return r.overwrite(s, result)
	}
	t, spec, all, err := r.stored(s.Table)
	if err != nil {
		return err
	}
	query, given, err := r.insertQuery(s, spec, all)
	if err != nil {
		return err
	}
	result.Table = t.Name()
	result.Commit, err = r.write(t, table.WriterOptions{}, query, given)
	return err
}

// write commits the rows of a query, which has values for the given columns.
func (r *run) write(t *table.Table, o table.WriterOptions, query string, given columns) (table.Commit, error) {
	w, err := r.writable(t).NewWriter(r.ctx, o)
	if err != nil {
		return table.Commit{}, err
	}
	defer w.Close()
	rows, err := r.query(query, given.names()...)
	if err != nil {
		return table.Commit{}, err
	}
	return r.commit(w, rows)
}

// commit writes all the rows of a query, and closes it.
func (r *run) commit(w *table.Writer, rows *duck.Rows) (table.Commit, error) {
	if err := forEachBatch(rows, func(batch arrow.RecordBatch) error { return w.Write(r.ctx, batch) }); err != nil {
		return table.Commit{}, err
	}
	return w.Commit(r.ctx)
}

// insertQuery returns the query for the rows of an INSERT, and the columns that they have values for.
func (r *run) insertQuery(s *syntax.Insert, spec table.Spec, all columns) (query string, targets columns, err error) {
	partition, err := all.pick(s.Partition.Columns)
	if err != nil {
		return "", nil, err
	}
	var fixed columns // by PARTITION
	for i, c := range partition {
		if s.Partition.Values[i] != nil {
			fixed = append(fixed, c)
		}
	}
	names := s.Columns
	var given [][]string
	if s.Query != nil {
		if given, err = r.describeQuery(s.With, s.Query.String()); err != nil {
			return "", nil, err
		}
	}
	for i := 0; s.ByName && i < len(given); i++ {
		names = append(names, given[i][0])
	}
	if names == nil {
		targets = slices.DeleteFunc(slices.Clone(all), func(c pushdown.Column) bool { return slices.Contains(fixed.names(), c.Name) })
		targets = append(targets, fixed...)
	} else if targets, err = slices.Concat(all, changeColumns).pick(slices.Concat(names, fixed.names())); err != nil {
		return "", nil, err
	}
	for _, key := range spec.Key {
		if !slices.Contains(targets.names(), key) {
			return "", nil, errLacksKey(key)
		}
	}
	if fromRows := targets[:len(targets)-len(fixed)]; s.Query != nil {
		query, err = selectFor(spec, fromRows, s.With, s.Query.String(), given)
	} else {
		query, err = valuesFor(spec, fromRows, s)
	}
	if fixed != nil {
		query = fmt.Sprintf("SELECT *, %s FROM (%s)", strings.Join(fixedValues(spec, partition, s.Partition.Values), ", "), query)
	}
	return query, targets, err
}

func errLacksKey(name string) error {
	return fault.Invalidf("the INSERT lacks the key column %q", name)
}

// valuesFor casts each value on its own. Left alone, DuckDB would first give those of a column one type, and could
// lose digits in that, or find none. A column of plain literals goes as strings instead and is cast as one, since so
// many casts take DuckDB long to plan.
func valuesFor(spec table.Spec, targets columns, s *syntax.Insert) (string, error) {
	if len(s.Values[0]) != len(targets) {
		return "", errValueCount(len(s.Values[0]), targets)
	}
	rows, items := make([][]string, len(s.Values)), make([]string, len(targets))
	for j, c := range targets {
		numeric := c.Type.Kind >= schema.Int32 && c.Type.Kind <= schema.Decimal
		asString := func(value syntax.Span) string {
			if value == nil && defaultText(spec, c) == "NULL" {
				return "NULL"
			}
			return value.AsString(numeric)
		}
		plain := !slices.ContainsFunc(s.Values, func(row []syntax.Span) bool { return asString(row[j]) == "" })
		for i, row := range s.Values {
			if plain {
				rows[i] = append(rows[i], asString(row[j]))
			} else {
				rows[i] = append(rows[i], castFor(spec, c, valueText(spec, c, row[j]), ""))
			}
		}
		if items[j] = fmt.Sprintf("#%d", j+1); !c.Type.IsNested() { // or else it is cast already, or is text for tarn to read
			items[j] = castFor(spec, c, items[j], "")
		}
	}
	texts := make([]string, len(rows))
	for i, row := range rows {
		texts[i] = strings.Join(row, ", ")
	}
	return fmt.Sprintf("%sSELECT %s FROM (VALUES (%s))", withClause(s.With), strings.Join(items, ", "), strings.Join(texts, "), (")), nil
}

// selectFor returns a query that gives the rows of another as values for some columns, by place.
func selectFor(spec table.Spec, targets columns, with syntax.Span, query string, given [][]string) (string, error) {
	if len(given) != len(targets) {
		return "", errValueCount(len(given), targets)
	}
	items := make([]string, len(targets))
	for i, c := range targets {
		items[i] = castFor(spec, c, fmt.Sprintf("#%d", i+1), given[i][1])
	}
	return fmt.Sprintf("%sSELECT %s FROM (%s)", withClause(with), strings.Join(items, ", "), query), nil
}

func errValueCount(values int, targets columns) error {
	return fault.Invalidf("each row has %d values, for the %d columns %.200s; name the columns that the values are for",
		values, len(targets), strings.Join(targets.names(), ", "))
}

// describeQuery returns the name and the type of each column of a query, without running it.
func (r *run) describeQuery(with syntax.Span, query string) (described [][]string, err error) {
	err = r.withViews(func() error {
		described, err = r.conn.Strings(fmt.Sprintf("DESCRIBE %sSELECT * FROM (%s)", withClause(with), query), 2)
		return err
	})
	return described, err
}
