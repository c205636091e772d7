package write

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/tablelock"
	"github.com/tarnlake/tarn/scan"
	"github.com/tarnlake/tarn/txnlog"
)

// Maintenance, or another delete, may replace the blocks of a removal before that commits. The rows that it deletes are then
// looked for by their values, in the blocks that took their place. Equal rows cannot be told apart, so any of them will do.

// catchUpRemovals makes anew those of a stage's removals that were overtaken, and reports whether there were any.
func (s *submission) catchUpRemovals(ctx context.Context, stage *Stage) (bool, error) {
	if s.resumes == nil {
		if err := s.pauseMaintenance(ctx); err != nil {
			return false, err
		}
	}
	return stage.deleteAgain(ctx)
}

func (s *submission) resumeMaintenance() {
	for _, resume := range s.resumes {
		resume()
	}
}

// pauseMaintenance keeps maintenance from overtaking the transaction's removals again. It takes the tables in the order of
// their ids, so that no two transactions wait for each other.
func (s *submission) pauseMaintenance(ctx context.Context) error {
	for _, stage := range slices.SortedFunc(slices.Values(s.written), func(a, b *Stage) int { return cmp.Compare(a.ID(), b.ID()) }) {
		if len(stage.deletions.removals) == 0 {
			continue
		}
		resume, err := s.eng.Service.Pause(ctx, stage.ID())
		if err == nil {
			s.resumes = append(s.resumes, resume)
		} else if !errors.Is(err, tablelock.ErrStopped) { // the pause only saves work
			return err
		}
	}
	return nil
}

// deleteAgain is catchUpRemovals once maintenance is paused.
func (s *Stage) deleteAgain(ctx context.Context) (bool, error) {
	pin, err := s.tx.eng.Log.PinRange(ctx, s.ID(), s.pin.Commit, txnlog.Newest)
	if err != nil {
		return false, err
	}
	defer pin.Release()
	if pin.Schema().Converts(s.pin.Schema()) {
		return false, fault.Racedf("a column of table %q was converted after the delete read it; retry", s.name)
	}
	var fitting []*removal
	var rows int64
	overtaken := map[string][]*removal{}
	for i, lost := range pin.Table.Overtaken(s.deletions.request()) {
		if r := s.deletions.removals[i]; lost {
			overtaken[r.Partition] = append(overtaken[r.Partition], r)
			rows += int64(manifest.FileGroup{}.With(r.deleted()...).Rows())
		} else {
			fitting = append(fitting, r)
		}
	}
	if len(overtaken) == 0 {
		return false, nil
	}
	if s.deletions.restarts && rows*rowSetBytes > s.tx.eng.Writers.Total() {
		return false, fault.Racedf("maintenance has replaced the files of table %q that the delete had read; run it again", s.name)
	}
	for partition, removals := range overtaken {
		again, err := s.deleteAgainFrom(ctx, pin.Snapshot, partition, removals, fitting)
		if err != nil {
			return false, err
		}
		fitting = append(fitting, again...)
	}
	s.deletions.removals = fitting
	return true, s.tx.eng.Store.SyncDir(s.ID())
}

func (s *Stage) deleteAgainFrom(ctx context.Context, head manifest.Snapshot, partition string, overtaken, fitting []*removal) ([]*removal, error) {
	rows := NewRowSet(head.Schema().All())
	for _, r := range overtaken {
		for _, b := range r.deleted() {
			for found, err := range s.tx.eng.Reader.Search(ctx, head, b, scan.Query{Columns: rows.columns}) {
				if err != nil {
					return nil, err
				}
				rows.Add(found.Batch)
				found.Free()
			}
		}
	}
	if err := s.checkUndeleted(ctx, head, partition, rows); err != nil {
		return nil, err
	}
	r := remover{out: &s.deletions.out, at: head, among: rows}
	matches, err := r.find(ctx, partition, s.replacements(head, partition, overtaken, fitting))
	if err != nil {
		return nil, err
	}
	if rows.rows > 0 {
		return nil, fault.Corruptf("table %q has lost %d rows that a delete had read", s.name, rows.rows)
	}
	return r.remove(ctx, partition, matches, head.Schema())
}

// replacements returns the blocks of a partition that may now hold the rows of the overtaken removals.
func (s *Stage) replacements(head manifest.Snapshot, partition string, overtaken, fitting []*removal) []manifest.Block {
	others := map[manifest.BlockID]bool{}
	for _, b := range s.pin.Blocks(partition) {
		others[b.ID()] = true
	}
	for _, r := range overtaken {
		for _, id := range r.Inputs {
			delete(others, id)
		}
	}
	for _, r := range fitting {
		for _, id := range r.Inputs {
			others[id] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(head.Blocks(partition)), func(b manifest.Block) bool {
		return others[b.ID()] || !b.Folded && b.First > s.pin.Commit
	})
}

// checkUndeleted returns a conflict with a later commit that deleted one of some rows, if there is one.
func (s *Stage) checkUndeleted(ctx context.Context, head manifest.Snapshot, partition string, rows *RowSet) error {
	for c, err := range s.tx.eng.Log.Commits(ctx, s.ID(), s.pin.Commit+1, head.Commit) {
		if err != nil {
			return err
		}
		conflict := slices.Contains(c.Cleared, partition)
		for _, b := range head.At(c.Number).Deleted(partition).Blocks {
			for found, err := range s.tx.eng.Reader.Search(ctx, head, b, scan.Query{Columns: rows.columns}) {
				if err != nil {
					return err
				}
				conflict = conflict || rows.Count(found.Batch) > 0
				found.Free()
			}
		}
		if conflict {
			return fault.Racedf("commit %d deleted rows that this transaction deletes from table %q, after it read at commit %d; read again and retry",
				c.Number, s.name, s.pin.Commit)
		}
	}
	return nil
}
