package write

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/mor"
)

// copying says how files of changes are to be written again for another schema.
type copying struct {
	schema *schema.Schema
	moved  map[schema.ColumnID]schema.ColumnID // the columns and fields whose ids another commit took
	steps  schema.Conversions
}

// copyOwn writes the commit's files again.
func (o *output) copyOwn(ctx context.Context, how copying) error {
	var inline manifest.File
	for b := range o.blocks {
		if b.File.Kind == manifest.Inline {
			inline = b.File
		}
	}
	if inline.Kind != 0 {
		o.eng.Staged.Store(inline.ID, o.inline)
		defer o.eng.Staged.Delete(inline.ID)
		defer o.eng.Store.Forget(o.table.ID, inline)
	}
	err := o.copyFiles(ctx, o.blocks, how)
	o.removeUnused()
	return err
}

// copyFiles points some blocks to durable copies of their files, unless those would be the same.
func (o *output) copyFiles(ctx context.Context, blocks iter.Seq[*manifest.Block], how copying) (err error) {
	copies, had := map[manifest.FileID]manifest.File{}, len(o.files)
	for b := range blocks {
		copied, ok := copies[b.File.ID]
		if !ok {
			if copied, err = o.copyFile(ctx, b.File, how); err != nil {
				return err
			}
			copies[b.File.ID] = copied
		}
		b.File, b.Bytes = copied, max(int64(float64(b.Bytes)*float64(copied.Size)/float64(b.File.Size)), 1)
	}
	if len(o.files) == had {
		return nil
	}
	return o.eng.Store.SyncDir(o.table.ID)
}

func (o *output) copyFile(ctx context.Context, f manifest.File, how copying) (manifest.File, error) {
	from, err := o.eng.Store.Open(o.table.ID, f)
	if err != nil {
		return f, err
	}
	if len(how.moved) == 0 && !slices.ContainsFunc(how.steps, func(c schema.Conversion) bool { return from.Has(c.Column) }) {
		return f, nil
	}
	var columns []mor.Column
	source := map[schema.ColumnID]mor.Column{change.ShapeColumn: {ID: change.ShapeColumn, Type: schema.Of(schema.Int32)}}
	relabel := func(id schema.ColumnID) schema.ColumnID { return cmp.Or(how.moved[id], id) }
	for _, c := range from.Columns() {
		if !change.Hidden(c.ID) {
			source[relabel(c.ID)] = c
			c.ID, c.Type = relabel(c.ID), c.Type.Renumber(relabel)
			if steps := how.steps.Of(source[c.ID].ID); steps != nil {
				c.Type = steps[len(steps)-1].To
			}
			columns = append(columns, c)
		}
	}
	slices.SortFunc(columns, func(a, b mor.Column) int { return cmp.Compare(a.ID, b.ID) })
	shapes := slices.Clone(from.Shapes())
	for i := range shapes {
		ids := slices.Clone(shapes[i].Columns)
		for j, id := range ids {
			ids[j] = relabel(id)
		}
		slices.Sort(ids)
		shapes[i].Columns = ids
	}
	kind := f.Kind
	if kind == manifest.Inline {
		kind = manifest.Log
	}
	to, err := o.create(kind, how.schema, columns, int(f.Size))
	if err != nil {
		return f, err
	}
	defer to.Abort()
	rows := from.Rows()
	for at, step := 0, evenRowGroup(rows, float64(f.Size)/encodedRatio/float64(rows)); at < rows && err == nil; at += step {
		end := min(at+step, rows)
		err = cmp.Or(ctx.Err(), to.Append(end-at, shapes, func(dst *column.Vector, id schema.ColumnID) (*column.Vector, error) {
			c := source[id]
			steps := how.steps.Of(c.ID)
			if steps == nil {
				dst.Reset(c.Type) // whose fields have the old ids
			}
			return dst, cast.Through(dst, c.Name, steps, func(v *column.Vector) error { return from.ReadRange(v, c.ID, at, end, mor.Read{}) })
		}))
	}
	if err != nil {
		return f, err
	}
	return o.complete(to)
}
