package columnar

import (
	"errors"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
	"github.com/tarnlake/tarn/table/format/internal/target"
)

// convertBatch releases record, and returns its rows under the names and types of columns. With a *fault.Row it returns
// the rows before that one, if there are any.
func (r Reader) convertBatch(record arrow.RecordBatch, columns []target.Column, isText func(column int) bool) (arrow.RecordBatch, error) {
	defer record.Release()
	fields, arrays := make([]arrow.Field, len(columns)), make([]arrow.Array, len(columns))
	for i, c := range columns {
		a, err := r.convertColumn(record.Column(i), cast.Natural(record.Schema().Field(i)), c, isText(i))
		if bad, ok := errors.AsType[*fault.Row](err); ok {
			bad.Column = c.Name
			if bad.Row > 0 {
				before, earlier := r.convertBatch(record.NewSlice(0, int64(bad.Row)), columns, isText)
				if earlier != nil {
					err = earlier
				}
				return before, err
			}
		}
		if err != nil {
			return nil, err
		}
		defer a.Release()
		fields[i], arrays[i] = c.Type.Field(c.Name), a
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, record.NumRows()), nil
}

// convertColumn returns a's values in c's type, for the caller to release.
func (r Reader) convertColumn(a arrow.Array, from schema.Type, c target.Column, isText bool) (arrow.Array, error) {
	if from == c.Type {
		a.Retain()
		return a, nil
	}
	v := column.Borrow(a, from)
	var err error
	switch {
	case isText && c.Type.Width() > 0:
		v, err = r.parse(v, c)
	case r.Text.Zone != nil && (c.Type.Kind == schema.Timestamp || c.Type.Kind == schema.TimestampTZ):
		v, err = inZone(v, c, r.Text.Zone)
	default:
		v, err = cast.Vector(v, c.Type, c.Exact)
	}
	if err != nil {
		return nil, err
	}
	own := column.Get(c.Type) // v may share a's memory
	own.AppendRange(v, 0, v.Len)
	return own.ToArrow(c.Type.Arrow()), nil
}

// parse reads strings as cells of CSV are read, but each on its own, so that no answer depends on where a batch ends.
func (r Reader) parse(v *column.Vector, c target.Column) (*column.Vector, error) {
	out, p := column.New(c.Type), target.CellParser{Nulls: r.Nulls}
	out.Reserve(v.Len, 0)
	for row := range v.Len {
		if v.IsNull(row) {
			out.AppendNulls(1)
			continue
		}
		p.Options = text.Options{Exact: c.Exact, Zone: r.Text.Zone, RuledOut: r.Text.RuledOut}
		if err := p.Append(out, v.Data, target.Cell{Start: v.Offsets[row], End: v.Offsets[row+1], Kind: target.Bare}); err != nil {
			return nil, &fault.Row{Row: row, Err: target.WithOptionAdvice(target.WithValueAdvice(err, v.Bytes(row), c.Type))}
		}
	}
	return out, nil
}

// inZone converts times by way of their text, so that a zone does for them just what it does for CSV.
func inZone(v *column.Vector, c target.Column, zone *time.Location) (*column.Vector, error) {
	out, p := column.New(c.Type), text.Parser{Options: text.Options{Zone: zone, Exact: c.Exact}}
	var written []byte
	for row := range v.Len {
		if v.IsNull(row) {
			out.AppendNulls(1)
			continue
		}
		written = text.Append(written[:0], v, row)
		if err := p.Parse(out, written); err != nil {
			return nil, &fault.Row{Row: row, Err: err}
		}
	}
	return out, nil
}

// withConstants releases record, and returns it with those of t's constants for which it has no column.
func withConstants(record arrow.RecordBatch, t *target.Target) arrow.RecordBatch {
	defer record.Release()
	fields, arrays := record.Schema().Fields(), slices.Clone(record.Columns())
	for i, c := range t.Columns {
		if record.Schema().HasField(c.Name) {
			continue
		}
		if v := t.Constant(i, int(record.NumRows())); v != nil {
			fields, arrays = append(fields, c.Type.Field(c.Name)), append(arrays, v.View(c.Type.Arrow()))
		}
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, record.NumRows())
}
