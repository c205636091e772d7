package scan

import (
	"math"
	"slices"
	"sort"

	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/merge"
	"github.com/tarnlake/tarn/mor"
)

// fileGroup is a file group as a snapshotReader sees it.
type fileGroup struct {
	snapshotReader
	manifest.FileGroup
}

func (g *fileGroup) open(b *manifest.Block) (*mor.File, error) {
	if g.store.OpenWaits(g.snapshot.Table.ID, b.File) {
		g.openNeighbours(b)
	}
	return g.store.Open(g.snapshot.Table.ID, b.File)
}

// blockAt returns the index of the block that holds a position.
func (g *fileGroup) blockAt(position int32) int {
	return sort.Search(len(g.Blocks), func(i int) bool { return g.Blocks[i].Before > int(position) }) - 1
}

// checkSize refuses a file group whose positions would overflow.
func (g *fileGroup) checkSize() error {
	if g.Rows() > math.MaxInt32 {
		return fault.Invalidf("a bucket of table %q holds more than %d rows; copy the table to one with more buckets",
			g.snapshot.Table.Name, math.MaxInt32)
	}
	return nil
}

// hasLaterCommits reports whether the file group also has rows of commits after the snapshot's. Only its newest
// committed block can.
func (g *fileGroup) hasLaterCommits() bool {
	n := len(g.Blocks)
	for n > 0 && g.Blocks[n-1].Staged {
		n--
	}
	return n > 0 && g.Blocks[n-1].Last > g.snapshot.Commit
}

// staged reports whether the file group is read with blocks or a schema that are not committed.
func (g *fileGroup) staged() bool { return g.Blocks[len(g.Blocks)-1].Staged || g.schema.Since < 0 }

// fold reads the shapes and ordering values of changes, whose Positions, Sorted and Runs are set, and folds them.
func (g *fileGroup) fold(folder *merge.Folder, changes *merge.Changes, live, tombstones *merge.Outcome) error {
	// Ordering values matter only if some key has several changes.
	return g.withShapesAndOrdering(folder, changes, len(changes.Sorted) >= len(changes.Runs), func() error {
		folder.Fold(changes, live, tombstones)
		return nil
	})
}

// advance folds further changes to one key into its state, which folder made. Their positions ascend. However many
// they are, it reads them in batches that are within the limit of a window.
func (g *fileGroup) advance(folder *merge.Folder, state *merge.KeyState, positions []int32) error {
	var needed sizeEstimator
	for i := range g.schema.Columns {
		if c := &g.schema.Columns[i]; c.Type.Width() == 0 && (c.Aggregate != schema.Overwrite || g.schema.IsOrdering(c.ID)) {
			needed.add(c)
		}
	}
	read := func(dst *column.Vector, id schema.ColumnID, positions []int32) error {
		stored, err := g.selectStored(positions)
		if err != nil {
			return err
		}
		return stored.read(dst, id)
	}
	return g.windowLimit().cut(0, len(positions), func(from, to int) (int64, error) {
		return needed.ofPositions(g, to-from, positions[from:to])
	}, func(from, to int) error {
		changes := merge.Changes{Positions: positions[from:to]}
		return g.withShapesAndOrdering(folder, &changes, true, func() error { return state.Add(&changes, read) })
	})
}

// withShapesAndOrdering calls use while changes has the Shapes of its Positions and, if ordering is set, their Ordering.
func (g *fileGroup) withShapesAndOrdering(folder *merge.Folder, changes *merge.Changes, ordering bool, use func() error) error {
	stored, err := g.selectStored(changes.Positions)
	if err != nil {
		return err
	}
	if changes.Shapes, err = stored.shapes(changes.Shapes[:0], folder.Number); err != nil {
		return err
	}
	changes.Ordering = slices.Grow(changes.Ordering[:0], len(g.schema.Groups))[:len(g.schema.Groups)]
	clear(changes.Ordering)
	defer (&column.Batch{Columns: changes.Ordering}).Free()
	if ordering {
		for i := range g.schema.OrderedGroups().All() {
			order := g.schema.ByID(g.schema.Groups[i].Order)
			changes.Ordering[i] = column.Get(order.Type)
			if err := stored.read(changes.Ordering[i], order.ID); err != nil {
				return err
			}
		}
	}
	return use()
}

// wholeBlock returns all rows of block i.
func (g *fileGroup) wholeBlock(i int) (blockRows, error) {
	b := &g.Blocks[i]
	file, err := g.open(b)
	return blockRows{block: b, file: file, from: b.Start, to: b.Start + b.Rows}, err
}

// readKeys replaces the content of key with the key columns of r.
func (g *fileGroup) readKeys(key *column.Batch, r *blockRows) error {
	for i, values := range key.Columns {
		values.Reset(values.Type)
		if err := r.read(values, g.schema.Key[i], g.options); err != nil {
			return err
		}
	}
	return nil
}

// keepCommits narrows a range of rows to those of some commits, and reports whether any are left.
func (g *fileGroup) keepCommits(r *blockRows, within commitRange) (bool, error) {
	if r.len() == 0 || r.block.First > within.last || r.block.Last < within.first {
		return false, nil
	}
	if r.block.First >= within.first && r.block.Last <= within.last {
		return true, nil
	}
	numbers := column.Get(schema.Of(schema.Int64))
	defer numbers.Free()
	if err := r.read(numbers, change.CommitColumn, g.options); err != nil {
		return false, err
	}
	var rows []int32
	for i, n := range column.Values[int64](numbers) {
		if uint64(n-within.first) <= uint64(within.last-within.first) {
			rows = append(rows, int32(r.from+i))
		}
	}
	if len(rows) > 0 {
		r.narrow(rows)
	}
	return len(rows) > 0, nil
}
