package compaction

import (
	"container/heap"
	"slices"

	"github.com/tarnlake/tarn/index"
	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/mor"
)

// sortInto writes the inputs' rows to out in order of the given columns. What does not fit in one window is
// sorted a window at a time into a scratch file, whose runs are then merged.
func (f fold) sortInto(out *output, order []schema.ColumnID) error {
	held := newBuffer(out.options.Columns)
	defer held.free()
	keyed := *f.schema
	keyed.Key, keyed.NullableKey = order, true
	scratch := f.newOutput(manifest.Log, f.schema, out.options.Columns)
	defer scratch.abort()
	var runs []*sortedRun
	spill := func() error {
		defer held.reset()
		runs = append(runs, &sortedRun{next: scratch.rows, end: scratch.rows + held.rows, rowBytes: held.size() / int64(held.rows)})
		return writeSorted(scratch, held, &keyed, maxGroupRows)
	}
	for rows, err := range f.reader.Interleave(f.ctx, f.snap, f.inputs, 0, f.commit) {
		if err == nil && held.size() >= f.window()/2 {
			err = spill()
		}
		if err == nil {
			_, err = held.add(f.run, rows)
		}
		if err != nil {
			return err
		}
	}
	if len(runs) == 0 {
		return writeSorted(out, held, &keyed, clusteredGroupRows(held.rows))
	}
	if err := spill(); err != nil {
		return err
	}
	spilled, err := scratch.finish()
	if err != nil {
		return err
	}
	defer f.discard(spilled.File)
	file, err := f.store.Open(f.snap.Table.ID, spilled.File)
	if err != nil {
		return err
	}
	return (&runMerger{file: file, keyed: &keyed}).mergeInto(out, runs, clusteredGroupRows(spilled.Rows))
}

// clusteredGroupRows keeps row groups a small part of their file, since they are what a filter skips.
func clusteredGroupRows(fileRows int) int { return min(max(fileRows/32, 2048), maxGroupRows/4) }

func writeSorted(out *output, held *buffer, keyed *schema.Schema, groupRows int) error {
	var keys index.Keys
	keys.Append(keyed, held.columns(keyed.Key))
	sorted := column.AppendCount(nil, 0, held.rows)
	keys.Sort(sorted)
	for rows := range slices.Chunk(sorted, groupRows) {
		if err := out.append(held.pick(rows)); err != nil {
			return err
		}
	}
	return nil
}

// sortedRun is a sorted range of a scratch file, of which rows [next, end) are still to be merged.
type sortedRun struct {
	next, end int
	rowBytes  int64
	keys      index.Keys // of some rows, of which row next has index at
	at        int
	taken     int // how many rows before next are in the row group being made
	offset    int // where the next of those is among the group's gathered rows
}

// runMerger is a heap of the runs that have rows left, by their next key.
type runMerger struct {
	file  *mor.File
	keyed *schema.Schema
	runs  []*sortedRun
}

func (m *runMerger) Len() int      { return len(m.runs) }
func (m *runMerger) Swap(i, j int) { m.runs[i], m.runs[j] = m.runs[j], m.runs[i] }
func (m *runMerger) Push(run any)  { m.runs = append(m.runs, run.(*sortedRun)) }

func (m *runMerger) Less(i, j int) bool {
	a, b := m.runs[i], m.runs[j]
	return index.Compare(&a.keys, a.at, &b.keys, b.at) < 0
}

func (m *runMerger) Pop() any {
	last := m.runs[len(m.runs)-1]
	m.runs = m.runs[:len(m.runs)-1]
	return last
}

func (m *runMerger) mergeInto(out *output, runs []*sortedRun, groupRows int) error {
	for _, run := range runs {
		if err := m.loadKeys(run); err != nil {
			return err
		}
		heap.Push(m, run)
	}
	var sources []*sortedRun
	for len(m.runs) > 0 {
		sources = sources[:0]
		for bytes := int64(0); len(m.runs) > 0 && len(sources) < groupRows && bytes < out.run.window()/2; {
			run := m.runs[0]
			sources, bytes = append(sources, run), bytes+run.rowBytes
			if err := m.advance(run); err != nil {
				return err
			}
		}
		if err := out.append(m.gather(runs, sources)); err != nil {
			return err
		}
		for _, run := range runs {
			run.taken = 0
		}
	}
	return nil
}

// advance takes the next row of the run at the top of the heap.
func (m *runMerger) advance(run *sortedRun) error {
	run.next, run.at, run.taken = run.next+1, run.at+1, run.taken+1
	if run.next == run.end {
		heap.Pop(m)
		return nil
	}
	if run.at == run.keys.Len() {
		if err := m.loadKeys(run); err != nil {
			return err
		}
	}
	heap.Fix(m, 0)
	return nil
}

func (m *runMerger) loadKeys(run *sortedRun) error {
	const keyRows, keyBytes = 2048, 1 << 20
	rows := int(min(keyRows, keyBytes/(run.rowBytes+1)+1))
	key := column.GetBatch(m.keyed.Types(m.keyed.Key))
	defer key.Free()
	for i, id := range m.keyed.Key {
		if err := m.file.ReadRange(key.Columns[i], id, run.next, min(run.next+rows, run.end), mor.Read{}); err != nil {
			return err
		}
	}
	run.keys.Reset()
	run.keys.Append(m.keyed, key.Columns)
	run.at = 0
	return nil
}

// gather returns a row from each of sources in turn. Each run's share is one range of the file.
func (m *runMerger) gather(runs, sources []*sortedRun) rowGroup {
	offset := 0
	for _, run := range runs {
		run.offset, offset = offset, offset+run.taken
	}
	order := make([]int32, len(sources))
	for i, run := range sources {
		order[i] = int32(run.offset)
		run.offset++
	}
	// Rows without a key have nothing that tells one shape from another.
	shapes := []change.Shape{m.file.Shapes()[0]}
	return rowGroup{len(order), shapes, func(dst *column.Vector, id schema.ColumnID) (*column.Vector, error) {
		ranges := column.Get(dst.Type)
		defer ranges.Free()
		for _, run := range runs {
			if run.taken == 0 {
				continue
			}
			if err := m.file.ReadRange(ranges, id, run.next-run.taken, run.next, mor.Read{}); err != nil {
				return nil, err
			}
		}
		dst.AppendRows(ranges, order)
		return dst, nil
	}}
}
