package compaction

import (
	"golang.org/x/sync/errgroup"

	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/mor"
	"github.com/tarnlake/tarn/scan"
)

// maxRowGroupRows is the most rows that a row group of a file may have.
const maxRowGroupRows = 256 << 10

// rowGroup is rows whose columns are made on demand, as mor.Writer takes them.
type rowGroup struct {
	rows   int
	shapes []change.Shape
	read   func(dst *column.Vector, id schema.ColumnID) (*column.Vector, error)
}

func onDemand(rows *scan.Rows) rowGroup { return rowGroup{rows.Len, rows.Shapes, rows.Read} }

// buffer collects rows in memory, so that small inputs share a row group and one input can be split or sorted.
type buffer struct {
	rows    int
	shapes  change.Shapes
	vectors map[schema.ColumnID]*column.Vector // change.ShapeColumn is always among them
}

func newBuffer(columns []mor.Column) *buffer { return newBufferFrom(column.Get, columns) }

func newBufferFrom(vector func(schema.Type) *column.Vector, columns []mor.Column) *buffer {
	b := &buffer{vectors: map[schema.ColumnID]*column.Vector{change.ShapeColumn: vector(schema.Of(schema.Int32))}}
	for _, c := range columns {
		b.vectors[c.ID] = vector(c.Type)
	}
	return b
}

// add appends all of rows, and returns how many of them are deletes.
func (b *buffer) add(e *executor, rows *scan.Rows) (deletes int, err error) {
	var readers errgroup.Group
	readers.SetLimit(e.threads)
	for id, v := range b.vectors {
		if id == change.ShapeColumn {
			continue
		}
		read := func() error {
			if err := e.proceed(); err != nil {
				return err
			}
			_, err := rows.Read(v, id)
			return err
		}
		if e.threads > 1 && rows.Len >= 4096 {
			readers.Go(read)
		} else if err := read(); err != nil {
			return 0, err
		}
	}
	if err := readers.Wait(); err != nil {
		return 0, err
	}
	return b.addShapes(rows)
}

func (b *buffer) addShapes(rows *scan.Rows) (deletes int, err error) {
	v := b.vectors[change.ShapeColumn]
	if len(rows.Shapes) > 1 {
		if _, err := rows.Read(v, change.ShapeColumn); err != nil {
			return 0, err
		}
	} else {
		v.Extend(rows.Len, 0)
		clear(column.Values[int32](v)[b.rows:])
	}
	return b.takeShapes(rows.Shapes), nil
}

// takeShapes completes the rows that were last added to the vectors, whose shape column indexes the given shapes. It returns how
// many of them are deletes.
func (b *buffer) takeShapes(shapes []change.Shape) (deletes int) {
	numbers := make([]int32, len(shapes)) // each shape's in b, plus 1; only shapes in use get one
	added := column.Values[int32](b.vectors[change.ShapeColumn])[b.rows:]
	for i, n := range added {
		if numbers[n] == 0 {
			numbers[n] = b.shapes.Number(shapes[n]) + 1
		}
		added[i] = numbers[n] - 1
		if shapes[n].Delete {
			deletes++
		}
	}
	b.rows += len(added)
	return deletes
}

func (b *buffer) size() (bytes int64) {
	for _, v := range b.vectors {
		bytes += int64(v.Size())
	}
	return bytes
}

// columns returns the vectors of the given columns.
func (b *buffer) columns(ids []schema.ColumnID) []*column.Vector {
	vectors := make([]*column.Vector, len(ids))
	for i, id := range ids {
		vectors[i] = b.vectors[id]
	}
	return vectors
}

// all returns every row, without a copy.
func (b *buffer) all() rowGroup {
	return rowGroup{b.rows, b.shapes.List, func(_ *column.Vector, id schema.ColumnID) (*column.Vector, error) {
		return b.vectors[id], nil
	}}
}

// pick returns the given rows, in the order given.
func (b *buffer) pick(rows []int32) rowGroup {
	return rowGroup{len(rows), b.shapes.List, func(dst *column.Vector, id schema.ColumnID) (*column.Vector, error) {
		dst.AppendRows(b.vectors[id], rows)
		return dst, nil
	}}
}

func (b *buffer) reset() {
	b.rows, b.shapes = 0, change.Shapes{}
	for _, v := range b.vectors {
		v.Reset(v.Type)
	}
}

func (b *buffer) free() {
	for _, v := range b.vectors {
		v.Free()
	}
}

// copyTo adds rows to b, and writes b to out whenever it has enough for a row group. The caller ends with flush.
func (b *buffer) copyTo(out *output, rows *scan.Rows) (deletes int, err error) {
	if b.rows+rows.Len > maxRowGroupRows {
		if err := b.flush(out); err != nil {
			return 0, err
		}
	}
	if deletes, err = b.add(out.executor, rows); err != nil {
		return 0, err
	}
	if b.rows >= maxRowGroupRows/2 || b.size() >= out.executor.bufferBytes()/2 {
		err = b.flush(out)
	}
	return deletes, err
}

func (b *buffer) flush(out *output) error {
	defer b.reset()
	return out.append(b.all())
}
