package infer

import (
	"fmt"
	"slices"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table/format/internal/target"
)

// nestedTyper finds the types of new columns, and the fields that nested columns gain. A path names a column or a field.
type nestedTyper struct {
	target.Rules
	asJSON, untyped, guessed []string // paths to warn of
}

var jsonType = schema.Of(schema.JSON)

func (n *nestedTyper) warn() {
	if len(n.asJSON) > 0 {
		n.Warnings.Once("exact types", fmt.Sprintf("nested values, such as those of %.255q, become json; --exact-types makes them lists, structs and maps", n.asJSON[0]))
	}
	n.Warnings.OfColumns("", "a field that has had only NULLs is not added until it has a value", n.untyped...)
	n.Warnings.OfColumns("", "a field or an element that has had no value becomes a string", n.guessed...)
}

// newColumn returns the type of a column that the table lacks, or the zero Type if it has had no value.
func (n *nestedTyper) newColumn(s *summary) schema.Type {
	inferred := s.inferred()
	switch {
	case !n.ExactTypes && (s.kinds&nested != 0 || s.declared.IsNested()):
		n.asJSON = append(n.asJSON, s.name)
		return jsonType
	case s.kinds == nested && s.contents != nil:
		inferred = n.typeOf(s.name, s.contents)
	}
	return common(s.declared, inferred)
}

// typeOf returns the type for a place that the table lacks, or the zero Type if it has had no value. What no other type
// gives back as it came is json.
func (n *nestedTyper) typeOf(path string, c *contents) (t schema.Type) {
	var err error
	switch {
	case c.scalars == nil && !c.arrays && !c.objects:
	case !c.arrays && !c.objects:
		s := summary{kinds: c.scalars.kinds, numbers: c.scalars.marks[0]}
		if t = s.inferred(); t.Kind == schema.String && c.unquoted {
			return jsonType
		}
	case !n.ExactTypes:
		n.asJSON = append(n.asJSON, path)
		return jsonType
	case c.scalars != nil, c.arrays && c.objects:
		return jsonType
	case c.arrays:
		t, err = schema.ListOf(n.typeOrString(path+"."+schema.ElementName, c.elements))
	case c.values != nil:
		t, err = schema.MapOf(schema.Of(schema.String), n.typeOrString(path+"."+schema.ValueName, c.values))
	default:
		fields := make([]schema.Field, len(c.names))
		for i, name := range c.names {
			fields[i] = schema.Field{Name: name, Type: n.typeOrString(path+"."+name, c.fields[name])}
		}
		t, err = schema.StructOf(fields)
	}
	if err != nil { // no fields, or too many
		return jsonType
	}
	return t
}

func (n *nestedTyper) typeOrString(path string, c *contents) schema.Type {
	if t := n.typeOf(path, c); t.Kind != 0 {
		return t
	}
	n.guessed = append(n.guessed, path)
	return schema.Of(schema.String)
}

// evolveColumn returns the type of a nested column, with the fields that the files add and widen.
func (n *nestedTyper) evolveColumn(s *summary, t schema.Type) (schema.Type, error) {
	t, err := n.withValues(s.name, t, s.contents)
	if err == nil {
		t, err = n.withDeclared(s.name, t, s.declared)
	}
	if err != nil {
		return t, fault.Invalidf("column %q: %w", s.name, err)
	}
	return t, nil
}

// withValues returns t, grown to take some values. It leaves those that it can never take for the load to refuse.
func (n *nestedTyper) withValues(path string, t schema.Type, c *contents) (_ schema.Type, err error) {
	switch {
	case c == nil || !t.IsNested() && c.scalars == nil:
		return t, nil
	case !t.IsNested():
		numbers := c.scalars.marks[0]
		return numbers.convert(numbers.widen(t)), nil
	}
	fields := slices.Clone(t.Fields())
	if last := &fields[len(fields)-1]; t.Kind == schema.List {
		last.Type, err = n.withValues(path, last.Type, c.elements)
	} else if t.Kind == schema.Map {
		last.Type, err = n.withValues(path, last.Type, c.values)
	}
	for i := 0; t.Kind == schema.Struct && err == nil && i < len(c.names); i++ {
		name := c.names[i]
		if at := t.FindField(name); at >= 0 {
			fields[at].Type, err = n.withValues(path+"."+name, fields[at].Type, c.fields[name])
		} else if added := n.typeOf(path+"."+name, c.fields[name]); added.Kind != 0 {
			fields = append(fields, schema.Field{Name: name, Type: added})
		} else {
			n.untyped = append(n.untyped, path+"."+name)
		}
	}
	if err != nil {
		return t, err
	}
	return schema.NestedOf(t.Kind, fields)
}

// withDeclared is withValues for the type that a file states.
func (n *nestedTyper) withDeclared(path string, t, declared schema.Type) (_ schema.Type, err error) {
	if t.WidensTo(declared) {
		return declared, nil
	} else if !t.IsNested() || t.Kind != declared.Kind {
		t, _ = t.EvolvedFor(declared)
		return t, nil
	}
	fields := slices.Clone(t.Fields())
	for _, f := range declared.Fields() {
		switch at := t.FindField(f.Name); {
		case at >= 0:
			if fields[at].Type, err = n.withDeclared(path+"."+f.Name, fields[at].Type, f.Type); err != nil {
				return t, err
			}
			continue
		case n.ExactTypes:
		case f.Type.IsNested():
			f.Type, n.asJSON = jsonType, append(n.asJSON, path+"."+f.Name)
		case f.Type.Kind == schema.UUID || f.Type.Kind == schema.Time:
			f.Type = schema.Of(schema.String)
		}
		fields = append(fields, f)
	}
	return schema.NestedOf(t.Kind, fields)
}

// commonNested is common where b is nested.
func commonNested(a, b schema.Type) schema.Type {
	if a.Kind != b.Kind {
		return jsonType
	}
	fields := slices.Clone(a.Fields())
	for _, f := range b.Fields() {
		if at := a.FieldIndex(f.Name); at >= 0 {
			fields[at].Type = common(fields[at].Type, f.Type)
		} else {
			fields = append(fields, f)
		}
	}
	if t, err := schema.NestedOf(a.Kind, fields); err == nil {
		return t
	}
	return jsonType
}
