//go:build cgo

package sql

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/lex"
	"github.com/tarnlake/tarn/table/sql/internal/pushdown"
	"github.com/tarnlake/tarn/table/sql/internal/syntax"
)

// These names hold a tab, so that no table of the lake has them.
const (
	sourceCopy   = "\"the\tsource\""  // a temporary table, in DuckDB
	mergeChanges = "\"the\tchanges\"" // a CTE
	repeatedKeys = "\"the\trepeats\"" // another
	mergeTarget  = "the\ttarget"      // see run.narrow
)

// merger carries out a MERGE, or an INSERT with ON CONFLICT.
type merger struct {
	*target
	run     *run
	with    syntax.Span
	alias   string // the target's, quoted
	source  string // a FROM item
	joining string // the ON or USING clause
	clauses []clause
	byKey   bool // rows are matched by just the keys that they would be inserted under
}

// clause is a WHEN clause, as SQL.
type clause struct {
	match     syntax.Match
	condition string
	failure   string       // the message of an ERROR
	op        string       // empty if it changes nothing
	values    []assignment // the key's too
}

func (r *run) merge(s *syntax.Merge, result *Result) error {
	return r.transact(s.Table, result, func(t *target) (err error) {
		m := &merger{target: t, run: r, with: s.With, alias: lex.QuoteName(cmp.Or(s.Alias, s.Table)), joining: "ON (" + s.Where.String() + ")"}
		if s.Using != nil {
			m.joining = "USING (" + syntax.QuoteAll(s.Using) + ")"
		}
		if m.source, err = r.fixedSource(s); err != nil {
			return err
		}
		for _, w := range s.Clauses {
			set, err := m.valuesOf(w, s.SourceName)
			if err == nil {
				err = m.addClause(w, set)
			}
			if err != nil {
				return err
			}
		}
		var where string
		// A collation makes unequal strings match, and no type's name shows it.
		if !m.has(syntax.TargetOnly) && s.SourceName != "" && !r.mentions("collate") {
			where = m.sourceFilter(equalitiesOf(r, s))
		}
		return m.apply(where)
	})
}

// fixedSource returns a FROM item for the source that has the same rows each time that it is read.
func (r *run) fixedSource(s *syntax.Merge) (string, error) {
	if s.SourceName == "" { // a copy of a join would lose the names of its tables
		return s.From.String(), nil
	}
	if s.With == nil && s.From[0].IsName() && !s.From.Has("(", ".") {
		if _, _, _, err := r.stored(s.From[0].Value()); err == nil {
			return s.From.String(), nil
		}
	}
	return sourceCopy + " AS " + lex.QuoteName(s.SourceName), r.copySource(withClause(s.With) + "SELECT * FROM " + s.From.String())
}

// copySource runs a query into sourceCopy, which spills as DuckDB's joins do.
func (r *run) copySource(query string) error {
	return r.analysed(query, func() error { return r.conn.Store(sourceCopy, query) })
}

// valuesOf returns what a clause says to give the columns.
func (m *merger) valuesOf(w syntax.When, sourceName string) (set []assignment, err error) {
	if w.Values != nil {
		return m.assignments(w.Assignments)
	} else if w.SourceRow == 0 {
		return nil, nil
	}
	described, err := m.run.describeQuery(m.with, "FROM "+m.source)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, d := range described {
		names = append(names, d[0])
	}
	targets := m.all
	switch lacks := func(c pushdown.Column) bool { return matchName(c.Label, names) < 0 }; {
	case w.SourceRow == syntax.ByName:
		targets, err = m.all.pick(names)
	case w.SourceRow == syntax.Star && !slices.ContainsFunc(m.all, lacks):
		names = m.all.labels()
	case len(names) != len(m.all):
		err = errValueCount(len(names), m.all)
	}
	if err != nil {
		return nil, err
	}
	for i, c := range targets {
		value := lex.QuoteName(names[i])
		if sourceName != "" {
			value = lex.QuoteName(sourceName) + "." + value
		}
		set = append(set, assignment{Column: c, value: value})
	}
	return set, nil
}

// addClause adds a clause that gives the columns some values.
func (m *merger) addClause(w syntax.When, set []assignment) (err error) {
	c := clause{match: w.Match, condition: cmp.Or(w.Condition.String(), "true")}
	switch w.Effect {
	case syntax.DoError:
		c.failure = cmp.Or(w.Message.String(), "'a row met a clause of the MERGE that says ERROR'")
	case syntax.DoInsert:
		c.op, c.values = "+I", set
		for _, key := range m.key {
			if !assigns(set, key.Name) {
				return errLacksKey(key.Name)
			}
		}
	case syntax.DoUpdate:
		var key []assignment
		key, set = m.keptKey(set)
		set, err = m.updating(m.alias, set)
		c.op, c.values = "+U", append(key, set...)
	case syntax.DoDelete:
		if len(m.key) == 0 {
			return fault.Invalidf("table %q has no key, so MERGE can only insert into it", m.Name())
		}
		c.op = "-D"
		c.values, _ = m.keptKey(nil)
	}
	m.clauses = append(m.clauses, c)
	return err
}

// keptKey returns the key of the target's row, and those of some assignments that are for other columns. One for a key
// column, as SET * has, fails in a row whose key it would change.
func (m *merger) keptKey(set []assignment) (key, others []assignment) {
	for _, c := range m.key {
		value := qualified(m.alias, c)
		if i := slices.IndexFunc(set, func(a assignment) bool { return a.Name == c.Name }); i >= 0 {
			value = fmt.Sprintf("CASE WHEN %s = %s THEN %[1]s ELSE error(%[3]s) END", value, set[i].value, lex.QuoteString(errSetsKey(c.Name).Error()))
			set = slices.Delete(set, i, i+1)
		}
		key = append(key, assignment{Column: c, value: value, kept: true})
	}
	return key, set
}

// has reports whether there is a clause for a kind of row.
func (m *merger) has(match syntax.Match) bool {
	return slices.ContainsFunc(m.clauses, func(c clause) bool { return c.match == match })
}

// makes reports whether there is a clause for an op.
func (m *merger) makes(op string) bool {
	return slices.ContainsFunc(m.clauses, func(c clause) bool { return c.op == op })
}
