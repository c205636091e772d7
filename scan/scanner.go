package scan

import (
	"context"
	"slices"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/filter"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/merge"
)

const (
	// mostKeys is how many keys a filter may fix and still be answered by lookups.
	mostKeys = 1 << 16
	// A split of stored rows is small enough to stay in the processor's cache. One of merged rows is larger,
	// as it decodes a page of every block, however few rows it needs of it.
	storedRows, storedBytes = 32 << 10, 8 << 20
	mergedRows, mergedBytes = 128 << 10, 32 << 20
)

// scanner cuts one query into splits.
type scanner struct {
	view
	Query                     // with a Filter only if rows must be tested
	partitions *filter.Filter // chooses the partitions
	types      []schema.Type  // of Columns
	scale      scale
	budget     int64                              // for one split
	blooms     map[schema.ColumnID]*column.Vector // the values that the filter allows in some columns
}

func (r *Reader) scanner(snapshot manifest.Snapshot, q Query) *scanner {
	s := &scanner{view: r.view(snapshot, q), Query: q, partitions: q.Filter}
	s.types, s.budget = s.schema.Types(q.Columns), max(r.memory/int64(2*q.threads()+2), 64<<10)
	var tested []schema.ColumnID
	if q.Filter != nil {
		tested = q.Filter.Columns()
	}
	if !slices.ContainsFunc(tested, func(id schema.ColumnID) bool { return !slices.Contains(s.schema.Partition, id) }) {
		s.Filter, tested = nil, nil
	}
	s.scale, s.blooms = newScale(s.schema, q.Columns, tested), map[schema.ColumnID]*column.Vector{}
	for _, id := range tested {
		if !slices.Contains(snapshot.Table.Settings.Bloom, id) {
			continue
		}
		if values, ok := q.Filter.Values([]schema.ColumnID{id}, 256); ok {
			s.blooms[id] = values[0]
		}
	}
	return s
}

func (s *scanner) countsOnly() bool { return s.Filter == nil && len(s.Columns) == 0 }

// fixedKeys returns the keys outside of which the filter passes nothing, if there are few enough.
func (s *scanner) fixedKeys() ([]*column.Vector, bool) {
	if s.partitions == nil || !s.schema.Keyed() {
		return nil, false
	}
	return s.partitions.Values(s.schema.Key, mostKeys)
}

// groups emits the file groups that the query may have rows in.
func (s *scanner) groups(emit func(*group) error) error {
	for partition := range s.snapshot.Partitions() {
		if s.partitions != nil && !s.partitions.PossibleIn(partition) {
			continue
		}
		for _, g := range s.snapshot.Groups(partition) {
			if len(g.Blocks) == 0 {
				continue
			}
			s.countBucket()
			if err := emit(&group{s.view, g}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *scanner) countBucket() {
	if s.Stats != nil {
		s.Stats.Buckets.Add(1)
	}
}

// splits emits all of the query's splits, resolving one group at a time.
func (s *scanner) splits(ctx context.Context, emit func(*Split) error) error {
	if key, ok := s.fixedKeys(); ok {
		return s.splitKeys(ctx, key, emit)
	}
	return s.groups(func(g *group) error {
		r, err := s.resolve(ctx, g)
		if err != nil {
			return err
		}
		return s.splitGroup(g, r, emit)
	})
}

func (s *scanner) resolve(ctx context.Context, g *group) (*resolution, error) {
	if !s.schema.Keyed() {
		return &resolution{}, ctx.Err()
	}
	return g.resolve(ctx)
}

func (s *scanner) splitKeys(ctx context.Context, key []*column.Vector, emit func(*Split) error) error {
	results, _, err := s.cached().findAll(ctx, key)
	if err != nil {
		return err
	}
	exact := *s
	exact.Filter = s.partitions
	for _, f := range results {
		s.countBucket()
		if err := exact.splitOutcome(f.group, &f.outcome, emit); err != nil {
			return err
		}
	}
	return nil
}

func (s *scanner) splitOutcome(g *group, o *merge.Outcome, emit func(*Split) error) error {
	return size{mergedRows, min(mergedBytes, s.budget)}.cutOutcome(g, o, s.scale, func(piece *merge.Outcome) error {
		return emit(&Split{scan: s, group: g, rows: piece.Len(), outcome: piece})
	})
}

func (s *scanner) splitGroup(g *group, r *resolution, emit func(*Split) error) error {
	p := packer{scanner: s, group: g, live: r.live, size: size{storedRows, min(storedBytes, s.budget)}, emit: emit}
	for i := range g.Blocks {
		if err := p.addBlock(&g.Blocks[i]); err != nil {
			return err
		}
	}
	if err := p.flush(); err != nil {
		return err
	}
	for _, list := range r.lists {
		weight, err := list.weight(g, s.scale)
		switch {
		case err != nil:
		case weight <= min(mergedBytes, s.budget):
			err = emit(&Split{scan: s, group: g, rows: list.Len(), outcome: list.Outcome})
		default:
			err = s.splitOutcome(g, list.Outcome, emit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
