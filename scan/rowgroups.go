package scan

import (
	"context"
	"iter"
	"slices"

	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/merge"
)

// Rows is a row group's worth of changes, in key order, whose columns are fetched on demand. It is valid until
// the next iteration of the sequence that yielded it.
type Rows struct {
	Len    int
	Shapes []change.Shape
	Wide   bool // set by Fold and Export if the columns may not all fit in memory at once

	selection selection
	numbers   []int32 // each row's index in Shapes
}

// Read appends a column to dst and returns dst. It is safe for concurrent use. The column may be hidden; what
// a row does not carry is NULL, or its default.
func (r *Rows) Read(dst *column.Vector, id schema.ColumnID) (*column.Vector, error) {
	switch {
	case r.Len == 0:
		return dst, nil
	case id == change.ShapeColumn:
		first := dst.Extend(r.Len, 0)
		copy(column.Values[int32](dst)[first:], r.numbers)
		return dst, nil
	default:
		return dst, r.selection.read(dst, id)
	}
}

// Select returns some of the rows of a fold or a keyed export, given in ascending order.
func (r *Rows) Select(rows []int32) *Rows {
	selected := &Rows{Len: len(rows), Shapes: r.Shapes, Wide: r.Wide, selection: r.selection.keep(rows)}
	for i := 0; r.numbers != nil && i < len(rows); i++ {
		selected.numbers = append(selected.numbers, r.numbers[rows[i]])
	}
	return selected
}

func (r *Reader) rowGroupLimit() batchLimit {
	return batchLimit{256 << 10, min(max(r.memory/4, 256<<10), 64<<20)}
}

// wideRows is how many rows make a row group however many columns they have, unless those hold long strings. Each
// row group costs a file, and its writer's memory, some hundred bytes for every column, even an empty one.
const wideRows = 8 << 10

// rowGroupEstimator estimates all columns for a row group. It counts a wide row as less than it is, so that a row
// group reaches wideRows, and then reports that the row group must be written one column at a time.
func (sr snapshotReader) rowGroupEstimator() (e sizeEstimator, wide bool) {
	e = newSizeEstimator(sr.schema, sr.schema.All())
	most := sr.rowGroupLimit().bytes / wideRows
	wide, e.fixed = e.fixed > most, min(e.fixed, most)
	return e, wide
}

// Folded is a part of a file group's state. One of its fields is empty.
type Folded struct{ Live, Tombstones *Rows }

// Fold yields a keyed file group's state at the snapshot's commit, under a schema of that commit or later, as the
// changes that rebuild it: an upsert for each live row, and deletes for the tombstones whose time is not
// before expiry.
func (r *Reader) Fold(ctx context.Context, snapshot manifest.Snapshot, s *schema.Schema, files manifest.FileGroup, expiry int64) iter.Seq2[Folded, error] {
	return sequence(func(emit func(Folded) error) error {
		g := &fileGroup{r.forSnapshot(snapshot, Query{Schema: s}), files}
		folder := merge.NewFolder(g.schema)
		columns, wide := g.rowGroupEstimator()
		var tombstones merge.Outcome
		return g.windows(ctx, 0, g.allCommits(), func(w *window) error {
			if err := g.foldWindow(ctx, folder, w, &tombstones); err != nil {
				return err
			}
			kept, err := g.unexpired(&tombstones, expiry)
			if err != nil {
				return err
			}
			err = r.rowGroupLimit().cutOutcome(g, kept, newSizeEstimator(g.schema, g.schema.Key), func(o *merge.Outcome) error {
				return emit(Folded{&Rows{}, g.asChanges(o, true)})
			})
			if err != nil {
				return err
			}
			return r.rowGroupLimit().cutOutcome(g, &w.live, columns, func(o *merge.Outcome) error {
				live := g.asChanges(o, false)
				live.Wide = wide
				return emit(Folded{live, &Rows{}})
			})
		})
	})
}

// unexpired returns the tombstones whose time is not before expiry.
func (g *fileGroup) unexpired(tombstones *merge.Outcome, expiry int64) (*merge.Outcome, error) {
	times := column.Get(schema.Of(schema.Int64))
	defer times.Free()
	if err := g.selectMerged(tombstones).read(times, change.TimeColumn); err != nil {
		return nil, err
	}
	var kept []int32
	for i, time := range column.Values[int64](times) {
		if time >= expiry {
			kept = append(kept, int32(i))
		}
	}
	return tombstones.Select(kept), nil
}

