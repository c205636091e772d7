package schema

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/fault"
)

// Fields are altered as columns are, by path. A path may lead through lists and maps.

// AddField returns s with one more field in a struct. IsPath must be true of the path.
func (s *Schema) AddField(path string, t Type) (*Schema, error) {
	holder, rest := s.cutColumn(path)
	parent, name := walk(holder, rest)
	switch {
	case name == "":
		return nil, fault.Invalidf("there is already a field %q", parent.Name)
	case parent.Type.Kind != Struct:
		return nil, noField(parent, name)
	case strings.Contains(name, ".") && unquote(name) == name:
		missing, _, _ := strings.Cut(name, ".")
		return nil, fault.Invalidf("%q has no struct %q to add to; put a name that holds a dot in quotes", parent.Name, missing)
	}
	next := s.clone()
	return next.withFields(holder.ID, parent.ID, append(slices.Clip(parent.Type.Fields()), next.newField(unquote(name), t)))
}

func (s *Schema) newField(name string, t Type) Field {
	f := Field{ID: s.NextID, Name: name}
	s.NextID++
	f.Type = s.number(t)
	return f
}

// withFields gives other fields to a column, or to a field within it, of a schema that is not yet shared.
func (s *Schema) withFields(holder, parent ColumnID, fields []Field) (*Schema, error) {
	c := s.column(holder)
	t, err := replaceFields(c.Type, c.Type.PathTo(parent), fields)
	if err != nil {
		return nil, fault.Invalidf("column %q: %w", c.Name, err)
	}
	c.Type = t
	return s, nil
}

func replaceFields(t Type, path []int, fields []Field) (_ Type, err error) {
	if len(path) > 0 {
		own := slices.Clone(t.Fields())
		if own[path[0]].Type, err = replaceFields(own[path[0]].Type, path[1:], fields); err != nil {
			return t, err
		}
		fields = own
	}
	return NestedOf(t.Kind, fields)
}

// alterField calls change with a copy of the fields of the parent of the one at a path, and its place among them.
func (s *Schema) alterField(path string, change func(parent Kind, fields []Field, at int) ([]Field, error)) (*Schema, error) {
	holder, rest := s.cutColumn(path)
	f, err := findField(holder, rest)
	if err != nil {
		return nil, err
	}
	parent, places := Field{ID: holder.ID, Type: holder.Type}, holder.Type.PathTo(f.ID)
	for _, at := range places[:len(places)-1] {
		parent = parent.Type.Fields()[at]
	}
	fields, err := change(parent.Type.Kind, slices.Clone(parent.Type.Fields()), places[len(places)-1])
	if err != nil {
		return nil, err
	}
	return s.clone().withFields(holder.ID, parent.ID, fields)
}

// renameField takes the new name by itself, or as a path that differs only in its last name.
func (s *Schema) renameField(from, to string) (*Schema, error) {
	return s.alterField(from, func(parent Kind, fields []Field, at int) ([]Field, error) {
		if parent != Struct {
			return nil, fault.Invalidf("%q is no field of a struct, and cannot be renamed", from)
		}
		if s.IsPath(to) {
			holder, rest := s.cutColumn(to)
			there, name := walk(holder, rest)
			if name == "" {
				return nil, fault.Invalidf("there is already a field %q", to)
			} else if !slices.Equal(there.Type.Fields(), fields) {
				return nil, fault.Invalidf("%q cannot move to another struct; give it only a new name", from)
			}
			to = name
		}
		if to = unquote(to); fields[at].Name == to {
			return nil, fault.Invalidf("there is already a field %q", to)
		}
		fields[at].Name = to
		return fields, nil
	})
}

func (s *Schema) dropField(path string) (*Schema, error) {
	return s.alterField(path, func(parent Kind, fields []Field, at int) ([]Field, error) {
		if parent != Struct {
			return nil, fault.Invalidf("%q is no field of a struct, and cannot be dropped; drop the list or the map that holds it", path)
		} else if len(fields) == 1 {
			return nil, fault.Invalidf("%q is the only field of its struct, which must keep one; drop the struct", path)
		}
		return slices.Delete(fields, at, at+1), nil
	})
}

func (s *Schema) widenField(path string, to Type) (*Schema, error) {
	return s.alterField(path, func(_ Kind, fields []Field, at int) (_ []Field, err error) {
		fields[at].Type, err = widened(path, fields[at].Type, to)
		return fields, err
	})
}

// widened returns the type of the named column or field once it is widened. A nested type must keep its fields.
func widened(name string, from, to Type) (Type, error) {
	if from.Bare() == to.Bare() {
		return from, fault.Invalidf("column %q is already %s", name, to)
	}
	if wider := from.widenLeaves(to); wider.Bare() == to.Bare() {
		return wider, nil
	}
	return from, fault.Invalidf("column %q cannot change from %s to %s: only int32 widens to int64, float32 to float64, and a decimal to a higher precision",
		name, from, to)
}

