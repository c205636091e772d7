package mirror

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tarnlake/tarn/source/internal/catalog"
	"github.com/tarnlake/tarn/table"
)

// Rename is a new name for one of the source's tables.
type Rename struct {
	From             string // its id so far
	ID, Schema, Name string
}

// Rename follows renames that took effect at once. A table keeps its rows if it still matches, and its new name in the lake is
// free or is given up in the same step. Otherwise it is left, and the next listing copies it under that name.
func (k *Sink) Rename(ctx context.Context, renames ...Rename) error {
	s := (*session)(k)
	if len(renames) == 0 {
		return nil
	}
	tx, err := s.open(ctx)
	if err != nil {
		return err
	}
	moving, match := map[*tracked]*catalog.Table{}, s.matcher(s.Tables...)
	for _, r := range renames {
		if t := s.tables[r.From]; t != nil {
			next := *t.table
			next.ID, next.Schema, next.Name = r.ID, r.Schema, r.Name
			moving[t] = &next
		}
	}
	for settled := false; !settled; {
		settled = true
		for t, next := range moving {
			free, err := s.nameIsFree(ctx, s.lakeName(next), moving)
			if err == nil && (!free || !t.following() || !match(next.Schema, next.Name)) {
				delete(moving, t)
				settled, err = false, s.leave(ctx, t)
			}
			if err != nil {
				return err
			}
		}
	}
	types := map[*tracked]map[string]string{}
	for t := range moving {
		s.stopSharing(t)
		if t.target != nil {
			if err := t.target.stage(ctx); err != nil {
				return err
			}
		}
		types[t] = s.Types[t.entry.Name]
		delete(s.Types, t.entry.Name)
		delete(s.tables, t.table.ID)
		if err := errors.Join(tx.Rename(ctx, t.entry.Name, interimName(t)), catalog.Remove(ctx, tx, s.stored.Name, t.entry.Name)); err != nil {
			return err
		}
	}
	for t, next := range moving {
		name := s.lakeName(next)
		if err := tx.Rename(ctx, interimName(t), name); err != nil {
			return err
		}
		s.notify("%s was renamed to %s", t.entry.Name, name)
		s.stored.Entries = slices.DeleteFunc(s.stored.Entries, func(e *catalog.Entry) bool { return e.Name == name && e.State == catalog.Left })
		if types[t] != nil {
			s.Types[name] = types[t]
		}
		t.entry.Name, t.entry.Table, t.table, t.target, t.changed = name, next, next, nil, time.Now()
		s.tables[next.ID], s.renamed = t, s.check == nil
		if err := s.put(ctx, t.entry); err != nil {
			return err
		}
	}
	return s.putSettings(ctx)
}

// interimName is what a table is called between giving up one name and taking another.
func interimName(t *tracked) string { return "_tarn_renaming_" + t.table.ID }

func (s *session) nameIsFree(ctx context.Context, name string, moving map[*tracked]*catalog.Table) (bool, error) {
	for t := range moving {
		if t.following() && t.entry.Name == name {
			return true, nil
		}
	}
	if slices.ContainsFunc(s.copies, func(c *copyJob) bool { return c.name == name }) {
		return false, nil
	}
	_, err := s.tx.Table(ctx, name)
	if errors.Is(err, table.ErrNotFound) {
		return true, nil
	}
	return false, err
}
