package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tarnlake/tarn/source/internal/catalog"
	"github.com/tarnlake/tarn/source/internal/failure"
	"github.com/tarnlake/tarn/table"
)

// settle returns the stored settings with the options applied, but for types.
func (s *session) settle() (naming, error) {
	settings, o := s.stored.Settings, s.options
	if settings.ID != "" && o.Prefix != "" && o.Prefix != settings.Prefix {
		return naming{}, failure.Invalidf("the mirror %q has the prefix %q, which cannot change; use --drop and start it anew, or another --name", o.Name, settings.Prefix)
	}
	settings.Prefix = cmp.Or(o.Prefix, settings.Prefix)
	switch {
	case len(o.Tables) > 0:
		settings.Tables = slices.Clone(o.Tables)
		if folding, ok := s.source.(Folding); ok {
			for i, pattern := range o.Tables {
				settings.Tables[i] = folding.Fold(pattern)
			}
		}
	case len(settings.Tables) == 0:
		settings.Tables = []string{"*"}
	}
	return naming{&settings, s.source.DefaultSchema()}, nil
}

// verify refuses whatever can be known not to work, before anything is changed. It returns the tables to mirror.
func (s *session) verify(ctx context.Context) ([]*catalog.Table, error) {
	n, err := s.settle()
	if err != nil {
		return nil, err
	}
	tables, err := s.source.Tables(ctx, n.matcher(n.Tables...))
	if err != nil {
		return nil, err
	}
	warnings, err := s.source.Verify(ctx, tables)
	if err != nil {
		return nil, err
	}
	for _, p := range n.Tables {
		match := n.matcher(p)
		switch {
		case slices.ContainsFunc(tables, func(t *catalog.Table) bool { return match(t.Schema, t.Name) }):
		case strings.Contains(p, "*") || slices.Contains(s.stored.Settings.Tables, p):
			warnings = append(warnings, fmt.Sprintf("no table matches %q yet", p))
		default:
			return nil, failure.Errorf(table.ErrNotFound, "%s has no table %q; outside the schema %s, write schema.table", s.db.Address(), p, n.defaultSchema)
		}
	}
	if err := n.checkDistinct(tables); err != nil {
		return nil, err
	}
	for _, p := range s.options.Recopy {
		if p != "*" && len(n.named(p, tables)) == 0 {
			return nil, failure.Errorf(table.ErrNotFound, "--recopy names %q, which is not a mirrored table", p)
		}
	}
	if _, err := s.givenTypes(n, tables); err != nil {
		return nil, err
	}
	for _, t := range tables {
		if err := (naming{&catalog.Settings{Prefix: n.Prefix}, n.defaultSchema}).checkFits(t); err != nil { // types may be about to change
			return nil, err
		}
		if err := s.checkFree(ctx, n.lakeName(t), s.toRecopy(n, t)); err != nil {
			return nil, err
		}
	}
	for _, w := range warnings {
		s.notify("warning: %s", w)
	}
	return tables, nil
}

func (s *session) toRecopy(n naming, t *catalog.Table) bool {
	return slices.ContainsFunc(s.options.Recopy, func(p string) bool { return len(n.named(p, []*catalog.Table{t})) > 0 })
}

// lakeTable returns one of the lake's tables, or nil if there is none, and whether this mirror has written it.
func (s *session) lakeTable(ctx context.Context, name string) (_ *table.Table, own bool, _ error) {
	t, err := s.lake.Table(ctx, name)
	if errors.Is(err, table.ErrNotFound) {
		return nil, false, nil
	}
	e := s.entry(name)
	return t, err == nil && e != nil && e.ID == t.ID(), err
}

// checkFree refuses a table that another mirror keeps, and unless forced one with rows that this mirror did not write.
func (s *session) checkFree(ctx context.Context, name string, forced bool) error {
	t, own, err := s.lakeTable(ctx, name)
	if t == nil || own && s.entry(name).State != catalog.Left {
		return err
	}
	mirrors, err := catalog.LoadAll(ctx, s.lake)
	if err != nil {
		return err
	}
	for _, other := range mirrors {
		if other.Name != s.stored.Name && slices.Contains(other.Kept(), name) {
			return failure.Errorf(table.ErrExists, "the mirror %q has a table %q; give this one a --prefix", other.Name, name)
		}
	}
	if rows, err := t.Count(ctx, table.Query{Limit: 1}); err != nil || rows == 0 || own || forced {
		return err
	}
	return failure.Errorf(table.ErrExists, "the lake has a table %q that this mirror did not make; use a --prefix, or --recopy %[1]s to replace its rows", name)
}

