package policy

import (
	"slices"
	"time"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
)

// The longer a partition has had no commit, the smaller the gain for which it is rewritten.
const (
	Quiet = 3 * time.Second
	Cold  = 10 * time.Minute
)

const (
	minFoldBytes  = 1 << 20  // of a busy group's logs: below it, a fold's fixed costs outweigh the gain
	minQuietBytes = 16 << 10 // the same for a quiet group
	minDeletes    = 1024
	maxLogBlocks  = 512
)

// Moment is what decides a file group's plans, besides its blocks.
type Moment struct {
	Table *manifest.Table
	Now   int64         // Unix microseconds
	Idle  time.Duration // since the partition's last commit
}

// At returns the moment of a partition with the given file groups.
func At(t *manifest.Table, groups []manifest.FileGroup, now int64) Moment {
	var written int64
	for _, g := range groups {
		if n := len(g.Blocks); n > 0 {
			written = max(written, g.Blocks[n-1].Time+g.Blocks[n-1].Span)
		}
	}
	return Moment{t, now, time.Duration(max(now-written, 0)) * time.Microsecond}
}

// Due returns the folds and index builds that pay for a file group now.
func (m Moment) Due(partition string, g manifest.FileGroup) []Plan {
	if m.Table.Index == manifest.NoIndex {
		return m.keyless(partition, g, false)
	}
	w := Weigh(m.Table, g)
	if m.pays(w) || m.oversized(g, w) || m.Now >= m.expiryDue(g) {
		return []Plan{{Fold, partition, g}}
	}
	return m.indexes(partition, g, nil)
}

// Full returns the plans that leave a file group with no logs, and with nothing that is dead.
func (m Moment) Full(partition string, g manifest.FileGroup) []Plan {
	if m.Table.Index == manifest.NoIndex {
		return m.keyless(partition, g, true)
	}
	w := Weigh(m.Table, g)
	if w.LogBlocks > 0 || m.oversized(g, w) || m.hasExpired(g) || slices.ContainsFunc(g.Blocks, m.flawed) {
		return []Plan{{Fold, partition, g}}
	}
	return m.indexes(partition, g, nil)
}

// Expired returns a fold for a file group that has tombstones past the table's tombstone-ttl.
func (m Moment) Expired(partition string, g manifest.FileGroup) []Plan {
	if !m.hasExpired(g) {
		return nil
	}
	return []Plan{{Fold, partition, g}}
}

// Oversized returns a fold for a file group whose base has outgrown bucket-size.
func (m Moment) Oversized(partition string, g manifest.FileGroup) []Plan {
	if !m.oversized(g, Weigh(m.Table, g)) {
		return nil
	}
	return []Plan{{Fold, partition, g}}
}

// Double returns the plan that grows a file group into two.
func (Moment) Double(partition string, g manifest.FileGroup) []Plan {
	if !CanDouble(g.Bucket) {
		return nil
	}
	return []Plan{{Double, partition, g}}
}

// Next returns the earliest time, from Now on, at which Due has a plan if no commit comes; or manifest.Forever.
func (m Moment) Next(g manifest.FileGroup) int64 {
	next := max(m.expiryDue(g), m.Now)
	for _, idle := range [...]time.Duration{0, Quiet, Cold} {
		wait := max(idle-m.Idle, 0)
		later := Moment{m.Table, m.Now + wait.Microseconds(), m.Idle + wait}
		if len(later.Due("", g)) > 0 {
			return min(next, later.Now)
		}
	}
	return next
}

// pays reports whether a keyed group's logs are worth rewriting its base for. Deletes count by rows, since
// each is a few bytes that leave a whole row dead.
func (m Moment) pays(w Weight) bool {
	switch {
	case w.LogBlocks == 0:
		return false
	case m.Idle >= Cold:
		return w.LogBytes >= w.BaseBytes/32 || w.LogDeletes > w.BaseRows/32 || w.LogBlocks >= maxLogBlocks
	case m.Idle >= Quiet && w.BaseBytes+w.LogBytes >= minQuietBytes:
		// What these leave unfolded keeps the disk within 1.5 times the live data.
		return w.LogBytes >= w.BaseBytes/6 || w.LogDeletes > w.BaseRows/8 || w.LogBlocks >= maxLogBlocks
	default:
		return w.LogBytes >= foldBytes(m.Table, w) || w.LogDeletes >= max(w.BaseRows/3, minDeletes) || w.LogBlocks >= maxLogBlocks
	}
}

// oversized looks only at the base: logs may hold any number of changes to a single key.
func (m Moment) oversized(g manifest.FileGroup, w Weight) bool {
	if m.Table.Index != manifest.ExtensibleIndex || w.BaseBytes <= m.Table.Settings.BucketSize {
		return false
	}
	base := manifest.FileGroup{Bucket: g.Bucket, Blocks: g.Blocks[:len(g.Blocks)-w.LogBlocks]}
	return len(Children(m.Table, base, w.BaseRows)) > 1
}

// tombstonesExpire returns when the group's oldest folded tombstone expires, or manifest.Forever.
func (m Moment) tombstonesExpire(g manifest.FileGroup) int64 {
	ttl := m.Table.Settings.TombstoneTTL
	if ttl <= 0 || len(g.Blocks) == 0 || !g.Blocks[0].Folded || g.Blocks[0].Deletes == 0 {
		return manifest.Forever
	}
	return g.Blocks[0].Time + ttl.Microseconds() + 1
}

func (m Moment) hasExpired(g manifest.FileGroup) bool { return m.Now >= m.tombstonesExpire(g) }

// expiryDue lets tombstones run over by a quarter of their life, or a steady flow of deletes would have the
// base rewritten for each one.
func (m Moment) expiryDue(g manifest.FileGroup) int64 {
	at := m.tombstonesExpire(g)
	if at == manifest.Forever {
		return at
	}
	return at + max(m.Table.Settings.TombstoneTTL/4, time.Second).Microseconds()
}

// flawed reports whether a block that serves as a base holds anything that a fold would leave out or change.
func (m Moment) flawed(b manifest.Block) bool {
	if m.Table.Index != manifest.NoIndex && !b.Folded && (!b.Unique || b.Mixed || b.Deletes > 0) {
		return true
	}
	now, then := m.Table.Schema(), m.Table.SchemaAt(b.First)
	return now != then && slices.ContainsFunc(then.Columns, func(c schema.Column) bool {
		kept := now.ByID(c.ID)
		return kept == nil || kept.Type != c.Type
	})
}

// indexes adds an Index plan for each Parquet block that lacks a wanted filter and is not about to be folded.
func (m Moment) indexes(partition string, g manifest.FileGroup, plans []Plan) []Plan {
	wanted := m.Table.Settings.Bloom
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
