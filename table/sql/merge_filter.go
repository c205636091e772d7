//go:build cgo

package sql

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/lex"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table/sql/internal/duck"
	"github.com/tarnlake/tarn/table/sql/internal/pushdown"
	"github.com/tarnlake/tarn/table/sql/internal/syntax"
)

// fewRows is the largest source for which the target's rows are looked up. For a larger one they are scanned.
const fewRows = 10_000

func equalitiesOf(r *run, s *syntax.Merge) (equalities []pushdown.Equality) {
	if s.Using == nil {
		return pushdown.Equalities(r.conn, s.Where.String(), cmp.Or(s.Alias, s.Table))
	}
	for _, name := range s.Using {
		equalities = append(equalities, pushdown.Equality{Column: syntax.Fold(name), Expression: lex.QuoteName(name)})
	}
	return equalities
}

// sourceFilter returns a filter on the target's key and partition columns that passes every row which a small source can
// match. It returns "" if it knows of none, also after an error, which the MERGE itself will meet.
func (m *merger) sourceFilter(equalities []pushdown.Equality) string {
	var equated columns
	var values, types []string
	prunable := slices.AppendSeq(slices.Clone(m.spec.Key), maps.Keys(partitionColumns(m.spec)))
	for _, e := range equalities {
		i := slices.IndexFunc(m.all, func(c pushdown.Column) bool { return syntax.Fold(c.Label) == e.Column })
		if i < 0 || slices.Contains(equated.names(), m.all[i].Name) || !slices.Contains(prunable, m.all[i].Name) {
			continue
		}
		equated, types = append(equated, m.all[i]), append(types, "typeof("+e.Expression+")")
		values = append(values, fmt.Sprintf("TRY_CAST(%s AS %s)", e.Expression, duck.TypeName(m.all[i].Type)))
	}
	if equated == nil {
		return ""
	}
	m.run.analyse("")
	rows, err := m.run.conn.Query(fmt.Sprintf("SELECT %s, %s FROM %s LIMIT %d", strings.Join(values, ", "), strings.Join(types, ", "), m.source, fewRows+1),
		slices.Concat(equated.names(), types)...)
	if err != nil {
		return ""
	}
	var filter rowFilter
	err = forEachBatch(rows, func(batch arrow.RecordBatch) error {
		for i, c := range equated {
			if !comparesAs(c.Type, batch.Column(len(equated)+i).ValueStr(0)) {
				filter.rows += fewRows
			}
		}
		return filter.add(batch, equated, fewRows)
	})
	if err != nil || filter.rows > fewRows {
		return ""
	}
	return filter.String()
}

// comparesAs reports whether a value of the named type equals a column's only if it does so when cast to that's type.
func comparesAs(t schema.Type, other string) bool {
	exactNumber := strings.HasSuffix(other, "INT") || strings.HasSuffix(other, "INTEGER") || strings.HasPrefix(other, "DECIMAL")
	return other == duck.TypeName(t) || other == "VARCHAR" || exactNumber && (t.IsInteger() || t.Kind == schema.Decimal)
}
