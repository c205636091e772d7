package columnar

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table/format/internal/parquetfile"
	"github.com/tarnlake/tarn/table/format/internal/target"
)

// durationsOf returns the unit of each column that counts a duration, by name. Parquet has no such type, so Arrow's
// writers store plain integers, and their own schema among the file's metadata.
func durationsOf(f file) map[string]arrow.TimeUnit {
	stated, _ := f.(*arrowReader)
	if p, ok := f.(*parquetfile.File); ok {
		encoded, _ := base64.StdEncoding.DecodeString(p.ArrowSchema)
		stated, _ = openArrowStream(bytes.NewReader(encoded)) // the file is whole without it
	}
	units := map[string]arrow.TimeUnit{}
	for _, field := range f.Fields() {
		if stated == nil || field.Type.ID() != arrow.INT64 {
			continue
		}
		for _, at := range stated.schema.FieldIndices(field.Name) {
			if d, ok := valueType(stated.schema.Field(at).Type).(*arrow.DurationType); ok {
				units[field.Name] = d.Unit
			}
		}
	}
	return units
}

// valueType returns t with no dictionary or run-end encoding.
func valueType(t arrow.DataType) arrow.DataType {
	switch inner := t.(type) {
	case *arrow.DictionaryType:
		return valueType(inner.ValueType)
	case *arrow.RunEndEncodedType:
		return valueType(inner.Encoded())
	}
	return t
}

// checkUnit warns of a duration whose bare count goes to a column of numbers, and refuses a second unit there.
func (r Reader) checkUnit(file string, c target.Column, unit arrow.TimeUnit, t *target.Target) error {
	if !c.Type.IsNumber() || r.Text.Unit != 0 {
		return nil
	}
	if earlier, ok := r.Units[c.Name]; ok && earlier != unit {
		return fault.Invalidf("column %q counts durations in %s, and an earlier file in %s; give the table's unit with --time-unit", c.Name, unit, earlier)
	}
	r.Units[c.Name] = unit
	t.Warnings.OfColumns(file, fmt.Sprintf("durations are stored as counts of %s, unless --time-unit gives the table's unit", unit), c.Name)
	return nil
}

// convertDurations returns counts of a unit in type to: as numbers of r's unit, if it has one, or else as text.
func (r Reader) convertDurations(v *column.Vector, unit arrow.TimeUnit, to schema.Type) (_ *column.Vector, err error) {
	switch {
	case !to.IsNumber():
		v, err = cast.Durations(v, unit)
	case r.Text.Unit != 0:
		v = recount(v, unit.Multiplier(), r.Text.Unit)
	}
	if err != nil {
		return nil, err
	}
	return cast.Vector(v, to, false)
}

// recount returns counts of one unit as the text of counts of another, with nothing rounded.
func recount(v *column.Vector, from, to time.Duration) *column.Vector {
	out, exponent := column.New(schema.Of(schema.String)), int(math.Round(math.Log10(float64(from)/float64(to))))
	for row := range v.Len {
		if v.IsNull(row) {
			out.AppendNulls(1)
		} else {
			out.AppendBytes(fmt.Appendf(nil, "%de%d", v.Int(row), exponent))
		}
	}
	return out
}
