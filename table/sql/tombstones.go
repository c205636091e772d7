//go:build cgo

package sql

import (
	"context"
	"math"
	"slices"

	"github.com/tarnlake/tarn/index"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
	"github.com/tarnlake/tarn/scan"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/handle"
)

// revivalBytes is about how much memory revivals take before they are checked.
const revivalBytes = 32 << 20

// revivals are the values that an UPDATE gives an ordering column where it reads NULL. The column's group is not live
// there, but may hold a tombstone, which no query shows. A delete after the snapshot conflicts with the UPDATE, so
// the snapshot's tombstones are all that could make the table ignore it.
type revivals struct {
	reader   *scan.Reader
	snapshot manifest.Snapshot
	order    *schema.Column

	withDeletes map[string][]manifest.FileGroup // by partition; no other file group has a tombstone
	waiting     map[*manifest.FileGroup]map[string]int
	values      *column.Vector // waiting gives each encoded key's row in it
	bytes       int
}

func newRevivals(at *table.Snapshot, order string) (*revivals, error) {
	h := (*handle.Snapshot)(at)
	eng, snapshot := h.Table().Engine(), h.Pin().Snapshot
	c, err := snapshot.Schema().ByName(order)
	if err != nil {
		return nil, err
	}
	return &revivals{reader: eng.Reader, snapshot: snapshot, order: c, values: column.New(c.Type),
		withDeletes: map[string][]manifest.FileGroup{}, waiting: map[*manifest.FileGroup]map[string]int{}}, nil
}

// add takes the revivals among some rows. The vectors of key are in the order of the schema's Key.
func (r *revivals) add(ctx context.Context, key []*column.Vector, before, after *column.Vector) error {
	if !before.HasNulls() {
		return nil
	}
	s := r.snapshot.Schema()
	var keys index.Keys
	keys.Append(s, key)
	partitionKey := schema.PartitionOf(s, key)
	for row := range before.Len {
		if !before.IsNull(row) || after.IsNull(row) {
			continue
		}
		if g := r.fileGroup(string(index.AppendPartition(nil, partitionKey, row)), keys.Hash(row)); g != nil {
			r.wait(g, string(keys.AppendTo(nil, row)), after, row)
		}
	}
	if r.bytes+r.values.Size() < revivalBytes {
		return nil
	}
	return r.check(ctx)
}

// fileGroup returns the file group of a key, or nil if that has no deletes.
func (r *revivals) fileGroup(partition string, hash uint64) *manifest.FileGroup {
	groups, ok := r.withDeletes[partition]
	if !ok {
		for _, g := range r.snapshot.Groups(partition) {
			if slices.ContainsFunc(g.Blocks, func(b manifest.Block) bool { return b.Deletes > 0 }) {
				groups = append(groups, g)
			}
		}
		r.withDeletes[partition] = groups
	}
	for i := range groups {
		if groups[i].Bucket.Holds(hash) {
			return &groups[i]
		}
	}
	return nil
}

// wait keeps the lowest value for a key, since a row may join many.
func (r *revivals) wait(g *manifest.FileGroup, key string, values *column.Vector, row int) {
	const entryBytes = 48
	if r.waiting[g] == nil {
		r.waiting[g] = map[string]int{}
	}
	if at, ok := r.waiting[g][key]; !ok || column.Compare(values, row, r.values, at) < 0 {
		r.waiting[g][key], r.bytes = r.values.Len, r.bytes+len(key)+entryBytes
		r.values.AppendRange(values, row, row+1)
	}
}

// check refuses a waiting value that is lower than its key's tombstone, and otherwise forgets them all.
func (r *revivals) check(ctx context.Context) error {
	for g, waiting := range r.waiting {
		// A tombstone past its time counts until a compaction drops it, so none is left out.
		for folded, err := range r.reader.Fold(ctx, r.snapshot, r.snapshot.Schema(), *g, math.MinInt64) {
			if err == nil {
				err = r.compare(waiting, folded.Tombstones)
			}
			if err != nil {
				return err
			}
		}
	}
	clear(r.waiting)
	r.values.Truncate(0)
	r.bytes = 0
	return nil
}

func (r *revivals) compare(waiting map[string]int, tombstones *scan.Rows) error {
	s := r.snapshot.Schema()
	ids := append(slices.Clone(s.Key), r.order.ID)
	batch := column.GetBatch(s.Types(ids))
	defer batch.Free()
	for i, id := range ids {
		if _, err := tombstones.Read(batch.Columns[i], id); err != nil {
			return err
		}
	}
	var keys index.Keys
	keys.Append(s, batch.Columns[:len(s.Key)])
	held := batch.Columns[len(s.Key)]
	for row := range tombstones.Len {
		if at, ok := waiting[string(keys.AppendTo(nil, row))]; ok && !held.IsNull(row) && column.Compare(r.values, at, held, row) < 0 {
			return fault.Invalidf("UPDATE would set the ordering column %q to %.60s in a row whose group %q was deleted at %.60s; "+
				"it can only stay or rise from there, and nothing was written",
				r.order.Name, text.Append(nil, r.values, at), s.Groups[r.order.Group].Name, text.Append(nil, held, row))
		}
	}
	return nil
}
