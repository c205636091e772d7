package compaction

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tarnlake/tarn/compaction/internal/policy"
	"github.com/tarnlake/tarn/index"
	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/mor"
	"github.com/tarnlake/tarn/scan"
)

// fold is the rewrite of some blocks of one file group as their state at a commit.
type fold struct {
	*executor
	commit int64
	schema *schema.Schema // of the output
	inputs manifest.FileGroup
	expiry int64 // tombstones from before this time are left out
}

// then returns the schema of the inputs.
func (f fold) then() *schema.Schema { return f.snap.Table.SchemaAt(f.commit) }

// converted gives rows of the inputs the types of the output.
func (f fold) converted(rows *scan.Rows) *scan.Rows { return rows.Converted(f.then(), f.schema) }

// children returns the buckets that the fold fills. The size of logs says little about the rows that survive them, so
// a file group that may have to grow has its rows counted first, which reads only keys.
func (f fold) children(kind policy.Kind) ([]manifest.Bucket, error) {
	if kind == policy.Double {
		children := f.inputs.Bucket.Children()
		return children[:], nil
	}
	live := 0
	if policy.MayGrow(f.snap.Table, f.inputs) {
		for folded, err := range f.reader.Fold(f.ctx, f.snap.At(f.commit), f.schema, f.inputs, f.expiry) {
			if err != nil {
				return nil, err
			}
			live += folded.Live.Len
		}
	}
	return policy.Children(f.snap.Table, f.inputs, live), nil
}

// write makes the fold's files, and returns their blocks in the order they apply.
func (f fold) write(children []manifest.Bucket) (blocks []manifest.Block, err error) {
	if len(f.inputs.Blocks) == 0 {
		return nil, nil
	}
	if f.schema.Keyed() {
		blocks, err = f.keyed(children)
	} else {
		blocks, err = f.keyless()
	}
	last := &f.inputs.Blocks[len(f.inputs.Blocks)-1]
	for i := range blocks {
		if b := &blocks[i]; b.Deletes == 0 {
			b.Time = last.Time + last.Span
		}
	}
	return blocks, err
}

// keyed writes each child's tombstones and base file, and returns their blocks in that order.
func (f fold) keyed(children []manifest.Bucket) ([]manifest.Block, error) {
	live := f.newFanOut(manifest.Parquet, mor.ColumnsOf(f.schema, f.schema.All()), children)
	defer live.close()
	deleted := f.newFanOut(manifest.Log, tombstoneColumns(f.schema), children)
	defer deleted.close()
	oldest := int64(manifest.Forever)
	for folded, err := range f.reader.Fold(f.ctx, f.snap.At(f.commit), f.schema.Before(f.then()), f.inputs, f.expiry) {
		if err != nil {
			return nil, err
		}
		if err := live.append(f.converted(folded.Live)); err != nil {
			return nil, err
		}
		if err := deleted.append(f.converted(folded.Tombstones)); errors.As(err, new(cast.Misfit)) {
			return nil, fmt.Errorf("in the tombstone of a deleted row, %w", err)
		} else if err != nil {
			return nil, err
		}
		if oldest, err = earliest(oldest, folded.Tombstones); err != nil {
			return nil, err
		}
	}
	tombstones, err := deleted.finish()
	if err != nil {
		return nil, err
	}
	for i := range tombstones {
		b := &tombstones[i]
		b.Deletes, b.Time = b.Rows, oldest
	}
	bases, err := live.finish()
	for i := range bases {
		bases[i].Unique = true
	}
	return append(tombstones, bases...), err
}

// earliest returns the least of a time and the tombstones' times.
func earliest(time int64, tombstones *scan.Rows) (int64, error) {
	if tombstones.Len == 0 {
		return time, nil
	}
	times := column.Get(schema.Of(schema.Int64))
	defer times.Free()
	if _, err := tombstones.Read(times, change.TimeColumn); err != nil {
		return 0, err
	}
	return min(time, slices.Min(column.Values[int64](times))), nil
}

var (
	commitColumn = mor.Column{ID: change.CommitColumn, Name: change.CommitField, Type: schema.Of(schema.Int64)}
	timeColumn   = mor.Column{ID: change.TimeColumn, Name: "_time", Type: schema.Of(schema.Int64)}
)

