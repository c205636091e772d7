//go:build cgo

package sql

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tarnlake/tarn/internal/lex"
	"github.com/tarnlake/tarn/table"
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

// keep adds some of the table's columns as they are.
func (s *selection) keep(all columns, names ...string) error {
	picked, err := all.pick(names)
	for _, c := range picked {
		s.add(c.Name, s.alias()+"."+lex.QuoteName(c.Label))
	}
	return err
}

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

// transact runs change until it commits, each time at the newest commit of a table.
func (r *run) transact(t *table.Table, change func(table.Spec, columns, *table.Writer) error) (table.Commit, error) {
	return t.Transact(r.ctx, func(snapshot *table.Snapshot, w *table.Writer) error {
		p, err := r.repin(t, snapshot)
		if err != nil {
			return err
		}
		spec, err := t.Spec(r.ctx)
		if err != nil {
			return err
		}
		return change(spec, p.columns, w)
	})
}
