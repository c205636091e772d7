package postgres

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/tarnlake/tarn/source/internal/catalog"
	"github.com/tarnlake/tarn/source/internal/mirror"
)

// The log has no DDL. It describes a table anew before its first change after any, but by names and types alone, which cannot tell
// a renamed column from a replaced one, or show that rows were rewritten. The catalog can, but may be ahead of the log. So a
// change is followed only if the two together leave no doubt.

// relation is a table as the log describes it.
type relation struct {
	id      string
	columns []relationColumn
	// partition, if not 0, has the change under way. The server describes one right after its root, before its first change.
	partition uint32
	// matched is the description that was found to have these columns.
	matched *catalog.Table
}

type relationColumn struct {
	name     string
	typ      uint32
	identity bool // the log gives its old value
}

func (l *changeLog) readRelation(r *reader) {
	oid := r.uint32()
	rel := &relation{id: strconv.FormatUint(uint64(oid), 10)}
	_, _, _ = r.string(), r.string(), r.byte()
	for n := r.uint16(); n > 0 && !r.short; n-- {
		rel.columns = append(rel.columns, relationColumn{identity: r.byte()&1 != 0, name: r.string(), typ: r.uint32()})
		r.uint32()
	}
	l.relations[oid], l.described = rel, append(l.described, oid)
}

// target returns where the changes to a table go, which then has the columns that the log last described. It may be nil.
func (l *changeLog) target(ctx context.Context, to *mirror.Sink, oid uint32, truncating bool) (*mirror.Target, error) {
	rel := l.relations[oid]
	if rel == nil {
		return nil, fmt.Errorf("the server sent a change to table %d, which it has not described", oid)
	}
	rel.partition = 0
	if n := len(l.described); n >= 2 && l.described[n-2] == oid && !truncating {
		rel.partition = l.described[n-1]
	}
	l.described = nil
	t, err := to.Target(rel.id)
	if t == nil || rel.matched == t.Table {
		return t, err
	}
	if err := l.awaitOwnDDL(ctx); err != nil {
		return nil, err
	}
	s := l.server
	s.mu.Lock()
	now, err := s.describeOne(ctx, s.control, rel.id)
	s.mu.Unlock()
	if err != nil {
		return nil, err
	}
	if now == nil { // it has since been dropped
		now = t.Table
	}
	if err := l.follow(ctx, t, now, rel); err != nil {
		return nil, err
	}
	if t, err = to.Target(rel.id); t != nil {
		rel.matched = t.Table
	}
	return t, err
}

