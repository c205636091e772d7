package write

import (
	"cmp"
	"context"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
	"github.com/tarnlake/tarn/mor"
)

// evolve returns s with the columns of a batch that it lacks, and wide enough for those that it has. New columns
// join the first group that the writer is bound to, or the default one. One that has no type yet is not added.
func evolve(s *schema.Schema, batch *arrow.Schema, bound schema.GroupSet, exactTypes bool) (*schema.Schema, error) {
	group := ""
	if bound != 0 {
		group = s.Groups[bits.TrailingZeros64(uint64(bound))].Name
	}
	names := columnsByName{columns: s.Columns}
	for at := range batch.NumFields() {
		f := batch.Field(at)
		if schema.Reserved(f.Name) || schema.IsUntyped(f) {
			continue
		}
		t, err := schema.TypeFor(f, exactTypes)
		switch c := names.find(f.Name); {
		case c == nil && err == nil:
			added := schema.Column{Name: f.Name, Type: t, Default: schema.DefaultOf(f)}
			if err = text.CheckDefault(&added); err == nil {
				s, err = s.AddWithDefault(f.Name, t, group, added.Default)
			}
		case c == nil:
		case err == nil && c.Type.IsNested():
			s, err = s.EvolveFields(c.ID, f)
		case err == nil && c.Type.WidensTo(t) && c.Aggregate == schema.Overwrite:
			s, err = s.Widen(f.Name, t)
		default:
			err = nil // the cast decides whether the values fit
		}
		if err != nil {
			return nil, err
		}
	}
	return s, nil
}

// rebaseOnHead is rebase on the table's newest state.
func (w *Writer) rebaseOnHead(ctx context.Context) error {
	head, err := w.eng.Log.Head(ctx, w.table.ID)
	if err != nil {
		return err
	}
	return w.rebase(ctx, head)
}

// rebase makes the writer's evolution anew on top of a schema change that came first.
func (w *Writer) rebase(ctx context.Context, head *manifest.Table) (err error) {
	next, moved := head.Schema(), map[schema.ColumnID]schema.ColumnID{}
	for _, mine := range w.schema.Columns {
		theirs := next.ByID(mine.ID)
		if mine.ID >= w.base.NextID {
			if theirs, _ = next.ByName(mine.Name); theirs == nil {
				if next, err = next.AddWithDefault(mine.Name, mine.Type, next.Groups[mine.Group].Name, mine.Default); err != nil {
					return err
				}
				theirs = &next.Columns[len(next.Columns)-1]
			}
			fits := mine.Type == theirs.Type || mine.Type.IsNested() && theirs.Type.IsNested() || mine.Type.WidensTo(theirs.Type) || theirs.Type.WidensTo(mine.Type)
			if !fits || theirs.ID < w.base.NextID || theirs.Group != mine.Group || theirs.Default != mine.Default {
				return fault.Conflictf("this write adds the column %q as %s, but by commit %d table %q has another of that name (%s, in group %q)",
					mine.Name, mine.Type, max(head.Schema().Since, 0), head.Name, theirs.Type, next.Groups[theirs.Group].Name)
			}
			if theirs.ID != mine.ID {
				moved[mine.ID] = theirs.ID
			}
		}
		if was := w.base.ByID(mine.ID); mine.Type.IsNested() && (was == nil || was.Type != mine.Type) {
			if next, err = next.MergeFields(cmp.Or(moved[mine.ID], mine.ID), mine.Type, w.base.NextID, moved); err != nil {
				return err
			}
		} else if theirs != nil && theirs.Type.WidensTo(mine.Type) {
			if next, err = next.Widen(theirs.Name, mine.Type); err != nil {
				return err
			}
		}
	}
	w.base, w.schema = head.Schema(), next
	if len(moved) == 0 {
		return nil
	}
	return w.runs.out.relabel(ctx, next, moved)
}

// relabel writes the commit's files again with other ids for some columns and fields, after another commit took theirs.
func (o *output) relabel(ctx context.Context, s *schema.Schema, moved map[schema.ColumnID]schema.ColumnID) error {
	copies := map[manifest.FileID]manifest.File{}
	for _, f := range slices.Clone(o.files) {
		var err error
		if copies[f.ID], err = o.copyFile(ctx, f, s, moved); err != nil {
			return err
		}
	}
	for b := range o.blocks {
		b.File = copies[b.File.ID]
	}
	o.removeUnused()
	return o.eng.Store.SyncDir(o.table.ID)
}

func (o *output) copyFile(ctx context.Context, f manifest.File, s *schema.Schema, moved map[schema.ColumnID]schema.ColumnID) (manifest.File, error) {
	from, err := o.eng.Store.Open(o.table.ID, f)
	if err != nil {
		return f, err
	}
	var columns []mor.Column
	source := map[schema.ColumnID]mor.Column{change.ShapeColumn: {ID: change.ShapeColumn, Type: schema.Of(schema.Int32)}}
	relabel := func(id schema.ColumnID) schema.ColumnID { return cmp.Or(moved[id], id) }
	for _, c := range from.Columns() {
		if !change.Hidden(c.ID) {
			source[relabel(c.ID)] = c
			c.ID, c.Type = relabel(c.ID), c.Type.Renumber(relabel)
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
	to, err := o.create(f.Kind, s, columns, int(f.Size))
	if err != nil {
		return f, err
	}
	defer to.Abort()
	rows := from.Rows()
	for at, step := 0, evenRowGroup(rows, float64(f.Size)/encodedRatio/float64(rows)); at < rows && err == nil; at += step {
		end := min(at+step, rows)
		err = cmp.Or(ctx.Err(), to.Append(end-at, shapes, func(dst *column.Vector, id schema.ColumnID) (*column.Vector, error) {
			dst.Reset(source[id].Type) // whose fields have the old ids
			return dst, from.ReadRange(dst, source[id].ID, at, end, mor.Read{})
		}))
	}
	if err != nil {
		return f, err
	}
	return o.complete(to)
}
