package scan

import (
	"slices"

	"github.com/tarnlake/tarn/index"
	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/merge"
)

// found is the rows that some keys have in one group.
type found struct {
	group   *group
	outcome merge.Outcome
	keys    []int32 // for each row, the index of its key
	changes []int32 // the position of every change to the keys, whether it shows or not
}

// selection returns the rows as a selection that can be read, but not narrowed.
func (f *found) selection() (selection, error) {
	positions := make([]int32, f.outcome.Len())
	for i := range positions {
		var intact bool
		if positions[i], intact = f.outcome.First(i); !intact {
			return f.group.merged(&f.outcome), nil
		}
	}
	return f.group.plan(positions)
}

// find folds some of a partition's keys. wanted has their indexes, distinct and in key order. There is one
// result for each group that was searched.
func (v view) find(partition string, keys *index.Keys, wanted []int32) ([]*found, error) {
	groups := v.snapshot.Groups(partition)
	var all []*found
	for at, wanted := range route(groups, keys, wanted) {
		f, err := (&group{v, groups[at]}).find(keys, wanted)
		if err != nil {
			return nil, err
		}
		all = append(all, f)
	}
	return all, nil
}

// route returns the wanted keys by the index of the group that holds them.
func route(groups []manifest.FileGroup, keys *index.Keys, wanted []int32) map[int][]int32 {
	holder := func(hash uint64) int {
		return slices.IndexFunc(groups, func(g manifest.FileGroup) bool { return g.Bucket.Holds(hash) })
	}
	if len(wanted) > 16 && len(groups) > 4 {
		buckets := make([]manifest.Bucket, len(groups))
		for i := range groups {
			buckets[i] = groups[i].Bucket
		}
		holder = index.NewRouter(buckets).Route
	}
	routed := make(map[int][]int32, 1)
	for _, key := range wanted {
		if at := holder(keys.Hash(int(key))); at >= 0 {
			routed[at] = append(routed[at], key)
		}
	}
	return routed
}

func (g *group) find(keys *index.Keys, wanted []int32) (*found, error) {
	if err := g.checkSize(); err != nil {
		return nil, err
	}
	hits, err := g.locate(keys, wanted)
	if err == nil && g.clipped() {
		hits, err = g.visible(hits)
	}
	if err != nil || len(hits) == 0 {
		return &found{group: g}, err
	}
	f := &found{group: g, changes: positionsOf(hits)}
	changes := merge.Changes{Positions: f.changes, Sorted: column.AppendCount(nil, 0, len(hits))}
	for i, h := range hits {
		if i == 0 || h.key() != hits[i-1].key() {
			changes.Runs = append(changes.Runs, int32(i))
		}
	}
	changes.Runs = append(changes.Runs, int32(len(hits)))
	if err := g.fold(merge.NewFolder(g.schema), &changes, &f.outcome, nil); err != nil {
		return nil, err
	}
	f.keys = make([]int32, f.outcome.Len())
	for i, run := range f.outcome.Keys() {
		f.keys[i] = wanted[hits[changes.Runs[run]].key()]
	}
	return f, nil
}

// hit is a change to a wanted key: the key's place among the wanted, and then the change's position.
type hit uint64

func newHit(key, position int) hit { return hit(key)<<32 | hit(position) }
func (h hit) key() int             { return int(h >> 32) }

func positionsOf(hits []hit) []int32 {
	positions := make([]int32, len(hits))
	for i, h := range hits {
		positions[i] = int32(h)
	}
	return positions
}

// locate returns the changes to the wanted keys, sorted.
func (g *group) locate(keys *index.Keys, wanted []int32) ([]hit, error) {
	var hits []hit
	var encoded []byte
	key := g.keyBatch()
	defer key.Free()
	for to := len(g.Blocks); to > 0; to &= to - 1 {
		t, err := g.tier(to&(to-1), to, len(wanted))
		if err != nil {
			return nil, err
		}
		for i := 0; t.keys != nil && i < len(wanted); i++ {
			from, to := t.keys.Search(keys, int(wanted[i]))
			for _, position := range t.positions[from:to] {
				hits = append(hits, newHit(i, int(position)))
			}
		}
		for _, block := range t.probed {
			runs, err := g.wholeBlocks(block, block+1)
			if err != nil {
				return nil, err
			}
			p, b := probe{group: g, run: runs[0], key: key}, runs[0].block
			for i, at := range wanted {
				encoded = keys.AppendTo(encoded[:0], int(at))
				from, to, err := p.find(encoded)
				if err != nil {
					return nil, err
				}
				for row := from; row < to; row++ {
					hits = append(hits, newHit(i, b.Before+row-b.Start))
				}
			}
		}
	}
	slices.Sort(hits)
	return hits, nil
}

// visible drops the hits of commits after the view's.
func (g *group) visible(hits []hit) ([]hit, error) {
	p, err := g.plan(positionsOf(hits))
	if err != nil {
		return nil, err
	}
	numbers := column.Get(schema.Of(schema.Int64))
	defer numbers.Free()
	if err := p.read(numbers, change.CommitColumn); err != nil {
		return nil, err
	}
	kept := hits[:0]
	for i, n := range column.Values[int64](numbers) {
		if n <= g.snapshot.Commit {
			kept = append(kept, hits[i])
		}
	}
	return kept, nil
}
