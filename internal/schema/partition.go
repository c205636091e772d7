package schema

import (
	"slices"

	"github.com/tarnlake/tarn/internal/fault"
)

// A table is partitioned in one of two ways. If it has no key, or the key has all partition columns, each change is *routed* to
// its partition when it is written. Otherwise rows *move*: a change does not say where its key's row is, so the table is stored
// as if it had no partitions, and only a fold cuts its base by them.

// PartitionField is a column, or a transform of one, that a table is partitioned by.
type PartitionField struct {
	Column    ColumnID  `cbor:"Column"`
	Transform Transform `cbor:"Transform,omitzero"`
}

// RowsMove reports whether a partition column is outside the table's key.
func (s *Schema) RowsMove() bool { return len(s.BasePartition) > 0 }

// Routing returns the fields that changes are routed by, which are none if rows move.
func (s *Schema) Routing() []PartitionField {
	fields := make([]PartitionField, len(s.Partition))
	for i, id := range s.Partition {
		fields[i].Column = id
	}
	for i, t := range s.Transforms {
		fields[i].Transform = t
	}
	return fields
}

// PartitionBy returns the fields that the table is partitioned by, in either way.
func (s *Schema) PartitionBy() []PartitionField {
	if s.RowsMove() {
		return s.BasePartition
	}
	return s.Routing()
}

// PartitionFieldOf returns the field of a column, if that partitions the table.
func (s *Schema) PartitionFieldOf(id ColumnID) (PartitionField, bool) {
	for _, f := range s.PartitionBy() {
		if f.Column == id {
			return f, true
		}
	}
	return PartitionField{}, false
}

func (s *Schema) partitions(id ColumnID) bool {
	_, ok := s.PartitionFieldOf(id)
	return ok
}

// PartitionNames spells the fields of PartitionBy as a Definition does.
func (s *Schema) PartitionNames() []string {
	names := []string{}
	for _, f := range s.PartitionBy() {
		names = append(names, f.Transform.Spell(s.ByID(f.Column).Name, s.HasColumn))
	}
	return names
}

// HasColumn reports whether a visible column has the name.
func (s *Schema) HasColumn(name string) bool {
	return slices.ContainsFunc(s.Columns, func(c Column) bool { return c.Name == name && !c.Hidden })
}

// PartitionColumns returns the transform of each column that some of a Definition's Partition names. isColumn knows the table's columns.
func PartitionColumns(partitionBy []string, isColumn func(string) bool) map[string]Transform {
	transforms := map[string]Transform{}
	for _, text := range partitionBy {
		if column, t, err := CutTransform(text, isColumn); err == nil {
			transforms[column] = t
		}
	}
	return transforms
}

func (s *Schema) definePartition(d Definition) error {
	names, transforms := make([]string, len(d.Partition)), make([]Transform, len(d.Partition))
	for i, text := range d.Partition {
		var err error
		if names[i], transforms[i], err = CutTransform(text, s.HasColumn); err != nil {
			return fault.Invalidf("partition by %s: %w", text, err)
		}
	}
	ids, err := s.IDs(names)
	if err != nil {
		return fault.Invalidf("partition: %w", err)
	}
	var fields []PartitionField
	for i, id := range ids {
		fields = append(fields, PartitionField{id, transforms[i]})
		if err := fields[i].check(s.ByID(id)); err != nil {
			return err
		}
	}
	switch {
	case s.Keyed() && slices.ContainsFunc(ids, func(id ColumnID) bool { return !s.IsKey(id) }):
		s.BasePartition = fields
	case slices.ContainsFunc(transforms, func(t Transform) bool { return t != Identity }):
		s.Partition, s.Transforms = ids, transforms
	case len(ids) > 0:
		s.Partition = ids
	}
	return nil
}

// check refuses a type that the field's column cannot have.
func (f PartitionField) check(c *Column) error {
	if err := f.Transform.Check(c); err != nil {
		return fault.Invalidf("partition by %s: %w", f.Transform.Of(c.Name), err)
	}
	return c.checkFlat("partition a table")
}
