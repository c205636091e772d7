package mor

import (
	"slices"

	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
)

// readAbsent is readValues for a column that the file does not have. If that has a default, the upserts of its group hold it.
func (f *File) readAbsent(dst *column.Vector, id schema.ColumnID, w wantedRows, o Read) error {
	var c *schema.Column
	if o.Defaults != nil {
		c = o.Defaults.ByID(id)
	}
	leaves := func(s change.Shape) bool { return s.LeavesDefault(c) }
	if c == nil || !slices.ContainsFunc(f.shapes, leaves) {
		dst.AppendNulls(w.count())
		return nil
	}
	rows := column.Get(schema.Of(schema.Int32)) // each row's shape, and then 0 for the default or -1 for NULL
	defer rows.Free()
	if len(f.shapes) == 1 {
		rows.Extend(w.count(), 0)
		clear(rows.Data)
	} else if err := f.readValues(rows, change.ShapeColumn, w, o); err != nil {
		return err
	}
	choices := make([]int32, len(f.shapes))
	for i, s := range f.shapes {
		if !leaves(s) {
			choices[i] = -1
		}
	}
	picks := column.Values[int32](rows)
	for i, shape := range picks {
		picks[i] = choices[shape]
	}
	value := text.DefaultValue(c.Default, dst.Type)
	defer value.Free()
	dst.AppendRows(value, picks)
	return nil
}
