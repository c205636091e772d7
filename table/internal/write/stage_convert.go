package write

import (
	"context"
	"maps"
	"slices"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
)

// convert converts the table as the transaction has it. All that it has written so far becomes part of the conversion.
func (s *Stage) convert(ctx context.Context, next *schema.Schema) error {
	all := &s.all
	if readAt := all.options.ReadAt; readAt != nil && *readAt < s.pin.Commit || s.pin.Commit < s.pin.Table.Commit {
		return s.errOvertaken()
	}
	if len(s.deletions.removals) > 0 {
		return s.errDeleteAndConvert()
	}
	if err := s.flush(ctx); err != nil {
		return err
	}
	if all.converter == nil {
		all.converter = newConverter(s.tx.eng, s.pin.Table, s.tx.reservation)
	}
	c, out := all.converter, &all.runs.out
	folded := out.changes(0).Parts
	if c.conversion != nil {
		folded = slices.Concat(c.conversion.Folded, folded)
	}
	snap := s.filed
	snap.Table = s.tableForReading()
	snap.Table.Consumers = maps.Clone(snap.Table.Consumers)
	for _, dropped := range s.tx.drops {
		delete(snap.Table.Consumers, manifest.ViewConsumer(dropped.firstName))
	}
	err := c.convert(ctx, snap, all.base, next, noPartition)
	if err == nil && !next.Keyed() {
		folded, err = c.convertParts(ctx, folded, all.schema, next)
	}
	if err != nil {
		return err
	}
	c.conversion.Folded, c.out.files = folded, append(c.out.files, out.files...)
	out.files, out.targets, all.partitions = nil, nil, partitions{table: s.pin.Table}
	s.filed = s.filed.Converted(c.conversion)
	return nil
}

func (s *Stage) errOvertaken() error {
	return fault.Racedf("table %q was written to after this transaction read it, which converts a column of it; retry", s.name)
}
