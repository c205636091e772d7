package write

import (
	"context"
	"runtime"
	"slices"
	"sync"

	"github.com/tarnlake/tarn/index"
	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/mor"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/txnlog"
)

// output turns the runs of one commit into files and blocks.
type output struct {
	eng                    *engine.Engine
	table                  *manifest.Table
	reservation            txnlog.Reservation
	sizes                  sizes
	overwrite, transaction bool
	expectedRows           int64
	inlineRoom             int // the size of the largest inline file that it may write

	rows             int64
	upserts, deletes schema.GroupSet
	columns          int  // how many the first run had
	partial          bool // some row is not an upsert of the whole row

	targets  []*targetPartition // by partition number; nil for one that has no row yet
	filesMu  sync.Mutex         // guards files while several are being written
	files    []manifest.File    // on disk, and the writer's to remove
	unsynced []manifest.File    // those of files that are likely to be folded before the commit
	open     *keylessFile       // a keyless file that the next run may continue

	inline  []byte
	inlined map[int]*keyChunk // a transaction's inline blocks, by their start
}

// write stores a run: each large segment in a Parquet file if it can be, and the others together in a log file.
func (o *output) write(ctx context.Context, r *run) error {
	o.observe(r)
	if r.schema.Keyed() {
		r.keys = new(index.Keys)
		r.keys.Append(r.schema, r.pick(r.schema, r.schema.Key))
	}
	segments := o.arrange(r)
	if combined := r.keys != nil && !o.eng.NoCombining && r.worthCombining(segments) && r.combine(segments, o.sizes.run); !combined {
		r.reorder(segments)
	}
	var logged []segment
	for _, s := range segments {
		var err error
		large := float64(len(s.rows))*r.rowBytes >= float64(o.sizes.large)
		switch {
		case r.keys == nil && (large || o.open != nil && o.open.target == s.target):
			err = o.appendKeyless(ctx, r, s)
		case large && s.unique() && r.wholeRows() && !o.foldsLater(r, s.target):
			err = o.writeFiles(ctx, r, manifest.Parquet, []segment{s})
		default:
			logged = append(logged, s)
		}
		if err != nil {
			return err
		}
	}
	if len(logged) == 0 {
		return nil
	}
	if o.fitsInline(r) {
		return o.writeInline(ctx, r, logged)
	}
	var files [][]segment
	for len(logged) > 0 {
		n := o.segmentsInNextFile(r, logged)
		files, logged = append(files, logged[:n]), logged[n:]
	}
	return o.writeFiles(ctx, r, manifest.Log, files...)
}

// observe notes what the commit needs to know of a run.
func (o *output) observe(r *run) {
	r.first = o.rows == 0
	if r.first {
		o.columns = len(r.schema.Columns)
	}
	o.rows += int64(r.rows)
	o.partial = o.partial || !r.wholeRows() || len(r.schema.Columns) != o.columns
	r.rowBytes = float64(r.size()) / float64(r.rows)
	for _, shape := range r.shapes.List {
		if shape.Delete {
			o.deletes |= shape.Groups
		} else {
			o.upserts |= shape.Groups
		}
	}
}

// wholeRows reports whether every change is an upsert that carries every column.
func (r *run) wholeRows() bool {
	shape := r.shapes.List[0]
	return len(r.shapes.List) == 1 && !shape.Delete && len(shape.Columns)+len(r.schema.Key) == len(r.schema.Columns)
}

// fitsInline reports whether a run is a whole commit that is small enough for the timeline. One that evolves the
// table is not, because it may have to be read back and relabelled.
func (o *output) fitsInline(r *run) bool {
	const perColumn = 64 // a file's own bytes
	return o.inlineRoom > 0 && r.first && r.last && len(o.files) == 0 && o.open == nil &&
		slices.Contains(o.table.Schemas, r.schema) && r.size()+perColumn*len(r.ids) <= o.inlineRoom
}

func (o *output) writeInline(ctx context.Context, r *run, segments []segment) error {
	if o.transaction && r.keys != nil {
		o.inlined = make(map[int]*keyChunk, len(segments))
		start := 0
		for _, s := range segments {
			chunk := &keyChunk{keys: r.keys.Select(s.rows), shapes: r.shapes.List}
			for _, row := range s.rows {
				chunk.shapeOf = append(chunk.shapeOf, r.shapeIndex(int(row)))
			}
			o.inlined[start] = chunk
			start += len(s.rows)
		}
	}
	return o.writeFiles(ctx, r, manifest.Inline, segments)
}

// writeFiles writes each list of segments to a new file, and adds a block for each segment.
func (o *output) writeFiles(ctx context.Context, r *run, kind manifest.FileKind, lists ...[]segment) error {
	files := make([]manifest.File, len(lists))
	err := inParallel(len(lists), runtime.GOMAXPROCS(0), func(i int) (err error) {
		files[i], err = o.writeFile(ctx, r, kind, lists[i])
		return err
	})
	if err != nil {
		return err
	}
	for i, segments := range lists {
		file, start, rows := files[i], 0, countRows(segments)
		if o.isScratch(r, kind, segments) {
			o.unsynced = append(o.unsynced, file)
		}
		for _, s := range segments {
			s.target.blocks = append(s.target.blocks, manifest.Block{
				File: file, Start: start, Rows: len(s.rows), Bytes: max(file.Size*int64(len(s.rows))/int64(rows), 1),
				Bucket: s.bucket, Unique: s.unique(), Deletes: r.countDeletes(s.rows),
			})
			start += len(s.rows)
		}
	}
	return nil
}

