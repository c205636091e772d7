package feed

import (
	"context"
	"iter"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/scan"
)

func fields(s *schema.Schema, columns []schema.ColumnID) *arrow.Schema {
	return arrow.NewSchema(append([]arrow.Field{
		{Name: change.CommitField, Type: arrow.PrimitiveTypes.Int64},
		{Name: change.OpField, Type: arrow.BinaryTypes.String},
	}, s.Arrow(columns).Fields()...), nil)
}

// inserts yields the rows of the pinned commit as changes.
func (f *feed) inserts(ctx context.Context) iter.Seq2[scan.Changed, error] {
	return func(yield func(scan.Changed, error) bool) {
		for batch, err := range f.eng.Reader.Scan(ctx, f.pin.Snapshot, f.query) {
			if err != nil {
				yield(scan.Changed{}, err)
				return
			}
			if !yield(scan.Changed{Ops: make([]change.Op, batch.Rows), Batch: batch}, nil) {
				return
			}
		}
	}
}

func (f *feed) nothing() scan.Changed {
	return scan.Changed{Batch: column.GetBatch(f.query.Schema.Types(f.query.Columns))}
}

// send emits the changes of one commit. It reads one batch ahead, to know which is the last.
func (f *feed) send(commit int64, changes iter.Seq2[scan.Changed, error]) error {
	var held scan.Changed
	for next, err := range changes {
		if err == nil && held.Batch != nil {
			err = f.sendBatch(commit, held, false)
		}
		if err != nil {
			return err
		}
		held = next
	}
	if held.Batch == nil {
		held = f.nothing()
	}
	return f.sendBatch(commit, held, true)
}

func (f *feed) sendBatch(commit int64, changed scan.Changed, last bool) error {
	commits, ops := column.Get(schema.Of(schema.Int64)), column.Get(schema.Of(schema.String))
	commits.Extend(len(changed.Ops), 0)
	ops.Extend(len(changed.Ops), 2*len(changed.Ops))
	numbers := column.Values[int64](commits)
	for i, op := range changed.Ops {
		numbers[i], ops.Offsets[i+1] = commit, int32(2*i+copy(ops.Data[2*i:], op.String()))
	}
	batch := column.Batch{Rows: len(changed.Ops), Columns: append([]*column.Vector{commits, ops}, changed.Columns...)}
	rows := batch.ToArrow(f.fields)
	defer rows.Release()
	return f.emit(Batch{Commit: commit, Rows: rows, Last: last, Behind: f.pin.Commit - commit})
}
