package compaction

import (
	"github.com/tarnlake/tarn/compaction/internal/policy"
	"github.com/tarnlake/tarn/index"
	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/mor"
)

// inlineInputs are the files of merges that take only inline blocks, laid end to end. The blocks of such a file share
// its pages, so to read it whole, once for all plans, costs what one plan's part of it would.
type inlineInputs struct {
	files   []*mor.File
	starts  map[manifest.FileID]int // each file's first row
	rows    int
	options mor.Read
}

// openInline returns nil if the plans have other inputs, or more than make one row group.
func (e *executor) openInline(plans []policy.Plan) (*inlineInputs, error) {
	in := &inlineInputs{starts: map[manifest.FileID]int{}}
	for _, p := range plans {
		for i := range p.Inputs.Blocks {
			b := &p.Inputs.Blocks[i]
			if b.File.Kind != manifest.Inline {
				return nil, nil
			}
			file, err := e.store.Open(e.snap.Table.ID, b.File)
			if err != nil {
				return nil, err
			}
			if _, seen := in.starts[b.File.ID]; !seen {
				in.files, in.starts[b.File.ID] = append(in.files, file), in.rows
				in.rows += file.Rows()
			}
			if in.rows > maxRowGroupRows || b.Start+b.Rows > file.Rows() { // the reader reports a block that is out of range
				return nil, nil
			}
		}
	}
	in.options.Defaults = e.snap.Table.EveryColumn(e.snap.Commit)
	return in, nil
}

// read appends a column of all the rows to dst.
func (in *inlineInputs) read(dst *column.Vector, id schema.ColumnID) error {
	for _, f := range in.files {
		if err := f.ReadRange(dst, id, 0, f.Rows(), in.options); err != nil {
			return err
		}
	}
	return nil
}

// keys returns each row's key, or nil if the table has none.
func (in *inlineInputs) keys(s *schema.Schema) (*index.Keys, error) {
	if !s.Keyed() {
		return nil, nil
	}
	key, keys := column.GetBatch(s.Types(s.Key)), new(index.Keys)
	defer key.Free()
	for i, id := range s.Key {
		if err := in.read(key.Columns[i], id); err != nil {
			return nil, err
		}
	}
	keys.Append(s, key.Columns)
	return keys, nil
}

// shapes returns the files' shapes, and each row's index in them.
func (in *inlineInputs) shapes() ([]change.Shape, *column.Vector, error) {
	var all change.Shapes
	var numbers []int32
	v := column.New(schema.Of(schema.Int32))
	for _, f := range in.files {
		first := v.Len
		if len(f.Shapes()) == 1 {
			v.Extend(f.Rows(), 0)
			clear(column.Values[int32](v)[first:])
		} else if err := f.ReadRange(v, change.ShapeColumn, 0, f.Rows(), mor.Read{}); err != nil {
			return nil, nil, err
		}
		numbers = numbers[:0]
		for _, shape := range f.Shapes() {
			numbers = append(numbers, all.Number(shape))
		}
		added := column.Values[int32](v)[first:]
		for i, n := range added {
			added[i] = numbers[n]
		}
	}
	return all.List, v, nil
}

// interleave is executor.interleave for these inputs.
func (in *inlineInputs) interleave(out *output, plans []policy.Plan) ([]manifest.Block, error) {
	keys, err := in.keys(out.executor.snap.Table.Schema())
	if err != nil {
		return nil, err
	}
	shapes, shapeOf, err := in.shapes()
	if err != nil {
		return nil, err
	}
	blocks, order := make([]manifest.Block, len(plans)), make([]int32, 0, in.rows)
	blockOf := make([]*manifest.Block, in.rows)
	for i, p := range plans {
		b := &blocks[i]
		b.Start = len(order)
		for j := range p.Inputs.Blocks {
			input := &p.Inputs.Blocks[j]
			first := in.starts[input.File.ID] + input.Start
			for row := first; row < first+input.Rows; row++ {
				if !input.Mixed || p.Inputs.Bucket.Holds(keys.Hash(row)) {
					order, blockOf[row] = append(order, int32(row)), input
					if shapes[shapeOf.Int(row)].Delete {
						b.Deletes++
					}
				}
			}
		}
		b.Rows = len(order) - b.Start
		if keys != nil {
			keys.Sort(order[b.Start:])
		}
	}
	return blocks, out.append(rowGroup{len(order), shapes, func(dst *column.Vector, id schema.ColumnID) (*column.Vector, error) {
		switch id {
		case change.ShapeColumn:
			dst.AppendRows(shapeOf, order)
		case change.CommitColumn:
			appendEach(dst, order, func(row int32) int64 { return blockOf[row].First })
		case change.TimeColumn:
			appendEach(dst, order, func(row int32) int64 { return blockOf[row].Time })
		default:
			all := column.Get(dst.Type)
			defer all.Free()
			if err := in.read(all, id); err != nil {
				return nil, err
			}
			dst.AppendRows(all, order)
		}
		return dst, nil
	}})
}

func appendEach(dst *column.Vector, rows []int32, value func(row int32) int64) {
	first := dst.Extend(len(rows), 0)
	values := column.Values[int64](dst)[first:]
	for i, row := range rows {
		values[i] = value(row)
	}
}
