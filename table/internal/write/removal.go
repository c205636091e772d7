package write

import (
	"context"
	"runtime"
	"slices"

	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/filter"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/mor"
	"github.com/tarnlake/tarn/scan"
)

// remover deletes rows from blocks of a table without a key. It rewrites only the blocks that have some rows to delete and some
// to keep.
type remover struct {
	out    *output // owns the files
	at     manifest.Snapshot
	filter *filter.Filter // nil passes every row
	among  *RowSet        // if set, a row must also be taken out of it
}

// match is a block that has rows to delete.
type match struct {
	manifest.Block
	rows column.Bitmap // nil if it is all of them
}

func (m match) count() int {
	if m.rows == nil {
		return m.Rows
	}
	return m.rows.Count(0, m.Rows)
}

// find returns those of a partition's blocks that have rows to delete.
func (r remover) find(ctx context.Context, partition string, blocks []manifest.Block) ([]match, error) {
	all := r.among == nil && r.filter.MatchIn(partition) == filter.All
	matches, threads := make([]match, len(blocks)), runtime.GOMAXPROCS(0)
	if r.among != nil {
		threads = 1
	}
	err := inParallel(len(blocks), threads, func(i int) (err error) {
		if matches[i].Block = blocks[i]; !all || blocks[i].Last > r.at.Commit {
			matches[i].rows, err = r.search(ctx, blocks[i])
		}
		return err
	})
	return slices.DeleteFunc(matches, func(m match) bool { return m.count() == 0 }), err
}

// search returns the rows of a block to delete, or nil if that is all.
func (r remover) search(ctx context.Context, b manifest.Block) (column.Bitmap, error) {
	rows, q := column.NewBitmap(b.Rows), scan.Query{Filter: r.filter}
	if r.among != nil {
		if q.Columns = r.among.columns; r.among.rows == 0 {
			return rows, nil
		}
	}
	for found, err := range r.out.eng.Reader.Search(ctx, r.at, b, q) {
		if err != nil {
			return rows, err
		}
		for i, row := range found.Indexes {
			if r.among == nil || r.among.take(found.Batch, i) {
				rows.Set(int(row))
			}
		}
		found.Free()
	}
	if rows.Count(0, b.Rows) == b.Rows {
		return nil, nil
	}
	return rows, nil
}

// removal is a manifest.Removal with the blocks that it replaces.
type removal struct {
	manifest.Removal
	inputs []manifest.Block
}

// deleted returns the blocks that hold the rows which it deletes.
func (r *removal) deleted() []manifest.Block {
	if len(r.Deleted) == 0 {
		return r.inputs
	}
	return r.Deleted
}

// remove returns the removals of some committed blocks, whose files follow a schema. Small blocks are rewritten together.
func (r remover) remove(ctx context.Context, partition string, matches []match, s *schema.Schema) ([]*removal, error) {
	var batches [][]match
	var batch []match
	var bytes int64
	for _, m := range matches {
		if m.rows == nil {
			batches = append(batches, []match{m})
			continue
		}
		batch, bytes = append(batch, m), bytes+m.Bytes
		// A block that also has later rows is read only in part, so it must be the last.
		if bytes >= r.at.Table.Settings.BucketSize/2 || m.Last > r.at.Commit {
			batches, batch, bytes = append(batches, batch), nil, 0
		}
	}
	if batch != nil {
		batches = append(batches, batch)
	}
	removals := make([]*removal, len(batches))
	for i, batch := range batches {
		made := &removal{Removal: manifest.Removal{Partition: partition, ReadAt: r.at.Commit}}
		for _, m := range batch {
			made.inputs = append(made.inputs, m.Block)
		}
		made.Inputs, removals[i] = manifest.IDs(made.inputs), made
		if batch[0].rows != nil {
			var err error
			if made.Kept, made.Deleted, err = r.split(ctx, batch, s, true); err != nil {
				return nil, err
			}
		}
	}
	return removals, nil
}

// split writes the rows of some blocks that stay to one file and, if asked to, the others to another.
func (r remover) split(ctx context.Context, matches []match, s *schema.Schema, withDeleted bool) (kept, deleted []manifest.Block, err error) {
	inputs, gone := joinMatches(matches)
	keeping, deleting := &rowFile{out: r.out, schema: s}, &rowFile{out: r.out, schema: s}
	defer keeping.abort()
	defer deleting.abort()
	first := 0
	for rows, err := range r.out.eng.Reader.Concatenate(ctx, r.at, inputs, r.at.Commit) {
		if err != nil {
			return nil, nil, err
		}
		var stay, leave []int32
		for i := range rows.Len {
			if gone.Has(first + i) {
				leave = append(leave, int32(i))
			} else {
				stay = append(stay, int32(i))
			}
		}
		first += rows.Len
		if err = keeping.append(ctx, rows, stay); err == nil && withDeleted {
			err = deleting.append(ctx, rows, leave)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	if kept, err = keeping.finish(); err != nil {
		return nil, nil, err
	}
	if len(kept) > 0 && len(matches) == 1 {
		kept[0].Clustered = matches[0].Clustered
	}
	deleted, err = deleting.finish()
	return kept, deleted, err
}

// joinMatches lays blocks end to end, and returns them with the positions of their rows to delete.
func joinMatches(matches []match) (manifest.FileGroup, column.Bitmap) {
	g := manifest.FileGroup{Bucket: manifest.Whole}
	for _, m := range matches {
		g = g.With(m.Block)
	}
	positions := column.NewBitmap(g.Rows())
	for i, m := range matches {
		column.CopyBits(positions, g.Blocks[i].Before, m.rows, 0, m.Rows)
	}
	return g, positions
}

// rowFile is a Parquet file of whole rows, which is made when it gets its first. It ends with finish or abort.
type rowFile struct {
	out    *output
	schema *schema.Schema
	writer *mor.Writer
}

func (f *rowFile) append(ctx context.Context, from *scan.Rows, rows []int32) (err error) {
	if len(rows) == 0 {
		return nil
	}
	ids := f.schema.All()
	if f.writer == nil {
		if f.writer, err = f.out.create(manifest.Parquet, f.schema, mor.ColumnsOf(f.schema, ids), 8*len(ids)*len(rows)); err != nil {
			return err
		}
	}
	picked := from.Select(rows)
	return f.writer.Append(len(rows), []change.Shape{{Groups: f.schema.AllGroups(), Columns: ids}},
		func(dst *column.Vector, id schema.ColumnID) (*column.Vector, error) {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			return picked.Read(dst, id)
		})
}

// finish returns the file as a block, or none if it has no rows.
func (f *rowFile) finish() ([]manifest.Block, error) {
	if f.writer == nil {
		return nil, nil
	}
	file, err := f.out.complete(f.writer)
	return []manifest.Block{{File: file, Rows: f.writer.Rows(), Bytes: file.Size, Bucket: manifest.Whole}}, err
}

// abort does nothing after finish.
func (f *rowFile) abort() {
	if f.writer != nil {
		f.writer.Abort()
	}
}
