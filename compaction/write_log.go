package compaction

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tarnlake/tarn/compaction/internal/policy"
	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/mor"
)

// merge writes one log file with a block for each plan. A block has no rows if all of its inputs' rows
// belong to other buckets.
func (e *executor) merge(plans []policy.Plan) ([]manifest.Block, error) {
	columns, err := e.mergedColumns(plans)
	if err != nil {
		return nil, err
	}
	out := e.newOutput(manifest.Log, e.snap.Table.Schema(), columns)
	defer out.abort()
	blocks, err := e.interleave(out, plans)
	if err != nil || out.rows == 0 {
		return blocks, err
	}
	whole, err := out.finish()
	var total float64
	weights := make([]float64, len(plans))
	for i, p := range plans {
		weights[i] = rowWeight(p.Inputs.Blocks) * float64(blocks[i].Rows)
		total += weights[i]
	}
	for i, p := range plans {
		first, last := &p.Inputs.Blocks[0], &p.Inputs.Blocks[len(p.Inputs.Blocks)-1]
		blocks[i].Span = last.Time + last.Span - first.Time
		blocks[i].File, blocks[i].Bytes = whole.File, max(int64(float64(whole.Bytes)*weights[i]/total), 1)
	}
	return blocks, err
}

// interleave copies each plan's changes to out, and returns their ranges.
func (e *executor) interleave(out *output, plans []policy.Plan) ([]manifest.Block, error) {
	if e.mode == background {
		e.backgroundCPU.Lock()
		defer e.backgroundCPU.Unlock()
	}
	if in, err := e.openInline(plans); err != nil {
		return nil, err
	} else if in != nil {
		return in.interleave(out, plans)
	}
	buffered := newBuffer(out.options.Columns)
	defer buffered.free()
	blocks := make([]manifest.Block, len(plans))
	for i, p := range plans {
		b, inputs := &blocks[i], p.Inputs.Blocks
		b.Start = out.rows + buffered.rows
		for rows, err := range e.reader.Interleave(e.ctx, e.snap, p.Inputs, inputs[0].First, inputs[len(inputs)-1].Last) {
			if err != nil {
				return nil, err
			}
			deletes, err := buffered.copyTo(out, rows)
			if err != nil {
				return nil, err
			}
			b.Rows, b.Deletes = b.Rows+rows.Len, b.Deletes+deletes
		}
	}
	return blocks, buffered.flush(out)
}

// rowWeight is the mean size of the blocks' rows.
func rowWeight(blocks []manifest.Block) float64 {
	bytes, rows := int64(1), 0
	for i := range blocks {
		bytes, rows = bytes+blocks[i].Bytes, rows+blocks[i].Rows
	}
	return float64(bytes) / float64(max(rows, 1))
}

// mergedColumns returns every column that an input has, at the widest type it has there. Dropped columns are
// among them, because the merged blocks also serve the commits before the drop.
func (e *executor) mergedColumns(plans []policy.Plan) ([]mor.Column, error) {
	columns := map[schema.ColumnID]mor.Column{change.CommitColumn: commitColumn}
	seen := map[manifest.FileID]bool{}
	var previous []mor.Column
	for _, p := range plans {
		for i := range p.Inputs.Blocks {
			b := &p.Inputs.Blocks[i]
			if b.Deletes > 0 {
				columns[change.TimeColumn] = timeColumn
			}
			if seen[b.File.ID] {
				continue
			}
			seen[b.File.ID] = true
			file, err := e.store.Open(e.snap.Table.ID, b.File)
			if err != nil {
				return nil, err
			}
			if slices.Equal(file.Columns(), previous) {
				continue
			}
			previous = file.Columns()
			for _, c := range previous {
				if known, ok := columns[c.ID]; ok {
					c.Type = c.Type.Union(known.Type)
				}
				if !change.Hidden(c.ID) {
					columns[c.ID] = c
				}
			}
		}
	}
	return slices.SortedFunc(maps.Values(columns), func(a, b mor.Column) int { return cmp.Compare(a.ID, b.ID) }), nil
}
