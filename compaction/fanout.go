package compaction

import (
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/tarnlake/tarn/index"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/mor"
	"github.com/tarnlake/tarn/scan"
)

// fanOut shares rows among several files. It gathers rows first, so that each file's row groups are as large as memory allows.
type fanOut struct {
	*executor
	outputs []*output
	buffer  *buffer   // made when first needed
	picks   [][]int32 // by output: its rows of the buffer
}

func (f fold) newFanOut(kind manifest.FileKind, columns []mor.Column, files int) *fanOut {
	o := &fanOut{executor: f.executor, picks: make([][]int32, files)}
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
	kept := make([]int32, 0, len(places))
	for row, place := range places {
		if place < 0 || int(place) >= len(o.outputs) {
			continue
		}
		at := len(kept)
		if o.buffer != nil {
			at += o.buffer.rows
		}
		o.picks[place], kept = append(o.picks[place], int32(at)), append(kept, int32(row))
	}
	if len(kept) == 0 {
		return nil
	}
	if len(kept) < rows.Len {
		rows = rows.Select(kept)
	}
	if rows.Wide { // they do not fit in memory, so they are read anew for each output
		return o.write(func(picked []int32) rowGroup { return onDemand(rows.Select(picked)) })
	}
	if o.buffer == nil {
		o.buffer = newBuffer(o.outputs[0].options.Columns)
	}
	if _, err := o.buffer.add(o.executor, rows); err != nil || o.buffer.size() < o.bufferBytes()/2 {
		return err
	}
	return o.flush()
}

func (o *fanOut) flush() error {
	if o.buffer == nil {
		return nil
	}
	defer o.buffer.reset()
	return o.write(o.buffer.pick)
}

func (o *fanOut) write(pick func([]int32) rowGroup) error {
	for place, picked := range o.picks {
		for some := range slices.Chunk(picked, maxRowGroupRows) {
			if err := o.outputs[place].append(pick(some)); err != nil {
				return err
			}
		}
		o.picks[place] = picked[:0]
	}
	return nil
}

// finish returns a block for each output. That of one which got no rows is zero.
func (o *fanOut) finish() ([]manifest.Block, error) {
	if err := o.flush(); err != nil {
		return nil, err
	}
	return finishAll(o.outputs)
}

func (o *fanOut) close() {
	for _, out := range o.outputs {
		out.abort()
	}
	if o.buffer != nil {
		o.buffer.free()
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
