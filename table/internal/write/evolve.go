package write

import (
	"cmp"
	"context"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/column"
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
