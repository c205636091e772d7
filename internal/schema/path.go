package schema

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/lex"
)

// A field that only structs lead to can be read as if it were a column: it has a value for each row, which is NULL where
// any of those structs is. Its name is its path, such as who.geo.lat.

// PathTo returns the places among Fields that lead from t to the field with an id, or nil if t has none.
func (t Type) PathTo(id ColumnID) (path []int) {
	for t.IsNested() {
		at, ok := t.Nested.byID[id]
		if !ok {
			break
		}
		path, t = append(path, at), t.Fields()[at].Type
	}
	return path
}

// AllFields yields the fields at any depth, each before its own.
func (t Type) AllFields() iter.Seq[Field] {
	return func(yield func(Field) bool) { t.eachField(yield) }
}

func (t Type) eachField(yield func(Field) bool) bool {
	for _, f := range t.Fields() {
		if !yield(f) || !f.Type.eachField(yield) {
			return false
		}
	}
	return true
}

// FieldByID returns the field with an id, at any depth.
func (t Type) FieldByID(id ColumnID) (f Field, ok bool) {
	for _, at := range t.PathTo(id) {
		f, ok = t.Fields()[at], true
		t = f.Type
	}
	return f, ok
}

// Holder returns the column that has an id, or has a field with that id at any depth. It returns nil if there is none.
func (s *Schema) Holder(id ColumnID) *Column {
	if c := s.column(id); c != nil || id >= s.NextID {
		return c
	}
	for i := range s.Columns {
		if c := &s.Columns[i]; c.Type.IsNested() && c.Type.PathTo(id) != nil {
			return c
		}
	}
	return nil
}

// asColumn returns a field as a column, or nil if there is none that only structs lead to.
func (s *Schema) asColumn(id ColumnID) *Column {
	holder := s.Holder(id)
	if holder == nil {
		return nil
	}
	c := Column{ID: id, Name: holder.Name, Type: holder.Type, Group: holder.Group, Aggregate: holder.Aggregate, Hidden: holder.Hidden}
	for _, at := range holder.Type.PathTo(id) {
		if c.Type.Kind != Struct {
			return nil
		}
		f := c.Type.Fields()[at]
		c.Name, c.Type = c.Name+"."+f.Name, f.Type
	}
	return &c
}

// Flatten returns some columns with each struct replaced by its fields, at any depth, and without lists and maps.
func (s *Schema) Flatten(ids []ColumnID) (flat []ColumnID) {
	var add func(id ColumnID, t Type)
	add = func(id ColumnID, t Type) {
		if !t.IsNested() {
			flat = append(flat, id)
		}
		for i := 0; t.Kind == Struct && i < len(t.Fields()); i++ {
			add(t.Fields()[i].ID, t.Fields()[i].Type)
		}
	}
	for _, id := range ids {
		add(id, s.ByID(id).Type)
	}
	return flat
}

// ByPath is ByName, but if no column has the name, it may be the path of a struct's field.
func (s *Schema) ByPath(path string) (*Column, error) {
	holder, rest := s.cutColumn(path)
	if holder == nil {
		return s.ByName(path)
	}
	f, err := findField(holder, rest)
	if err != nil {
		return nil, err
	}
	if c := s.ByID(f.ID); c != nil {
		return c, nil
	}
	return nil, fault.Invalidf("%q is inside a list or a map, so it has no one value in a row; name the column %q, or use SQL", path, holder.Name)
}

// IsPath reports whether a name is that of no column, and starts with a nested one's and a dot.
func (s *Schema) IsPath(name string) bool {
	holder, _ := s.cutColumn(name)
	return holder != nil
}

// cutColumn returns the nested column that a path starts with, and the rest of it. It returns nil for a column's name.
func (s *Schema) cutColumn(path string) (holder *Column, rest string) {
	if !strings.Contains(path, ".") {
		return nil, ""
	}
	name, rest, ok := cutStep(path, func(name string, more bool) bool {
		return slices.ContainsFunc(s.Columns, func(c Column) bool { return c.Name == name && !c.Hidden && (!more || c.Type.IsNested()) })
	})
	if !ok || rest == "" {
		return nil, ""
	}
	holder, _ = s.ByName(name)
	return holder, rest
}

// cutStep takes a known name from the start of a path. The name may be in quotes. Otherwise it may hold dots, and is
// the longest that is known. more says that the path goes on after it.
func cutStep(path string, known func(name string, more bool) bool) (name, rest string, ok bool) {
	for end := len(path); end > 0; end = strings.LastIndexByte(path[:end], '.') {
		name, rest = path[:end], path[min(end+1, len(path)):]
		if end == len(path)-1 {
			continue
		}
		if known(name, rest != "") {
			return name, rest, true
		}
		if name = unquote(name); len(name) < end && known(name, rest != "") {
			return name, rest, true
		}
	}
	return "", path, false
}

