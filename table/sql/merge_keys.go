//go:build cgo

package sql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/lex"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table/internal/handle"
	"github.com/tarnlake/tarn/table/sql/internal/duck"
)

// withKeyChecks returns the SQL that follows the CTE mergeChanges, and adds the last two columns of changeLayout. op names
// the column that has the op.
//
// The changes come in no order, and sorting them would take much memory. So where a key is both deleted and inserted, the
// delete is left out here, and beforeInserts writes it.
func (m *merger) withKeyChecks(op string) string {
	if len(m.key) == 0 {
		return " SELECT *, NULL, false FROM " + mergeChanges
	}
	var values, texts []string
	for i, c := range m.key {
		before, after := c.Name+" = ", ""
		if c.Type.Kind == schema.String {
			before, after = before+"'", "'"
		}
		values = append(values, fmt.Sprintf("TRY_CAST(c%d AS %s)", i, duck.TypeName(c.Type)))
		texts = append(texts, fmt.Sprintf("%s || k%d::VARCHAR || %s", lex.QuoteString(before), i, lex.QuoteString(after)))
	}
	key, names := strings.Join(values, ", "), numbered("k", len(m.key))
	pair, replaces := "false", "false"
	if m.makes("-D") && m.makes("+I") {
		pair = fmt.Sprintf("count(*) = 2 AND bool_or(%s = '-D') AND bool_or(%[1]s = '+I')", op)
		replaces = fmt.Sprintf("coalesce((%s) IN (SELECT %s FROM %s WHERE pair), false)", key, names, repeatedKeys)
	}
	repeated := fmt.Sprintf("%s(%s, pair) AS MATERIALIZED (SELECT %s, %s FROM %s GROUP BY %[3]s HAVING count(*) > 1)",
		repeatedKeys, names, key, pair, mergeChanges)
	twice := fmt.Sprintf("(SELECT min(%s) FROM %s WHERE NOT pair)", strings.Join(texts, " || ', ' || "), repeatedKeys)
	return fmt.Sprintf(", %s FROM (SELECT *, %s, %s AS replaces FROM %s) WHERE NOT replaces OR %s = '+I'", repeated, twice, replaces, mergeChanges, op)
}

// beforeInserts deletes the rows that a batch's inserts replace, and checks that its other inserts have new keys.
func (m *merger) beforeInserts(batch arrow.RecordBatch, ops *array.String, replaces *array.Boolean) error {
	if m.byKey || len(m.key) == 0 {
		return nil
	}
	var replacing, others []int32
	for row := range ops.Len() {
		if replaces.Value(row) {
			replacing = append(replacing, int32(row))
		} else if ops.Value(row) == "+I" {
			others = append(others, int32(row))
		}
	}
	if replacing == nil && others == nil {
		return nil
	}
	key, err := m.keyOf(batch)
	if err == nil && others != nil {
		err = m.checkNew(pickRows(key, others))
	}
	if err == nil && replacing != nil {
		err = m.deleteKeys(pickRows(key, replacing))
	}
	return err
}

func pickRows(vectors []*column.Vector, rows []int32) []*column.Vector {
	picked := make([]*column.Vector, len(vectors))
	for i, v := range vectors {
		picked[i] = column.New(v.Type)
		picked[i].AppendRows(v, rows)
	}
	return picked
}

// checkNew refuses to insert a key that the table has, which would overwrite a row that the MERGE did not match.
func (m *merger) checkNew(key []*column.Vector) error {
	read := (*handle.Snapshot)(m.read)
	eng := read.Table().Engine()
	return eng.Do(m.run.ctx, func(ctx context.Context) error {
		rows, found, err := eng.Reader.Lookup(ctx, read.Pin().Snapshot, key, nil)
		if err != nil {
			return err
		}
		defer rows.Free()
		if len(found) > 0 {
			return fault.Invalidf("MERGE would insert the key %.200s, which table %q has in a row that did not match, so nothing was written; "+
				"match by the key alone, and move other conditions to WHEN", new(rowFilter).filterFor(m.key, key, int(found[0])), m.Name())
		}
		return nil
	})
}

func (m *merger) deleteKeys(key []*column.Vector) error {
	ops := column.New(schema.Of(schema.String))
	for range key[0].Len {
		ops.AppendBytes([]byte("-D"))
	}
	names := append(m.key.names(), change.OpField)
	fields, arrays := make([]arrow.Field, len(names)), make([]arrow.Array, len(names))
	for i, v := range append(slices.Clip(key), ops) {
		fields[i] = v.Type.Field(names[i])
		arrays[i] = v.View(fields[i].Type)
	}
	batch := array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, int64(ops.Len))
	defer batch.Release()
	return m.writer.Write(m.run.ctx, batch)
}
