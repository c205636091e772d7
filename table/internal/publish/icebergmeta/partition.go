package icebergmeta

import (
	"math"
	"slices"
	"strings"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
)

// firstPartitionField is the least id of a partition field.
const firstPartitionField = 1000

// partitionField is a field of the partition spec.
type partitionField struct {
	Name      string          `json:"name"`
	Transform string          `json:"transform"`
	Source    schema.ColumnID `json:"source-id"`
	ID        int             `json:"field-id"`

	index     int // in schema.Schema.PartitionBy
	transform schema.Transform
	typ       schema.Type // of its values
}

// partitionFields leaves out float and uuid columns, which the files' bounds prune as well. Readers take an identity
// partition's value in place of the stored one, and a tarn partition holds both 0 and -0. PyIceberg finds no partition
// equal to a UUID.
func (s Schema) partitionFields() []partitionField {
	fields := []partitionField{}
	for i, by := range s.PartitionBy() {
		c := s.ByID(by.Column)
		if c.Type.IsFloat() || c.Type.Kind == schema.UUID {
			continue
		}
		f := partitionField{c.Name, by.Transform.String(), c.ID, firstPartitionField + len(fields), i, by.Transform, c.Type}
		if by.Transform != schema.Identity {
			f.Name, f.typ = s.unusedName(c.Name+"_"+f.Transform), schema.Of(schema.Int32)
		}
		if by.Transform == schema.Day {
			f.typ = schema.Of(schema.Date)
		}
		fields = append(fields, f)
	}
	return fields
}

// unusedName lengthens a name until no column has it. Only an identity field may be named as a column is.
func (s Schema) unusedName(name string) string {
	for slices.ContainsFunc(s.Columns, func(c schema.Column) bool { return strings.EqualFold(c.Name, name) }) {
		name += "_"
	}
	return name
}

// value returns the field's value in a partition. Iceberg counts periods from 1970 in 32 bits, which the hours of the farthest
// times exceed: those get the nearest count that there is.
func (f partitionField) value(partition []*column.Vector) *column.Vector {
	start := partition[f.index]
	if f.transform == schema.Identity {
		return start
	}
	v := column.New(f.typ)
	if start.IsNull(0) {
		v.AppendNulls(1)
	} else {
		v.AppendInt(min(max(f.transform.Ordinal(start.Type.Kind, start.Int(0)), math.MinInt32), math.MaxInt32))
	}
	return v
}
