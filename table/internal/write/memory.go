package write

import (
	"errors"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
)

// keyOverhead is what a row costs beside its values while it is routed and sorted.
const keyOverhead = 48

// sizes are the amounts, in bytes of decoded rows, by which a writer works.
type sizes struct {
	run   int // a writer has two: one that fills while the other is spilled
	piece int // of a batch, decoded at one time
	large int // a segment that is worth a Parquet file of its own
}

func sizesFor(budget int64, s *schema.Schema) sizes {
	const (
		smallestRun = 64 << 10
		largestRun  = 1 << 30  // keeps each vector well below its limit
		streamedRun = 32 << 20 // where nothing is sorted or grouped, a longer run gains nothing
		large       = 8 << 20
	)
	run := int(min(max(budget*9/20, smallestRun), largestRun))
	if !s.Keyed() && len(s.Partition) == 0 {
		run = min(run, streamedRun)
	}
	return sizes{run: run, piece: run / 2, large: min(run/16, large)}
}

// footprint is the memory that c takes until it is in a file.
func (c *changes) footprint(s *schema.Schema) int {
	footprint := c.size() + keyOverhead*c.rows
	for _, id := range s.Key {
		if v := c.vector(id); v != nil {
			footprint += v.Size()
		}
	}
	return footprint
}

// footprintWith is c's footprint once it has the rows of more, with NULLs in the columns that only one of them has.
func (c *changes) footprintWith(more *changes, s *schema.Schema) int {
	return c.footprint(s) + more.footprint(s) + c.padding(more) + more.padding(c)
}

func (c *changes) padding(other *changes) (bytes int) {
	for i, id := range other.ids {
		if c.vector(id) == nil {
			t := other.vectors[i].Type
			bytes += c.rows * max(t.Width(), 4) * t.Leaves()
		}
	}
	return bytes
}

// estimateFootprint estimates the memory that a batch takes once it is decoded, and how much of that it can borrow.
func estimateFootprint(batch arrow.RecordBatch, b *binding) (footprint, borrowed int) {
	const unknownWidth = 64
	rows := int(batch.NumRows())
	footprint = keyOverhead * rows
	for _, f := range b.fields {
		values, size := batch.Column(f.at), f.Type.Width()*rows
		if f.Type.IsNested() {
			footprint += 4*rows*f.Type.Leaves() + cast.Size(values)
			continue
		}
		if texts, ok := values.(array.BinaryLike); ok && texts.Len() > 0 {
			size = max(size, 4*rows+int(texts.ValueOffset64(rows-1)-texts.ValueOffset64(0))+texts.ValueLen(rows-1))
		} else if size == 0 {
			size = unknownWidth * rows
		}
		footprint += size
		if f.key {
			footprint += size
		}
		if values.DataType().ID() == f.Type.Arrow().ID() {
			borrowed += size
		}
	}
	return footprint, borrowed
}

// eachPiece calls use with consecutive slices of a batch, each of one row or of at most the given footprint.
func eachPiece(batch arrow.RecordBatch, b *binding, most int, use func(arrow.RecordBatch) error) error {
	rows := batch.NumRows()
	if rows == 0 {
		return nil
	}
	if footprint, _ := estimateFootprint(batch, b); footprint <= most || rows == 1 {
		return use(batch)
	}
	half := func(half arrow.RecordBatch) error { return eachPiece(half, b, most, use) }
	if err := withSlice(batch, 0, rows/2, half); err != nil {
		return err
	}
	return withSlice(batch, rows/2, rows, half)
}

// withSlice calls use with rows [from, to) of a batch. If that finds a bad row, it is numbered within the batch.
func withSlice(batch arrow.RecordBatch, from, to int64, use func(arrow.RecordBatch) error) error {
	if to-from == batch.NumRows() {
		return use(batch)
	}
	slice := batch.NewSlice(from, to)
	defer slice.Release()
	err := use(slice)
	if bad, ok := errors.AsType[*fault.Row](err); ok {
		bad.Row += int(from)
	}
	return err
}