func (t Type) widenLeaves(to Type) Type {
	if t.WidensTo(to) {
		return to
	}
	return t.MapFields(func(f Field) Field {
		if to.Kind == t.Kind && to.FieldIndex(f.Name) >= 0 {
			f.Type = f.Type.widenLeaves(to.Fields()[to.FieldIndex(f.Name)].Type)
		}
		return f
	})
}

// EvolveFields returns s with the fields that a nested column lacks of a batch's, at any depth, and wide enough for those
// that it has. A field that has no type yet is not added. If nothing changes it returns s.
func (s *Schema) EvolveFields(id ColumnID, given arrow.Field) (*Schema, error) {
	next, c := &Schema{NextID: s.NextID}, s.column(id)
	t, err := next.evolved(c.Type, given)
	if err != nil {
		return nil, fault.Invalidf("column %q: %w", c.Name, err)
	} else if t == c.Type {
		return s, nil
	}
	nextID := next.NextID
	next = s.clone()
	next.NextID, next.column(id).Type = nextID, t
	return next, nil
}

func (s *Schema) evolved(have Type, given arrow.Field) (_ Type, err error) {
	if !have.IsNested() {
		return have.widenLeaves(fieldTypeOf(given, 0)), nil
	}
	kind, parts := partsOf(given.Type)
	if kind != have.Kind {
		return have, nil // the cast decides whether the values fit
	}
	fields := slices.Clone(have.Fields())
	for _, part := range parts {
		if at := have.FindField(part.Name); at >= 0 {
			if fields[at].Type, err = s.evolved(fields[at].Type, part); err != nil {
				return have, err
			}
		} else if !IsUntyped(part) {
			fields = append(fields, s.newField(part.Name, fieldTypeOf(part, 0)))
		}
	}
	if slices.Equal(fields, have.Fields()) {
		return have, nil
	}
	return NestedOf(kind, fields)
}

// MergeFields returns s with what a writer did to the fields of a column, beginning from a schema whose NextID was
// firstNew. The column may have been dropped since. Each of the writer's new fields that gets another id is put in moved.
func (s *Schema) MergeFields(id ColumnID, mine Type, firstNew ColumnID, moved map[ColumnID]ColumnID) (*Schema, error) {
	m := fieldMerger{s.clone(), firstNew, moved}
	c := m.column(id)
	if c == nil {
		m.retire(mine)
		return m.Schema, nil
	}
	t, err := m.merge(c.Name, c.Type, mine)
	c.Type = t
	return m.Schema, err
}

type fieldMerger struct {
	*Schema
	firstNew ColumnID
	moved    map[ColumnID]ColumnID
}

func (m fieldMerger) move(from, to ColumnID) {
	if from != to {
		m.moved[from] = to
	}
}

// retire gives ids that no column will have to the new fields within something that was dropped.
func (m fieldMerger) retire(mine Type) {
	for f := range mine.AllFields() {
		if f.ID >= m.firstNew {
			m.move(f.ID, m.NextID)
			m.NextID++
		}
	}
}

func (m fieldMerger) merge(path string, theirs, mine Type) (_ Type, err error) {
	switch {
	case theirs == mine && !mine.IsNested(), mine.WidensTo(theirs):
		return theirs, nil
	case theirs.WidensTo(mine):
		return mine, nil
	case theirs.Kind != mine.Kind || !mine.IsNested():
		return theirs, fault.Conflictf("this write has %q as %s, but another commit has since made it %s", path, mine, theirs)
	}
	fields := slices.Clone(theirs.Fields())
	for i, f := range mine.Fields() {
		at := theirs.FieldPlace(f.ID, i)
		if f.ID >= m.firstNew {
			if at = theirs.FieldIndex(f.Name); at < 0 {
				at, fields = len(fields), append(fields, m.newField(f.Name, f.Type))
			} else if fields[at].ID < m.firstNew {
				return theirs, fault.Conflictf("this write adds the field %q, but another commit has since given that name to another", path+"."+f.Name)
			}
			m.move(f.ID, fields[at].ID)
		}
		if at < 0 {
			m.retire(f.Type)
		} else if fields[at].Type, err = m.merge(path+"."+fields[at].Name, fields[at].Type, f.Type); err != nil {
			return theirs, err
		}
	}
	return NestedOf(theirs.Kind, fields)
}

// Union returns a type that holds the values of two versions of one column: it has the fields of both, each as wide as
// either has it.
func (t Type) Union(other Type) Type {
	if t.WidensTo(other) {
		return other
	} else if t == other || !t.IsNested() || t.Kind != other.Kind {
		return t
	}
	fields := slices.Clone(t.Fields())
	for i, f := range other.Fields() {
		if at := t.FieldPlace(f.ID, i); at >= 0 {
			fields[at].Type = fields[at].Type.Union(f.Type)
			continue
		}
		for n := 1; slices.ContainsFunc(fields, func(known Field) bool { return known.Name == f.Name }); n++ {
			f.Name = fmt.Sprintf("%.50s_%d", f.Name, n) // the name has passed from one field to another
		}
		fields = append(fields, f)
	}
	union, _ := NestedOf(t.Kind, fields) // with too many fields it is no valid type, and no file takes it
	return union
}
