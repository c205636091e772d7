package write

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/partition"
	"github.com/tarnlake/tarn/internal/schema"
)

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
	if mine.Type.IsNested() && mine.Type.Kind == theirs.Type.Kind {
		if next, err = w.rebaseFields(next, mine); err != nil {
			return nil, nil, err
		}
		theirs = next.ByID(mine.ID)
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

// rebaseFields returns next with the fields that the writer added to a converted column, or widened. A conversion matches
// fields by name, so it is a conflict if the others no longer have the writer's names.
func (w *Writer) rebaseFields(next *schema.Schema, mine schema.Column) (*schema.Schema, error) {
	var evolved []schema.ColumnID
	for f := range mine.Type.AllFields() {
		was, existed := w.base.ByID(mine.ID).Type.FieldByID(f.ID)
		if now, _ := next.ByID(mine.ID).Type.FieldByID(f.ID); existed && now.Name != was.Name {
			return nil, fault.Conflictf("this write evolves the column %q, whose field %q another commit has since renamed or dropped", mine.Name, f.Name)
		}
		if !existed || was.Type.WidensTo(f.Type) {
			evolved = append(evolved, f.ID)
		}
	}
	if evolved == nil {
		return next, nil
	}
	return next.EvolveFields(mine.ID, mine.Type.Prune(evolved).Field(mine.Name))
}

// convertPartitions gives the partitions of the writer's files the names that they have after some conversions.
func (w *Writer) convertPartitions(steps schema.Conversions) (err error) {
	if w.partitions.within != nil && slices.ContainsFunc(w.schema.Partition, func(id schema.ColumnID) bool { return steps.Of(id) != nil }) {
		return fault.Racedf("a partition column of table %q was converted after the overwrite began; run it again", w.table.Name)
	}
	for _, t := range w.runs.out.targets {
		if t != nil && err == nil {
			t.name, err = partition.Convert(w.schema, t.name, steps)
		}
	}
	return err
}
