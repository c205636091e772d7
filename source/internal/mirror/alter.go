package mirror

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/source/internal/catalog"
	"github.com/tarnlake/tarn/source/internal/failure"
	"github.com/tarnlake/tarn/table"
)

// moveTypes makes the types that the user gave follow their columns through an alteration, and reports whether any changed.
func (s *session) moveTypes(name string, old, next *catalog.Table) bool {
	before, after := s.Types[name], map[string]string{}
	for _, c := range old.Columns {
		if typ, given := before[c.Name]; given && next.Find(c.ID) >= 0 {
			after[next.Columns[next.Find(c.ID)].Name] = typ
		}
	}
	if maps.Equal(before, after) {
		return false
	}
	s.Types[name] = after
	return true
}

// adoptTypes takes the types of a table that the user made for the mirror as if they had been given.
func (s *session) adoptTypes(ctx context.Context, name string, source *catalog.Table) error {
	t, own, err := s.lakeTable(ctx, name)
	if t == nil || own {
		return err
	}
	schema, err := t.Schema(ctx)
	if err != nil {
		return err
	}
	for i, c := range source.Columns {
		has, _ := schema.FieldsByName(columnName(c))
		if len(has) > 0 && table.TypeName(has[0]) != ownType(source, i) && s.Types[name][c.Name] == "" {
			s.setType(name, c.Name, table.TypeName(has[0]))
		}
	}
	return s.putSettings(ctx)
}

// plan orders alterations so that no name is taken twice, and a table is never without a column.
type plan struct {
	setAside, rename, add, drop []table.Alteration
	converts                    bool // it needs the table to be empty
}

func (p *plan) aside(name string) string {
	interim := fmt.Sprintf("_tarn_altering_%d", len(p.setAside))
	p.setAside = append(p.setAside, table.RenameColumn(name, interim))
	return interim
}

func (p *plan) dropColumn(name string) { p.drop = append(p.drop, table.DropColumn(p.aside(name))) }

// keepColumn plans for one column to become another, and reports whether its values can stay.
func (p *plan) keepColumn(from, to arrow.Field) bool {
	same := table.TypeName(from) == table.TypeName(to)
	if !same && !widens(from.Type, to.Type) {
		return false
	}
	if from.Name != to.Name {
		p.rename = append(p.rename, table.RenameColumn(p.aside(from.Name), to.Name))
	}
	if !same {
		p.add = append(p.add, table.WidenColumn(to))
	}
	return true
}

func (p *plan) alterations() []table.Alteration {
	return slices.Concat(p.setAside, p.rename, p.add, p.drop)
}

func widens(from, to arrow.DataType) bool {
	if from, ok := from.(*arrow.Decimal128Type); ok {
		to, ok := to.(*arrow.Decimal128Type)
		return ok && from.Scale == to.Scale && from.Precision < to.Precision
	}
	return from.ID() == arrow.INT32 && to.ID() == arrow.INT64
}

// alterations returns what makes a table of one description into one of the next, or else why that takes a new copy.
func (s *session) alterations(spec table.Spec, before layout, old, next *catalog.Table) (_ []table.Alteration, why string, _ error) {
	after, err := s.layout(next)
	if err != nil {
		return nil, "", err
	}
	if err := checkNames(s.lakeName(next), spec, after); err != nil {
		return nil, "", fmt.Errorf("table %q: %w", s.lakeName(next), err)
	}
	if !slices.EqualFunc(old.Key, next.Key, func(a, b int) bool { return old.Columns[a].ID == next.Columns[b].ID }) {
		return nil, "its key has changed", nil
	}
	var p plan
	for i, c := range old.Columns {
		if next.Find(c.ID) < 0 {
			p.dropColumn(before.stored[i].Name)
		}
	}
	for i, c := range next.Columns {
		f := after.stored[i]
		if was := old.Find(c.ID); was >= 0 {
			if !p.keepColumn(before.stored[was], f) {
				return nil, fmt.Sprintf("column %q has another type", c.Name), nil
			}
			continue
		}
		if c.Default != nil {
			f = table.WithDefault(f, *c.Default)
			if (table.Spec{Schema: arrow.NewSchema([]arrow.Field{f}, nil)}).Validate() != nil {
				return nil, fmt.Sprintf("the default of column %q cannot be one in the lake", c.Name), nil
			}
		}
		p.add = append(p.add, table.AddColumn(f, ""))
	}
	return p.alterations(), "", nil
}

