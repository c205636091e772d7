//go:build cgo

package sql

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/sql/internal/pushdown"
	"github.com/tarnlake/tarn/table/sql/internal/syntax"
)

var errNotPartitions = errors.New("the condition does not choose whole partitions")

func (r *run) delete(s *syntax.Delete, result *Result) error {
	t, spec, all, err := r.stored(s.Table)
	if err != nil {
		return err
	}
	result.Table = t.Name()
	where, params, err := r.partitions(selection{Target: s.Target, table: t.Name()}, spec, all)
	switch {
	case errors.Is(err, errNotPartitions) && len(spec.Key) == 0:
		err = r.deleteKeyless(s, t, all, result)
	case errors.Is(err, errNotPartitions):
		err = r.transact(s.Table, result, func(t *target) error { return r.deleteRows(t, s) })
	case err == nil && where == "":
		err = r.transact(s.Table, result, func(*target) error { return nil })
	case err == nil && r.countDeleted && r.statement.Verb == "DELETE":
		err = r.dropCounted(s.Table, table.Query{Where: where, Params: params}, result)
	case err == nil:
		result.Commit, err = r.writable(t).Delete(r.ctx, where, params...)
	}
	return err
}

// dropCounted drops the partitions that a query chooses, and reports the rows that they had at that moment.
func (r *run) dropCounted(name string, q table.Query, result *Result) error {
	var rows int64
	err := r.atomically(result, func() error {
		t, err := r.table(name)
		if err == nil {
			rows, err = t.Count(r.ctx, q)
		}
		if err == nil {
			result.Commit, err = t.Delete(r.ctx, q.Where, q.Params...)
		}
		return err
	})
	result.Commit.Rows = rows
	return err
}

func (r *run) deleteRows(t *target, s *syntax.Delete) error {
	q := selection{Target: s.Target, table: t.Name()}
	q.addColumns(t.key)
	q.add(change.OpField, "'-D'")
	if s.From != nil { // a row may join many
		q.items[0] = "DISTINCT " + q.items[0]
	}
	rows, err := r.query(q.String(), q.names...)
	if err != nil {
		return err
	}
	return forEachBatch(rows, func(batch arrow.RecordBatch) error { return t.writer.Write(r.ctx, batch) })
}

// partitions returns a filter for the partitions that a DELETE chooses, which is empty if there is none, or
// errNotPartitions. If tarn can read the condition itself, no rows are read for that.
func (r *run) partitions(q selection, spec table.Spec, all columns) (where string, params []any, err error) {
	if q.Where == nil && q.From == nil {
		return "true", nil, nil
	}
	names := droppableBy(spec)
	if q.From != nil || !namesOnly(q, names, all) {
		return "", nil, errNotPartitions
	}
	partition, err := all.pick(names)
	if err != nil {
		return "", nil, err
	}
	q.addColumns(partition)
	if f, err := r.conditionAsFilter(q); err != nil || f.Exact {
		return f.Where, f.Params, err
	}
	r.analyse("")
	// CASE works out the condition as WHERE does: once for each row, and a part of it only for the rows that the others let by.
	rows, err := r.conn.Query(fmt.Sprintf("%sSELECT * EXCLUDE (chosen), bool_and(chosen) "+
		"FROM (SELECT CASE WHEN %s THEN true ELSE false END, %s FROM %s) c(chosen) GROUP BY ALL HAVING bool_or(chosen)",
		withClause(q.With), q.condition(), strings.Join(q.items, ", "), q.from()), append(q.names, "")...)
	if err != nil {
		return "", nil, err
	}
	var chosen rowFilter
	err = forEachBatch(rows, func(batch arrow.RecordBatch) error {
		for row := range int(batch.NumRows()) {
			if !batch.Column(len(partition)).(*array.Boolean).Value(row) {
				return errNotPartitions
			}
		}
		return chosen.add(batch, partition, math.MaxInt)
	})
	return strings.Join(chosen.terms, " OR "), nil, err
}

// conditionAsFilter returns what tarn can apply of a selection's condition, without reading a row.
func (r *run) conditionAsFilter(q selection) (pushdown.Filter, error) {
	// What is no condition to a SELECT is none here.
	err := r.analysed(q.String(), func() error { return r.conn.Exec("DESCRIBE " + q.String()) })
	return r.analysis.Filter(q.table), err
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
