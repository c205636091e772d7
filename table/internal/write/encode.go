package write

import (
	"context"

	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/mor"
)

const (
	rowGroupRows  = 128 << 10
	rowGroupBytes = 32 << 20
)

// create starts a file that will take at least the given bytes of decoded rows.
func (o *output) create(kind manifest.FileKind, s *schema.Schema, columns []mor.Column, bytes int) (*mor.Writer, error) {
	return o.eng.Store.Create(mor.WriterOptions{
		Table: o.table.ID, ID: o.reservation.NewFile(), Kind: kind,
		Columns: columns, Key: s.Key, NullableKey: s.NullableKey, Sorted: kind == manifest.Parquet, Threads: threadsFor(bytes),
	})
}

// complete finishes a file, which is then the writer's to commit or remove.
func (o *output) complete(f *mor.Writer) (manifest.File, error) {
	file, inline, err := f.Finish()
	switch {
	case err != nil:
	case file.Kind == manifest.Inline:
		o.inline = inline
	default:
		o.filesMu.Lock()
		defer o.filesMu.Unlock()
		o.files = append(o.files, file)
	}
	return file, err
}

// evenRowGroup returns how many rows to write at a time so that row groups are even and none is too large.
func evenRowGroup(rows int, rowBytes float64) int {
	rowGroups := max((rows-1)/rowGroupRows, int(float64(rows)*rowBytes/rowGroupBytes)) + 1
	return (rows + rowGroups - 1) / rowGroups
}

// encode appends the given rows of a run to a file.
func (r *run) encode(ctx context.Context, f *mor.Writer, shapes []change.Shape, rows []int32) error {
	for step := evenRowGroup(len(rows), r.rowBytes); len(rows) > 0; {
		if err := ctx.Err(); err != nil {
			return err
		}
		rowGroup := rows[:min(step, len(rows))]
		rows = rows[len(rowGroup):]
		inOrder := consecutive(rowGroup)
		err := f.Append(len(rowGroup), shapes, func(dst *column.Vector, id schema.ColumnID) (*column.Vector, error) {
			return r.gather(dst, id, rowGroup, inOrder), nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func consecutive(rows []int32) bool {
	for i, row := range rows {
		if row != rows[0]+int32(i) {
			return false
		}
	}
	return true
}

// gather returns some rows of a column, in dst unless they can be read where they are.
func (r *run) gather(dst *column.Vector, id schema.ColumnID, rows []int32, inOrder bool) *column.Vector {
	if id == change.ShapeColumn {
		dst.Extend(len(rows), 0)
		numbers := column.Values[int32](dst)
		for i, row := range rows {
			numbers[i] = r.shapeOf[row]
		}
		return dst
	}
	src := r.vector(id)
	if src != nil && (src.Type.Width() != dst.Type.Width() || src.Type.Nested != dst.Type.Nested) {
		src = converted(src, dst.Type) // widened since these rows came
	}
	switch c := r.schema.ByID(id); {
	case r.leavesDefault(c):
		r.appendWithDefault(dst, src, c, rows)
	case src == nil:
		dst.AppendNulls(len(rows))
	case !inOrder:
		dst.AppendRows(src, rows)
	case src.HasNulls() && rows[0]%64 != 0, src.Type.IsNested():
		dst.AppendRange(src, int(rows[0]), int(rows[0])+len(rows))
	default:
		return borrowRange(src, dst.Type, int(rows[0]), int(rows[0])+len(rows))
	}
	return dst
}

// borrowRange returns rows [from, to) of v without a copy. If v has NULLs, from must start a word of its bitmap.
func borrowRange(v *column.Vector, t schema.Type, from, to int) *column.Vector {
	part := &column.Vector{Type: t, Len: to - from}
	if width := t.Width(); width > 0 {
		part.Data = v.Data[from*width : to*width]
	} else {
		part.Data, part.Offsets = v.Data[:v.Offsets[to]], v.Offsets[from:to+1]
	}
	if v.HasNulls() {
		part.Valid = v.Valid[from>>6 : column.Words(to)]
	}
	return part
}
