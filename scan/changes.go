package scan

import (
	"context"
	"iter"
	"slices"

	"github.com/tarnlake/tarn/index"
	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/merge"
)

// Mode is the form in which changes are given.
type Mode uint8

// The modes.
const (
	Retract Mode = iota // a changed row is -U with its old values, and then +U
	Upsert              // a changed row is +U
	Append              // only new rows, of a table without a key
)

// Changed is some rows with their ops. The batch becomes the caller's.
type Changed struct {
	Ops []change.Op
	*column.Batch
}

// Changes yields how one commit changed the query's Columns, under its Schema, in batches that are not empty.
// The snapshot must have been taken for that commit and the one before.
//
// It compares each key that the commit wrote, before and after. So its cost follows the commit, and whatever
// maintenance did since cannot show.
func (r *Reader) Changes(ctx context.Context, snapshot manifest.Snapshot, commit manifest.Commit, mode Mode, q Query) iter.Seq2[Changed, error] {
	return sequence(func(emit func(Changed) error) error {
		sr := r.forSnapshot(snapshot, q)
		d := differ{
			before: sr.convertingAt(commit.Number - 1), after: sr.convertingAt(commit.Number), mode: mode, emit: emit, columns: q.Columns,
			types: sr.schema.Types(q.Columns), limit: batchLimit{mergedRows, min(mergedBytes, max(r.memory/8, 64<<10))},
		}
		d.newFolders()
		for i, side := range []convertingReader{d.before, d.after} {
			d.estimators[i] = newSizeEstimator(side.schema, side.storedIDs(q.Columns))
		}
		d.rekeyed = slices.ContainsFunc(d.after.schema.After(d.before.schema), func(c schema.Conversion) bool { return sr.schema.IsKey(c.Column) })
		if sr.schema.Aggregates() {
			d.limit.rows = r.counterKeys()
		}
		defer r.takeForBatches(4 * d.limit.bytes)() // the rows before and after, and two batches of changes
		if mode == Append && (sr.schema.Keyed() || commit.Overwrite != nil && len(commit.Partitions) > 0) {
			return fault.Invalidf("commit %d of table %q may replace rows, which the append mode cannot show; use retract or upsert",
				commit.Number, snapshot.Table.Name)
		}
		cleared := map[string]bool{}
		var old *scanner // one for all partitions, since it counts the rows of them all
		if len(commit.Cleared) > 0 {
			old = r.scanner(d.before.snapshot, Query{Schema: d.before.schema, Columns: slices.Concat(d.before.storedIDs(q.Columns), sr.schema.Key)})
		}
		for i := 0; mode != Append && i < len(commit.Cleared); i++ {
			cleared[commit.Cleared[i]] = true
			if err := d.emitRemoved(ctx, old, commit.Cleared[i]); err != nil {
				return err
			}
		}
		for i := 0; mode != Append && i < len(commit.Removed); i++ {
			if err := d.emitDeleted(ctx, commit.Removed[i]); err != nil {
				return err
			}
		}
		for _, partition := range commit.Partitions {
			if err := d.emitWritten(ctx, partition, cleared[partition]); err != nil {
				return err
			}
		}
		return d.flush()
	})
}

// differ compares two neighbouring commits.
type differ struct {
	before, after convertingReader
	rekeyed       bool // the commit converted a view's key, so that no row before it is one after it
	mode          Mode
	columns       []schema.ColumnID
	types         []schema.Type    // of those
	estimators    [2]sizeEstimator // before and after
	limit         batchLimit
	emit          func(Changed) error

	folders [2]*merge.Folder // before and after; the same unless the commit converted columns
	folded  int              // how many keys they have been given

	pending Changed // differences that are not yet emitted, so that many small buckets do not make as many batches
}

func (d *differ) newFolders() {
	folder := merge.NewFolder(d.after.schema)
	d.folders, d.folded = [2]*merge.Folder{folder, folder}, 0
	if len(d.before.steps) != len(d.after.steps) {
		d.folders[0] = merge.NewFolder(d.before.schema)
	}
}

// flush emits the pending differences.
func (d *differ) flush() error {
	changed := d.pending
	d.pending = Changed{}
	if len(changed.Ops) == 0 {
		return nil
	}
	return d.emit(changed)
}

// emitAll emits every row of a selection with the same op.
func (d *differ) emitAll(op change.Op, rows selection) error {
	if rows.len() == 0 {
		return nil
	}
	batch := column.GetBatch(d.types)
	if err := readInto(batch, rows, d.columns); err != nil {
		return err
	}
	return d.emit(Changed{slices.Repeat([]change.Op{op}, batch.Rows), batch})
}

