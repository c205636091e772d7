package format

import (
	"context"
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format/internal/target"
	"github.com/tarnlake/tarn/table/internal/capture"
)

// portion is rows [from, to) of a batch, and the bad records among them. Whoever is handed one releases its batch.
type portion struct {
	Batch
	from, to int
	rejects  []target.Reject
}

func allOf(b Batch) portion { return portion{Batch: b, to: int(b.NumRows())} }

// writeTo gives a loader the good rows and the rejects, in the order of the input.
func (p portion) writeTo(ctx context.Context, l *table.Loader) error {
	from, notes := p.from, capture.NotesOf(p.RecordBatch) != nil
	writeUpTo := func(to int) error {
		if from == to && !notes { // notes need writing even with no rows
			return nil
		}
		notes = false
		rows := p.RecordBatch
		if to-from < int(rows.NumRows()) {
			rows = rows.NewSlice(int64(from), int64(to))
			defer rows.Release()
		}
		err := l.Write(ctx, rows)
		if bad, ok := errors.AsType[*table.RowError](err); ok {
			bad.Row += from
		}
		return p.Locate(err)
	}
	for _, r := range p.rejects {
		if err := writeUpTo(r.From); err != nil {
			return err
		}
		err := l.Reject(ctx, table.Reject{Source: r.Err.File, Line: r.Err.Line, Err: r.Err.Cause, Record: r.Text})
		if err != nil && l.Err() == nil { // it is one too many
			r.Err.Cause = err
			return r.Err
		} else if err != nil {
			return err
		}
		from = r.To
	}
	return writeUpTo(p.to)
}

// untypeEmptyColumns takes the type from each column that has a value in none of the good rows, so that a field which only
// bad records have is not added to the table. One with a default keeps its type, since there a NULL must be stored.
func (p *portion) untypeEmptyColumns() {
	old := p.RecordBatch
	defer old.Release()
	fields, arrays := old.Schema().Fields(), slices.Clone(old.Columns())
	for i, f := range fields {
		if !schema.Reserved(f.Name) && !schema.DefaultOf(f).Set && !p.hasGoodValue(arrays[i]) {
			fields[i] = schema.UntypedField(f.Name)
			arrays[i] = array.MakeArrayOfNull(memory.DefaultAllocator, fields[i].Type, arrays[i].Len())
			defer arrays[i].Release()
		}
	}
	p.RecordBatch = array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, old.NumRows())
	if notes := capture.NotesOf(old); notes != nil {
		p.RecordBatch = capture.WithNotes(p.RecordBatch, *notes)
	}
}

func (p *portion) hasGoodValue(values arrow.Array) bool {
	rejects := p.rejects
	for row := p.from; row < p.to; row++ {
		for len(rejects) > 0 && rejects[0].To <= row {
			rejects = rejects[1:]
		}
		if values.IsValid(row) && (len(rejects) == 0 || row < rejects[0].From) {
			return true
		}
	}
	return false
}
