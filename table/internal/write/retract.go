package write

import (
	"slices"

	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
)

// survivors lists the rows that are certain to be stored: all but each -U that is directly followed by a +U of
// its key, and a -U at the very end, whose fate the next batch decides. It returns nil if that is every row.
func (in *input) survivors(s *schema.Schema) []int32 {
	if !slices.Contains(in.ops, change.UpdateBefore) {
		return nil
	}
	key, rows := in.pick(s, s.Key), make([]int32, 0, in.rows)
	for row, op := range in.ops {
		if op != change.UpdateBefore || row+1 < in.rows && !in.updates(key, row+1, key, row) {
			rows = append(rows, int32(row))
		}
	}
	return rows
}

// endsInRetraction reports whether the last row is a -U.
func (in *input) endsInRetraction() bool {
	return len(in.ops) > 0 && in.ops[in.rows-1] == change.UpdateBefore
}

// updates reports whether a row is a +U of the key in a row of before.
func (in *input) updates(key []*column.Vector, row int, before []*column.Vector, beforeRow int) bool {
	if len(in.ops) == 0 || in.ops[row] != change.UpdateAfter {
		return false
	}
	for i, v := range key {
		if !column.Same(v, row, before[i], beforeRow) {
			return false
		}
	}
	return true
}

// retraction is a -U that waits for the row after it.
type retraction struct {
	changes
	hash []rowHash // of its one row, if the writer keeps digests
}

// lastRetraction copies of the last row what a delete needs: its key and ordering values.
func (in *input) lastRetraction(s *schema.Schema, hashes []rowHash) *retraction {
	row := in.rows - 1
	r := &retraction{changes: changes{rows: 1}}
	shape := in.shapes.List[in.shapeIndex(row)]
	r.number(shape)
	for i, id := range in.ids {
		if s.IsKey(id) || shape.Carries(id) {
			v := column.New(in.vectors[i].Type)
			v.AppendRange(in.vectors[i], row, row+1)
			r.ids, r.vectors = append(r.ids, id), append(r.vectors, v)
		}
	}
	if hashes != nil {
		r.hash = []rowHash{hashes[row]}
	}
	return r
}
