//go:build cgo

package sql

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/lex"
	"github.com/tarnlake/tarn/table/sql/internal/duck"
	"github.com/tarnlake/tarn/table/sql/internal/syntax"
)

// insertOnConflict carries out the INSERT as a MERGE of its rows, by the key.
func (r *run) insertOnConflict(s *syntax.Insert, result *Result) error {
	return r.transact(s.Table, result, func(t *target) error {
		if err := t.checkConflictKey(s.OnConflict.Key); err != nil {
			return err
		}
		query, given, err := r.insertQuery(s, t.spec, t.all)
		if err != nil {
			return err
		}
		if slices.Contains(given.names(), change.OpField) {
			return fault.Invalidf("an INSERT with ON CONFLICT takes no %s; to delete some rows and update others, use MERGE", change.OpField)
		}
		if err := r.copySource(query); err != nil {
			return err
		}
		where, err := r.checkProposed(t, given)
		if err != nil {
			return err
		}
		m := &merger{target: t, run: r, with: s.With, alias: lex.QuoteName(cmp.Or(s.Alias, s.Table)), byKey: true}
		m.source = t.proposed(given, s.OnConflict)
		var equal []string
		for _, c := range t.key {
			equal = append(equal, qualified(m.alias, c)+" = "+qualified("excluded", c))
		}
		m.joining = "ON " + strings.Join(equal, " AND ")
		var inserted []assignment
		for _, c := range given {
			if c.Name != change.CommitField {
				inserted = append(inserted, assignment{Column: c, value: qualified("excluded", c)})
			}
		}
		err = m.addClause(syntax.When{Match: syntax.SourceOnly, Effect: syntax.DoInsert}, inserted)
		if err == nil && s.OnConflict.Columns != nil {
			var set []assignment
			if set, err = t.assignments(s.OnConflict.Assignments); err == nil {
				err = m.addClause(syntax.When{Condition: s.OnConflict.Where, Effect: syntax.DoUpdate}, set)
			}
		}
		if err != nil {
			return err
		}
		return m.apply(where)
	})
}

func (t *target) checkConflictKey(names []string) error {
	named, err := t.all.pick(names)
	switch {
	case len(t.key) == 0:
		return fault.Invalidf("table %q has no key, so no row can conflict; use a plain INSERT, or MERGE with a condition", t.Name())
	case err != nil || names == nil:
		return err
	case !slices.Equal(slices.Sorted(slices.Values(named.names())), slices.Sorted(slices.Values(t.spec.Key))):
		return fault.Invalidf("ON CONFLICT must name the key of table %q, which is (%s); to match by other columns, use MERGE",
			t.Name(), strings.Join(t.spec.Key, ", "))
	}
	return nil
}

// checkProposed refuses a key or an ordering value in sourceCopy that would be rounded. It returns a filter for the keys,
// if they are few.
func (r *run) checkProposed(t *target, given columns) (where string, _ error) {
	var exact columns
	var places []string
	for i, c := range given {
		if isExact(t.spec, c.Name) {
			exact, places = append(exact, c), append(places, fmt.Sprintf("#%d", i+1))
		}
	}
	rows, err := r.conn.Query("SELECT "+strings.Join(places, ", ")+" FROM "+sourceCopy, exact.names()...)
	if err != nil {
		return "", err
	}
	var filter rowFilter
	err = forEachBatch(rows, func(batch arrow.RecordBatch) error {
		_, keyErr := t.keyOf(batch)
		_, err := exactly(batch, exact)
		return cmp.Or(keyErr, err, filter.add(batch, t.key, fewRows))
	})
	if filter.rows > fewRows {
		return "", err
	}
	return filter.String(), err
}

// proposed returns a FROM item that has each row of sourceCopy as the struct excluded. So a bare name is the target's column.
//
// Rows with one key count as in PostgreSQL. DO NOTHING takes the first. DO UPDATE refuses a row that comes after one
// which took effect, so every row but the last is there twice, and is refused for that if it passes the condition.
func (t *target) proposed(given columns, c *syntax.OnConflict) string {
	var fields, key []string
	for _, column := range t.all {
		value := defaultText(t.spec, column)
		if i := slices.Index(given.names(), column.Name); i >= 0 {
			value = fmt.Sprintf("c%d", i)
		}
		if column.Type.IsNested() {
			value = castFor(t.spec, column, value, "")
		} else {
			value = "CAST(" + value + " AS " + duck.TypeName(column.Type) + ")"
		}
		fields = append(fields, lex.QuoteName(column.Label)+": "+value)
		if slices.Contains(t.spec.Key, column.Name) {
			key = append(key, value)
		}
	}
	from := sourceCopy + " s(" + numbered("c", len(given)) + ")"
	rows := "SELECT {" + strings.Join(fields, ", ") + "} AS excluded FROM " + from
	ofEachKey := fmt.Sprintf("(rowid) FROM %s GROUP BY %s)", from, strings.Join(key, ", "))
	switch {
	case c.Columns == nil:
		rows += " WHERE rowid IN (SELECT min" + ofEachKey
	case c.Where != nil:
		rows += " UNION ALL " + rows + " WHERE rowid NOT IN (SELECT max" + ofEachKey
	}
	if matchName("excluded", t.all.labels()) >= 0 { // which only a table's name can be told from; bare names are then ambiguous
		return "(SELECT unnest(excluded) FROM (" + rows + ")) AS excluded"
	}
	return "(" + rows + ") AS " + sourceCopy
}

// numbered returns "c0, c1, c2", for a prefix of c and an n of 3.
func numbered(prefix string, n int) string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprint(prefix, i)
	}
	return strings.Join(names, ", ")
}
