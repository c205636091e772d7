//go:build cgo

package sql

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/table/sql/internal/pushdown"
	"github.com/tarnlake/tarn/table/sql/internal/syntax"
)

func (r *run) update(s *syntax.Update, result *Result) error {
	return r.transact(s.Table, result, func(t *target) error {
		set, err := t.assignments(s.Assignments)
		if err != nil {
			return err
		}
		q := selection{Target: s.Target, table: t.Name()}
		if set, err = t.updating(q.alias(), set); err != nil {
			return err
		}
		q.addColumns(t.key)
		var ordering columns
		for _, a := range set {
			if a.kept {
				q.add(a.Name, a.value)
			} else {
				q.add(a.Name, castFor(t.spec, a.Column, a.value, a.from))
			}
			if t.reorders(a) {
				ordering = append(ordering, a.Column)
			}
		}
		q.addColumns(ordering)
		rows, err := r.query(q.String(), q.names...)
		if err != nil {
			return err
		}
		return t.write(r.ctx, rows, len(t.key)+len(set), ordering, func(arrow.RecordBatch) error { return nil })
	})
}

// assignment is SQL for the value that a statement gives a column.
type assignment struct {
	pushdown.Column
	value string
	from  string // its type, if that is known
	kept  bool   // the value is the one that the row has
}

func assigns(set []assignment, name string) bool {
	return slices.ContainsFunc(set, func(a assignment) bool { return a.Name == name })
}

// assignments finds the columns of a SET or of an INSERT's VALUES. If it names none, they are all the table's.
func (t *target) assignments(s syntax.Assignments) (set []assignment, err error) {
	named := t.all
	if s.Columns != nil {
		if named, err = t.all.pick(s.Columns); err != nil {
			return nil, err
		}
	}
	if len(named) != len(s.Values) {
		return nil, errValueCount(len(s.Values), named)
	}
	for i, c := range named {
		set = append(set, assignment{Column: c, value: valueText(t.spec, c, s.Values[i])})
		if c.Type.IsNested() && s.Values[i].AsString(false) != "" {
			set[i].from = "VARCHAR"
		}
	}
	return set, nil
}

// updating checks what an update sets in the rows that go by an alias. It adds the ordering columns that keep their
// values, without which the table would not take the change.
func (t *target) updating(alias string, set []assignment) ([]assignment, error) {
	if len(t.key) == 0 {
		return nil, fault.Invalidf("table %q has no key, so it takes no UPDATE; replace its rows with INSERT OVERWRITE", t.Name())
	}
	for _, a := range set {
		switch order := groupOf(t.spec, a.Name).OrderBy; {
		case slices.Contains(t.spec.Key, a.Name):
			return nil, errSetsKey(a.Name)
		case t.spec.Aggregates[a.Name] != "":
			return nil, fault.Invalidf("UPDATE cannot set the aggregate column %q, which is the %s of what is written to it; INSERT a value, or DELETE the row to start afresh",
				a.Name, t.spec.Aggregates[a.Name])
		case order != "" && !assigns(set, order):
			c, err := t.all.find(order)
			if err != nil {
				return nil, err
			}
			set = append(set, assignment{Column: c, value: qualified(alias, c), kept: true})
		}
	}
	return set, nil
}

// reorders reports whether an assignment gives an ordering column a new value.
func (t *target) reorders(a assignment) bool {
	return !a.kept && groupOf(t.spec, a.Name).OrderBy == a.Name
}

func errSetsKey(name string) error {
	return fault.Invalidf("UPDATE cannot set the key column %q; INSERT the row under its new key, and DELETE the old one", name)
}
