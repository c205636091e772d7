package policy

import (
	"slices"
	"time"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
)

// A partition is quiet, and later cold, once it has had no commit for this long. At each stage it is rewritten for a
// smaller gain.
const (
	Quiet = 3 * time.Second
	Cold  = 10 * time.Minute
)

const (
	minFoldBytes  = 1 << 20  // of a busy file group's logs: below it, a fold's fixed costs outweigh the gain
	minQuietBytes = 16 << 10 // the same for a quiet one
	minDeletes    = 1024
	maxLogBlocks  = 512

	// Changes to few keys take few bytes, but a lookup folds all of its key's. So logs are also folded once they have so
	// many changes for each key, and enough in all to pay for a fold's fixed costs.
	busyChangesPerKey, minBusyChanges   = 64, 2048
	quietChangesPerKey, minQuietChanges = 4, 256
)

// Planner decides the folds and index builds for the file groups of one partition, at one time.
type Planner struct {
	Table *manifest.Table
	Now   int64         // Unix microseconds
	Idle  time.Duration // since the partition's last commit
}

// NewPlanner returns the planner of a partition with the given file groups.
func NewPlanner(t *manifest.Table, fileGroups []manifest.FileGroup, now int64) Planner {
	var written int64
	for _, g := range fileGroups {
		if n := len(g.Blocks); n > 0 {
			written = max(written, g.Blocks[n-1].Time+g.Blocks[n-1].Span)
		}
	}
	return Planner{t, now, time.Duration(max(now-written, 0)) * time.Microsecond}
}

// Due returns the folds and index builds that pay for a file group now.
func (pl Planner) Due(partition string, g manifest.FileGroup) []Plan {
	if pl.Table.Index == manifest.NoIndex {
		return pl.keyless(partition, g, false)
	}
	size := sizeOf(pl.Table, g)
	if pl.worthFolding(size) || pl.oversized(g, size) || pl.Idle >= Quiet && size.BaseBytes >= minQuietBytes && pl.unpartitioned(g) || pl.Now >= pl.expiryDue(g) {
		return []Plan{{Fold, partition, g}}
	}
	return pl.indexes(partition, g, nil)
}

// Full returns the plans that leave a file group with no logs, and with nothing that is dead.
func (pl Planner) Full(partition string, g manifest.FileGroup) []Plan {
	if pl.Table.Index == manifest.NoIndex {
		return pl.keyless(partition, g, true)
	}
	size := sizeOf(pl.Table, g)
	if size.LogBlocks > 0 || pl.oversized(g, size) || pl.hasExpired(g) || pl.unpartitioned(g) || slices.ContainsFunc(g.Blocks, pl.foldWouldChange) {
		return []Plan{{Fold, partition, g}}
	}
	return pl.indexes(partition, g, nil)
}

// Expired returns a fold for a file group that has tombstones past the table's tombstone-ttl.
func (pl Planner) Expired(partition string, g manifest.FileGroup) []Plan {
	return planIf(pl.hasExpired(g), Plan{Fold, partition, g})
}

// Oversized returns a fold for a file group whose base has outgrown bucket-size.
func (pl Planner) Oversized(partition string, g manifest.FileGroup) []Plan {
	return planIf(pl.oversized(g, sizeOf(pl.Table, g)), Plan{Fold, partition, g})
}

// Double returns the plan that grows a file group into two.
func (Planner) Double(partition string, g manifest.FileGroup) []Plan {
	return planIf(CanDouble(g.Bucket), Plan{Double, partition, g})
}

func planIf(due bool, p Plan) []Plan {
	if !due {
		return nil
	}
	return []Plan{p}
}

// Next returns the earliest time, from Now on, at which Due has a plan if no commit comes; or manifest.Forever.
func (pl Planner) Next(g manifest.FileGroup) int64 {
	next := max(pl.expiryDue(g), pl.Now)
	for _, idle := range [...]time.Duration{0, Quiet, Cold} {
		wait := max(idle-pl.Idle, 0)
		later := Planner{pl.Table, pl.Now + wait.Microseconds(), pl.Idle + wait}
		if len(later.Due("", g)) > 0 {
			return min(next, later.Now)
		}
	}
	return next
}

