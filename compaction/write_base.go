package compaction

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/tarnlake/tarn/compaction/internal/policy"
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
	// asChanges says that the output will be committed as changes, and not stand as folded state. It is then not cut by partition.
	asChanges bool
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

// state yields the inputs' state, in the types of the output.
func (f fold) state() iter.Seq2[scan.Folded, error] {
	return func(yield func(scan.Folded, error) bool) {
		for folded, err := range f.reader.Fold(f.ctx, f.snap.At(f.commit), f.schema.Before(f.then()), f.inputs, f.expiry) {
			if err == nil {
				folded, err = scan.Folded{Live: f.converted(folded.Live), Tombstones: f.converted(folded.Tombstones)}, f.proceed()
			}
			if !yield(folded, err) {
				return
			}
		}
	}
}

// baseWriter writes the live rows of a fold, which it is given in key order.
type baseWriter interface {
	append(*scan.Rows) error
	finish() (byChild [][]manifest.Block, err error)
	close()
}

// wholeBase is the baseWriter of one file for each child.
type wholeBase struct {
	fold  fold
	files *fanOut
}

func (w wholeBase) append(rows *scan.Rows) error { return w.fold.appendByChild(w.files, rows) }

func (w wholeBase) finish() ([][]manifest.Block, error) {
	files, err := w.files.finish()
	byChild := make([][]manifest.Block, len(files))
	for child, b := range files {
		if b.Rows > 0 {
			b.Unique = true
			byChild[child] = []manifest.Block{b}
		}
	}
	return byChild, err
}

func (w wholeBase) close() { w.files.close() }

func (f fold) newBaseWriter(children int) (baseWriter, error) {
	if f.schema.RowsMove() && !f.asChanges {
		return f.newPartitionedBase(children)
	}
	return wholeBase{f, f.newFanOut(manifest.Parquet, mor.ColumnsOf(f.schema, f.schema.All()), children)}, nil
}

// appendByChild gives each row to the output of its child bucket.
func (f fold) appendByChild(to *fanOut, rows *scan.Rows) error {
	places, err := f.childrenOf(rows, len(to.outputs))
	if err != nil {
		return err
	}
	return to.append(rows, places)
}

// keyed writes each child's tombstones and base, and returns their blocks in that order.
func (f fold) keyed(children []manifest.Bucket) (blocks []manifest.Block, _ error) {
	live, err := f.newBaseWriter(len(children))
	if err != nil {
		return nil, err
	}
	defer live.close()
	deleted := f.newFanOut(manifest.Log, tombstoneColumns(f.schema), len(children))
	defer deleted.close()
	oldest := int64(manifest.Forever)
	for folded, err := range f.state() {
		if err != nil {
			return nil, err
		}
		if err := live.append(folded.Live); err != nil {
			return nil, err
		}
		if err := f.appendByChild(deleted, folded.Tombstones); errors.As(err, new(cast.Misfit)) {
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
	bases, err := live.finish()
	if err != nil {
		return nil, err
	}
	for child, bucket := range children {
		if b := tombstones[child]; b.Rows > 0 {
			b.Bucket, b.Deletes, b.Time = bucket, b.Rows, oldest
			blocks = append(blocks, b)
		}
		for _, b := range bases[child] {
			b.Bucket = bucket
			blocks = append(blocks, b)
		}
	}
	return blocks, nil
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