// checkNames refuses a layout that needs the name of another group's column.
func checkNames(name string, spec table.Spec, l layout) error {
	for _, g := range spec.Groups {
		for _, f := range l.stored {
			if slices.Contains(g.Columns, f.Name) {
				return failure.Invalidf("the source has a column %q, and so has the group %q; give the group's another name with `tarn alter %s --rename %[1]s=NEW`, and run the mirror again",
					f.Name, g.Name, name)
			}
		}
	}
	return nil
}

// addedByHand returns the columns of a table's default group that the source neither has nor is known to have had. A copy drops them.
func (s *session) addedByHand(ctx context.Context, name string, now *catalog.Table) (added []string, _ error) {
	t, _, err := s.lakeTable(ctx, name)
	if t == nil {
		return nil, err
	}
	spec, err := t.Spec(ctx)
	if err != nil {
		return nil, err
	}
	known := now.Columns
	if e := s.entry(name); e != nil {
		known = slices.Concat(known, e.Table.Columns)
	}
	for _, f := range spec.Schema.Fields() {
		if ofDefaultGroup(spec, f.Name) && !slices.ContainsFunc(known, func(c catalog.Column) bool { return columnName(c) == f.Name }) {
			added = append(added, f.Name)
		}
	}
	return added, nil
}

func ofDefaultGroup(spec table.Spec, column string) bool {
	return !slices.Contains(spec.Key, column) && !slices.ContainsFunc(spec.Groups, func(g table.Group) bool { return slices.Contains(g.Columns, column) })
}

// define gives a transaction a table that fits a layout, whose rows are about to be replaced. It is the table that the lake has,
// with its history and the columns of other groups, unless that has another key.
func define(ctx context.Context, tx *table.Tx, name string, l layout) (*table.Table, error) {
	fresh := table.Spec{Schema: arrow.NewSchema(l.stored, nil), Key: l.key}
	t, err := tx.Table(ctx, name)
	if errors.Is(err, table.ErrNotFound) {
		return tx.Create(ctx, name, fresh)
	} else if err != nil {
		return nil, err
	}
	spec, err := t.Spec(ctx)
	if err != nil {
		return nil, err
	}
	if spec.OrderBy != "" || slices.ContainsFunc(l.stored, func(f arrow.Field) bool { return spec.Aggregates[f.Name] != "" }) {
		return nil, failure.Invalidf("it orders or aggregates its changes, and a mirror must apply them as they come")
	}
	if err := checkNames(name, spec, l); err != nil {
		return nil, err
	}
	if p, ok := reshape(spec, l); ok {
		if p.converts {
			err = truncate(ctx, t)
		}
		if alterations := p.alterations(); err == nil && len(alterations) > 0 {
			_, err = t.Alter(ctx, alterations...)
		}
		return t, err
	}
	if len(spec.Groups) > 0 {
		return nil, failure.Invalidf("its key has changed at the source, and making it anew would lose the columns of group %q; move it away with `tarn rename %s NEW`, or use `tarn drop %[2]s`",
			spec.Groups[0].Name, name)
	}
	if err := tx.Drop(ctx, name); err != nil {
		return nil, err
	}
	return tx.Create(ctx, name, fresh)
}

// reshape returns what gives a table's key and default group a layout, if the key allows it. It may lose the group's values.
func reshape(spec table.Spec, l layout) (p plan, ok bool) {
	if len(spec.Key) != len(l.key) {
		return p, false
	}
	wanted := arrow.NewSchema(l.stored, nil)
	byName := func(s *arrow.Schema, name string) arrow.Field { return s.Field(s.FieldIndices(name)[0]) }
	for i, name := range spec.Key {
		// A key's column that is still there under its name, but outside the key, was not renamed.
		if name != l.key[i] && wanted.HasField(name) || !p.keepColumn(byName(spec.Schema, name), byName(wanted, l.key[i])) {
			return p, false
		}
	}
	kept := map[string]bool{}
	for _, f := range spec.Schema.Fields() {
		if !ofDefaultGroup(spec, f.Name) {
			continue
		}
		_, hasDefault := table.DefaultOf(f)
		switch stays := wanted.HasField(f.Name) && !slices.Contains(l.key, f.Name); {
		case stays && p.keepColumn(f, byName(wanted, f.Name)):
			kept[f.Name] = true
		case stays && len(spec.Groups) == 0 && !hasDefault:
			// This keeps the column's place. It would conflict with the writers of other groups, and a default may not fit.
			kept[f.Name], p.converts, p.add = true, true, append(p.add, table.ConvertColumn(byName(wanted, f.Name)))
		default:
			p.dropColumn(f.Name)
		}
	}
	for _, f := range l.stored {
		if !kept[f.Name] && !slices.Contains(l.key, f.Name) {
			p.add = append(p.add, table.AddColumn(f, ""))
		}
	}
	return p, true
}