// asChanges returns, for each row of an outcome, the upsert or delete that rebuilds it when applied to nothing.
func (g *fileGroup) asChanges(o *merge.Outcome, deletes bool) *Rows {
	rows := &Rows{Len: o.Len(), selection: g.selectMerged(o), numbers: make([]int32, o.Len())}
	numbers := map[schema.GroupSet]int32{}
	for i := range rows.numbers {
		groups := o.Groups(i)
		if i > 0 && groups == rows.Shapes[rows.numbers[i-1]].Groups {
			rows.numbers[i] = rows.numbers[i-1]
			continue
		}
		number, ok := numbers[groups]
		if !ok {
			shape := change.Shape{Delete: deletes, Groups: groups}
			for _, id := range g.schema.Members(groups) {
				if !deletes || g.schema.IsOrdering(id) {
					shape.Columns = append(shape.Columns, id)
				}
			}
			number, rows.Shapes = int32(len(rows.Shapes)), append(rows.Shapes, shape)
			numbers[groups] = number
		}
		rows.numbers[i] = number
	}
	for i := range g.schema.Columns {
		if c := &g.schema.Columns[i]; c.Default.Set && c.Aggregate != schema.Overwrite && !deletes {
			rows.leaveUncarried(o, c.ID)
		}
	}
	return rows
}

// leaveUncarried takes an aggregate out of the shapes of the rows that no change has carried it to. Otherwise its default
// would count as a term.
func (r *Rows) leaveUncarried(o *merge.Outcome, id schema.ColumnID) {
	without := map[int32]int32{}
	for i, number := range r.numbers {
		if shape := r.Shapes[number]; !o.Carries(i, id) && shape.Carries(id) {
			if without[number] == 0 {
				shape.Columns = slices.DeleteFunc(slices.Clone(shape.Columns), func(other schema.ColumnID) bool { return other == id })
				without[number], r.Shapes = int32(len(r.Shapes)), append(r.Shapes, shape)
			}
			r.numbers[i] = without[number]
		}
	}
}

// Interleave yields the changes that commits first to last made in a file group's blocks: by key, and then in the
// order they were made. For a table without a key it yields them block by block.
func (r *Reader) Interleave(ctx context.Context, snapshot manifest.Snapshot, files manifest.FileGroup, first, last int64) iter.Seq2[*Rows, error] {
	return sequence(func(emit func(*Rows) error) error {
		g := &fileGroup{r.forSnapshot(snapshot, Query{}), files}
		every := snapshot.Table.EveryColumn(snapshot.Commit) // since blocks keep dropped ones, and a restore adds later ones
		g.options.Defaults = every
		columns := newSizeEstimator(every, every.All())
		emitStored := withShapes(emit)
		if !g.schema.Keyed() {
			return g.appended(ctx, commitRange{first, last}, columns, r.rowGroupLimit(), emitStored)
		}
		emitPositions := func(positions []int32) error {
			return r.rowGroupLimit().cut(0, len(positions), func(from, to int) (int64, error) {
				return columns.ofPositions(g, to-from, positions[from:to])
			}, func(from, to int) error {
				stored, err := g.selectStored(positions[from:to])
				if err != nil {
					return err
				}
				return emitStored(stored)
			})
		}
		return g.windows(ctx, 0, commitRange{first, last}, func(w *window) error { return g.eachBatch(ctx, w, emitPositions) })
	})
}

// Concatenate yields the rows that the commits up to last gave a keyless file group, in order, as row groups of a base
// file. Their columns may not all fit in memory at once.
func (r *Reader) Concatenate(ctx context.Context, snapshot manifest.Snapshot, files manifest.FileGroup, last int64) iter.Seq2[*Rows, error] {
	return sequence(func(emit func(*Rows) error) error {
		g := &fileGroup{r.forSnapshot(snapshot.At(last), Query{}), files}
		g.options.Defaults = snapshot.Table.EveryColumn(last)
		columns, _ := g.rowGroupEstimator()
		return g.appended(ctx, commitRange{0, last}, columns, r.rowGroupLimit(), withShapes(emit))
	})
}

// withShapes adapts emit to take selections, by reading their shapes.
func withShapes(emit func(*Rows) error) func(*storedSelection) error {
	return func(stored *storedSelection) error {
		var shapes change.Shapes
		numbers, err := stored.shapes(nil, shapes.Number)
		if err != nil {
			return err
		}
		return emit(&Rows{Len: stored.rows, Shapes: shapes.List, selection: stored, numbers: numbers})
	}
}

// appended emits the rows that some commits gave a keyless file group, in order.
func (g *fileGroup) appended(ctx context.Context, within commitRange, columns sizeEstimator, limit batchLimit, emit func(*storedSelection) error) error {
	b := splitBuilder{scanner: &scanner{snapshotReader: g.snapshotReader, estimator: columns}, fileGroup: g, limit: limit, emit: func(s *Split) error {
		return emit(&storedSelection{options: g.options, parts: s.ranges, rows: s.rows})
	}}
	for i := range g.Blocks {
		if err := ctx.Err(); err != nil {
			return err
		}
		r, err := g.wholeBlock(i)
		if err != nil {
			return err
		}
		ok, err := g.keepCommits(&r, within)
		if ok {
			r.rows = nil // without a key, rows are in commit order, so what is left is a range
			err = b.addRange(r)
		}
		if err != nil {
			return err
		}
	}
	return b.flush()
}
