package scan

import (
	"context"
	"iter"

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
	Wide   bool // for those of a fold: their columns may not all fit in memory at once

	selection selection
	numbers   []int32 // each row's index in Shapes
}

// Read appends a column to dst and returns dst. It is safe for concurrent use. The column may be hidden; what
// a row does not carry is NULL.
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

// Select returns some of a fold's rows, given in ascending order.
func (r *Rows) Select(rows []int32) *Rows {
	selected := &Rows{Len: len(rows), Shapes: r.Shapes, Wide: r.Wide, selection: r.selection.keep(rows)}
	for _, row := range rows {
		selected.numbers = append(selected.numbers, r.numbers[row])
	}
	return selected
}

func (r *Reader) rowGroupSize() size { return size{256 << 10, min(max(r.memory/4, 256<<10), 64<<20)} }

// wideRows is how many rows make a row group however many columns they have, unless those hold long strings. Each
// row group costs a file, and its writer's memory, some hundred bytes for every column, even an empty one.
const wideRows = 8 << 10

// wholeRows weighs all columns for a row group that is written one column at a time, and reports whether it must be.
func (v view) wholeRows() (sc scale, wide bool) {
	sc, most := newScale(v.schema, v.schema.All()), v.rowGroupSize().bytes/wideRows
	wide, sc.fixed = sc.fixed > most, min(sc.fixed, most)
	return sc, wide
}

// Folded is a part of a group's state. One of its fields is empty.
type Folded struct{ Live, Tombstones *Rows }

// Fold yields a keyed group's state at the snapshot's commit, under a schema of that commit or later, as the
// changes that rebuild it: an upsert for each live row, and deletes for the tombstones whose time is not
// before expiry.
func (r *Reader) Fold(ctx context.Context, snapshot manifest.Snapshot, s *schema.Schema, files manifest.FileGroup, expiry int64) iter.Seq2[Folded, error] {
	return sequence(func(emit func(Folded) error) error {
		g := &group{r.view(snapshot, Query{Schema: s}), files}
		folder := merge.NewFolder(g.schema)
		columns, wide := g.wholeRows()
		var tombstones merge.Outcome
		return g.windows(ctx, 0, g.upTo(), func(w *window) error {
			if err := g.fold(folder, &w.Changes, &w.live, &tombstones); err != nil {
				return err
			}
			kept, err := g.unexpired(&tombstones, expiry)
			if err != nil {
				return err
			}
			err = r.rowGroupSize().cutOutcome(g, kept, newScale(g.schema, g.schema.Key), func(o *merge.Outcome) error {
				return emit(Folded{&Rows{}, g.rebuilding(o, true)})
			})
			if err != nil {
				return err
			}
			return r.rowGroupSize().cutOutcome(g, &w.live, columns, func(o *merge.Outcome) error {
				live := g.rebuilding(o, false)
				live.Wide = wide
				return emit(Folded{live, &Rows{}})
			})
		})
	})
}

func (g *group) unexpired(tombstones *merge.Outcome, expiry int64) (*merge.Outcome, error) {
	times := column.Get(schema.Of(schema.Int64))
	defer times.Free()
	if err := g.merged(tombstones).read(times, change.TimeColumn); err != nil {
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

// rebuilding returns the changes that give each row of an outcome its groups.
func (g *group) rebuilding(o *merge.Outcome, deletes bool) *Rows {
	rows := &Rows{Len: o.Len(), selection: g.merged(o), numbers: make([]int32, o.Len())}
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
	return rows
}

// Interleave yields the changes that commits first to last made in a group's blocks: by key, and then in the
// order they were made. For a table without a key it yields them block by block.
func (r *Reader) Interleave(ctx context.Context, snapshot manifest.Snapshot, files manifest.FileGroup, first, last int64) iter.Seq2[*Rows, error] {
	return sequence(func(emit func(*Rows) error) error {
		g := &group{r.view(snapshot, Query{}), files}
		var columns scale // dropped ones too
		var newest schema.ColumnID
		for _, s := range snapshot.Table.Schemas {
			for i := range s.Columns {
				if c := &s.Columns[i]; c.ID > newest {
					columns.add(c)
					newest = c.ID
				}
			}
		}
		stored := withShapes(emit)
		if !g.schema.Keyed() {
			return g.appended(ctx, commits{first, last}, columns, r.rowGroupSize(), stored)
		}
		return g.windows(ctx, 0, commits{first, last}, func(w *window) error {
			positions := make([]int32, len(w.Sorted))
			for i, at := range w.Sorted {
				positions[i] = w.Positions[at]
			}
			return r.rowGroupSize().cut(0, len(positions), func(from, to int) (int64, error) {
				return columns.positions(g, to-from, positions[from:to])
			}, func(from, to int) error {
				p, err := g.plan(positions[from:to])
				if err != nil {
					return err
				}
				return stored(p)
			})
		})
	})
}

// Concatenate yields the rows that the commits up to last gave a keyless group, in order, as row groups of a base
// file. Their columns may not all fit in memory at once.
func (r *Reader) Concatenate(ctx context.Context, snapshot manifest.Snapshot, files manifest.FileGroup, last int64) iter.Seq2[*Rows, error] {
	return sequence(func(emit func(*Rows) error) error {
		g := &group{r.view(snapshot.At(last), Query{}), files}
		columns, _ := g.wholeRows()
		return g.appended(ctx, commits{0, last}, columns, r.rowGroupSize(), withShapes(emit))
	})
}

// withShapes turns each plan into the changes that it reads.
func withShapes(emit func(*Rows) error) func(*plan) error {
	return func(p *plan) error {
		var shapes change.Shapes
		numbers, err := p.shapes(nil, shapes.Number)
		if err != nil {
			return err
		}
		return emit(&Rows{Len: p.rows, Shapes: shapes.List, selection: p, numbers: numbers})
	}
}

// appended emits the rows that some commits gave a keyless group, in order.
func (g *group) appended(ctx context.Context, within commits, columns scale, limit size, emit func(*plan) error) error {
	p := packer{scanner: &scanner{view: g.view, scale: columns}, group: g, size: limit, emit: func(s *Split) error {
		return emit(&plan{how: g.how, runs: s.ranges, rows: s.rows})
	}}
	for i := range g.Blocks {
		if err := ctx.Err(); err != nil {
			return err
		}
		runs, err := g.wholeBlocks(i, i+1)
		if err != nil {
			return err
		}
		ok, err := g.clip(&runs[0], within)
		if ok {
			err = p.addRange(run{block: runs[0].block, file: runs[0].file, from: runs[0].from, to: runs[0].to})
		}
		if err != nil {
			return err
		}
	}
	return p.flush()
}
