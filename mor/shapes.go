package mor

import (
	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/parquet/page"
	"github.com/tarnlake/tarn/internal/schema"
)

// numberShapes returns the file's number for each shape of a row group. When the file gets its second shape,
// the rows before, which all have the first, are given their part of the shape column.
func (w *Writer) numberShapes(shapes []change.Shape) ([]int32, error) {
	had, numbers := len(w.shapes.List), make([]int32, len(shapes))
	for i, s := range shapes {
		numbers[i] = w.shapes.Number(s)
	}
	if had > 1 || len(w.shapes.List) == 1 || w.rows == 0 {
		return numbers, nil
	}
	const batch = 64 << 10
	last := len(w.columns) - 1
	zeros := column.New(w.columns[last].Type)
	zeros.Extend(min(batch, w.rows), 0)
	clear(zeros.Data)
	return numbers, page.EncodeGroup((w.rows+batch-1)/batch, 1, func(i int, e *page.Encoder, c *page.Chunk) error {
		zeros.Truncate(min(batch, w.rows-i*batch))
		e.Encode(c, zeros, w.encoding(&w.columns[last]))
		return nil
	}, func(_ int, c *page.Chunk) error { return w.emit(last, c) })
}

// readShapes fills dst with the file's number for the shape of each row of a row group.
func readShapes(dst *column.Vector, rows int, numbers []int32, read func(*column.Vector, schema.ColumnID) (*column.Vector, error)) (*column.Vector, error) {
	dst.Extend(rows, 0)
	renumbered := column.Values[int32](dst)
	if len(numbers) == 1 {
		for i := range renumbered {
			renumbered[i] = numbers[0]
		}
		return dst, nil
	}
	scratch := column.Get(dst.Type)
	defer scratch.Free()
	given, err := read(scratch, change.ShapeColumn)
	if err != nil {
		return nil, err
	}
	if given.Type != dst.Type || given.Len != rows || given.Nulls() > 0 {
		return nil, fault.Invalidf("each of %d rows needs the index of its shape, as an int32", rows)
	}
	for i, shape := range column.Values[int32](given) {
		if shape < 0 || int(shape) >= len(numbers) {
			return nil, fault.Invalidf("row %d has shape %d, and there are only %d", i, shape, len(numbers))
		}
		renumbered[i] = numbers[shape]
	}
	return dst, nil
}