// awaitOwnDDL waits until the catalog shows any DDL of the transaction under way. That is logged before it is visible, with a
// synchronous standby long before, and holds its locks until then.
func (l *changeLog) awaitOwnDDL(ctx context.Context) error {
	for pause := time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		hidden := false
		err := ask(ctx, l.server, &hidden, `WITH locks AS MATERIALIZED (SELECT * FROM pg_locks WHERE granted)
			SELECT to_json(count(*) > 0) FROM locks own JOIN locks held USING (virtualtransaction)
			WHERE own.transactionid = '`+l.Transaction()+`' AND own.mode = 'ExclusiveLock'
				AND held.locktype = 'relation' AND held.mode NOT IN ('AccessShareLock', 'RowShareLock', 'RowExclusiveLock')`)
		if err != nil || !hidden {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}

func (l *changeLog) Reconcile(ctx context.Context, t *mirror.Target, now *catalog.Table) error {
	if same(now, t.Table) {
		return nil
	}
	return l.follow(ctx, t, now, nil)
}

func same(a, b *catalog.Table) bool {
	return string(a.Private) == string(b.Private) && slices.Equal(a.Key, b.Key) &&
		slices.EqualFunc(a.Columns, b.Columns, func(a, b catalog.Column) bool { return a.ID == b.ID && a.Name == b.Name && a.Type == b.Type })
}

// described is a table with its facts.
type described struct {
	catalog.Table
	facts
}

// follow brings a target up to the catalog, or only as far as a relation if there is one.
func (l *changeLog) follow(ctx context.Context, t *mirror.Target, current *catalog.Table, rel *relation) error {
	oldFacts, err := factsOf(t.Table)
	if err != nil {
		return err
	}
	nowFacts, err := factsOf(current)
	if err != nil {
		return err
	}
	old, now := described{*t.Table, oldFacts}, described{*current, nowFacts}
	why := unloggedChange(old, now)
	if why == "" && now.Partitioned {
		if why, err = l.partitionChange(ctx, old.facts, now.facts, rel); err != nil {
			return err
		}
	}
	if why == "" && rel != nil {
		now, why = asOfRelation(old, now, rel)
	}
	if why != "" {
		return t.Doubt(ctx, why)
	}
	if now.Private, err = json.Marshal(now.facts); err != nil {
		return err
	}
	if same(&now.Table, &old.Table) {
		return nil
	}
	return t.Alter(ctx, &now.Table)
}

// sameText reports whether a column keeps its values when its type changes with no rewrite.
func sameText(from, to uint32) bool {
	return from == to || (from == textOID || from == varcharOID) && (to == textOID || to == varcharOID)
}

// unloggedChange says why rows may have changed with nothing in the log, or returns "".
func unloggedChange(old, now described) string {
	switch {
	case len(old.Key) > 0 != (len(now.Key) > 0):
		return "its key has changed"
	case old.Membership != now.Membership:
		return "it was out of the publication"
	}
	rewritten := false
	for oid, part := range old.Parts {
		rewritten = rewritten || now.Parts[oid].File != part.File
	}
	for i, c := range now.Columns {
		was, is := old.Find(c.ID), now.OfColumns[i]
		if was < 0 {
			if rewritten || c.ID <= old.LastNumber {
				return fmt.Sprintf("the log lacks the values of the new column %q", c.Name)
			}
			continue
		}
		switch before := old.OfColumns[was]; {
		case !sameText(before.Type, is.Type):
			return fmt.Sprintf("column %q has another type", c.Name)
		case rewritten && before.Version != is.Version:
			return fmt.Sprintf("column %q was altered, and its rows were rewritten", c.Name)
		case slices.ContainsFunc(before.Spellings, func(s string) bool { return !slices.Contains(is.Spellings, s) }):
			return fmt.Sprintf("the type of column %q was altered", c.Name)
		}
	}
	return ""
}

// partitionChange says why rows may have come or gone with a partition, which the log does not show, or returns "".
func (l *changeLog) partitionChange(ctx context.Context, old, now facts, rel *relation) (string, error) {
	const gone = "partitions of it were detached, dropped, truncated or rewritten"
	for oid, was := range old.Parts {
		if is := now.Parts[oid]; is.File != was.File || is.Attached != was.Attached {
			return gone, nil
		}
	}
	if rel != nil && rel.partition != 0 {
		part := now.Parts[rel.partition]
		if part.File == 0 {
			return gone, nil
		}
		// The transaction that made a table truncates it in place, which leaves no trace. Its subtransactions have later ids.
		const mostSubtransactions = 1 << 16
		if attached, _ := strconv.ParseUint(part.Attached, 10, 32); uint32(attached)-l.transaction < mostSubtransactions {
			return "a partition was made and written in one transaction", nil
		}
	}
	for oid, part := range now.Parts {
		if _, known := old.Parts[oid]; known {
			continue
		}
		if part.File != 0 && part.File != oid { // a table's first file has its oid
			return gone, nil
		}
		if part.Born {
			continue
		}
		empty := false
		err := ask(ctx, l.server, &empty, briefly+fmt.Sprintf("SELECT to_json(%d <> 0 AND pg_relation_size(%d::oid) = 0)", part.File, oid))
		if err != nil && !hasCode(err, lockNotAvailable) {
			return "", err
		}
		if !empty {
			return "a partition was attached", nil
		}
	}
	return "", nil
}

// asOfRelation returns the table as it was somewhere between two descriptions, where it had a relation's columns. If columns were only
// added, or only dropped, their number tells which those are.
func asOfRelation(old, now described, rel *relation) (_ described, why string) {
	const unclear = "it is not clear which of its columns the log means"
	added := now.LastNumber > old.LastNumber
	dropped := slices.ContainsFunc(old.Columns, func(c catalog.Column) bool { return now.Find(c.ID) < 0 })
	switch n := len(rel.columns); {
	case added && (dropped || now.LastDropped > old.LastNumber && len(now.Columns) > len(old.Columns)):
		return now, unclear
	case n == len(now.Columns):
	case dropped && n == len(old.Columns):
		now = old
	case !dropped && len(old.Columns) <= n && n < len(now.Columns):
		now.Columns, now.OfColumns = now.Columns[:n], now.OfColumns[:n]
		now.LastNumber = max(old.LastNumber, now.Columns[n-1].ID)
	default:
		return now, unclear
	}
	now.Columns = slices.Clone(now.Columns)
	for i, c := range rel.columns {
		if !sameText(c.typ, now.OfColumns[i].Type) {
			return now, unclear
		}
		now.Columns[i].Name = c.name
	}
	if slices.ContainsFunc(now.Key, func(i int) bool { return i >= len(rel.columns) || !rel.columns[i].identity }) {
		return now, "its key has changed"
	}
	return now, ""
}
