package mirror

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tarnlake/tarn/source/internal/catalog"
	"github.com/tarnlake/tarn/table"
)

// Sink takes a log's changes.
type Sink session

// Target returns where the changes go that the transaction under way makes to a table. It is nil if they are not wanted: the
// table is not mirrored, or a copy will have them. The answer holds until the next call of a method of the sink or the target.
func (k *Sink) Target(id string) (*Target, error) {
	s := (*session)(k)
	t := s.tables[id]
	switch {
	case t == nil:
		return nil, nil
	case s.check != nil:
		if !t.following() || t.copy != nil && t.copy.lacks(s) && !t.copy.overlaps(s) {
			return nil, nil
		}
	case t.copy != nil && !t.following():
		if !t.copy.lacks(s) {
			return nil, nil
		}
		return t.copy.target, nil
	case !t.following():
		return nil, nil
	}
	target, err := s.targetOf(t)
	if err != nil {
		return nil, err
	}
	target.attach()
	if t.copy != nil {
		target.share(t.copy.lacks(s))
	}
	return target, nil
}

// Tables returns the tables that are mirrored, or are to be.
func (k *Sink) Tables() (all []*catalog.Table) {
	for _, t := range k.tables {
		all = append(all, t.table)
	}
	return all
}

// Notify tells the user something.
func (k *Sink) Notify(line string) { k.notify("%s", line) }

// Drop follows the dropping of a table.
func (k *Sink) Drop(ctx context.Context, id string) error {
	if t := k.tables[id]; t != nil {
		return (*session)(k).leave(ctx, t)
	}
	return nil
}

func (s *session) targetOf(t *tracked) (_ *Target, err error) {
	if t.target == nil {
		t.target, err = s.newTarget(t, nil, t.table)
	}
	return t.target, err
}

// doubt stops applying the log to a table, and has it copied anew.
func (s *session) doubt(ctx context.Context, t *tracked, why string) error {
	t.changed = time.Now()
	switch {
	case s.check != nil:
		t.entry.State = catalog.Stale
		s.check.skip(t, why)
		return nil
	case t.copy != nil:
		s.abandonCopy(t)
		s.enqueue(t)
		if !t.following() {
			return nil
		}
	}
	s.notify("%s is copied anew, since %s", t.entry.Name, why)
	if target := t.target; target != nil && target.hasPartOfTransaction() {
		// The table must not show half a transaction, so the log is read again without it.
		s.rollBack()
		stored, err := catalog.Load(ctx, s.lake, s.stored.Name)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(stored.Entries, func(e *catalog.Entry) bool { return e.Name == t.entry.Name })
		return cmp.Or(s.store(ctx, stored.Progress, func(tx *table.Tx) error { return s.markStale(ctx, tx, stored.Entries[i]) }), errStartOver)
	}
	t.entry.State, t.target = catalog.Stale, nil
	s.enqueue(t)
	return s.put(ctx, t.entry)
}
