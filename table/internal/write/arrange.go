package write

import (
	"slices"

	"github.com/tarnlake/tarn/index"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
)

// run is some consecutive changes of a commit, on their way to files.
type run struct {
	*changes
	schema     *schema.Schema
	partitions []string
	first      bool // the commit had no rows before
	last       bool // the commit has no more rows

	keys     *index.Keys
	rowBytes float64
}

// segment is the rows of a run that belong to one file group. It becomes a block.
type segment struct {
	target *targetPartition
	bucket manifest.Bucket
	rows   []int32 // in the order they are stored
	// In a table with a key: how many different ones the rows have, and the most rows that any was given.
	keys, longest int
}

func (s *segment) unique() bool { return s.keys == len(s.rows) }

// targetPartition is a partition that the commit writes to.
type targetPartition struct {
	name    string
	buckets []manifest.Bucket // those that rows are routed by
	empty   bool              // it had no rows when the writer began, or is overwritten
	bytes   float64           // while empty: an estimate of the bytes that it will take, so far
	keys    int               // likewise, of its keys
	blocks  []manifest.Block
}

// arrange cuts a run into segments, and sorts each by key.
func (o *output) arrange(r *run) []segment {
	rows := column.AppendCount(nil, 0, r.rows)
	byPartition := [][]int32{rows}
	if len(r.partitions) > 1 {
		byPartition = distribute(rows, r.partitionOf, len(r.partitions))
	}
	var segments []segment
	for number, rows := range byPartition {
		if len(rows) == 0 {
			continue
		}
		t := o.target(r.partitions, number)
		if r.keys == nil {
			segments = append(segments, segment{target: t, bucket: manifest.Whole, rows: rows})
			continue
		}
		if t.empty && o.table.Index == manifest.ExtensibleIndex {
			o.chooseBuckets(t, r, rows)
		}
		for i, rows := range route(r.keys, rows, t.buckets) {
			if len(rows) > 0 {
				segments = append(segments, segment{target: t, bucket: t.buckets[i], rows: rows})
			}
		}
	}
	if r.keys != nil {
		_ = inParallel(len(segments), threadsFor(keyOverhead*r.rows), func(i int) error { // none fails
			segments[i].sort(r.keys)
			return nil
		})
	}
	return segments
}

func (s *segment) sort(keys *index.Keys) {
	keys.Sort(s.rows)
	starts := keys.Runs(nil, s.rows)
	s.keys, s.longest = len(starts)-1, 1
	for key := 0; key < s.keys && !s.unique(); key++ {
		s.longest = max(s.longest, int(starts[key+1]-starts[key]))
	}
}

// reorderRows is the length from which a run's columns do not fit in the processor's cache.
const reorderRows = 64 << 10

// reorder moves the rows of a large run into the order of its segments, one column at a time. Each segment would
// otherwise take a pass over all of the run's memory for its few rows. It does not reorder r.keys: after arrange,
// only a run that is small enough to be inline uses them.
func (r *run) reorder(segments []segment) {
	if r.borrowed || r.rows < reorderRows {
		return
	}
	order := make([]int32, 0, r.rows)
	for _, s := range segments {
		first := len(order)
		order = append(order, s.rows...)
		column.AppendCount(s.rows[:0], first, len(s.rows))
	}
	if !consecutive(order) {
		r.rearrange(order, func(dst, src *column.Vector, _ schema.ColumnID) { dst.AppendRows(src, order) })
	}
}

// rearrange leaves the run the given rows, in that order and in memory of its own. gather appends them to each column.
func (r *run) rearrange(rows []int32, gather func(dst, src *column.Vector, id schema.ColumnID)) {
	_ = inParallel(len(r.vectors), threadsFor(r.size()), func(i int) error { // none fails
		v := r.vectors[i]
		before := v
		if r.borrowed {
			v = column.Get(v.Type)
		} else { // the vector keeps its memory, for the next run
			before = column.Get(v.Type)
			defer before.Free()
			before.AppendRange(v, 0, v.Len)
			v.Reset(v.Type)
		}
		gather(v, before, r.ids[i])
		r.vectors[i] = v
		return nil
	})
	if len(r.shapeOf) > 0 {
		shapeOf := slices.Clone(r.shapeOf)
		r.shapeOf = r.shapeOf[:len(rows)]
		for i, row := range rows {
			r.shapeOf[i] = shapeOf[row]
		}
	}
	r.rows, r.borrowed, r.partitionOf = len(rows), false, r.partitionOf[:0]
}

// target returns a partition by its number, routed as the table was when the writer began.
func (o *output) target(names []string, number int) *targetPartition {
	if len(o.targets) < len(names) {
		o.targets = append(o.targets, make([]*targetPartition, len(names)-len(o.targets))...)
	}
	if o.targets[number] == nil {
		t := &targetPartition{name: names[number], empty: true}
		if fileGroups := o.table.Groups(t.name); len(fileGroups) > 0 && !o.overwrite {
			t.buckets = make([]manifest.Bucket, len(fileGroups))
			for i, g := range fileGroups {
				t.buckets[i], t.empty = g.Bucket, t.empty && len(g.Blocks) == 0
			}
		} else {
			t.buckets = manifest.Buckets(max(o.table.Buckets, 1))
		}
		o.targets[number] = t
	}
	return o.targets[number]
}

// route returns the rows of each bucket, in their order.
func route(keys *index.Keys, rows []int32, buckets []manifest.Bucket) [][]int32 {
	if len(buckets) == 1 {
		return [][]int32{rows}
	}
	router, bucketOf := index.NewRouter(buckets), make([]int32, len(rows))
	for i, row := range rows {
		bucketOf[i] = int32(router.Route(keys.Hash(int(row))))
	}
	return distribute(rows, bucketOf, len(buckets))
}

// distribute is a stable counting sort of rows into n classes. rows[i] is of class classOf[i].
func distribute(rows, classOf []int32, n int) [][]int32 {
	next := make([]int32, n)
	for _, class := range classOf {
		next[class]++
	}
	sorted, classes := make([]int32, len(rows)), make([][]int32, n)
	var start int32
	for class, count := range next {
		classes[class], next[class] = slices.Clip(sorted[start:start+count]), start
		start += count
	}
	for i, class := range classOf {
		sorted[next[class]] = rows[i]
		next[class]++
	}
	return classes
}
