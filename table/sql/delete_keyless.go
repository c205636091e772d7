//go:build cgo

package sql

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/handle"
	"github.com/tarnlake/tarn/table/internal/write"
	"github.com/tarnlake/tarn/table/sql/internal/pushdown"
	"github.com/tarnlake/tarn/table/sql/internal/syntax"
)

// deleteKeyless deletes from a table without a key. A condition that tarn cannot work out itself is left to DuckDB, which gives the
// rows that pass, and tarn finds those again by their values.
func (r *run) deleteKeyless(s *syntax.Delete, t *table.Table, all columns, result *Result) error {
	q := selection{Target: s.Target, table: t.Name()}
	q.addColumns(conditionColumns(q, all))
	f, err := r.conditionAsFilter(q)
	if err != nil {
		return err
	}
	if f.Exact && q.From == nil {
		result.Commit, err = r.writable(t).Delete(r.ctx, cmp.Or(f.Where, "true"), f.Params...)
		return err
	}
	return r.atomically(result, func() error {
		t, _, all, err := r.stored(s.Table)
		if err != nil {
			return err
		}
		q, tested := selection{Target: s.Target, table: t.Name()}, conditionColumns(q, all)
		q.addColumns(tested)
		narrowing, err := r.conditionAsFilter(q)
		if err != nil {
			return err
		}
		rows, err := r.chosenRows(t, q, tested)
		if err != nil {
			return err
		}
		done, err := (*handle.Table)(t).Stage().DeleteAmong(r.ctx, rows, narrowing.Where, narrowing.Params)
		result.Commit = table.Commit{Number: done.Number, Rows: done.Rows, Skipped: done.Skipped}
		return err
	})
}

// conditionColumns returns at least one column, and all that a DELETE's condition may depend on. If it may treat two rows with
// equal values in those differently, that is every column.
func conditionColumns(q selection, all columns) (named columns) {
	text := slices.Concat(q.Where, q.From)
	if text.Has("columns", "#", "*", "random", "uuid", "uuidv4", "uuidv7", "gen_random_uuid") {
		return all
	}
	for _, token := range text {
		if !token.IsName() {
			continue
		}
		if c, err := all.find(token.Value()); err == nil && !slices.ContainsFunc(named, func(n pushdown.Column) bool { return n.Name == c.Name }) {
			named = append(named, c)
		}
	}
	wholeRow := slices.ContainsFunc(text.Names(), func(name string) bool { return syntax.Fold(name) == syntax.Fold(cmp.Or(q.Alias, q.Table)) })
	if wholeRow || named == nil {
		return all
	}
	return named
}

// chosenRows runs a selection of some of a table's columns, and gives each row that it chooses once, however many it joins.
func (r *run) chosenRows(t *table.Table, q selection, tested columns) (*write.RowSet, error) {
	text := q.String()
	if q.From != nil {
		text = fmt.Sprintf("%sSELECT %s FROM %s AS %s WHERE EXISTS (SELECT 1 FROM %s WHERE %s)",
			withClause(q.With), strings.Join(q.items, ", "), tableCall(q.table), q.alias(), q.From, q.condition())
	}
	head, err := r.head(t)
	if err != nil {
		return nil, err
	}
	ids := make([]schema.ColumnID, len(tested))
	for i, c := range tested {
		stored, err := head.Schema().ByName(c.Name)
		if err != nil {
			return nil, err
		}
		ids[i] = stored.ID
	}
	rows, err := r.query(text, q.names...)
	if err != nil {
		return nil, err
	}
	chosen := write.NewRowSet(ids)
	return chosen, forEachBatch(rows, func(batch arrow.RecordBatch) error {
		values, err := exactly(batch, tested)
		if err == nil {
			chosen.Add(&column.Batch{Rows: int(batch.NumRows()), Columns: values})
		}
		return err
	})
}
