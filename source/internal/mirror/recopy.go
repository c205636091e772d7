package mirror

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/source/internal/catalog"
	"github.com/tarnlake/tarn/table"
)

// A table that is not in doubt goes on following the log while it is copied anew, and so stays in step with the others. Its target
// passes on to the copy the rows of the transactions that the snapshot lacks.

// mostInterruptions is how often that may start over, before the table is left behind until its copy is done.
const mostInterruptions = 3

// span is some consecutive rows of a target, by their numbers among all that it has had.
type span struct{ from, to int64 }

// mayFollowWhileCopied reports whether the log can be expected to apply to a table that the user wants copied anew.
func (s *session) mayFollowWhileCopied(ctx context.Context, e *catalog.Entry, existing *table.Table) (bool, error) {
	if e.State != catalog.Following || e.ID != existing.ID() || s.stored.Progress.Failed() {
		return false, nil
	}
	l, err := s.layout(e.Table)
	if err != nil {
		return false, err
	}
	spec, err := existing.Spec(ctx)
	if err != nil {
		return false, err
	}
	p, ok := reshape(spec, l)
	return ok && len(p.alterations()) == 0, nil
}

// share says whether the rows that are added from now on go to the table's copy too.
func (t *Target) share(on bool) {
	const open = 1<<63 - 1
	switch last := len(t.shared) - 1; {
	case on && (last < 0 || t.shared[last].to != open):
		t.shared = append(t.shared, span{t.Total(), open})
	case !on && last >= 0 && t.shared[last].to == open:
		t.shared[last].to = t.Total()
	}
}

// passOn writes those of the newest rows that are shared.
func (t *Target) passOn(ctx context.Context, batch arrow.RecordBatch) error {
	first, end := t.Total()-batch.NumRows(), t.Total()
	for len(t.shared) > 0 {
		if from, to := max(t.shared[0].from, first), min(t.shared[0].to, end); from < to {
			rows := batch.NewSlice(from-first, to-first)
			err := t.tracked.copy.target.write(ctx, rows)
			rows.Release()
			if err != nil {
				return err
			}
		}
		if t.shared[0].to > end {
			break
		}
		t.shared = t.shared[1:]
	}
	return nil
}

// stopSharing starts a copy over, if the table follows the log beside one. Only plain rows can be passed on.
func (s *session) stopSharing(t *tracked) {
	if t.copy != nil && t.following() && s.check == nil {
		t.interruptions++
		s.abandonCopy(t)
		s.enqueue(t)
	}
}
