package compaction

import (
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/tarnlake/tarn/index"
	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/mor"
	"github.com/tarnlake/tarn/scan"
)

// fanOut shares rows among several files. It gathers each file's rows first, so that its row groups are as large as memory allows.
type fanOut struct {
	*executor
	outputs  []*output
	gathered []*buffer // by output; nil for one that has no rows waiting
}

func (f fold) newFanOut(kind manifest.FileKind, columns []mor.Column, files int) *fanOut {
	o := &fanOut{executor: f.executor, gathered: make([]*buffer, files)}
	for range files {
		o.outputs = append(o.outputs, f.newOutput(kind, f.schema, columns))
	}
	return o
}

// append gives each row to the output that places has for it, and leaves out a row whose place is not an output's. With no
// places, all go to the first.
func (o *fanOut) append(rows *scan.Rows, places []int32) error {
	if places == nil {
		return o.outputs[0].append(onDemand(rows))
	}
	picks, kept := make([][]int32, len(o.outputs)), make([]int32, 0, len(places))
	for row, place := range places {
		if place >= 0 && int(place) < len(o.outputs) {
			picks[place], kept = append(picks[place], int32(len(kept))), append(kept, int32(row))
		}
	}
	if len(kept) == 0 {
		return nil
	}
	if len(kept) < rows.Len {
		rows = rows.Select(kept)
	}
	if rows.Wide {
		return o.appendWide(rows, picks)
	}
	for place, b := range o.gathered {
		if b != nil && b.rows+len(picks[place]) > maxRowGroupRows {
			if err := o.flush(place); err != nil {
				return err
			}
		}
	}
	if err := o.gather(rows, picks); err != nil {
		return err
	}
	return o.flushDownTo(o.bufferBytes() * 3 / 4) // vectors have room to grow
}

// appendWide reads rows anew for each output, since they may not fit in memory.
func (o *fanOut) appendWide(rows *scan.Rows, picks [][]int32) error {
	for place, picked := range picks {
		if err := o.outputs[place].append(onDemand(rows.Select(picked))); err != nil {
			return err
		}
	}
	return nil
}

// gather adds each output's picks to its buffer. It deals out a column as soon as it has read it, while that is in the processor's cache.
func (o *fanOut) gather(rows *scan.Rows, picks [][]int32) error {
	columns := o.outputs[0].options.Columns
	deal := func(id schema.ColumnID, t schema.Type) error {
		all := column.Get(t)
		defer all.Free()
		if _, err := rows.Read(all, id); err != nil {
			return err
		}
		for place, picked := range picks {
			if picked != nil {
				o.gathered[place].vectors[id].AppendRows(all, picked)
			}
		}
		return o.proceed()
	}
	for place, picked := range picks {
		if picked != nil && o.gathered[place] == nil {
			o.gathered[place] = newBufferFrom(column.New, columns) // a pooled vector may be far larger than its share
		}
	}
	var readers errgroup.Group
	readers.SetLimit(o.threads)
	readers.Go(func() error { return deal(change.ShapeColumn, schema.Of(schema.Int32)) })
	for _, c := range columns {
		readers.Go(func() error { return deal(c.ID, c.Type) })
	}
	if err := readers.Wait(); err != nil {
		return err
	}
	for place, picked := range picks {
		if picked != nil {
			o.gathered[place].takeShapes(rows.Shapes)
		}
	}
	return nil
}

// flushDownTo writes the largest buffers, until the others take no more than so many bytes.
func (o *fanOut) flushDownTo(bytes int64) error {
	sizes, total := make([]int64, len(o.gathered)), int64(0)
	for place, b := range o.gathered {
		if b != nil {
			sizes[place] = b.size()
			total += sizes[place]
		}
	}
	for total > bytes {
		place := slices.Index(sizes, slices.Max(sizes))
		if err := o.flush(place); err != nil {
			return err
		}
		total, sizes[place] = total-sizes[place], 0
	}
	return nil
}

func (o *fanOut) flush(place int) error {
	b := o.gathered[place]
	o.gathered[place] = nil
	return o.outputs[place].append(b.all())
}

// finish returns a block for each output. That of one which got no rows is zero.
func (o *fanOut) finish() ([]manifest.Block, error) {
	if err := o.flushDownTo(0); err != nil {
		return nil, err
	}
	return finishAll(o.outputs)
}

func (o *fanOut) close() {
	for _, out := range o.outputs {
		out.abort()
	}
}

// finishAll returns a block for each output, or a zero one if it has no rows. Several wait for the disk at once.
func finishAll(outputs []*output) ([]manifest.Block, error) {
	blocks := make([]manifest.Block, len(outputs))
	var all errgroup.Group
	all.SetLimit(8)
	for i, out := range outputs {
		if out.rows > 0 {
			all.Go(func() (err error) {
				blocks[i], err = out.finish()
				return err
			})
		}
	}
	return blocks, all.Wait()
}

// childrenOf returns, for each row, the index of its bucket among the fold's children; or nil if there is only one.
func (f fold) childrenOf(rows *scan.Rows, children int) ([]int32, error) {
	if children == 1 || rows.Len == 0 {
		return nil, nil
	}
	key, err := f.readKey(rows)
	if err != nil {
		return nil, err
	}
	defer key.Free()
	var keys index.Keys
	keys.Append(f.schema, key.Columns)
	places := make([]int32, rows.Len)
	for row := range places {
		places[row] = int32(keys.Hash(row) / uint64(f.inputs.Bucket.Mod) % uint64(children))
	}
	return places, nil
}

func (f fold) readKey(rows *scan.Rows) (*column.Batch, error) {
	key := column.GetBatch(f.schema.Types(f.schema.Key))
	for i, id := range f.schema.Key {
		if _, err := rows.Read(key.Columns[i], id); err != nil {
			return nil, err
		}
	}
	return key, nil
}
