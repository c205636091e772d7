package write

import (
	"errors"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
)

// keyOverhead is what a row costs beside its values while it is routed and sorted.
const keyOverhead = 48

// sizes are the amounts, in bytes of decoded rows, by which a writer works.
type sizes struct {
	run   int // a writer holds two: one that fills while the other is spilled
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

// weight is the memory that c takes until it is in a file.
func (c *changes) weight(s *schema.Schema) int {
	weight := c.size() + keyOverhead*c.rows
	for _, id := range s.Key {
		if v := c.vector(id); v != nil {
			weight += v.Size()
		}
	}
	return weight
}

// weightWith is c's weight once it has the rows of more, with NULLs in the columns that only one of them has.
func (c *changes) weightWith(more *changes, s *schema.Schema) int {
	return c.weight(s) + more.weight(s) + c.padding(more) + more.padding(c)
}

func (c *changes) padding(other *changes) (bytes int) {
	for i, id := range other.ids {
		if c.vector(id) == nil {
			bytes += c.rows * max(other.vectors[i].Type.Width(), 4)
		}
	}
	return bytes
}

// weigh estimates the weight of a batch once it is decoded, and how much of that it can borrow.
func weigh(batch arrow.RecordBatch, l *layout) (weight, borrowed int) {
	const unknownWidth = 64
	rows := int(batch.NumRows())
	weight = keyOverhead * rows
	for _, f := range l.fields {
		values, size := batch.Column(f.at), f.Type.Width()*rows
		if texts, ok := values.(array.BinaryLike); ok && texts.Len() > 0 {
			size = max(size, 4*rows+int(texts.ValueOffset64(rows-1)-texts.ValueOffset64(0))+texts.ValueLen(rows-1))
		} else if size == 0 {
			size = unknownWidth * rows
		}
		weight += size
		if f.key {
			weight += size
		}
		if values.DataType().ID() == f.Type.Arrow().ID() {
			borrowed += size
		}
	}
	return weight, borrowed
}

// eachPiece calls use with consecutive slices of a batch, each of one row or of at most the given weight.
func eachPiece(batch arrow.RecordBatch, l *layout, most int, use func(arrow.RecordBatch) error) error {
	rows := batch.NumRows()
	if rows == 0 {
		return nil
	}
	if weight, _ := weigh(batch, l); weight <= most || rows == 1 {
		return use(batch)
	}
	half := func(half arrow.RecordBatch) error { return eachPiece(half, l, most, use) }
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
