package scan

import (
	"math"
	"slices"
	"sort"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/merge"
	"github.com/tarnlake/tarn/mor"
)

// view is a snapshot as one read sees it.
type view struct {
	*Reader
	snapshot manifest.Snapshot
	schema   *schema.Schema
	how      mor.Read
}

func (r *Reader) view(snapshot manifest.Snapshot, q Query) view {
	v := view{Reader: r, snapshot: snapshot, schema: q.Schema}
	if v.schema == nil {
		v.schema = snapshot.Schema()
	}
	if q.Stats != nil {
		v.how.Bytes = &q.Stats.Bytes
	}
	return v
}

// at returns the view of another commit, under the same schema.
func (v view) at(commit int64) view {
	v.snapshot = v.snapshot.At(commit)
	return v
}

// cached returns the view with pages kept in memory, which pays where few rows of each are read.
func (v view) cached() view {
	v.how.Cache = true
	return v
}

// keyBatch returns empty vectors for key columns. They have the newest types, since a block may also hold
// the keys of commits after the snapshot's.
func (v view) keyBatch() *column.Batch {
	return column.GetBatch(v.snapshot.Table.Schema().Types(v.schema.Key))
}

// group is a file group in a view.
type group struct {
	view
	manifest.FileGroup
}

func (g *group) open(b *manifest.Block) (*mor.File, error) {
	return g.store.Open(g.snapshot.Table.ID, b.File)
}

// blockAt returns the index of the block that holds a position.
func (g *group) blockAt(position int32) int {
	return sort.Search(len(g.Blocks), func(i int) bool { return g.Blocks[i].Before > int(position) }) - 1
}

// checkSize refuses a group whose positions would overflow.
func (g *group) checkSize() error {
	if g.Rows() > math.MaxInt32 {
		return fault.Invalidf("a bucket of table %q holds more than %d rows; copy the table to one with more buckets",
			g.snapshot.Table.Name, math.MaxInt32)
	}
	return nil
}

// clipped reports whether the group also holds rows of commits after the view's. Only its newest block can.
func (g *group) clipped() bool {
	return len(g.Blocks) > 0 && g.Blocks[len(g.Blocks)-1].Last > g.snapshot.Commit
}

// fold completes changes, whose Positions, Sorted and Runs are set, and folds them.
func (g *group) fold(folder *merge.Folder, changes *merge.Changes, live, tombstones *merge.Outcome) error {
	p, err := g.plan(changes.Positions)
	if err != nil {
		return err
	}
	if changes.Shapes, err = p.shapes(changes.Shapes[:0], folder.Number); err != nil {
		return err
	}
	changes.Ordering = slices.Grow(changes.Ordering[:0], len(g.schema.Groups))[:len(g.schema.Groups)]
	clear(changes.Ordering)
	defer (&column.Batch{Columns: changes.Ordering}).Free()
	if contested := len(changes.Sorted) >= len(changes.Runs); contested {
		for i := range g.schema.OrderedGroups().All() {
			order := g.schema.ByID(g.schema.Groups[i].Order)
			changes.Ordering[i] = column.Get(order.Type)
			if err := p.read(changes.Ordering[i], order.ID); err != nil {
				return err
			}
		}
	}
	folder.Fold(changes, live, tombstones)
	return nil
}
