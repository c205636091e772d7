package scan

import (
	"context"
	"iter"
	"slices"

	"golang.org/x/sync/semaphore"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
)

// CodedSplits is Splits for an engine with threads of its own, which works on each distinct string once. The splits come
// in no particular order, as several file groups are resolved at once, and give a column of few distinct strings as a
// coded vector.
func (r *Reader) CodedSplits(ctx context.Context, snapshot manifest.Snapshot, q Query) iter.Seq2[*Split, error] {
	return sequence(func(emit func(*Split) error) error {
		defer r.takeForBatches(int64(2*q.threads()) * mergedBytes)()
		s := r.scanner(snapshot, q)
		s.coded = true
		if key, ok := s.fixedKeys(); ok {
			return s.splitKeys(ctx, key, emit)
		}
		ctx, stop := context.WithCancel(ctx)
		splits := make(chan *Split, s.threads())
		var failure error
		go func() {
			defer close(splits)
			failure = s.cutInParallel(ctx, semaphore.NewWeighted(int64(s.threads())), splits)
		}()
		defer func() {
			stop()
			for range splits {
			}
		}()
		for split := range splits {
			if err := emit(split); err != nil {
				return err
			}
		}
		return failure
	})
}

// startCoding makes coded vectors of those in an empty batch that are for stored strings, if the rows are so many
// that a dictionary can pay. Any scan may code a column that only its filter reads.
func (s *scanner) startCoding(batch *column.Batch, ids []schema.ColumnID, rows int) {
	for i, v := range batch.Columns {
		if rows > column.MaxEntries && v.Type.Kind == schema.String && s.schema.ByID(ids[i]).Aggregate == schema.Overwrite &&
			(s.coded || !slices.Contains(s.Columns, ids[i])) {
			v.StartCoding()
		}
	}
}

// readCoded is read for an empty coded vector. The rows are put in order last, as the vector may stop being coded at
// any block.
func (s *storedSelection) readCoded(dst *column.Vector, id schema.ColumnID) error {
	for i := range s.parts {
		if err := s.parts[i].read(dst, id, s.options); err != nil {
			return err
		}
	}
	if s.order != nil {
		dst.Reorder(s.order)
	}
	return nil
}
