package columnar

import (
	"errors"
	"slices"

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
func (r Reader) convertBatch(record arrow.RecordBatch, columns []target.Column, isText func(column int) bool, durations map[string]arrow.TimeUnit) (arrow.RecordBatch, error) {
	defer record.Release()
	var fields []arrow.Field
	var arrays []arrow.Array
	for i, c := range columns {
		if c.Name == leftOut {
			continue
		}
		a, err := r.convertColumn(record.Column(i), record.Schema().Field(i), c, isText(i), durations)
		if bad, ok := errors.AsType[*fault.Row](err); ok {
			bad.Column = c.Name
			if bad.Row > 0 {
				before, earlier := r.convertBatch(record.NewSlice(0, int64(bad.Row)), columns, isText, durations)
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
		fields, arrays = append(fields, c.Field(a.NullN() == a.Len())), append(arrays, a)
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, record.NumRows()), nil
}

// convertColumn returns a's values in c's type, for the caller to release.
func (r Reader) convertColumn(a arrow.Array, f arrow.Field, c target.Column, isText bool, durations map[string]arrow.TimeUnit) (arrow.Array, error) {
	from := cast.Natural(f)
	unit, isDuration := durations[f.Name]
	if from == c.Type && !isDuration {
		a.Retain()
		return a, nil
	}
	var v *column.Vector
	var err error
	if !from.IsNested() {
		v = column.Borrow(a, from)
	}
	switch {
	case from.IsNested():
		v, err = r.convertNested(a, from, c)
	case c.Type.IsNested() && from.Width() == 0:
		v, err = r.parse(v, c)
	case isDuration:
		v, err = r.convertDurations(v, unit, c.Type)
	case isText && c.Type.Width() > 0 && (from.Kind != schema.Binary || c.Type.Kind != schema.UUID):
		v, err = r.parse(v, c)
	case r.Text.Zone != nil && (c.Type.Kind == schema.Timestamp || c.Type.Kind == schema.TimestampTZ),
		r.Text.Unit != 0 && (c.Type.IsTime() || c.Type.Kind == schema.Time) && from.IsNumber():
		v, err = r.throughText(v, c)
	default:
		v, err = cast.Vector(v, c.Type, c.Exact)
	}
	if bad, ok := errors.AsType[*fault.Row](err); ok && from.IsNumber() && c.Type.IsTime() && !isDuration {
		bad.Err = target.WithUnitAdvice(bad.Err)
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
	p.LeaveOut = r.leaveOut[c.Name]
	out.Reserve(v.Len, 0)
	for row := range v.Len {
		if v.IsNull(row) {
			out.AppendNulls(1)
			continue
		}
		p.Options = text.Options{Exact: c.Exact, Zone: r.Text.Zone, Unit: r.Text.Unit, RuledOut: r.Text.RuledOut}
		if err := p.Append(out, v.Data, target.Cell{Start: v.Offsets[row], End: v.Offsets[row+1], Kind: target.Bare}); err != nil {
			return nil, &fault.Row{Row: row, Err: target.WithOptionAdvice(target.WithValueAdvice(err, v.Bytes(row), c.Type))}
		}
	}
	return out, nil
}

// throughText converts to times by way of text, so that a zone and a unit do just what they do for CSV.
func (r Reader) throughText(v *column.Vector, c target.Column) (*column.Vector, error) {
	out, p := column.New(c.Type), text.Parser{Options: text.Options{Zone: r.Text.Zone, Unit: r.Text.Unit, Exact: c.Exact, RuledOut: text.Comma}}
	p.LeaveOut = r.leaveOut[c.Name]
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
