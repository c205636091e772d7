package scan

import (
	"context"
	"slices"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/merge"
)

// Export asks for what some commits did to a file group, in the terms of a reader that cannot fold: files to
// read as they are, rows to skip in them, and the rows that no such file holds.
type Export struct {
	// After is the commit whose rows the reader has already, or -1. The file group must have every later change in
	// its unfolded blocks.
	After int64
	// Earlier are the files, each a whole block, in which the reader has the rows of a keyed file group.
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

// Export carries out e for a file group of the snapshot, whose commit must be the table's newest. Beyond the first
// export of a file group, its cost follows the changes after e.After.
func (r *Reader) Export(ctx context.Context, snapshot manifest.Snapshot, files manifest.FileGroup, e Export) (Exported, error) {
	x := exporter{Export: e, fileGroup: &fileGroup{r.forSnapshot(snapshot, Query{}), files}, readable: make([]bool, len(files.Blocks))}
	for i := range files.Blocks {
		if b := &files.Blocks[i]; b.First > e.After && !b.Mixed {
			var err error
			if x.readable[i], err = e.Readable(b); err != nil {
				return Exported{}, err
			}
		}
	}
	switch {
	case len(files.Blocks) == 0:
		return Exported{}, nil
	case !x.schema.Keyed():
		return x.exportKeyless(ctx)
	}
	base := x.compacted()
	if e.After >= 0 || base == nil || slices.Contains(x.readable[len(files.Blocks)-len(base):], false) {
		return x.exportKeyed(ctx)
	}
	var done Exported
	for _, b := range base {
		done.Kept = append(done.Kept, Masked{Block: b})
	}
	return done, nil
}

type exporter struct {
	Export
	*fileGroup
	readable []bool        // by block
	intact   column.Bitmap // the positions, in readable blocks, of rows that are live as they are stored
}

// newCommits are those that the reader lacks.
func (x *exporter) newCommits() commitRange { return commitRange{x.After + 1, x.snapshot.Commit} }

// exportKeyless keeps the readable blocks, and copies the new rows of the others.
func (x *exporter) exportKeyless(ctx context.Context) (done Exported, err error) {
	unreadable := &fileGroup{snapshotReader: x.snapshotReader} // the new blocks that the reader cannot take as they are
	for i, b := range x.Blocks {
		if x.readable[i] {
			done.Kept = append(done.Kept, Masked{Block: b})
		} else if b.Last > x.After {
			unreadable.FileGroup = unreadable.With(b)
		}
	}
	columns, _ := x.rowGroupEstimator()
	return done, unreadable.appended(ctx, x.newCommits(), columns, x.rowGroupLimit(), func(stored *storedSelection) error {
		return x.Copy(&Rows{Len: stored.rows, selection: stored})
	})
}

// exportKeyed folds each key that was written since After, and masks its old row in the earlier files.
func (x *exporter) exportKeyed(ctx context.Context) (done Exported, err error) {
	earlier := &fileGroup{x.cached(), manifest.FileGroup{Bucket: x.Bucket}.With(x.Earlier...)}
	if err := earlier.checkSize(); err != nil {
		return done, err
	}
	x.intact = column.NewBitmap(x.Rows())
	replaced, folder, first := column.NewBitmap(earlier.Rows()), merge.NewFolder(x.schema), len(x.Blocks)
	for first > 0 && x.Blocks[first-1].Last > x.After {
		first--
	}
	err = x.windows(ctx, first, x.newCommits(), func(w *window) error {
		if x.After < 0 {
			if err := x.foldWindow(ctx, folder, w, nil); err != nil {
				return err
			}
			return x.keepOrCopy(&w.live)
		}
		keys := w.distinct()
		if err := earlier.markChanges(replaced, &w.keys, keys); err != nil {
			return err
		}
		f, err := (&fileGroup{x.cached(), x.FileGroup}).find(&w.keys, keys)
		if err != nil {
			return err
		}
		return x.keepOrCopy(&f.outcome)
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

// keepOrCopy leaves the intact rows of readable blocks where they are, and has the others copied.
func (x *exporter) keepOrCopy(live *merge.Outcome) error {
	var copied []int32
	for i := range live.Len() {
		if position, intact := live.First(i); intact && x.readable[x.blockAt(position)] {
			x.intact.Set(int(position))
		} else {
			copied = append(copied, int32(i))
		}
	}
	columns, wide := x.rowGroupEstimator()
	return x.rowGroupLimit().cutOutcome(x.fileGroup, live.Select(copied), columns, func(o *merge.Outcome) error {
		return x.Copy(&Rows{Len: o.Len(), Wide: wide, selection: x.selectMerged(o)})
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