// emitRemoved emits, as deletes, the rows of an overwritten partition whose keys have no row afterwards. s scans the
// commit before.
func (d *differ) emitRemoved(ctx context.Context, s *scanner, partition string) error {
	for _, files := range s.snapshot.Groups(partition) {
		if len(files.Blocks) == 0 {
			continue
		}
		err := s.splitFileGroup(ctx, &fileGroup{d.before.snapshotReader, files}, func(split *Split) error {
			rows, err := d.gone(ctx, split.selection(new([]int32)))
			if err != nil {
				return err
			}
			return d.emitAll(change.Delete, convertedSelection{rows, d.before.converter})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// emitDeleted emits the rows that the commit deleted from a partition of a table without a key.
func (d *differ) emitDeleted(ctx context.Context, partition string) error {
	g := &fileGroup{d.after.snapshotReader, d.after.snapshot.Deleted(partition)}
	return g.appended(ctx, g.allCommits(), d.estimators[1], d.limit, func(stored *storedSelection) error {
		return d.emitAll(change.Delete, convertedSelection{stored, d.after.converter})
	})
}

// gone narrows rows to those whose keys have no row after the commit.
func (d *differ) gone(ctx context.Context, rows selection) (selection, error) {
	if !d.after.schema.Keyed() || d.rekeyed {
		return rows, ctx.Err()
	}
	key := d.after.keyBatch()
	defer key.Free()
	if err := readInto(key, rows, d.after.schema.Key); err != nil {
		return nil, err
	}
	results, err := d.after.findAll(ctx, key.Columns)
	if err != nil {
		return nil, err
	}
	absent := column.NewBitmap(key.Rows)
	absent.SetRange(0, key.Rows)
	for _, f := range results {
		for _, row := range f.keys {
			absent.Clear(int(row))
		}
	}
	return rows.keep(absent.AppendRows(nil, 0, key.Rows, 0)), nil
}

// emitWritten emits the changes to the keys that the commit wrote in a partition. If the commit cleared it,
// the rows that are gone have been emitted already.
func (d *differ) emitWritten(ctx context.Context, partition string, cleared bool) error {
	commit := commitRange{d.after.snapshot.Commit, d.after.snapshot.Commit}
	var finders [2]*partitionFinder
	if d.after.schema.Keyed() {
		finders = [2]*partitionFinder{d.before.partitionFinder(partition, d.folders[0]), d.after.partitionFinder(partition, d.folders[1])}
	}
	for _, files := range d.after.snapshot.Written(partition) {
		var err error
		if g := (&fileGroup{d.after.snapshotReader, files}); g.schema.Keyed() {
			err = g.windows(ctx, 0, commit, func(w *window) error {
				return d.compare(ctx, finders, &w.keys, w.distinct(), cleared)
			})
		} else {
			err = g.appended(ctx, commit, d.estimators[1], d.limit, func(stored *storedSelection) error {
				return d.emitAll(change.Insert, convertedSelection{stored, d.after.converter})
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// fewKeys is the most keys whose pages are cached, as those of lookups are.
const fewKeys = 4096

// compare looks up the wanted keys before and after the commit, and emits the differences.
func (d *differ) compare(ctx context.Context, finders [2]*partitionFinder, keys *index.Keys, wanted []int32, cleared bool) error {
	var results [2][]*foundRows
	return d.limit.cut(0, len(wanted), func(from, to int) (total int64, err error) {
		if d.folded > d.after.windowLimit().rows { // a folder keeps the totals of every long history
			d.newFolders()
		}
		d.folded += to - from
		for i, p := range finders {
			if i == 0 && d.rekeyed {
				continue
			}
			p.folder, p.options.Cache = d.folders[i], len(wanted) <= fewKeys
			if results[i], err = p.find(keys, wanted[from:to]); err != nil {
				return 0, err
			}
			bytes, err := d.estimators[i].ofFound(results[i])
			if err != nil {
				return 0, err
			}
			total += bytes
		}
		return total, ctx.Err()
	}, func(from, to int) error {
		old, oldPlaces, err := d.before.gatherConverted(results[0], d.columns, keys.Len())
		if err != nil {
			return err
		}
		defer old.Free()
		now, places, err := d.after.gatherConverted(results[1], d.columns, keys.Len())
		if err != nil {
			return err
		}
		defer now.Free()
		var ops []change.Op
		var rows []int32 // indexes into the rows of now followed by those of old
		for _, key := range wanted[from:to] {
			switch was, is := oldPlaces[key], places[key]; {
			case was < 0 && is >= 0:
				ops, rows = append(ops, change.Insert), append(rows, is)
			case was >= 0 && is < 0 && !cleared:
				ops, rows = append(ops, change.Delete), append(rows, int32(now.Rows)+was)
			case was < 0 || is < 0 || sameRow(old, int(was), now, int(is)): // nothing to report
			case d.mode == Retract:
				ops, rows = append(ops, change.UpdateBefore, change.UpdateAfter), append(rows, int32(now.Rows)+was, is)
			default:
				ops, rows = append(ops, change.UpdateAfter), append(rows, is)
			}
		}
		if len(ops) == 0 {
			return nil
		}
		if d.pending.Batch == nil {
			d.pending.Batch = column.GetBatch(d.types)
		}
		d.pending.Ops, d.pending.Rows = append(d.pending.Ops, ops...), d.pending.Rows+len(rows)
		for i, both := range now.Columns {
			both.AppendRange(old.Columns[i], 0, old.Rows)
			d.pending.Columns[i].AppendRows(both, rows)
		}
		if d.pending.Rows < fewKeys && int64(d.pending.Size()) < d.limit.bytes/8 {
			return nil
		}
		return d.flush()
	})
}

func sameRow(a *column.Batch, i int, b *column.Batch, j int) bool {
	for c := range a.Columns {
		if !column.Same(a.Columns[c], i, b.Columns[c], j) {
			return false
		}
	}
	return true
}
