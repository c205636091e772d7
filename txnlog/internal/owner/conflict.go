package owner

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/filter"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
)

// checkClaims refuses groups that a stream other than the given one claims.
func checkClaims(t *manifest.Table, stream string, groups schema.GroupSet) error {
	if t.Claimed()&groups&^t.Streams[stream].Claims == 0 { // no two streams claim the same group
		return nil
	}
	claimed := func(name string) schema.GroupSet {
		if name == stream {
			return 0
		}
		return t.Streams[name].Claims & groups
	}
	names := slices.Sorted(maps.Keys(t.Streams))
	name := names[slices.IndexFunc(names, func(name string) bool { return claimed(name) != 0 })]
	s := t.Schema()
	return fault.Conflictf("stream %q has claimed group %s (columns %s) of table %q; write through that stream, or drop it",
		name, quoted(s.GroupNames(claimed(name))), quoted(s.Names(s.Members(claimed(name)))), t.Name)
}

func quoted(names []string) string {
	for i, name := range names {
		names[i] = strconv.Quote(name)
	}
	return strings.Join(names, ", ")
}

// checkOthers compares a write with the commits since its writer began, and completes its record.
func (s *step) checkOthers(t *table, w *manifest.Write, c *manifest.Commit, outcome *manifest.Outcome) error {
	if w.Overwrite != nil {
		if err := s.checkOverwrite(t.tip, w.Overwrite, c); err != nil {
			return err
		}
	}
	if w.Transaction == nil {
		return nil
	}
	unchecked, err := s.unchecked(t.tip, w.Transaction.CheckedThrough, c, cmp.Or(w.Schema, t.tip.Schema()))
	outcome.Unchecked = unchecked
	if len(unchecked) > 0 && w.Transaction.Hold > 0 {
		t.hold = newHold(w.Transaction)
	}
	return err
}

// overwritten returns the filter of the partitions that an overwrite names. It is for the partitions of a later schema too,
// whose values may not fit the types that the overwrite knew.
func overwritten(t *manifest.Table, o *manifest.Overwrite, later *schema.Schema) (*filter.Filter, error) {
	if o.Filter == "" {
		return nil, nil
	}
	return filter.Parse(o.Filter, nil, t.SchemaAt(o.SchemaAt).WidenedAs(later, later.Partition))
}

func (s *step) checkOverwrite(t *manifest.Table, o *manifest.Overwrite, c *manifest.Commit) error {
	names, err := overwritten(t, o, t.Schema())
	if err != nil {
		return err
	}
	then := t.SchemaAt(o.SchemaAt)
	if names != nil && slices.ContainsFunc(t.Schema().After(then), func(c schema.Conversion) bool { return slices.Contains(then.Partition, c.Column) }) {
		return fault.Racedf("a partition column of table %q was converted after the overwrite began; run it again", t.Name)
	}
	if o.Began == manifest.InCommitOrder {
		o = new(*o) // the request may be decided again, after other commits
		o.Began = t.Commit
	}
	err = s.commitsAfter(t, o.Began, func(other *manifest.Commit) error {
		if !slices.ContainsFunc(slices.Concat(other.Partitions, other.Cleared, other.Removed), names.PossibleIn) {
			return nil
		}
		what := fmt.Sprintf("table %q", t.Name)
		if o.Filter != "" {
			what = fmt.Sprintf("the partitions of %s where %s", what, o.Filter)
		}
		return fault.Racedf("commit %d%s wrote to %s after the overwrite began at commit %d; run it again",
			other.Number, byStream(other), what, o.Began)
	})
	if err != nil {
		return err
	}
	c.Overwrite = o
	for partition := range t.Partitions() {
		if names.PossibleIn(partition) {
			c.Cleared = append(c.Cleared, partition)
		}
	}
	return nil
}

func byStream(c *manifest.Commit) string {
	if c.Stream == "" {
		return ""
	}
	return fmt.Sprintf(" (of stream %q)", c.Stream)
}

// unchecked returns the commits after the given one that a transaction may conflict with, whose rows are of some schema.
func (s *step) unchecked(t *manifest.Table, checked int64, mine *manifest.Commit, of *schema.Schema) (commits []manifest.Commit, err error) {
	shared := func(partition string) bool {
		_, found := slices.BinarySearch(mine.Partitions, partition)
		return found
	}
	err = s.commitsAfter(t, checked, func(other *manifest.Commit) error {
		other.Cleared = nil
		if other.Overwrite != nil {
			names, err := overwritten(t, other.Overwrite, of)
			if err != nil {
				return err
			}
			other.Cleared = slices.DeleteFunc(slices.Clone(mine.Partitions), func(p string) bool { return !names.PossibleIn(p) })
		}
		if len(other.Cleared) > 0 || other.Groups&mine.Groups != 0 && slices.ContainsFunc(other.Partitions, shared) {
			commits = append(commits, *other)
		}
		return nil
	})
	return commits, err
}
