package cdc

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tarnlake/tarn/internal/text"
)

// decodeDDL applies what a statement does to the source table's rows, or refuses it by name.
func (d *Decoder) decodeDDL(e *event) error {
	effects := effectsOf(string(e.statement))
	if len(effects) == 0 && e.dropped {
		effects = []effect{{kind: dropsTable, table: sqlName{name: string(e.table[2])}}}
	}
	clears := false
	for _, effect := range effects {
		table := resolve(effect.table, e.table)
		if !d.mayBeSource(table) {
			continue
		}
		cleared, err := d.judge(effect, table)
		if err != nil && len(e.statement) > 0 {
			err = fmt.Errorf("%s: %w", text.Quote(e.statement), err)
		}
		switch err = d.unlessIgnored(err); {
		case err == nil:
		case d.waitsForRows && !d.hasTable() && d.options.SourceTable == "":
			d.waiting = append(d.waiting, waitingRefusal{table.clone(), d.place.Locate(0, "", err)})
		default:
			return err
		}
		if cleared {
			clears, e.table = true, table
		}
	}
	if clears {
		return d.clearTable(e)
	}
	return nil
}

// waitingRefusal is of DDL that came before the first row, for a table that may not be the source.
type waitingRefusal struct {
	table tableName
	err   error
}

// refuseWaiting returns the first waiting refusal that can still be about the source table, and forgets them all.
func (d *Decoder) refuseWaiting() error {
	waiting := d.waiting
	d.waiting = nil
	for _, w := range waiting {
		if d.mayBeSource(w.table) {
			return w.err
		}
	}
	return nil
}

func (d *Decoder) decodeTruncate(e *event) error {
	if _, err := d.judge(effect{kind: truncatesTable}, e.table); err != nil {
		return d.unlessIgnored(err)
	}
	return d.clearTable(e)
}

// resolve completes a statement's name for a table from the message's own.
func resolve(n sqlName, within tableName) tableName {
	within[2] = []byte(n.name)
	switch {
	case n.qualifier == "":
	case len(within[1]) > 0:
		within[1] = []byte(n.qualifier)
	default:
		within[0] = []byte(n.qualifier)
	}
	return within
}

// judge reports whether an effect on the source table clears the table, or returns why the load cannot go on.
func (d *Decoder) judge(e effect, table tableName) (clears bool, _ error) {
	const reload = "load the table anew with --overwrite"
	has := func(column string) bool { return d.target.Find(column) >= 0 }
	refuse := func(what, advice string) (bool, error) {
		if !d.hasTable() && d.options.SourceTable == "" {
			advice += "; if the table's source is another, name it with --source-table"
		}
		return false, fmt.Errorf("the source table %q %s; %s", table, what, advice)
	}
	switch e.kind {
	case truncatesTable, dropsTable:
		what := "was truncated (TRUNCATE)"
		if e.kind == dropsTable {
			what = "was dropped"
		}
		switch {
		case e.kind == dropsTable && d.empty:
		case d.takesShards():
			return refuse(what, "the table has the rows of other shards too, so delete those of this one yourself")
		case !d.options.ApplyTruncate:
			return refuse(what, "--apply-truncate clears the table and goes on, or write the messages after this one with --overwrite")
		case e.kind == dropsTable && !d.isSourceKnown(table):
			return false, fmt.Errorf("%q was dropped; to have --apply-truncate clear the table, confirm its source with --source-table DATABASE.TABLE", table)
		default:
			return true, nil
		}
	case renamesTable:
		if !d.empty {
			return refuse("was renamed or replaced", "unless it has the same rows as before, "+reload)
		}
	case altersRows:
		return refuse(e.what+", of which the log has no rows", "make the same change to the table, or "+reload)
	case renamesColumn:
		if has(e.column) && d.target.Find(e.column) != d.target.Find(e.to) {
			return refuse(fmt.Sprintf("had its column %q renamed to %q", e.column, e.to),
				"write the messages before this one, rename the column with `tarn alter --rename`, and write the rest")
		}
	case dropsColumn:
		if has(e.column) && !d.empty {
			d.droppedColumns[strings.ToLower(e.column)] = true
			d.warn("dropped "+e.column, e.column, errors.New("the source dropped this column, and the table keeps its values; drop it with `tarn alter --drop`"))
		}
	case addsColumn, addsFilledColumn:
		if d.droppedColumns[strings.ToLower(e.column)] {
			return refuse(fmt.Sprintf("had its column %q dropped and added again", e.column),
				"write the messages before this one, drop the column with `tarn alter --drop`, and write the rest with --evolve")
		}
		if e.kind == addsFilledColumn && !d.empty {
			d.warn("added "+e.column, e.column, errors.New("the source filled this new column in its existing rows, of which the log has nothing; "+
				"they are NULL here until a snapshot or bootstrap sends them"))
		}
	}
	return false, nil
}

// isSourceKnown reports whether a table or database that may be the source is sure to be. Any table's DDL may come before
// the first row.
func (d *Decoder) isSourceKnown(t tableName) bool {
	return d.hasTable() || strings.Contains(d.options.SourceTable, ".") || d.options.SourceTable != "" && len(t[2]) > 0
}

// unlessIgnored turns the refusal of some DDL into a warning, if the options say so.
func (d *Decoder) unlessIgnored(err error) error {
	switch {
	case err == nil:
		return nil
	case d.options.IgnoreDDL:
		d.warn("", "", fmt.Errorf("passed over by --ignore-ddl: %w", err))
		return nil
	default:
		return fmt.Errorf("%w (--ignore-ddl passes over it)", err)
	}
}

// clearTable makes the next batch clear the table first, unless the message is known to have done that before.
func (d *Decoder) clearTable(e *event) error {
	if err := d.refuseWaiting(); err != nil {
		return otherError{err}
	}
	if !d.hasTable() {
		d.take(e.table, true) // so that the rows of another table are refused
	}
	// A source's state goes by its name as its rows have it, which a statement may not.
	named := e.action == truncate && len(e.table[2]) > 0 || d.hasTable() && !d.fromDDL
	if !d.fromDDL {
		e.table = d.table
	}
	var s *sourceState
	var at position
	if o, err := d.dialect.origin(); d.order != nil && named && err == nil && o.unordered == "" {
		s = d.sourceOf(e, o)
		if at, err = d.order.position(s, o); err != nil {
			return err
		}
		if d.skipsReplays() && !s.Truncated.isZero() && !s.Truncated.before(at) {
			return nil
		}
	}
	d.beforeTruncate()
	d.dropRows(0)
	d.truncated, d.empty = true, true
	clear(d.droppedColumns)
	if s != nil {
		s.Truncated, s.changed, d.order.storing = at, true, true
	}
	return nil
}
