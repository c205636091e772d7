package table

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
)

// Restored is the outcome of a Restore.
type Restored struct {
	Commit  int64    // the new commit
	From    int64    // the one that it brought back
	Streams []string // those whose commits it undid; their epochs and state stay as they were
}

// Restore brings back the rows and tombstones of an earlier commit, as a new commit under the current schema.
// It counts as an overwrite: it is ErrConflict if something is written meanwhile.
func (t *Table) Restore(ctx context.Context, to At) (r Restored, err error) {
	err = t.unstaged(ctx, "a restore", func(ctx context.Context) error {
		old, err := t.pin(ctx, to)
		if err != nil {
			return err
		}
		defer old.Release()
		head := old.Table
		if head.View != nil {
			return fault.Invalidf("%q is a view, which follows its source; restore that instead", t.Name())
		}
		files := t.eng().Log.Reserve()
		defer files.Release()
		changes, err := t.eng().Service.Rewrite(ctx, old.Snapshot, head.Schema(), files)
		if errors.As(err, new(cast.Misfit)) {
			return fmt.Errorf("commit %d cannot be restored, since a column was converted later: %w", old.Commit, err)
		} else if err != nil {
			return err
		}
		outcome, err := t.eng().Log.Commit(ctx, t.id(), manifest.Write{
			Changes: changes, Conversions: len(head.Schema().Conversions),
			Overwrite: &manifest.Overwrite{Began: head.Commit, SchemaAt: head.Commit, Restore: true, From: old.Commit},
		})
		if err != nil {
			return err
		}
		if outcome.Stale {
			return fault.Racedf("a column of table %q was converted after the restore began; run it again", t.Name())
		}
		r = Restored{Commit: outcome.Commit.Number, From: old.Commit}
		for _, name := range slices.Sorted(maps.Keys(head.Streams)) {
			if head.Streams[name].Commit > old.Commit {
				r.Streams = append(r.Streams, name)
			}
		}
		return nil
	})
	return r, err
}
