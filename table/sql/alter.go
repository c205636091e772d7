//go:build cgo

package sql

import (
	"slices"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/sql/internal/pushdown"
	"github.com/tarnlake/tarn/table/sql/internal/syntax"
)

func (r *run) alter(s *syntax.Alter, result *Result) error {
	t, _, all, err := r.stored(s.Table)
	if err != nil {
		return result.skipIfMissing(s.Table, s.IfExists, err)
	}
	a := alterationBuilder{run: r, all: all}
	for _, step := range s.Steps {
		if err := a.add(step); err != nil {
			return err
		}
	}
	result.Table, result.Commit.Skipped = t.Name(), len(a.alterations) == 0
	result.Commit.Number, err = r.writable(t).Alter(r.ctx, a.alterations...)
	return err
}

// alterationBuilder turns steps into alterations, and follows the columns' names through them.
type alterationBuilder struct {
	run         *run
	all         columns
	alterations []table.Alteration
}

func (a *alterationBuilder) add(s syntax.Step) error {
	c, unknown := a.all.find(s.Column.Name)
	at := slices.Index(a.all, c)
	switch {
	case s.Action == syntax.SetOptions:
		return a.set(s.Options)
	case s.Optional && (s.Action == syntax.AddColumn) == (unknown == nil):
	case s.Action == syntax.AddColumn && unknown == nil:
		return fault.Invalidf("there is already a column %q", c.Name)
	case s.Action == syntax.AddColumn:
		f, err := a.run.fieldOf(s.Column)
		if err != nil {
			return err
		}
		a.all = append(a.all, pushdown.Column{Name: s.Column.Name, Label: s.Column.Name, Type: s.Column.Type})
		a.alterations = append(a.alterations, table.AddColumn(f, s.Column.Group))
	case unknown != nil:
		return unknown
	case s.Action == syntax.DropColumn:
		a.all = slices.Delete(a.all, at, at+1)
		a.alterations = append(a.alterations, table.DropColumn(c.Name))
	case s.Action == syntax.ConvertColumn:
		a.alterations = append(a.alterations, table.ConvertColumn(s.Column.Type.Field(c.Name)))
	default:
		if other, unknown := a.all.find(s.NewName); unknown == nil && other != c {
			return fault.Invalidf("there is already a column %q", other.Name)
		}
		a.all[at].Name, a.all[at].Label = s.NewName, s.NewName
		a.alterations = append(a.alterations, table.RenameColumn(c.Name, s.NewName))
	}
	return nil
}

func (a *alterationBuilder) set(options []syntax.Option) error {
	for _, o := range options {
		if slices.Contains(fixedOptions, o.Name) {
			return fault.Invalidf("a table's %s cannot be altered; make another with CREATE TABLE ... AS SELECT", o.Name)
		}
		a.alterations = append(a.alterations, table.Set(o.Name, a.all.setting(o)))
	}
	return nil
}
