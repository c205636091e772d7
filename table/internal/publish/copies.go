package publish

import (
	"maps"
	"slices"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/partition"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/scan"
)

// mostOpenCopies is how many files of copied rows a file group has open at a time.
const mostOpenCopies = 128

// copies writes the rows of one file group that no published file has. Each of Iceberg's files is of one partition, so where rows
// move they take a file for each. If those are many, the rows must be given again, in further passes.
type copies struct {
	*snapshotWriter
	outputs map[string]*output // by partition; nil for one whose file is finished
	open    []*output
	skipped bool // some partition's rows were left for the next pass
}

// writeCopies calls giveRows, which must append the same rows each time, until all are written. It returns their files.
func (w *snapshotWriter) writeCopies(giveRows func(to func(*scan.Rows) error) error) (files []file, err error) {
	c := copies{snapshotWriter: w, outputs: map[string]*output{}}
	defer func() {
		for _, o := range c.open {
			o.abort()
		}
	}()
	for more := true; more; more = c.skipped {
		c.open, c.skipped = nil, false
		if err := giveRows(c.append); err != nil {
			return nil, err
		}
		for _, o := range c.open {
			if files, err = o.finish(files); err != nil {
				return nil, err
			}
		}
		for name := range c.outputs {
			c.outputs[name] = nil
		}
	}
	return files, nil
}

// outputFor returns the output of a partition, or nil if this pass leaves its rows out.
func (c *copies) outputFor(name []byte) *output {
	o, known := c.outputs[string(name)]
	switch {
	case known:
	case len(c.open) == mostOpenCopies:
		c.skipped = true
	default:
		o = c.newCopy()
		c.outputs[string(name)], c.open = o, append(c.open, o)
	}
	return o
}

func (c *copies) append(rows *scan.Rows) error {
	if !c.schema.RowsMove() {
		return c.outputFor(nil).append(rows.Len, rows.Read)
	}
	picks := map[*output][]int32{}
	err := partition.Names(c.schema.Schema, rows.Len, rows.Read, func(row int, name []byte) {
		if o := c.outputFor(name); o != nil {
			picks[o] = append(picks[o], int32(row))
		}
	})
	if err != nil {
		return err
	}
	read := map[schema.ColumnID]*column.Vector{} // each column is read once for all partitions, unless the rows are too wide to keep
	defer func() { (&column.Batch{Columns: slices.Collect(maps.Values(read))}).Free() }()
	for _, o := range c.open {
		picked := picks[o]
		if picked == nil {
			continue
		}
		pick := func(dst *column.Vector, id schema.ColumnID) (_ *column.Vector, err error) {
			if read[id] == nil {
				read[id], err = rows.Read(column.Get(dst.Type), id)
			}
			if err == nil {
				dst.AppendRows(read[id], picked)
			}
			return dst, err
		}
		if rows.Wide {
			pick = rows.Select(picked).Read
		}
		if err := o.append(len(picked), pick); err != nil {
			return err
		}
	}
	return nil
}
