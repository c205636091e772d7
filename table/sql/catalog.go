//go:build cgo

package sql

import (
	"errors"
	"strings"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/sql/internal/syntax"
)

// kind is what a name in the lake stands for.
type kind string

const (
	ordinaryTable    kind = "table"
	plainView        kind = "view"
	materializedView kind = "materialized view"
)

func (r *run) kindOf(t *table.Table) (kind, error) {
	switch head, err := r.head(t); {
	case err != nil:
		return "", err
	case head.Query != "":
		return plainView, nil
	case head.View != nil:
		return materializedView, nil
	}
	return ordinaryTable, nil
}

// createAs calls create if nothing has the name, in any case, or else with what has it and is to be replaced.
func (r *run) createAs(s syntax.NewName, making kind, result *Result, create func(old *table.Table) error) error {
	result.Table = s.Name
	old, err := r.table(s.Name)
	switch {
	case errors.Is(err, table.ErrNotFound):
		err = create(nil)
	case err != nil:
	case s.Replace:
		var is kind
		if is, err = r.kindOf(old); err == nil && is != making {
			return fault.Errorf(fault.ErrExists, "%q is a %s, which a %s cannot replace; DROP it first", old.Name(), is, making)
		} else if err == nil {
			err = create(old)
		}
	default:
		result.Table, err = old.Name(), errExists(old)
	}
	if s.IfNotExists && errors.Is(err, table.ErrExists) {
		result.Commit.Skipped, err = true, nil
	}
	return err
}

func errExists(t *table.Table) error {
	return fault.Errorf(fault.ErrExists, "table %q already exists", t.Name())
}

// replace creates a table in the statement's transaction, after dropping the old one if there is one.
func (r *run) replace(old *table.Table, name string, spec table.Spec, result *Result) (*table.Table, error) {
	if old != nil {
		if err := r.dropTable(old, result); err != nil {
			return nil, err
		}
	}
	return r.tx.Create(r.ctx, name, spec)
}

func (r *run) dropTable(t *table.Table, result *Result) error {
	tags, _ := t.Tags(r.ctx) // a table that cannot be read can still be dropped
	drop := r.lake.Drop
	if r.staged {
		drop = r.tx.Drop
	} else {
		r.unpin() // or the statement's own moment would keep the table's files
	}
	err := drop(r.ctx, t.Name())
	if err == nil {
		result.DroppedTags = tags
	}
	return err
}

// named returns what a statement names as a TABLE, which a view passes for too, or as a VIEW.
func (r *run) named(name string, asView bool) (*table.Table, error) {
	t, err := r.table(name)
	if err != nil || !asView {
		return t, err
	}
	is, err := r.kindOf(t)
	if is == ordinaryTable {
		return nil, fault.Invalidf("%q is a table and not a view; use %s", t.Name(), strings.Replace(r.statement.Verb, "VIEW", "TABLE", 1))
	}
	return t, err
}

func (r *run) drop(s *syntax.Drop, result *Result) error {
	t, err := r.named(s.Table, s.View)
	if err == nil {
		result.Table, err = t.Name(), r.dropTable(t, result)
	}
	return result.skipIfMissing(s.Table, s.IfExists, err)
}

func (r *run) rename(s *syntax.Rename, result *Result) error {
	return r.atomically(result, func() error {
		t, err := r.named(s.Table, s.View)
		if err != nil {
			return result.skipIfMissing(s.Table, s.IfExists, err)
		}
		if other, err := r.table(s.To); err == nil && other != t {
			return errExists(other)
		}
		result.Table = s.To
		return r.tx.Rename(r.ctx, t.Name(), s.To)
	})
}

// skipIfMissing returns err, unless it is that of a missing table under IF EXISTS. Then it marks the result as skipped.
func (r *Result) skipIfMissing(name string, ifExists bool, err error) error {
	if ifExists && errors.Is(err, table.ErrNotFound) {
		r.Table, r.Commit.Skipped, err = name, true, nil
	}
	return err
}