func tombstoneColumns(s *schema.Schema) []mor.Column {
	ids := slices.DeleteFunc(s.All(), func(id schema.ColumnID) bool { return !s.IsKey(id) && !s.IsOrdering(id) })
	return append(mor.ColumnsOf(s, ids), timeColumn)
}

// fanOut writes rows to a file for each child bucket, by the hashes of their keys.
type fanOut struct {
	fold
	buckets []manifest.Bucket
	outputs []*output
	columns []mor.Column
	buffer  *buffer // made when first needed
	keys    index.Keys
}

func (f fold) newFanOut(kind manifest.FileKind, columns []mor.Column, buckets []manifest.Bucket) *fanOut {
	o := &fanOut{fold: f, buckets: buckets, columns: columns}
	for range buckets {
		o.outputs = append(o.outputs, f.newOutput(kind, f.schema, columns))
	}
	return o
}

func (o *fanOut) append(rows *scan.Rows) error {
	if rows.Len == 0 {
		return nil
	}
	if len(o.outputs) == 1 {
		return o.outputs[0].append(onDemand(rows))
	}
	key, pick, err := o.load(rows)
	if err != nil {
		return err
	}
	o.keys.Reset()
	o.keys.Append(o.schema, key)
	mod, n := uint64(o.inputs.Bucket.Mod), uint64(len(o.outputs))
	picks := make([][]int32, n)
	for row := range rows.Len {
		child := o.keys.Hash(row) / mod % n
		picks[child] = append(picks[child], int32(row))
	}
	for child, picked := range picks {
		if err := o.outputs[child].append(pick(picked)); err != nil {
			return err
		}
	}
	return nil
}

// load returns the key columns of rows, and a way to pick some. Wide ones are read anew for each child.
func (o *fanOut) load(rows *scan.Rows) (key []*column.Vector, pick func([]int32) rowGroup, err error) {
	if o.buffer == nil {
		columns := o.columns
		if rows.Wide {
			columns = mor.ColumnsOf(o.schema, o.schema.Key)
		}
		o.buffer = newBuffer(columns)
	}
	o.buffer.reset()
	_, err = o.buffer.add(o.executor, rows)
	pick = o.buffer.pick
	if rows.Wide {
		pick = func(picked []int32) rowGroup { return onDemand(rows.Select(picked)) }
	}
	return o.buffer.columns(o.schema.Key), pick, err
}

// finish returns a block for each child that got rows.
func (o *fanOut) finish() ([]manifest.Block, error) {
	var blocks []manifest.Block
	for child, out := range o.outputs {
		if out.rows == 0 {
			continue
		}
		b, err := out.finish()
		if err != nil {
			return nil, err
		}
		b.Bucket = o.buckets[child]
		blocks = append(blocks, b)
	}
	return blocks, nil
}

func (o *fanOut) close() {
	for _, out := range o.outputs {
		out.abort()
	}
	if o.buffer != nil {
		o.buffer.free()
	}
}

// execute writes the files of a plan other than a merge.
func (e *executor) execute(p policy.Plan) (manifest.Rewrite, error) {
	if err := e.proceed(); err != nil {
		return manifest.Rewrite{}, err
	}
	t := e.snap.Table
	if p.Kind == policy.Index {
		rewrite := rewriteFor(manifest.Index, p)
		rewrite.Outputs = slices.Clone(p.Inputs.Blocks)
		return rewrite, e.addBlooms(rewrite.Outputs)
	}
	commit, asOf := policy.FoldPoint(t, p, e.now())
	f := fold{executor: e, commit: commit, schema: t.SchemaAt(commit), inputs: p.Inputs}
	if ttl := t.Settings.TombstoneTTL; ttl > 0 {
		f.expiry = asOf - ttl.Microseconds()
	}
	rewrite := rewriteFor(manifest.Fold, p)
	rewrite.Commit = commit
	children, err := f.children(p.Kind)
	if err != nil {
		return rewrite, err
	}
	if len(children) > 1 {
		rewrite.Into = children
	}
	if rewrite.Outputs, err = f.write(children); err != nil {
		return rewrite, err
	}
	return rewrite, e.addBlooms(rewrite.Outputs)
}