// isScratch reports whether a file is likely to be folded, and removed, before the commit.
func (o *output) isScratch(r *run, kind manifest.FileKind, segments []segment) bool {
	return kind == manifest.Log && o.foldsLater(r, segments[0].target)
}

func (o *output) writeFile(ctx context.Context, r *run, kind manifest.FileKind, segments []segment) (manifest.File, error) {
	rows := segments[0].rows
	if len(segments) > 1 {
		rows = make([]int32, 0, countRows(segments))
		for _, s := range segments {
			rows = append(rows, s.rows...)
		}
	}
	ids, shapes := r.fileColumns()
	f, err := o.create(kind, r.schema, mor.ColumnsOf(r.schema, ids), int(r.rowBytes)*len(rows))
	if err != nil {
		return manifest.File{}, err
	}
	defer f.Abort()
	if o.isScratch(r, kind, segments) {
		f.PutOffSync()
	}
	if err := r.encode(ctx, f, shapes, rows); err != nil {
		return manifest.File{}, err
	}
	return o.complete(f)
}

func countRows(segments []segment) (rows int) {
	for _, s := range segments {
		rows += len(s.rows)
	}
	return rows
}

// fileColumns returns the columns that a file of the run's rows needs, and its shapes.
func (r *run) fileColumns() ([]schema.ColumnID, []change.Shape) {
	if !r.schema.Keyed() {
		ids := r.ids
		if len(ids) == 0 {
			ids = r.schema.All()[:1] // a file needs a column to have rows
		}
		return ids, []change.Shape{{Groups: r.schema.AllGroups(), Columns: ids}}
	}
	ids := make([]schema.ColumnID, 0, len(r.ids))
	for _, id := range r.ids {
		if r.schema.IsKey(id) || slices.ContainsFunc(r.shapes.List, func(s change.Shape) bool { return s.Carries(id) }) {
			ids = append(ids, id)
		}
	}
	return ids, r.shapes.List
}

func (r *run) countDeletes(rows []int32) (n int) {
	if len(r.shapeOf) == 0 {
		return len(rows) * int(bit(r.shapes.List[0].Delete))
	}
	for _, row := range rows {
		n += int(bit(r.shapes.List[r.shapeOf[row]].Delete))
	}
	return n
}

// finish makes every file durable.
func (o *output) finish(ctx context.Context, s *schema.Schema) error {
	if err := o.closeKeylessFile(); err != nil {
		return err
	}
	if err := o.foldEmptyPartitions(ctx, s); err != nil || len(o.files) == 0 {
		return err
	}
	for _, f := range o.unsynced {
		if slices.Contains(o.files, f) {
			if err := o.eng.Store.Sync(o.table.ID, f); err != nil {
				return err
			}
		}
	}
	return o.eng.Store.SyncDir(o.table.ID)
}

// changes describes the finished files to the timeline.
func (o *output) changes(rows int64) manifest.Changes {
	c := manifest.Changes{Rows: rows, Upserts: o.upserts, Deletes: o.deletes, Parts: make([]manifest.Part, 0, len(o.targets))}
	for _, t := range o.targets {
		if t == nil {
			continue
		}
		part := manifest.Part{Partition: t.name, Blocks: t.blocks}
		if t.bytes > 0 {
			part.Buckets = o.finalBuckets(t)
		}
		c.Parts = append(c.Parts, part)
	}
	return c
}

// blocks yields every block of the commit.
func (o *output) blocks(yield func(*manifest.Block) bool) {
	for _, t := range o.targets {
		for i := 0; t != nil && i < len(t.blocks); i++ {
			if !yield(&t.blocks[i]) {
				return
			}
		}
	}
}

// keep hands the files over to the timeline.
func (o *output) keep() { o.files = nil }

// discard removes the files that are still the writer's.
func (o *output) discard() {
	o.removeAll()
	o.reservation.Release()
}

// removeAll is discard for an output whose reservation is another's.
func (o *output) removeAll() {
	if o.open != nil {
		o.open.file.Abort()
	}
	o.open, o.targets = nil, nil
	o.removeUnused()
}

// removeUnused removes the files that no block names.
func (o *output) removeUnused() {
	for _, f := range o.takeUnused() {
		o.remove(f)
	}
}

// takeUnused returns the files that no block names, which become the caller's.
func (o *output) takeUnused() (unused []manifest.File) {
	if len(o.files) == 0 {
		return nil
	}
	used := map[manifest.FileID]bool{}
	for b := range o.blocks {
		used[b.File.ID] = true
	}
	o.files = slices.DeleteFunc(o.files, func(f manifest.File) bool {
		if !used[f.ID] {
			unused = append(unused, f)
		}
		return !used[f.ID]
	})
	return unused
}

// remove may be repeated. A file that will not go is left to the cleaner.
func (o *output) remove(f manifest.File) {
	_ = o.eng.FS.Remove(o.eng.Store.Path(o.table.ID, f))
	o.eng.Store.Forget(o.table.ID, f)
}