// worthFolding reports whether a keyed file group's logs are large enough to rewrite its base for. Deletes count by
// rows, since each is a few bytes that leave a whole row dead.
func (pl Planner) worthFolding(size fileGroupSize) bool {
	switch {
	case size.LogBlocks == 0:
		return false
	case size.LogRows >= foldRows(size) || pl.Idle >= Quiet && size.LogRows >= max(quietChangesPerKey*size.Keys, minQuietChanges):
		return true
	case pl.Idle >= Cold:
		return size.LogBytes >= size.BaseBytes/32 || size.LogDeletes > size.BaseRows/32 || size.LogBlocks >= maxLogBlocks
	case pl.Idle >= Quiet && size.BaseBytes+size.LogBytes >= minQuietBytes:
		// What these leave unfolded keeps the disk within 1.5 times the live data.
		return size.LogBytes >= size.BaseBytes/6 || size.LogDeletes > size.BaseRows/8 || size.LogBlocks >= maxLogBlocks
	default:
		return size.LogBytes >= foldBytes(pl.Table, size) || size.LogDeletes >= max(size.BaseRows/3, minDeletes) || size.LogBlocks >= maxLogBlocks
	}
}

// unpartitioned reports whether rows move, and the file group starts with what was written, which no fold has cut by partition.
func (pl Planner) unpartitioned(g manifest.FileGroup) bool {
	return len(g.Blocks) > 0 && !g.Blocks[0].Folded && pl.Table.Schema().RowsMove()
}

// MostBaseFiles returns into about how many files a fold may cut the base of each of its children, where rows move. It keeps a column
// of very many values from making as many tiny files.
func MostBaseFiles(inputs manifest.FileGroup, children int) int {
	const fileBytes, always, most = 512 << 10, 64, 1024
	return int(min(max(bytesOf(inputs.Blocks)/int64(children)/fileBytes, always), most))
}

// oversized reports whether a bucket must grow. It looks only at the base, since logs may have any number of changes
// to a single key.
func (pl Planner) oversized(g manifest.FileGroup, size fileGroupSize) bool {
	if pl.Table.Index != manifest.ExtensibleIndex || size.BaseBytes <= pl.Table.Settings.BucketSize {
		return false
	}
	base := manifest.FileGroup{Bucket: g.Bucket, Blocks: g.Blocks[:len(g.Blocks)-size.LogBlocks]}
	return len(Children(pl.Table, base, size.BaseRows)) > 1
}

// tombstonesExpire returns when the file group's oldest folded tombstone expires, or manifest.Forever.
func (pl Planner) tombstonesExpire(g manifest.FileGroup) int64 {
	ttl := pl.Table.Settings.TombstoneTTL
	if ttl <= 0 || len(g.Blocks) == 0 || !g.Blocks[0].Folded || g.Blocks[0].Deletes == 0 {
		return manifest.Forever
	}
	return g.Blocks[0].Time + ttl.Microseconds() + 1
}

func (pl Planner) hasExpired(g manifest.FileGroup) bool { return pl.Now >= pl.tombstonesExpire(g) }

// expiryDue returns when to fold for expired tombstones alone. It lets them outlive tombstone-ttl by a quarter, or a
// steady flow of deletes would have the base rewritten for each one.
func (pl Planner) expiryDue(g manifest.FileGroup) int64 {
	at := pl.tombstonesExpire(g)
	if at == manifest.Forever {
		return at
	}
	return at + max(pl.Table.Settings.TombstoneTTL/4, time.Second).Microseconds()
}

// foldWouldChange reports whether a block that serves as a base has anything that a fold would leave out or change:
// duplicate keys, deletes, another bucket's rows, or a column that was dropped or widened.
func (pl Planner) foldWouldChange(b manifest.Block) bool {
	if pl.Table.Index != manifest.NoIndex && !b.Folded && (!b.Unique || b.Mixed || b.Deletes > 0) {
		return true
	}
	now, then := pl.Table.Schema(), pl.Table.SchemaAt(b.First)
	return now != then && slices.ContainsFunc(then.Columns, func(c schema.Column) bool {
		kept := now.ByID(c.ID)
		return kept == nil || kept.Type != c.Type
	})
}

// indexes adds an Index plan for each Parquet block that lacks a wanted filter and is not about to be folded.
func (pl Planner) indexes(partition string, g manifest.FileGroup, plans []Plan) []Plan {
	wanted := pl.Table.Settings.Bloom
	if len(wanted) == 0 {
		return plans
	}
	folding := map[manifest.FileID]bool{}
	for _, p := range plans {
		for i := range p.Inputs.Blocks {
			folding[p.Inputs.Blocks[i].File.ID] = true
		}
	}
	for i := range g.Blocks {
		b := &g.Blocks[i]
		lacks := slices.ContainsFunc(wanted, func(id schema.ColumnID) bool { return !slices.Contains(b.BloomOn, id) })
		if lacks && b.File.Kind == manifest.Parquet && !folding[b.File.ID] {
			plans = append(plans, planFor(Index, partition, g, g.Blocks[i:i+1]))
		}
	}
	return plans
}
