//go:build cgo

package sql

import (
	"slices"
	"strings"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/lex"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/sql/internal/pushdown"
	"github.com/tarnlake/tarn/table/sql/internal/syntax"
)

func (r *run) alter(s *syntax.Alter, result *Result) error {
	t, _, all, err := r.stored(s.Table)
	if err != nil {
		return result.skipIfMissing(s.Table, s.IfExists, err)
	}
	a := alterationBuilder{run: r, all: all, fields: map[string]bool{}}
	for _, step := range s.Steps {
		if err := a.add(step); err != nil {
			return err
		}
	}
	result.Table, result.Commit.Skipped = t.Name(), len(a.alterations) == 0
	result.Commit.Number, err = r.writable(t).Alter(r.ctx, a.alterations...)
	if err != nil || !a.setsExpiry {
		return err
	}
	at := table.AtCommit(result.Commit.Number)
	if r.staged {
		at = table.At{}
	}
	rows, err := r.writable(t).CountExpired(r.ctx, at)
	result.Expired = &rows
	return err
}

// alterationBuilder turns steps into alterations, and follows the columns' names through them.
type alterationBuilder struct {
	run         *run
	all         columns
	alterations []table.Alteration
	fields      map[string]bool // by folded path, whether a field exists that an earlier step named
	setsExpiry  bool
}

func (a *alterationBuilder) add(s syntax.Step) error {
	c, unknown := a.all.find(s.Column.Name)
	at := slices.Index(a.all, c)
	switch {
	case s.Action == syntax.SetOptions:
		return a.set(s.Options)
	case s.Column.Fields != nil && unknown != nil:
		return unknown
	case s.Column.Fields != nil:
		return a.alterField(c, s)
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

// alterField is add for a step that names a field within a column.
func (a *alterationBuilder) alterField(c pushdown.Column, s syntax.Step) error {
	path, exists := fieldPath(c, s.Column.Fields)
	if now, ok := a.fields[syntax.Fold(path)]; ok {
		exists = now
	}
	switch {
	case s.Optional && (s.Action == syntax.AddColumn) == exists:
		return nil
	case !c.Type.IsNested():
		return fault.Invalidf("column %q is %s, which has no fields", c.Name, text.WithArticle(c.Type))
	case s.Column.Default != nil:
		return fault.Invalidf("a field of a struct takes no DEFAULT, since a nested value is replaced whole")
	case s.Action == syntax.AddColumn:
		a.alterations = append(a.alterations, table.AddColumn(s.Column.Type.Field(path), s.Column.Group))
	case s.Action == syntax.DropColumn:
		a.alterations = append(a.alterations, table.DropColumn(path))
	case s.Action == syntax.RenameColumn:
		renamed, taken := fieldPath(c, append(slices.Clone(s.Column.Fields[:len(s.Column.Fields)-1]), s.NewName))
		if now, ok := a.fields[syntax.Fold(renamed)]; (now || !ok && taken) && renamed != path {
			return fault.Invalidf("there is already a field %s", renamed)
		}
		a.fields[syntax.Fold(path)], a.fields[syntax.Fold(renamed)] = false, true
		a.alterations = append(a.alterations, table.RenameColumn(path, lex.QuoteName(s.NewName)))
		return nil
	default:
		a.alterations = append(a.alterations, table.ConvertColumn(s.Column.Type.Field(path)))
	}
	a.fields[syntax.Fold(path)] = s.Action != syntax.DropColumn
	return nil
}

// fieldPath returns the path of a field as the table spells it, as far as the column has it, and whether it has.
func fieldPath(c pushdown.Column, names []string) (path string, exists bool) {
	path, t := schema.QuoteField(c.Name), c.Type
	for _, name := range names {
		for t.IsNested() && t.Kind != schema.Struct && matchName(name, t.FieldNames()) < 0 { // an element or a value need not be named
			last := t.Fields()[len(t.Fields())-1]
			path, t = path+text.FieldStep(last.Name), last.Type
		}
		f := schema.Field{Name: name}
		if at := matchName(name, t.FieldNames()); at >= 0 {
			f = t.Fields()[at]
		}
		path, t = path+text.FieldStep(f.Name), f.Type
	}
	return path, t.Kind != 0
}

func (a *alterationBuilder) set(options []syntax.Option) error {
	for _, o := range options {
		if slices.Contains(fixedOptions, o.Name) {
			return fault.Invalidf("a table's %s cannot be altered; make another with CREATE TABLE ... AS SELECT", o.Name)
		}
		a.alterations = append(a.alterations, table.Set(o.Name, a.all.setting(o)))
		a.setsExpiry = a.setsExpiry || strings.HasPrefix(o.Name, "expire-")
	}
	return nil
}
