package scan

import (
	"context"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/merge"
)

// Export asks for what some commits did to a file group, in the terms of a reader that cannot fold: files to
// read as they are, rows to skip in them, and the rows that no such file holds.
type Export struct {
	// After is the commit whose rows the reader has already, or -1. The group must have every later change in
	// its unfolded blocks.
	After int64
	// Earlier are the files, each a whole block, in which the reader has the rows of a keyed group.
	Earlier []manifest.Block
	// Readable reports whether the reader can take a block's file as it is.
	Readable func(*manifest.Block) (bool, error)
	// Copy is given the remaining rows, in key order. They have no shapes.
	Copy func(*Rows) error
}

// Exported is the rest of an export.
type Exported struct {
	// Kept are the readable blocks after Export.After that have a live row just as it is stored.
	Kept []Masked
	// Replaced are those of Export.Earlier that have a key which was written since.
	Replaced []Masked
}

// Masked is a block with some of its rows left out.
type Masked struct {
	Block   manifest.Block
	Skipped column.Bitmap // by row of the block; nil for none
}

// Export carries out e for a group of the snapshot, whose commit must be the table's newest. Beyond the first
// export of a group, its cost follows the changes after e.After.
func (r *Reader) Export(ctx context.Context, snapshot manifest.Snapshot, files manifest.FileGroup, e Export) (Exported, error) {
	x := exporter{Export: e, group: &group{r.view(snapshot, Query{}), files}, readable: make([]bool, len(files.Blocks))}
	for i := range files.Blocks {
		if b := &files.Blocks[i]; b.First > e.After && !b.Mixed {
			var err error
			if x.readable[i], err = e.Readable(b); err != nil {
				return Exported{}, err
			}
		}
	}
	switch last := len(files.Blocks) - 1; {
	case last < 0:
		return Exported{}, nil
	case !x.schema.Keyed():
		return x.appends(ctx)
	case e.After < 0 && x.settled() && x.readable[last]:
		return Exported{Kept: []Masked{{Block: files.Blocks[last]}}}, nil
	default:
		return x.upserts(ctx)
	}
}

type exporter struct {
	Export
	*group
	readable []bool        // by block
	intact   column.Bitmap // the positions, in readable blocks, of rows that are live as they are stored
}

func (x *exporter) span() commits { return commits{x.After + 1, x.snapshot.Commit} }

func (x *exporter) appends(ctx context.Context) (done Exported, err error) {
	loose := &group{view: x.view}
	for i, b := range x.Blocks {
		if x.readable[i] {
			done.Kept = append(done.Kept, Masked{Block: b})
		} else if b.Last > x.After {
			loose.FileGroup = loose.With(b)
		}
	}
	columns, _ := x.wholeRows()
	return done, loose.appended(ctx, x.span(), columns, x.rowGroupSize(), func(p *plan) error {
		return x.Copy(&Rows{Len: p.rows, selection: p})
	})
}

func (x *exporter) upserts(ctx context.Context) (done Exported, err error) {
	earlier := &group{x.cached(), manifest.FileGroup{Bucket: x.Bucket}.With(x.Earlier...)}
	if err := earlier.checkSize(); err != nil {
		return done, err
	}
	x.intact = column.NewBitmap(x.Rows())
	replaced, folder, first := column.NewBitmap(earlier.Rows()), merge.NewFolder(x.schema), len(x.Blocks)
	for first > 0 && x.Blocks[first-1].Last > x.After {
		first--
	}
	err = x.windows(ctx, first, x.span(), func(w *window) error {
		if x.After < 0 {
			if err := x.fold(folder, &w.Changes, &w.live, nil); err != nil {
				return err
			}
			return x.place(&w.live)
		}
		keys := w.distinct()
		hits, err := earlier.locate(&w.keys, keys)
		if err != nil {
			return err
		}
		for _, position := range positionsOf(hits) {
			replaced.Set(int(position))
		}
		f, err := (&group{x.cached(), x.FileGroup}).find(&w.keys, keys)
		if err != nil {
			return err
		}
		return x.place(&f.outcome)
	})
	if err != nil {
		return done, err
	}
	for i, b := range x.Blocks {
		if x.readable[i] && x.intact.Count(b.Before, b.Before+b.Rows) > 0 {
			done.Kept = append(done.Kept, mask(b, x.intact, false))
		}
	}
	for _, b := range earlier.Blocks {
		if replaced.Count(b.Before, b.Before+b.Rows) > 0 {
			done.Replaced = append(done.Replaced, mask(b, replaced, true))
		}
	}
	return done, nil
}

// place leaves the intact rows of readable blocks where they are, and has the others copied.
func (x *exporter) place(live *merge.Outcome) error {
	var copied []int32
	for i := range live.Len() {
		if position, intact := live.First(i); intact && x.readable[x.blockAt(position)] {
			x.intact.Set(int(position))
		} else {
			copied = append(copied, int32(i))
		}
	}
	columns, _ := x.wholeRows()
	return x.rowGroupSize().cutOutcome(x.group, live.Select(copied), columns, func(o *merge.Outcome) error {
		return x.Copy(&Rows{Len: o.Len(), selection: x.merged(o)})
	})
}

// mask returns a block without the rows whose positions are in a set, or without those that are not.
func mask(b manifest.Block, positions column.Bitmap, skipMembers bool) Masked {
	m := Masked{Block: b}
	members := positions.AppendRows(nil, b.Before, b.Before+b.Rows, -b.Before)
	if !skipMembers && len(members) == b.Rows {
		return m
	}
	m.Skipped = column.NewBitmap(b.Rows)
	mark := m.Skipped.Set
	if !skipMembers {
		m.Skipped.SetRange(0, b.Rows)
		mark = m.Skipped.Clear
	}
	for _, row := range members {
		mark(int(row))
	}
	return m
}
