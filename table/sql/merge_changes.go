//go:build cgo

package sql

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/table/sql/internal/duck"
	"github.com/tarnlake/tarn/table/sql/internal/syntax"
)

// changeLayout is the columns of the query for a merger's changes: those that any clause writes, starting with the key;
// _op; _carried, if the clauses need it; the old values of the ordering columns; a key that has two changes, if there is
// any; and last whether the change is an insert that replaces a row which the statement deletes.
type changeLayout struct {
	written, ordering columns
	carried           bool
}

func (m *merger) layout() (l changeLayout) {
	l.written = slices.Clone(m.key)
	for _, c := range m.clauses {
		for _, a := range c.values {
			if !slices.Contains(l.written.names(), a.Name) {
				l.written = append(l.written, a.Column)
			}
			if m.reorders(a) && !slices.Contains(l.ordering.names(), a.Name) {
				l.ordering = append(l.ordering, a.Column)
			}
		}
	}
	l.carried = slices.ContainsFunc(m.clauses, func(c clause) bool { return c.op != "" && c.op != "-D" && len(c.values) < len(l.written) })
	return l
}

// apply works out the changes and writes them. If there is a filter, only the target's rows that pass it can match.
func (m *merger) apply(where string) error {
	l := m.layout()
	names := append(l.written.names(), change.OpField)
	if l.carried {
		names = append(names, change.CarriedField)
	}
	n := len(names)
	m.run.narrow(m.Table, where)
	rows, err := m.run.query(m.query(l), slices.Concat(names, l.ordering.names(), []string{"twice", "replaced"})...)
	if err != nil {
		return err
	}
	return m.write(m.run.ctx, rows, n, l.ordering, func(batch arrow.RecordBatch) error {
		if twice := batch.Column(n + len(l.ordering)); twice.IsValid(0) {
			return fault.Invalidf("%s would change the row of the key %.200s in table %q twice, so nothing was written; "+
				"keep one source row for each key, as with DISTINCT ON or QUALIFY, and match by the key", m.verb, twice.ValueStr(0), m.Name())
		}
		return m.beforeInserts(batch, batch.Column(len(l.written)).(*array.String), batch.Column(n+len(l.ordering)+1).(*array.Boolean))
	})
}

// query has a join for each kind of row, so that a clause sees only the tables that have such a row.
func (m *merger) query(l changeLayout) string {
	target := tableCall(mergeTarget) + " AS " + m.alias
	var branches []string
	for match, from := range [...]string{
		syntax.Matched:    m.source + " JOIN " + target,
		syntax.SourceOnly: m.source + " ANTI JOIN " + target,
		syntax.TargetOnly: target + " ANTI JOIN " + m.source,
	} {
		var cases string
		for _, c := range m.clauses {
			if c.match == syntax.Match(match) {
				cases += fmt.Sprintf("WHEN (%s) THEN %s ", c.condition, m.changeOf(c, l))
			}
		}
		if cases != "" {
			branches = append(branches, fmt.Sprintf("SELECT CASE %sELSE %s END FROM %s %s", cases, m.changeOf(clause{}, l), from, m.joining))
		}
	}
	return fmt.Sprintf("WITH %s AS MATERIALIZED (SELECT unnest(c) FROM (%s%s) u(c) WHERE c.c%d IS NOT NULL)%s",
		mergeChanges, withClause(m.with), strings.Join(branches, " UNION ALL "), len(l.written), m.withKeyChecks(fmt.Sprintf("c%d", len(l.written))))
}

// changeOf returns SQL for a struct with the change that a clause makes of a row. One CASE chooses among those, so each
// condition is worked out once for a row, and a value only for the rows of its clause.
func (m *merger) changeOf(c clause, l changeLayout) string {
	if c.failure != "" {
		return "error(CAST((" + c.failure + ") AS VARCHAR))"
	}
	var fields []string
	add := func(value string) { fields = append(fields, fmt.Sprintf("c%d: %s", len(fields), value)) }
	carried := make([]byte, (len(l.written)+7)/8)
	for i, written := range l.written {
		value := "NULL"
		if at := slices.IndexFunc(c.values, func(a assignment) bool { return a.Name == written.Name }); at >= 0 {
			value = c.values[at].value
			carried[i/8] |= 1 << (i % 8)
		}
		add(castFor(m.spec, written, value, ""))
	}
	add("nullif('" + c.op + "', '')")
	if l.carried {
		add(fmt.Sprintf("unhex('%x')", carried))
	}
	for _, order := range l.ordering {
		old := "NULL"
		if c.op == "+U" && assigns(c.values, order.Name) {
			old = qualified(m.alias, order)
		}
		add("CAST(" + old + " AS " + duck.TypeName(order.Type) + ")")
	}
	return "{" + strings.Join(fields, ", ") + "}"
}
