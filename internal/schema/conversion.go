package schema

import (
	"slices"

	"github.com/tarnlake/tarn/internal/fault"
)

// Conversion records that a column got a type that its old one does not widen to. The commit that made it wrote every file
// group anew, so the blocks that serve a commit always have the types of that commit's schema, or narrower ones.
type Conversion struct {
	Column  ColumnID `cbor:"Column"`
	From    Type     `cbor:"From"`
	To      Type     `cbor:"To"`
	Default Default  `cbor:"Default,omitzero"` // as it was before
}

// Conversions are in the order they were made.
type Conversions []Conversion

// Of returns those of one column.
func (all Conversions) Of(id ColumnID) (some Conversions) {
	for _, c := range all {
		if c.Column == id {
			some = append(some, c)
		}
	}
	return some
}

// After returns the conversions that s has beyond those of an earlier schema.
func (s *Schema) After(earlier *Schema) Conversions {
	return s.Conversions[min(len(earlier.Conversions), len(s.Conversions)):]
}

// Converts reports whether a column of an earlier schema has been converted in s.
func (s *Schema) Converts(earlier *Schema) bool {
	return slices.ContainsFunc(s.After(earlier), func(c Conversion) bool { return earlier.column(c.Column) != nil })
}

// Before returns s without the conversions that an earlier schema lacks. The files of that schema can be read under it.
func (s *Schema) Before(earlier *Schema) *Schema {
	later := s.After(earlier)
	if len(later) == 0 {
		return s
	}
	before := s.clone()
	before.Conversions = earlier.Conversions
	for _, undone := range slices.Backward(later) {
		if c := before.column(undone.Column); c != nil {
			c.Type, c.Default = undone.From, undone.Default
		}
	}
	return before
}

// Convert returns s with another type for a column or a field, which is only widened if it can be. The column's default is
// left for cast.Column to convert.
func (s *Schema) Convert(name string, to Type) (*Schema, error) {
	if next, err := s.Widen(name, to); err == nil {
		return next, nil
	}
	if holder, _ := s.cutColumn(name); holder != nil {
		changed, err := s.alterField(name, func(_ Kind, fields []Field, at int) ([]Field, error) {
			fields[at].Type = to
			return fields, nil
		})
		if err != nil {
			return nil, err
		}
		name, to = holder.Name, changed.column(holder.ID).Type
	}
	was, err := s.ByName(name)
	if err != nil {
		return nil, err
	}
	if s.IsKey(was.ID) {
		return nil, fault.Invalidf("column %q is part of the key, which can only be widened; copy the table to one with the key that you want", name)
	}
	next := s.clone()
	c := next.column(was.ID)
	c.Type = next.numberLike(was.Type, to)
	if err := next.fitRoles(c); err != nil {
		return nil, fault.Invalidf("column %q cannot become %s: %w", name, to, err)
	}
	if c.Type.Bare() == was.Type.Bare() {
		return nil, fault.Invalidf("column %q is already %s", name, c.Type)
	}
	next.Conversions = append(slices.Clip(s.Conversions), Conversion{c.ID, was.Type, c.Type, was.Default})
	return next, nil
}

// numberLike is number for the type that a column is converted to. A field that the column already has keeps its id, by which
// views, replayed rows and Iceberg know it.
func (s *Schema) numberLike(was, to Type) Type {
	if was.Kind != to.Kind {
		return s.number(to)
	}
	return to.MapFields(func(f Field) Field {
		at := was.FieldIndex(f.Name)
		if at < 0 {
			return s.newField(f.Name, f.Type)
		}
		kept := was.Fields()[at]
		return Field{kept.ID, f.Name, s.numberLike(kept.Type, f.Type)}
	})
}

// fitRoles refuses a type that a column cannot have as a partition, ordering or aggregate column.
func (s *Schema) fitRoles(c *Column) error {
	if f, ok := s.PartitionFieldOf(c.ID); ok {
		if err := f.check(c); err != nil {
			return err
		}
	}
	if s.IsOrdering(c.ID) {
		return new(Group).orderBy(c)
	}
	return c.fitAggregate()
}

// EvolvedFor returns the type that a column of whole numbers or decimals evolves to for numbers of another type, if any.
// The fields of a nested type evolve likewise.
func (t Type) EvolvedFor(numbers Type) (Type, bool) {
	isWhole := t.Kind == Int32 || t.Kind == Int64
	switch {
	case (isWhole || t.Kind == Decimal) && numbers.Kind == Decimal:
		whole := t.Precision - t.Scale
		if isWhole {
			whole = 19 // the digits of an int64
		}
		scale := max(t.Scale, numbers.Scale)
		return Type{Kind: Decimal, Precision: min(max(whole, numbers.Precision-numbers.Scale)+scale, MaxPrecision), Scale: scale}, true
	case isWhole && numbers.IsFloat():
		return Of(Float64), true
	case t.IsNested() && t.Kind == numbers.Kind:
		evolved := t.MapFields(func(f Field) Field {
			if at := numbers.FindField(f.Name); at >= 0 {
				f.Type, _ = f.Type.EvolvedFor(numbers.Fields()[at].Type)
			}
			return f
		})
		return evolved, evolved != t
	}
	return t, false
}
