package scan

import (
	"slices"

	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/merge"
)

// sizeEstimator estimates the memory that some columns take once read, so that batches stay small whatever the
// rows hold. It errs on the high side.
type sizeEstimator struct {
	fixed    int64             // the bytes that every row takes
	variable []schema.ColumnID // the string, binary and nested columns, whose values come on top
}

func newSizeEstimator(s *schema.Schema, columns ...[]schema.ColumnID) sizeEstimator {
	var e sizeEstimator
	for _, id := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(columns...)))) {
		e.add(s.ByID(id))
	}
	return e
}

func (e *sizeEstimator) add(c *schema.Column) {
	if c.Type.Width() == 0 {
		e.variable = append(e.variable, c.ID)
	}
	e.fixed += int64(max(c.Type.Width(), 4)*c.Type.Leaves() + len(c.Default.Text))
}

// ofStored estimates a number of rows whose values come from the given stored rows.
func (e sizeEstimator) ofStored(rows int, parts ...blockRows) (int64, error) {
	total := e.fixed * int64(rows)
	for i := range parts {
		for _, id := range e.variable {
			bytes, err := parts[i].decodedBytes(id)
			if err != nil {
				return 0, err
			}
			total += bytes
		}
	}
	return total, nil
}

// decodedBytes estimates one column of r. Unless the rows are far apart, it counts those between them too.
func (r *blockRows) decodedBytes(id schema.ColumnID) (total int64, err error) {
	if r.to-r.from <= 8*r.len() || !r.file.Has(id) {
		return r.file.DecodedBytes(id, r.from, r.to)
	}
	for _, row := range r.rows {
		bytes, err := r.file.DecodedBytes(id, int(row), int(row)+1)
		if err != nil {
			return 0, err
		}
		total += bytes
	}
	return total, nil
}

// ofPositions estimates a number of rows whose values come from the given positions.
func (e sizeEstimator) ofPositions(g *fileGroup, rows int, positions []int32) (int64, error) {
	stored, err := g.selectStored(positions)
	if err != nil {
		return 0, err
	}
	return e.ofStored(rows, stored.parts...)
}

// ofOutcome estimates rows [from, to) of an outcome.
func (e sizeEstimator) ofOutcome(g *fileGroup, o *merge.Outcome, from, to int) (int64, error) {
	if len(e.variable) == 0 {
		return e.ofStored(to - from)
	}
	return e.ofPositions(g, to-from, o.AppendPositions(make([]int32, 0, to-from), from, to))
}

// ofList estimates a list from its spans, which is coarser than ofOutcome but looks at no row.
func (e sizeEstimator) ofList(g *fileGroup, l mergedList) (int64, error) {
	if len(e.variable) == 0 {
		return e.ofStored(l.rows)
	}
	parts := make([]blockRows, len(l.spans))
	for i, s := range l.spans {
		r, err := g.wholeBlock(g.blockAt(s.From))
		if err != nil {
			return 0, err
		}
		r.from, r.to = int(s.From)-r.shift(), int(s.To)-r.shift()
		parts[i] = r
	}
	return e.ofStored(l.rows, parts...)
}

// ofFound estimates the rows that a lookup found.
func (e sizeEstimator) ofFound(results []*foundRows) (total int64, err error) {
	for _, f := range results {
		if len(f.keys) > 0 {
			bytes, err := e.ofOutcome(f.fileGroup, &f.outcome, 0, len(f.keys))
			if err != nil {
				return 0, err
			}
			total += bytes
		}
	}
	return total, nil
}

// batchLimit bounds a batch. A single row may exceed it.
type batchLimit struct {
	rows  int
	bytes int64
}

// cut emits [from, to) in pieces that are within the limit. The last call of estimate before each emit is for the
// same piece, so emit may use what estimate worked out.
func (l batchLimit) cut(from, to int, estimate func(from, to int) (int64, error), emit func(from, to int) error) error {
	n := to - from
	pieces := (n + l.rows - 1) / l.rows
	if pieces == 1 {
		bytes, err := estimate(from, to)
		if err != nil {
			return err
		}
		if bytes <= l.bytes || n == 1 {
			return emit(from, to)
		}
		pieces = int(min(int64(n), (bytes+bytes/8)/l.bytes+1))
	}
	for i := range pieces {
		if err := l.cut(from+n*i/pieces, from+n*(i+1)/pieces, estimate, emit); err != nil {
			return err
		}
	}
	return nil
}

// cutOutcome emits an outcome in pieces that are within the limit.
func (l batchLimit) cutOutcome(g *fileGroup, o *merge.Outcome, e sizeEstimator, emit func(*merge.Outcome) error) error {
	return l.cut(0, o.Len(),
		func(from, to int) (int64, error) { return e.ofOutcome(g, o, from, to) },
		func(from, to int) error { return emit(o.Slice(from, to)) })
}
