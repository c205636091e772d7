package write

import (
	"cmp"
	"context"
	"errors"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/index"
	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
)

// evolve returns s with the columns of a batch that it lacks, and wide enough for those that it has. New columns
// join the first group that the writer is bound to, or the default one. One that has no type yet is not added.
func evolve(s *schema.Schema, batch arrow.RecordBatch, bound schema.GroupSet, exactTypes bool) (*schema.Schema, error) {
	group := ""
	if bound != 0 {
		group = s.Groups[bits.TrailingZeros64(uint64(bound))].Name
	}
	names := columnsByName{columns: s.Columns}
	for at := range batch.Schema().NumFields() {
		f := batch.Schema().Field(at)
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
			if s, err = s.EvolveFields(c.ID, f); err == nil {
				t, _ = schema.TypeFor(f, true)
				s = evolveNumbers(s, s.ByID(c.ID), t, batch, at)
			}
		case err == nil && c.Type.WidensTo(t) && c.Aggregate == schema.Overwrite:
			s, err = s.Widen(f.Name, t)
		case err == nil:
			s = evolveNumbers(s, c, t, batch, at)
		default:
			err = nil // the cast decides whether the values fit
		}
		if err != nil {
			return nil, err
		}
	}
	return s, nil
}

// evolveNumbers returns s with a column converted for the numbers of a batch's field, which are of type t, if they need that
// and the column can be. Otherwise the cast decides whether they fit.
func evolveNumbers(s *schema.Schema, c *schema.Column, t schema.Type, batch arrow.RecordBatch, at int) *schema.Schema {
	to, ok := c.Type.EvolvedFor(t)
	if !ok || to == c.Type || slices.Contains(s.Partition, c.ID) {
		return s
	}
	if _, err := castField(batch, at, c.Type, false); err == nil {
		return s
	}
	if next, err := cast.Column(s, c.Name, to); err == nil {
		return next
	}
	return s
}

// evolve evolves the writer's schema for a batch, and converts the rows that it already has.
func (w *Writer) evolve(ctx context.Context, batch arrow.RecordBatch) error {
	next, err := evolve(w.schema, batch, w.bound, w.options.ExactTypes)
	if err != nil {
		return err
	}
	steps := next.After(w.schema)
	w.schema = next
	if len(steps) == 0 {
		return nil
	}
	if err := w.runs.wait(ctx); err != nil {
		return err
	}
	if w.runs.other != nil {
		w.runs.other.free()
	}
	err = cmp.Or(w.runs.out.closeKeylessFile(), w.runs.filling.convert(next, steps))
	if err == nil && w.pending != nil {
		err = w.pending.convert(next, steps)
	}
	if err != nil {
		return err
	}
	return w.runs.out.copyOwn(ctx, copying{schema: next, steps: steps})
}

// convert gives the rows the types that they have in s, after some conversions.
func (c *changes) convert(s *schema.Schema, steps schema.Conversions) error {
	for i, id := range c.ids {
		if own := steps.Of(id); own != nil {
			v := column.Get(s.ByID(id).Type)
			if err := cast.Through(v, s.ByID(id).Name, own, cast.Given(c.vectors[i])); err != nil {
				return err
			}
			c.vectors[i] = v
		}
	}
	return nil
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
	var steps schema.Conversions // that the writer's files need
	for _, mine := range w.schema.Columns {
		theirs := next.ByID(mine.ID)
		if mine.ID < w.base.NextID && theirs != nil && (head.Schema().After(w.base).Of(mine.ID) != nil || w.schema.After(w.base).Of(mine.ID) != nil) {
			var own schema.Conversions
			if next, own, err = w.rebaseConverted(next, mine); err != nil {
				return err
			}
			steps = append(steps, own...)
			continue
		}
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
	if err = w.convertPartitions(steps); err == nil && len(moved)+len(steps) > 0 {
		err = w.runs.out.copyOwn(ctx, copying{next, moved, steps})
	}
	if errors.As(err, new(cast.Misfit)) {
		return fault.Conflictf("table %q was converted after this write began, and its %v", head.Name, err)
	}
	w.base, w.schema = head.Schema(), next
	return err
}

// rebaseConverted is rebase for a column that another commit or the writer has converted. It also returns the conversions that
// the writer's values need.
func (w *Writer) rebaseConverted(next *schema.Schema, mine schema.Column) (_ *schema.Schema, _ schema.Conversions, err error) {
	theirs := next.ByID(mine.ID)
	if mine.Type == w.base.ByID(mine.ID).Type && w.schema.After(w.base).Of(mine.ID) == nil {
		return next, next.After(w.base).Of(mine.ID), nil
	}
	if to, ok := theirs.Type.EvolvedFor(mine.Type); ok && to != theirs.Type && w.schema.After(w.base).Of(mine.ID) != nil {
		if next, err = cast.Column(next, theirs.Name, to); err != nil {
			return nil, nil, fault.Conflictf("the table was converted after this write began, which evolves it too: %v", err)
		}
	}
	if to := next.ByID(mine.ID).Type; to != mine.Type {
		return next, schema.Conversions{{Column: mine.ID, From: mine.Type, To: to}}, nil
	}
	return next, nil, nil
}

// convertPartitions gives the partitions of the writer's files the names that they have after some conversions.
func (w *Writer) convertPartitions(steps schema.Conversions) (err error) {
	if w.partitions.within != nil && slices.ContainsFunc(w.schema.Partition, func(id schema.ColumnID) bool { return steps.Of(id) != nil }) {
		return fault.Racedf("a partition column of table %q was converted after the overwrite began; run it again", w.table.Name)
	}
	for _, t := range w.runs.out.targets {
		if t != nil && err == nil {
			t.name, err = index.ConvertPartition(w.schema, t.name, steps)
		}
	}
	return err
}
