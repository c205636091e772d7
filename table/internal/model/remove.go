package model

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tarnlake/tarn/table"
)

// delete commits the deletion of the rows that a condition keeps, if there are any.
func (h *history) delete(where condition) {
	head := h.head()
	switch rows := head.rows(where); {
	case len(rows) == 0:
	case head.layout.keyed():
		h.commit(head.deletes(where, head.layout.allGroups()), nil)
	default:
		h.commitWith(rows, nil, nil)
	}
}

// less returns the content of a table without a key, less one equal row for each of some, and whether it had them all.
func (t content) less(l *layout, rows []row) (_ content, found bool) {
	if len(rows) == 0 {
		return t, true
	}
	counts := map[string]int{}
	for _, r := range (content{appended: rows}).withDefaults(l).appended {
		counts[r.text(l.columns)]++
	}
	left := slices.DeleteFunc(slices.Clone(t.appended), func(r row) bool {
		text := r.text(l.columns)
		counts[text]--
		return counts[text] >= 0
	})
	return content{appended: left}, len(left) == len(t.appended)-len(rows)
}

// remove stages a delete from a table without a key. The rows that the transaction inserted come last, and leave no trace.
func (p *part) remove(where condition) {
	seen := &p.seen
	committed := len(seen.appended) - len(seen.changes)
	var inserts []change
	for i, r := range seen.appended {
		switch keeps := where.keeps(r); {
		case keeps && i < committed:
			seen.removed = append(seen.removed, r)
		case !keeps && i >= committed:
			inserts = append(inserts, seen.changes[i-committed])
		}
	}
	p.removes = p.removes || slices.ContainsFunc(seen.appended, where.keeps)
	seen.content, seen.changes = content{appended: slices.DeleteFunc(slices.Clone(seen.appended), where.keeps)}, inserts
}

// checkRemoval finds the conflicts of a delete from a table without a key with the commits since it read. Inserts are none.
func (h *history) checkRemoval(o *outcome, readAt int64, rows []row) {
	if len(rows) == 0 {
		return
	}
	l := h.head().layout
	if len(l.after(h.versions[readAt].layout)) > 0 {
		o.fails(true, table.ErrConflict)
		return
	}
	_, found := h.head().less(l, rows)
	o.fails(!found, table.ErrConflict)
	for _, v := range h.versions[readAt+1:] {
		theirs := content{appended: v.removed}.withDefaults(l)
		others, _ := theirs.less(l, rows)
		o.mayFail(v.overwrite != nil || len(others.appended) < len(theirs.appended), table.ErrConflict)
	}
}

// expireRows has the rows from before some year expire, once. A year is whole partitions however the table has them.
func (d *Driver) expireRows(ctx context.Context) error {
	head, next := d.model.head(), d.model.clone()
	columns := head.layout.where(func(c column) bool { return !c.key && c.typ.isTime() })
	if len(columns) == 0 {
		return nil
	}
	c, year := pick(&d.generator, columns...), time.Date(pick(&d.generator, 1800, 1960, 1969, 1971, 1980, 2025), 1, 1, 0, 0, 0, 0, time.UTC)
	// The clock runs on, so no row may be in the first minutes.
	old, soon := comparison(c, "<", c.typ.count(year)), comparison(c, "<=", c.typ.count(year.Add(20*time.Minute)))
	if c.typ.name == "date" {
		soon = comparison(c, "<=", c.typ.count(year))
	}
	if len(head.rows(old)) != len(head.rows(soon)) {
		return nil
	}
	d.logf("expire by %s, before %d", c.name, year.Year())
	next.delete(old)
	expire := func(ctx context.Context) error {
		if _, err := d.table.Alter(ctx, table.Set("expire-by", c.name), table.Set("expire-after", fmt.Sprint(time.Since(year)))); err != nil {
			return err
		}
		if err := d.table.Maintain(ctx); err != nil {
			return err
		}
		commit, err := d.table.Alter(ctx, table.Set("expire-by", ""), table.Set("expire-after", "never"))
		return next.checkCommit(table.Commit{Number: commit}, err)
	}
	d.afterFault = func(ctx context.Context) error {
		d.setModel(next)
		return expire(ctx)
	}
	return d.attempt(next, outcome{}, func() error { return expire(ctx) })
}

// erase deletes rows and tombstones, and gives up history. A holder makes it fail, but only after that, unless it is a
// prepared epoch that no later erase could find by the filter.
func (d *Driver) erase(ctx context.Context) error {
	head, l := d.model.head(), d.model.head().layout
	where, byKey := d.randomCondition(l.readable(), 0), l.keyed() && d.oneIn(2)
	if byKey {
		where = pick(&d.generator, d.keyCondition(l), d.randomCondition(l.keyColumns(), 1))
	}
	d.logf("erase where %v", where)
	d.model.expire()
	next := d.model.clone()
	deletes := head.deletes(where, l.allGroups())
	keysOnly := !slices.ContainsFunc(where.columns, func(c column) bool { return !c.key })
	if keysOnly {
		deletes = append(deletes, head.tombstones(where)...)
	}
	if l.keyed() && len(deletes) > 0 {
		next.commit(deletes, nil)
	} else {
		next.delete(where)
	}
	next.expire()
	o, held := table.EraseOptions{Where: where.text, Params: where.params, Wait: time.Minute}, d.mayHoldHistory()
	if held {
		o.Wait = -1
	}
	var want outcome
	want.mayFail(l.keyed() && !keysOnly && len(deletes) > 0 && d.hasPrepared(), table.ErrConflict)
	return d.attempt(next, want, func() error {
		erased, err := d.table.Erase(ctx, o)
		if refused := erased.Commit == 0 && len(deletes) > 0; held && !refused && errors.Is(err, table.ErrConflict) {
			d.logf("  held: %v", err)
			err = nil
		}
		if rows := len(head.rows(where)); err == nil && erased.Rows != int64(rows) {
			return wrongf("got %+v, want %d rows", erased, rows)
		}
		return next.checkCommit(table.Commit{Number: erased.Commit}, err)
	})
}

// tombstones returns a delete of each key that has a tombstone, and that a condition keeps.
func (v version) tombstones(where condition) (deletes []change) {
	for _, e := range v.entries {
		if where.keeps(e.key) && slices.ContainsFunc(e.groups, func(g groupState) bool { return !g.live && g.ordering != nil }) {
			deletes = append(deletes, change{v.layout, e.key, true, v.layout.allGroups()})
		}
	}
	return deletes
}

func (d *Driver) hasPrepared() bool {
	for _, s := range d.model.streams {
		if len(s.prepared) > 0 {
			return true
		}
	}
	return false
}

func (d *Driver) mayHoldHistory() bool {
	return d.hasPrepared() || len(d.model.tags)+len(d.model.consumers)+len(d.writers)+len(d.transactions)+len(d.snapshots)+len(d.scans) > 0
}
