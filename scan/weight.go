package scan

import (
	"slices"

	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/merge"
)

// scale estimates the memory that some columns take once read, so that batches stay small whatever the
// rows hold. It errs on the high side.
type scale struct {
	fixed    int64             // bytes for every row
	variable []schema.ColumnID // and these columns' values
}

func newScale(s *schema.Schema, columns ...[]schema.ColumnID) scale {
	var sc scale
	for _, id := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(columns...)))) {
		sc.add(s.ByID(id))
	}
	return sc
}

func (sc *scale) add(c *schema.Column) {
	if c.Type.Width() == 0 {
		sc.variable = append(sc.variable, c.ID)
	}
	sc.fixed += int64(max(c.Type.Width(), 4))
}

func (sc scale) run(r *run) (int64, error) {
	total := sc.fixed * int64(r.len())
	for _, id := range sc.variable {
		if !r.file.Has(id) {
			continue
		}
		if sparse := r.to-r.from > 8*r.len(); !sparse {
			bytes, err := r.file.DecodedBytes(id, r.from, r.to)
			if err != nil {
				return 0, err
			}
			total += bytes
			continue
		}
		for _, row := range r.rows {
			bytes, err := r.file.DecodedBytes(id, int(row), int(row)+1)
			if err != nil {
				return 0, err
			}
			total += bytes
		}
	}
	return total, nil
}

// positions weighs rows that are made from the given positions.
func (sc scale) positions(g *group, rows int, positions []int32) (int64, error) {
	p, err := g.plan(positions)
	if err != nil {
		return 0, err
	}
	total, values := sc.fixed*int64(rows), scale{variable: sc.variable}
	for i := range p.runs {
		bytes, err := values.run(&p.runs[i])
		if err != nil {
			return 0, err
		}
		total += bytes
	}
	return total, nil
}

func (sc scale) outcome(g *group, o *merge.Outcome, from, to int) (int64, error) {
	if len(sc.variable) == 0 {
		return sc.fixed * int64(to-from), nil
	}
	return sc.positions(g, to-from, o.AppendPositions(make([]int32, 0, to-from), from, to))
}

// size bounds a batch. A single row may pass it.
type size struct {
	rows  int
	bytes int64
}

// cut emits [from, to) in pieces that are within the size.
func (s size) cut(from, to int, weigh func(from, to int) (int64, error), emit func(from, to int) error) error {
	n := to - from
	pieces := (n + s.rows - 1) / s.rows
	if pieces == 1 {
		weight, err := weigh(from, to)
		if err != nil {
			return err
		}
		if weight <= s.bytes || n == 1 {
			return emit(from, to)
		}
		pieces = int(min(int64(n), (weight+weight/8)/s.bytes+1))
	}
	for i := range pieces {
		if err := s.cut(from+n*i/pieces, from+n*(i+1)/pieces, weigh, emit); err != nil {
			return err
		}
	}
	return nil
}

// cutOutcome emits an outcome in pieces that are within the size.
func (s size) cutOutcome(g *group, o *merge.Outcome, sc scale, emit func(*merge.Outcome) error) error {
	return s.cut(0, o.Len(),
		func(from, to int) (int64, error) { return sc.outcome(g, o, from, to) },
		func(from, to int) error { return emit(o.Slice(from, to)) })
}
