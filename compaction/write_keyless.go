package compaction

import (
	"slices"

	"github.com/tarnlake/tarn/index"
	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/mor"
)

// keyless writes the inputs' rows as one Parquet file, sorted if the table has cluster-by.
func (f fold) keyless() ([]manifest.Block, error) {
	out := f.newOutput(manifest.Parquet, f.schema, mor.ColumnsOf(f.schema, f.schema.All()))
	defer out.abort()

	// A column added after the fold's commit is the same in all these rows, so they are sorted by it as they are.
	clusterBy := f.snap.Table.Settings.ClusterBy
	order := slices.DeleteFunc(slices.Clone(clusterBy), func(id schema.ColumnID) bool { return f.schema.ByID(id) == nil || f.schema.ByID(id).Type.IsNested() })
	var err error
	if len(order) > 0 {
		err = f.sortInto(out, order)
	} else {
		err = f.copyInto(out)
	}
	if err != nil || out.rows == 0 {
		return nil, err
	}
	b, err := out.finish()
	b.Bucket, b.Clustered = manifest.Whole, clusterBy
	return []manifest.Block{b}, err
}

func (f fold) copyInto(out *output) error {
	for rows, err := range f.reader.Concatenate(f.ctx, f.snap, f.inputs, f.commit) {
		if err == nil {
			err = out.append(onDemand(f.converted(rows)))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// sortInto writes the inputs' rows to out in order of the given columns. If they do not fit in one buffer, each
// bufferful is sorted into a run of a scratch file, and the runs are then merged.
func (f fold) sortInto(out *output, order []schema.ColumnID) error {
	buffered := newBuffer(out.options.Columns)
	defer buffered.free()
	keyed := *f.schema
	keyed.Key, keyed.NullableKey = order, true
	scratch := f.newOutput(manifest.Log, f.schema, out.options.Columns)
	defer scratch.abort()
	var runs []*sortedRun
	spill := func() error {
		defer buffered.reset()
		runs = append(runs, &sortedRun{next: scratch.rows, end: scratch.rows + buffered.rows, rowBytes: buffered.size() / int64(buffered.rows)})
		return writeSorted(scratch, buffered, &keyed, maxRowGroupRows)
	}
	for rows, err := range f.reader.Interleave(f.ctx, f.snap, f.inputs, 0, f.commit) {
		if err == nil && buffered.size() >= f.bufferBytes()/2 {
			err = spill()
		}
		if err == nil {
			_, err = buffered.add(f.executor, f.converted(rows))
		}
		if err != nil {
			return err
		}
	}
	if len(runs) == 0 {
		return writeSorted(out, buffered, &keyed, clusteredRowGroupRows(buffered.rows))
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
	return (&runMerger{file: file, keyed: &keyed}).mergeInto(out, runs, clusteredRowGroupRows(spilled.Rows))
}

// clusteredRowGroupRows keeps row groups a small part of their file, since they are what a filter skips.
func clusteredRowGroupRows(fileRows int) int { return min(max(fileRows/32, 2048), maxRowGroupRows/4) }

func writeSorted(out *output, buffered *buffer, keyed *schema.Schema, rowGroupRows int) error {
	var keys index.Keys
	keys.Append(keyed, buffered.columns(keyed.Key))
	sorted := column.AppendCount(nil, 0, buffered.rows)
	keys.Sort(sorted)
	for rows := range slices.Chunk(sorted, rowGroupRows) {
		if err := out.append(buffered.pick(rows)); err != nil {
			return err
		}
	}
	return nil
}

// sortedRun is a sorted range of a scratch file, of which rows [next, end) are still to be merged.
type sortedRun struct {
	next, end int
	rowBytes  int64
	keys      index.Keys // of the next few rows; that of row next is at index at
	at        int
	taken     int // how many rows before next are in the row group being made
	offset    int // where the next of those is among the rows gathered for that row group
}

func compareNext(a, b *sortedRun) int { return index.Compare(&a.keys, a.at, &b.keys, b.at) }

// runMerger merges the sorted runs of a scratch file. It reads a few keys of each at a time. Package scan's merge
// would need all rows with equal keys in memory at once, and a cluster-by column may have very few values.
type runMerger struct {
	file  *mor.File
	keyed *schema.Schema
	runs  []*sortedRun // those with rows left, in order of their next key
}

func (m *runMerger) mergeInto(out *output, runs []*sortedRun, rowGroupRows int) error {
	for _, run := range runs {
		if err := m.loadKeys(run); err != nil {
			return err
		}
	}
	m.runs = slices.SortedFunc(slices.Values(runs), compareNext)
	var sources []*sortedRun
	for len(m.runs) > 0 {
		sources = sources[:0]
		for bytes := int64(0); len(m.runs) > 0 && len(sources) < rowGroupRows && bytes < out.executor.bufferBytes()/2; {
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

// advance takes the next row of the first run, and moves that run to its new place.
func (m *runMerger) advance(run *sortedRun) error {
	run.next, run.at, run.taken = run.next+1, run.at+1, run.taken+1
	if run.next == run.end {
		m.runs = m.runs[1:]
		return nil
	}
	if run.at == run.keys.Len() {
		if err := m.loadKeys(run); err != nil {
			return err
		}
	}
	ahead, _ := slices.BinarySearchFunc(m.runs[1:], run, compareNext)
	copy(m.runs, m.runs[1:ahead+1])
	m.runs[ahead] = run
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

// gather returns the next row of each of sources, in order. Each run's share is one range of the file.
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