// unquote returns a name without its quotes, if it is all in quotes.
func unquote(name string) string {
	if strings.HasPrefix(name, `"`) {
		if kind, size := lex.Quoted(lex.Name, name, false); kind != lex.Bad && size == len(name) {
			return lex.Unquote(name)
		}
	}
	return name
}

// walk follows a path from a column as far as it leads. It returns the last field, which may be the column, with its whole
// path as its name, and what is left. A list's element and a map's value need not be named on the way to their fields.
func walk(c *Column, path string) (f Field, rest string) {
	f, rest = Field{c.ID, c.Name, c.Type}, path
	for rest != "" && f.Type.IsNested() {
		t, name := f.Type, f.Name
		step, after, ok := cutStep(rest, func(name string, more bool) bool {
			at := t.FieldIndex(name)
			return at >= 0 && (!more || t.Fields()[at].Type.IsNested())
		})
		if ok {
			f, rest, name = t.Fields()[t.FieldIndex(step)], after, name+"."+step
		} else if t.Kind != Struct {
			f = t.Fields()[len(t.Fields())-1]
		} else {
			break
		}
		f.Name = name
	}
	return f, rest
}

// findField is walk for a path that must lead to a field.
func findField(c *Column, path string) (Field, error) {
	f, rest := walk(c, path)
	if rest != "" {
		return f, noField(f, rest)
	}
	return f, nil
}

func noField(parent Field, name string) error {
	if parent.Type.Kind != Struct {
		return fault.Invalidf("%q holds values of type %s, which have no field %q", parent.Name, parent.Type, name)
	}
	return fault.Invalidf("%q has no field %q%s", parent.Name, name, fault.Suggest(name, parent.Type.FieldNames()))
}

// FindPath is Find for a name that a cursor has just taken, and it takes the fields that follow it after dots. A path
// that is all in one pair of quotes is found too. The error is only for a field that is unknown.
func FindPath(s *Schema, name lex.Token, cursor *lex.Cursor) (c *Column, ok bool, err error) {
	if c, ok = Find(s, name); !ok && s.IsPath(name.Value()) {
		c, err = s.ByPath(name.Value())
		ok = err == nil
	}
	for ok && c.Type.IsNested() && cursor.At(".") && cursor.Peek(1).IsName() {
		if c.Type.Kind != Struct {
			return nil, false, fault.Invalidf("%q is a %s, and only a struct's fields can be named here; use SQL", c.Name, c.Type)
		}
		cursor.Next()
		step, fields := cursor.Next(), c.Type.Fields()
		at := c.Type.FieldIndex(step.Value())
		if similar := func(f Field) bool { return step.Is(f.Name) }; at < 0 {
			if at = slices.IndexFunc(fields, similar); at < 0 || slices.ContainsFunc(fields[at+1:], similar) {
				return nil, false, noField(Field{Name: c.Name, Type: c.Type}, step.Value())
			}
		}
		c = s.ByID(fields[at].ID)
	}
	return c, ok, err
}

// Whole returns the schema that s was pruned from, or else s.
func (s *Schema) Whole() *Schema { return cmp.Or(s.whole, s) }

// Prune returns t with only the fields that have the given ids, and those that lead to them. What has none of them keeps
// as little as still tells where it is NULL.
func (t Type) Prune(ids []ColumnID) Type {
	pruned := t.MapFields(func(f Field) Field {
		if !slices.Contains(ids, f.ID) {
			f.Type = f.Type.Prune(ids)
		}
		return f
	})
	if t.Kind != Struct {
		return pruned
	}
	kept := slices.DeleteFunc(slices.Clone(pruned.Fields()), func(f Field) bool {
		return !slices.ContainsFunc(ids, func(id ColumnID) bool { return id == f.ID || f.Type.PathTo(id) != nil })
	})
	if len(kept) == 0 {
		kept = pruned.Fields()[:1]
	}
	pruned, _ = StructOf(kept) // a part of a valid type is valid
	return pruned
}

// Pruned returns a schema to scan under, in which each column that holds one of the given fields has no others, unless
// the column itself is given too.
func (s *Schema) Pruned(ids []ColumnID) *Schema {
	next := s.clone()
	next.whole = s.Whole()
	for _, id := range ids {
		if c := s.Holder(id); c != nil && !slices.Contains(ids, c.ID) {
			next.column(c.ID).Type = c.Type.Prune(ids)
		}
	}
	return next
}
