package model

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tarnlake/tarn/table"
)

// changed returns what a commit changed in some columns. A retraction and its update are one text.
func changed(before, after version, mode table.ChangeMode, columns []column) (texts []string) {
	if !after.layout.keyed() {
		old, current := before.texts(condition{}, columns), after.texts(condition{}, columns)
		if mode == table.ModeAppend {
			return withOp("+I", surplus(current, old))
		}
		return append(withOp("+I", surplus(current, old)), withOp("-D", surplus(old, current))...)
	}
	for key, e := range before.entries {
		if e.row != nil && after.entries[key].row == nil {
			texts = append(texts, "-D "+e.row.text(columns))
		}
	}
	for key, e := range after.entries {
		switch old := before.entries[key].row; {
		case e.row == nil:
		case old == nil:
			texts = append(texts, "+I "+e.row.text(columns))
		case old.text(columns) == e.row.text(columns):
		case mode == table.ModeUpsert:
			texts = append(texts, "+U "+e.row.text(columns))
		default:
			texts = append(texts, "-U "+old.text(columns)+" +U "+e.row.text(columns))
		}
	}
	return texts
}

func withOp(op string, rows []string) []string {
	for i := range rows {
		rows[i] = op + " " + rows[i]
	}
	return rows
}

// netChanges cancels the rows of a table without a key that a commit both removed and added.
func netChanges(texts []string) []string {
	var added, removed []string
	for _, text := range texts {
		if row, ok := strings.CutPrefix(text, "-D "); ok {
			removed = append(removed, row)
		} else {
			added = append(added, strings.TrimPrefix(text, "+I "))
		}
	}
	return append(withOp("+I", surplus(added, removed)), withOp("-D", surplus(removed, added))...)
}

func (d *Driver) readChanges(ctx context.Context) error {
	to := d.recentCommit()
	from := max(0, to-d.Int64N(pick[int64](&d.generator, 3, 6, max(6, int64(2000/d.keys)))))
	q := table.ChangeQuery{From: &from, To: &to, Mode: pick(&d.generator, table.ModeRetract, table.ModeRetract, table.ModeUpsert)}
	if d.oneIn(10) {
		from, to = d.model.newest(), d.model.newest()
		q.From, q.To, q.FromSnapshot = nil, nil, true
	}
	l := d.model.versions[to].layout
	if !l.keyed() && d.oneIn(2) || d.oneIn(30) {
		q.Mode = table.ModeAppend
	}
	var columns []column
	columns, q.Columns = d.randomProjection(l)
	d.logf("changes in (%d, %d] of %v, mode %s, from a snapshot %v", from, to, q.Columns, q.Mode, q.FromSnapshot)

	var refusal outcome
	refusal.mayFail(from < d.model.floor, table.ErrExpired)
	refusal.fails(q.Mode == table.ModeAppend && l.keyed(), table.ErrInvalid)
	want := map[int64][]string{}
	if q.FromSnapshot {
		want[to] = withOp("+I", d.model.head().texts(condition{}, columns))
	}
	for commit := from + 1; commit <= to; commit++ {
		v := d.model.versions[commit]
		refusal.fails(q.Mode == table.ModeAppend && v.overwrite != nil && len(v.rows(*v.overwrite))+len(v.changes) > 0, table.ErrInvalid)
		previous := d.model.versions[commit-1]
		if q.Mode == table.ModeAppend {
			previous.content, _ = previous.less(previous.layout, v.removed)
		}
		before, fitted := previous.under(l, columns)
		after, fits := v.under(l, columns)
		refusal.mayFail(!fitted || !fits, table.ErrInvalid)
		want[commit] = changed(version{layout: l, content: before}, version{layout: l, content: after}, q.Mode, columns)
	}
	got, err := d.changes(ctx, q, columns)
	if ok, err := d.checkOutcome(refusal, err); !ok {
		return err
	}
	for commit := range d.model.newest() + 1 {
		if v := d.model.versions[commit]; !l.keyed() && (v.overwrite != nil || v.removed != nil) {
			got[commit] = netChanges(got[commit])
		}
		if len(got[commit]) != len(want[commit]) || surplus(got[commit], want[commit]) != nil {
			return fmt.Errorf("commit %d: %w", commit, difference(got[commit], want[commit]))
		}
	}
	return nil
}

// changes reads the table's changes by commit, in the form that changed gives.
func (d *Driver) changes(ctx context.Context, q table.ChangeQuery, columns []column) (map[int64][]string, error) {
	all := slices.Concat([]column{{id: -1, name: "_commit", typ: valueType{name: "int64"}}, {id: -2, name: "_op", typ: valueType{name: "string"}}}, columns)
	got, next, retraction := map[int64][]string{}, int64(0), ""
	for batch, err := range d.table.Changes(ctx, q) {
		if err != nil {
			return nil, err
		}
		texts, err := textsOf(batch.Rows, all)
		if err != nil {
			return nil, err
		}
		if batch.Commit < next || batch.Commit > d.model.newest() {
			return nil, wrongf("changes of commit %d came out of order", batch.Commit)
		}
		next = batch.Commit
		if batch.Last {
			next++
		}
		for _, text := range texts {
			text = strings.Replace(strings.TrimPrefix(text, fmt.Sprintf(`_commit=%d _op="`, batch.Commit)), `"`, "", 1)
			if retraction == "" && strings.HasPrefix(text, "-U") {
				retraction = text + " "
				continue
			}
			got[batch.Commit], retraction = append(got[batch.Commit], retraction+text), ""
		}
	}
	if retraction != "" {
		return nil, wrongf("the changes end with %s", retraction)
	}
	return got, nil
}
