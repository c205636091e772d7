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
	"github.com/tarnlake/tarn/internal/partition"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
	"github.com/tarnlake/tarn/mor"
	"github.com/tarnlake/tarn/scan"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/handle"
)

// pendingBytes is about how much memory a tombstoneCheck fills with values before it checks them.
const pendingBytes = 32 << 20

// rowsNearKey is about how many rows of a block could be folded in the time that it takes to fold those near one key.
const rowsNearKey = 2048

// tombstoneCheck refuses a statement that the table would ignore because of a tombstone. It collects the values that
// the statement gives an ordering column where that reads NULL: the column's group is not live in such a row, but may
// have a tombstone with a higher value, which no query shows.
//
// A delete after the snapshot conflicts with the statement, so only the snapshot's tombstones matter.
type tombstoneCheck struct {
	verb     string
	reader   *scan.Reader
	store    *mor.Store
	snapshot manifest.Snapshot
	order    *schema.Column

	withDeletes map[string][]manifest.FileGroup // by partition; no other file group has a tombstone
	pending     map[*manifest.FileGroup]map[string]int
	values      *column.Vector // pending gives each encoded key's row in it
	bytes       int
}

func newTombstoneCheck(at *table.Snapshot, name, verb string) (*tombstoneCheck, error) {
	h := (*handle.Snapshot)(at)
	eng, snapshot := h.Table().Engine(), h.Pin().Snapshot
	order, err := snapshot.Schema().ByName(name)
	if err != nil {
		return nil, err
	}
	return &tombstoneCheck{verb: verb, reader: eng.Reader, store: eng.Store, snapshot: snapshot, order: order, values: column.New(order.Type),
		withDeletes: map[string][]manifest.FileGroup{}, pending: map[*manifest.FileGroup]map[string]int{}}, nil
}

// add collects the values of those rows whose ordering column goes from NULL to a value. The vectors of key are in the
// order of the schema's Key.
func (c *tombstoneCheck) add(ctx context.Context, key []*column.Vector, before, after *column.Vector) error {
	if !before.HasNulls() {
		return nil
	}
	s := c.snapshot.Schema()
	var keys index.Keys
	keys.Append(s, key)
	partitionKey := partition.OfKeys(s, key)
	for row := range before.Len {
		if !before.IsNull(row) || after.IsNull(row) {
			continue
		}
		if g := c.fileGroup(string(index.AppendPartition(nil, partitionKey, row)), keys.Hash(row)); g != nil {
			c.keepLowest(g, string(keys.AppendTo(nil, row)), after, row)
		}
	}
	if c.bytes+c.values.Size() < pendingBytes {
		return nil
	}
	return c.check(ctx)
}

// fileGroup returns the file group of a key, or nil if that has no deletes.
func (c *tombstoneCheck) fileGroup(partition string, hash uint64) *manifest.FileGroup {
	fileGroups, ok := c.withDeletes[partition]
	if !ok {
		for _, g := range c.snapshot.Groups(partition) {
			if slices.ContainsFunc(g.Blocks, func(b manifest.Block) bool { return b.Deletes > 0 }) {
				fileGroups = append(fileGroups, g)
			}
		}
		c.withDeletes[partition] = fileGroups
	}
	for i := range fileGroups {
		if fileGroups[i].Bucket.Holds(hash) {
			return &fileGroups[i]
		}
	}
	return nil
}

// keepLowest keeps the lowest value for a key, since a row may join many.
func (c *tombstoneCheck) keepLowest(g *manifest.FileGroup, key string, values *column.Vector, row int) {
	const entryBytes = 48
	if c.pending[g] == nil {
		c.pending[g] = map[string]int{}
	}
	if at, ok := c.pending[g][key]; !ok || column.Compare(values, row, c.values, at) < 0 {
		c.pending[g][key], c.bytes = c.values.Len, c.bytes+len(key)+entryBytes
		c.values.AppendRange(values, row, row+1)
	}
}

// check refuses a pending value that is lower than its key's tombstone, and otherwise forgets them all.
func (c *tombstoneCheck) check(ctx context.Context) error {
	for g, pending := range c.pending {
		if err := c.checkFileGroup(ctx, *g, pending); err != nil {
			return err
		}
	}
	clear(c.pending)
	c.values.Truncate(0)
	c.bytes = 0
	return nil
}

// checkFileGroup folds the whole file group, or for few keys, only the rows near each.
func (c *tombstoneCheck) checkFileGroup(ctx context.Context, g manifest.FileGroup, pending map[string]int) error {
	if len(pending)*len(g.Blocks)*rowsNearKey >= g.Rows() {
		return c.fold(ctx, g, pending)
	}
	for key, at := range pending {
		near := manifest.FileGroup{Bucket: g.Bucket}
		for _, b := range g.Blocks {
			file, err := c.store.Open(c.snapshot.Table.ID, b.File)
			if err != nil {
				return err
			}
			from, to, err := file.Seek([]byte(key), b.Start, b.Start+b.Rows)
			if err != nil {
				return err
			}
			if b.Start, b.Rows = from, to-from; b.Rows > 0 {
				near = near.With(b)
			}
		}
		// Other keys have only some of their changes there.
		if err := c.fold(ctx, near, map[string]int{key: at}); err != nil {
			return err
		}
	}
	return nil
}

func (c *tombstoneCheck) fold(ctx context.Context, g manifest.FileGroup, pending map[string]int) error {
	// A tombstone past its time counts until a compaction drops it, so none is left out.
	for folded, err := range c.reader.Fold(ctx, c.snapshot, c.snapshot.Schema(), g, math.MinInt64) {
		if err == nil {
			err = c.compare(pending, folded.Tombstones)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *tombstoneCheck) compare(pending map[string]int, tombstones *scan.Rows) error {
	s := c.snapshot.Schema()
	ids := append(slices.Clone(s.Key), c.order.ID)
	batch := column.GetBatch(s.Types(ids))
	defer batch.Free()
	for i, id := range ids {
		if _, err := tombstones.Read(batch.Columns[i], id); err != nil {
			return err
		}
	}
	var keys index.Keys
	keys.Append(s, batch.Columns[:len(s.Key)])
	deletedAt := batch.Columns[len(s.Key)]
	for row := range tombstones.Len {
		if at, ok := pending[string(keys.AppendTo(nil, row))]; ok && !deletedAt.IsNull(row) && column.Compare(c.values, at, deletedAt, row) < 0 {
			return fault.Invalidf("%s would set the ordering column %q to %.60s in a row whose group %q was deleted at %.60s; "+
				"it can only stay or rise from there, and nothing was written",
				c.verb, c.order.Name, text.Append(nil, c.values, at), s.Groups[c.order.Group].Name, text.Append(nil, deletedAt, row))
		}
	}
	return nil
}
