//go:build cgo

package sql

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/lex"
	"github.com/tarnlake/tarn/internal/text"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/sql/internal/syntax"
)

var errNotPartitions = errors.New("the condition does not choose whole partitions")

func (r *run) delete(s *syntax.Delete, result *Result) error {
	t, spec, all, err := r.definition(s.Table)
	if err != nil {
		return err
	}
	result.Table = t.Name()
	where, params, err := r.partitions(selection{Target: s.Target, table: t.Name()}, spec, all)
	switch {
	case errors.Is(err, errNotPartitions) && len(spec.Key) == 0:
		return fault.Invalidf("table %q has no key, so DELETE takes only whole partitions, by a condition on its partition columns; "+
			"or replace its rows with INSERT OVERWRITE", t.Name())
	case errors.Is(err, errNotPartitions):
		result.Commit, err = r.deleteRows(t, s)
	case err == nil && where == "":
		result.Commit, err = r.transact(t, func(table.Spec, columns, *table.Writer) error { return nil })
	case err == nil:
		result.Commit, err = t.Delete(r.ctx, where, params...)
	}
	return err
}

func (r *run) deleteRows(t *table.Table, s *syntax.Delete) (table.Commit, error) {
	return r.transact(t, func(spec table.Spec, all columns, w *table.Writer) error {
		q := selection{Target: s.Target, table: t.Name()}
		if err := q.addColumns(all, spec.Key...); err != nil {
			return err
		}
		q.add(change.OpField, "'-D'")
		if s.From != nil { // a row may join many
			q.items[0] = "DISTINCT " + q.items[0]
		}
		rows, err := r.query(q.String(), q.names...)
		if err != nil {
			return err
		}
		return forEachBatch(rows, func(batch arrow.RecordBatch) error { return w.Write(r.ctx, batch) })
	})
}

// partitions returns a filter for the partitions that a DELETE chooses, which is empty if there is none, or
// errNotPartitions. If tarn can read the condition itself, no rows are read for that.
func (r *run) partitions(q selection, spec table.Spec, all columns) (where string, params []any, err error) {
	if q.Where == nil && q.From == nil {
		return "true", nil, nil
	}
	if q.From != nil || !namesOnly(q, spec.PartitionBy, all) {
		return "", nil, errNotPartitions
	}
	if err := q.addColumns(all, spec.PartitionBy...); err != nil {
		return "", nil, err
	}
	r.analyse(q.String())
	if _, err := r.describeQuery(nil, q.String()); err != nil { // what is no condition to a SELECT is none here
		return "", nil, err
	}
	if f := r.analysis.Filter(q.table); f.Exact {
		return f.Where, f.Params, nil
	}
	r.analyse("")
	// CASE works out the condition as WHERE does: once for each row, and a part of it only for the rows that the others let by.
	rows, err := r.conn.Query(fmt.Sprintf("%sSELECT * EXCLUDE (chosen), bool_and(chosen) "+
		"FROM (SELECT CASE WHEN %s THEN true ELSE false END, %s FROM %s) c(chosen) GROUP BY ALL HAVING bool_or(chosen)",
		withClause(q.With), q.condition(), strings.Join(q.items, ", "), q.from()))
	if err != nil {
		return "", nil, err
	}
	var chosen []string
	partition, _ := all.pick(spec.PartitionBy) // addColumns has checked the names
	err = forEachBatch(rows, func(batch arrow.RecordBatch) error {
		for row := range int(batch.NumRows()) {
			if !batch.Column(len(partition)).(*array.Boolean).Value(row) {
				return errNotPartitions
			}
			chosen = append(chosen, partitionFilter(partition, batch, row))
		}
		return nil
	})
	return strings.Join(chosen, " OR "), nil, err
}

// namesOnly reports whether a condition names some of the given columns, and no other of the table.
func namesOnly(q selection, allowed []string, all columns) bool {
	some := false
	for _, name := range q.Where.Names() {
		c, err := all.find(name)
		if err == nil && !slices.Contains(allowed, c.Name) || err != nil && syntax.Fold(name) == syntax.Fold(cmp.Or(q.Alias, q.Table)) {
			return false
		}
		some = some || err == nil
	}
	return some && !q.Where.Has("select", "columns", "#")
}

func partitionFilter(partition columns, batch arrow.RecordBatch, row int) string {
	tests := make([]string, len(partition))
	for i, c := range partition {
		tests[i] = lex.QuoteName(c.Name) + " IS NULL"
		if values := column.Borrow(batch.Column(i), c.Type); !values.IsNull(row) {
			tests[i] = lex.QuoteName(c.Name) + " = " + lex.QuoteString(string(text.Append(nil, values, row)))
		}
	}
	return strings.Join(tests, " AND ")
}
