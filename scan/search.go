package scan

import (
	"context"
	"iter"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
)

// Search yields the stored rows of one block that pass the query's filter, up to the snapshot's commit: their indexes in the
// block, and a batch of the query's Columns, which becomes the caller's. It folds nothing, so in a table with a key those
// rows are changes. An error comes with no batch.
func (r *Reader) Search(ctx context.Context, snapshot manifest.Snapshot, b manifest.Block, q Query) iter.Seq2[Found, error] {
	return sequence(func(emit func(Found) error) error {
		s := r.scanner(snapshot, q)
		g := &fileGroup{s.snapshotReader, manifest.FileGroup{Bucket: b.Bucket}.With(b)}
		// The scanner drops a filter that choosing partitions would have settled.
		s.Filter = q.Filter
		return s.splitStored(g, g.Blocks, nil, func(split *Split) error {
			if err := ctx.Err(); err != nil {
				return err
			}
			found, err := s.search(split)
			if err != nil || len(found.Indexes) == 0 {
				return err
			}
			return emit(found)
		})
	})
}

// Found is some rows of a block.
type Found struct {
	Indexes []int32
	*column.Batch
}

func (s *scanner) search(split *Split) (f Found, _ error) {
	var positions []int32
	for i := range split.ranges {
		positions = split.ranges[i].appendPositions(positions)
	}
	rows, ids := split.selection(nil), s.Filter.Columns()
	tested := column.GetBatch(s.schema.Types(ids))
	defer tested.Free()
	if err := readInto(tested, rows, ids); err != nil {
		return f, err
	}
	vectors := make(map[schema.ColumnID]*column.Vector, len(ids))
	for i, id := range ids {
		vectors[id] = tested.Columns[i]
	}
	passed := s.Filter.Select(tested.Rows, func(id schema.ColumnID) *column.Vector { return vectors[id] }).AppendRows(nil, 0, tested.Rows, 0)
	if len(passed) == 0 {
		return f, nil
	}
	for _, row := range passed {
		f.Indexes = append(f.Indexes, positions[row])
	}
	f.Batch = column.GetBatch(s.types)
	return f, readInto(f.Batch, rows.keep(passed), s.Columns)
}
