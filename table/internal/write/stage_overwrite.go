package write

import (
	"slices"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/filter"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
)

func (s *Stage) clearsAll() bool { return s.overwrite != nil && s.overwrite.Filter == "" }

// clear drops the changes so far in the partitions that a filter names, and has the commit clear those. Nil names all.
func (s *Stage) clear(named *filter.Filter) error {
	if err := s.checkClearable(named); err != nil {
		return err
	}
	s.extendOverwrite(named.String())
	if named == nil {
		s.all.captures = nil
	}
	if c := s.all.conversion(); c != nil {
		c.State = slices.DeleteFunc(c.State, func(p manifest.PartitionState) bool { return named.PossibleIn(p.Partition) })
		c.Folded = slices.DeleteFunc(c.Folded, func(p manifest.Part) bool { return named.PossibleIn(p.Partition) })
	}
	s.deletions.removals = slices.DeleteFunc(s.deletions.removals, func(r *removal) bool { return named.PossibleIn(r.Partition) })
	gone, out := make([]bool, len(s.all.partitions.names)), &s.all.runs.out
	for number, name := range s.all.partitions.names {
		gone[number] = named.PossibleIn(name)
		if gone[number] && number < len(out.targets) {
			out.targets[number] = nil
		}
	}
	s.obsolete = append(s.obsolete, out.takeUnused()...)
	s.filed = s.filed.Clear(named.PossibleIn)
	s.dropPieces(0)
	if slices.Contains(gone, true) {
		s.dropBuffered(gone)
	}
	s.account()
	return nil
}

// checkClearable refuses a filter that would mean something else in the committed schema, in which the timeline reads it.
func (s *Stage) checkClearable(named *filter.Filter) error {
	base, now := s.all.base, s.all.schema
	for _, id := range named.Columns() {
		if from, to := base.ByID(id).Name, now.ByID(id).Name; from != to && !s.created {
			return fault.Invalidf("this transaction has renamed the partition column %q to %q; overwrite partitions before that, or commit first", from, to)
		}
	}
	if named != nil && slices.ContainsFunc(now.After(base), func(c schema.Conversion) bool { return slices.Contains(base.Partition, c.Column) }) {
		return fault.Invalidf("this transaction has converted a partition column; overwrite partitions before that, or commit first")
	}
	return nil
}

// extendOverwrite adds the partitions of a filter, or with "" all, to those that the commit clears.
func (s *Stage) extendOverwrite(where string) {
	switch {
	case s.overwrite == nil:
		s.overwrite = &manifest.Overwrite{Filter: where, SchemaAt: s.pin.Commit, Began: manifest.InCommitOrder}
		s.cleared = map[string]bool{where: true}
	case where == "":
		s.overwrite.Filter = ""
	case !s.clearsAll() && !s.cleared[where]:
		s.overwrite.Filter += " OR " + where // OR binds the weakest
		s.cleared[where] = true
	}
}

// dropBuffered removes from the buffer the rows of some partitions, given by number.
func (s *Stage) dropBuffered(gone []bool) {
	var kept []int32
	for row, number := range s.buffer.partitionOf {
		if !gone[number] {
			kept = append(kept, int32(row))
		}
	}
	all := s.buffer
	defer all.free()
	s.buffer = changes{}
	if kept != nil {
		s.buffer.add(&all, kept)
	}
}
