package write

import (
	"context"
	"slices"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/filter"
	"github.com/tarnlake/tarn/internal/manifest"
)

// deletions are what a transaction deletes of the committed rows of a table without a key.
type deletions struct {
	removals []*removal
	out      output // owns their files, and those of the removals that they have replaced
	// restarts says that the transaction is one delete, which starts over after a conflict.
	restarts bool
}

func (d *deletions) request() []manifest.Removal {
	var all []manifest.Removal
	for _, r := range d.removals {
		all = append(all, r.Removal)
	}
	return all
}

// keep hands the files of the removals over to the timeline.
func (d *deletions) keep() {
	kept := map[manifest.FileID]bool{}
	for b := range manifest.BlocksOf(manifest.RemovalParts(d.request())) {
		kept[b.File.ID] = true
	}
	d.out.files = slices.DeleteFunc(d.out.files, func(f manifest.File) bool { return kept[f.ID] })
}

// DeleteAmong deletes, from a table without a key, the rows of a set that it empties. They must all pass the filter, which may
// be empty, and only saves reading.
func (s *Stage) DeleteAmong(ctx context.Context, rows *RowSet, where string, params []any) (r Result, err error) {
	err = s.tx.eng.Change(ctx, func(ctx context.Context) error {
		r, err = s.deleteRows(ctx, where, params, rows)
		return err
	})
	return r, s.Spoil(err)
}

// deleteRows deletes the rows of a table without a key that pass a filter and, unless that is nil, are in a set.
func (s *Stage) deleteRows(ctx context.Context, where string, params []any, among *RowSet) (Result, error) {
	var deleted int64
	err := s.locked(func() error {
		f, err := filter.Parse(where, params, s.all.schema)
		if err != nil {
			return err
		}
		if s.all.converter != nil {
			return s.errDeleteAndConvert()
		}
		if err := s.flush(ctx); err != nil {
			return err
		}
		if !s.tx.options.Plain {
			s.read, s.tx.read = true, true
		}
		r := remover{out: &s.deletions.out, at: s.filed, filter: f, among: among}
		r.at.Table = s.tableForReading()
		for partition := range r.at.Partitions() {
			if !f.PossibleIn(partition) {
				continue
			}
			n, err := s.deleteFrom(ctx, r, partition)
			if err != nil {
				return err
			}
			deleted += n
		}
		if among != nil && among.rows > 0 {
			return fault.Invalidf("table %q does not hold %d of the rows to delete as they were read; nothing was deleted", s.name, among.rows)
		}
		if deleted == 0 {
			return nil
		}
		s.all.rows, s.written, s.head = s.all.rows+deleted, true, nil
		return s.tx.eng.Store.SyncDir(s.ID())
	})
	return Result{Rows: deleted, Skipped: deleted == 0}, err
}

func (s *Stage) errDeleteAndConvert() error {
	return fault.Invalidf("table %q has no key, so one transaction cannot both delete rows of it and convert a column; commit in between", s.name)
}

// deleteFrom is deleteRows for one partition. It returns how many rows it deleted.
func (s *Stage) deleteFrom(ctx context.Context, r remover, partition string) (deleted int64, _ error) {
	matches, err := r.find(ctx, partition, r.at.Blocks(partition))
	if err != nil || len(matches) == 0 {
		return 0, err
	}
	var committed []match
	gone, kept := map[manifest.BlockID]bool{}, manifest.Part{Partition: partition}
	for _, m := range matches {
		gone[m.ID()], deleted = true, deleted+int64(m.count())
		if !m.Staged {
			committed = append(committed, m)
			continue
		}
		blocks, err := s.deleteStaged(ctx, r, partition, m)
		if err != nil {
			return 0, err
		}
		kept.Blocks = append(kept.Blocks, blocks...)
	}
	removals, err := r.remove(ctx, partition, committed, s.all.base)
	if err != nil {
		return 0, err
	}
	for _, made := range removals {
		kept.Blocks = append(kept.Blocks, made.Kept...)
	}
	s.deletions.removals = append(s.deletions.removals, removals...)
	s.filed = s.filed.Without(partition, gone).Stage([]manifest.Part{kept})
	return deleted, nil
}

// deleteStaged deletes rows of a block that the transaction has made, and returns what is left of it. That is the kept
// rows of a removal, or else rows that it inserts, which then leave no trace.
func (s *Stage) deleteStaged(ctx context.Context, r remover, partition string, m match) (kept []manifest.Block, err error) {
	same := func(b manifest.Block) bool { return b.ID() == m.ID() }
	for _, earlier := range s.deletions.removals {
		if !slices.ContainsFunc(earlier.Kept, same) {
			continue
		}
		deleted := earlier.Kept
		if m.rows != nil {
			kept, deleted, err = r.split(ctx, []match{m}, s.all.base, true)
		}
		earlier.Kept, earlier.Deleted = kept, append(earlier.Deleted, deleted...)
		return kept, err
	}
	if r.out = &s.all.runs.out; m.rows != nil {
		if kept, _, err = r.split(ctx, []match{m}, s.all.schema, false); err != nil {
			return nil, err
		}
	}
	number, err := s.all.partitions.number(partition)
	if err != nil {
		return nil, err
	}
	target := r.out.targets[number]
	at := slices.IndexFunc(target.blocks, same)
	target.blocks = slices.Replace(slices.Clone(target.blocks), at, at+1, kept...)
	s.obsolete = append(s.obsolete, r.out.takeUnused()...)
	return kept, nil
}
