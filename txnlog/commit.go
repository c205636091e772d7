package txnlog

import (
	"context"
	"slices"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/txnlog/internal/owner"
)

// The bounds on commits that are kept inside the timeline.
const (
	maxInlineCommit = 64 << 10
	maxInlineLake   = 8 << 20
)

// InlineRoom returns the size of the largest Inline file that a commit should use now: 64 KiB, or 0 while the
// lake has more such files than it should. It is advice; Commit does not enforce it.
func (l *Log) InlineRoom() int {
	used := l.inlineBytes.Load()
	if o := l.owner.Load(); o != nil {
		used = o.InlineBytes()
	}
	if used >= maxInlineLake {
		return 0
	}
	return maxInlineCommit
}

// Commit makes one atomic, durable commit, or prepares an epoch. The files that w names must be durable, and
// their ids reserved until it returns. The timeline keeps w's slices, apart from Inline.
//
// After fault.ErrUncertain the files must be left for the cleaner. After any other error nothing was done: ctx is
// heeded only until the outcome is out of the caller's hands.
func (l *Log) Commit(ctx context.Context, id manifest.TableID, w manifest.Write) (manifest.Outcome, error) {
	op := owner.Write
	w.Features = slices.Concat(w.Features, manifest.FeaturesOf(w.Schema), manifest.FeaturesOfSettings(w.Settings))
	if len(w.Features) > 0 {
		op = owner.WriteWithFeatures
	}
	queue := queueFor(l, op)
	holder := w.Holder()
	if holder != nil && l.holding.CompareAndDelete(id, holder.ID) {
		queue = l.queues.quick // the other commits may all be waiting for this one
	}
	r, err := callThrough(ctx, l, queue, op, id, owner.WriteRequest{Write: &w})
	if err != nil {
		return manifest.Outcome{}, err
	}
	if holder != nil && holder.Hold > 0 && (len(r.Outcome.Unchecked) > 0 || r.Outcome.Stale && w.Conversion != nil) {
		l.holding.Store(id, holder.ID)
	}
	return r.Outcome, nil
}

// Submit is Commit for any number of tables, and returns an outcome for each of w.Writes. If one is Skipped or Unfinished,
// nothing was done.
func (l *Log) Submit(ctx context.Context, w manifest.LakeWrite) ([]manifest.Outcome, error) {
	queue := queueFor(l, owner.Submit)
	for i := range w.Writes {
		if t := w.Writes[i].Write.Holder(); t != nil && l.holding.CompareAndDelete(w.Writes[i].ID, t.ID) {
			queue = l.queues.quick
		}
	}
	r, err := callThrough(ctx, l, queue, owner.Submit, 0, owner.SubmitRequest{Write: w})
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(r.Outcomes, func(o manifest.Outcome) bool { return o.Unfinished() }) {
		for i := range w.Writes {
			if t := w.Writes[i].Write.Holder(); t != nil && t.Hold > 0 {
				l.holding.Store(w.Writes[i].ID, t.ID)
			}
		}
	}
	return r.Outcomes, nil
}

// Unhold lets the commits go on that waited for a transaction (see manifest.Transaction.Hold) which gives up. It does
// nothing if none were made to wait.
func (l *Log) Unhold(ctx context.Context, id manifest.TableID, transaction manifest.FileID) error {
	l.holding.CompareAndDelete(id, transaction)
	return do(ctx, l, owner.Unhold, id, owner.UnholdRequest{Transaction: transaction})
}

// Alter changes a table's schema, its settings or both. It calls change with the newest state, and again if
// another change came between; nil leaves either as it is. Only a new schema takes a commit number.
func (l *Log) Alter(ctx context.Context, id manifest.TableID,
	change func(*manifest.Table) (*schema.Schema, *schema.Settings, error),
) (manifest.Outcome, error) {
	for {
		t, err := l.Head(ctx, id)
		if err != nil {
			return manifest.Outcome{}, err
		}
		w := manifest.Write{BaseSchema: t.Schema().Since, BaseSettings: &t.Settings}
		if w.Schema, w.Settings, err = change(t); err != nil {
			return manifest.Outcome{}, err
		}
		if outcome, err := l.Commit(ctx, id, w); err != nil || !outcome.Stale {
			return outcome, err
		}
	}
}