// givenType is one of Options.Types.
type givenType struct {
	table       *catalog.Table
	column, typ string
}

func (s *session) givenTypes(n naming, tables []*catalog.Table) (all []givenType, _ error) {
	for name, typ := range s.options.Types {
		f, err := field("c", typ)
		if err != nil {
			return nil, fmt.Errorf("--type %s: %w", name, err)
		}
		before := len(all)
		for _, t := range tables {
			for _, c := range t.Columns {
				if name == n.lakeName(t)+"."+c.Name || name == t.FullName()+"."+c.Name || t.Schema == n.defaultSchema && name == t.Name+"."+c.Name {
					all = append(all, givenType{t, c.Name, table.TypeName(f)})
				}
			}
		}
		if len(all) == before {
			return nil, failure.Errorf(table.ErrNotFound, "--type names %q, which is not a table.column that is mirrored", name)
		}
	}
	return all, nil
}

// applyOptions stores the options, and marks the tables that they call for a new copy of.
func (s *session) applyOptions(ctx context.Context, id string, tables []*catalog.Table) error {
	n, err := s.settle()
	if err != nil {
		return err
	}
	s.stored.Settings = *n.Settings
	s.naming = naming{&s.stored.Settings, n.defaultSchema}
	// A log that was lost further on would start well, and then be lost again.
	if s.Server != s.source.Server() || s.mayStartAnew() && strings.HasSuffix(s.stored.Progress.Error, lostAdvice) {
		s.stored.Progress.Position = ""
	}
	s.ID, s.Address, s.Server = id, s.db.Address(), s.source.Server()

	recopy := slices.DeleteFunc(slices.Clone(tables), func(t *catalog.Table) bool { return !s.toRecopy(n, t) })
	types, err := s.givenTypes(n, tables)
	if err != nil {
		return err
	}
	retyped := map[*catalog.Table]bool{}
	for _, g := range types {
		if name := s.lakeName(g.table); s.Types[name][g.column] != g.typ {
			s.setType(name, g.column, g.typ)
			if s.entry(name) != nil {
				recopy, retyped[g.table] = append(recopy, g.table), true
			}
		}
	}
	defer func() { s.track(s.stored.Entries) }()
	return s.store(ctx, s.stored.Progress, func(tx *table.Tx) error {
		if err := s.leaveUnwanted(ctx, tx, tables); err != nil {
			return err
		}
		for _, t := range recopy {
			name := s.lakeName(t)
			existing, _, err := s.lakeTable(ctx, name)
			if err != nil {
				return err
			} else if existing == nil {
				continue
			}
			e := s.entry(name)
			if e == nil {
				e = &catalog.Entry{Name: name, State: catalog.Left, Table: t}
				s.stored.Entries = append(s.stored.Entries, e)
			}
			follows, err := s.mayFollowWhileCopied(ctx, e, existing)
			if err != nil {
				return err
			}
			e.ID, e.Recopy = existing.ID(), true
			if follows && !retyped[t] {
				err = catalog.Put(ctx, tx, s.stored.Name, e)
			} else {
				err = s.markStale(ctx, tx, e)
			}
			if err != nil {
				return err
			}
		}
		return catalog.PutSettings(ctx, tx, s.stored.Name, s.stored.Settings)
	})
}

// leaveUnwanted leaves the tables that the user has taken off the list, and after a failure those that are gone. That cannot
// wait for the log to reach a listing, since a change to one of them may be what stopped the mirror.
func (s *session) leaveUnwanted(ctx context.Context, tx *table.Tx, wanted []*catalog.Table) error {
	match := s.matcher(s.Tables...)
	for _, e := range s.stored.Entries {
		mayBeFollowed := match(e.Table.Schema, e.Table.Name) && !s.stored.Progress.Failed()
		if e.State == catalog.Left || mayBeFollowed || slices.ContainsFunc(wanted, func(t *catalog.Table) bool { return t.ID == e.Table.ID }) {
			continue
		}
		s.notify("%s is no longer mirrored; the lake keeps its rows", e.Name)
		e.State = catalog.Left
		if err := catalog.Put(ctx, tx, s.stored.Name, e); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) setType(table, column, typ string) {
	if s.Types == nil {
		s.Types = map[string]map[string]string{}
	}
	if s.Types[table] == nil {
		s.Types[table] = map[string]string{}
	}
	s.Types[table][column] = typ
}
