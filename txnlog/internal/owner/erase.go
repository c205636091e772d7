package owner

import (
	"context"
	"slices"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog/internal/record"
	"github.com/tarnlake/tarn/txnlog/internal/wire"
)

// The operations that take what was erased out of the timeline.
var (
	// Retired returns the blocks that had left a table by some version, and are not yet cleaned.
	Retired = fromStore(48, 0, (*Owner).retired)
	// Forget removes the values that a table's records may have beside its blocks: the names of partitions that are empty, and
	// all that its edits, its expired commits and its last failure say.
	Forget = tableEdit(140, 0, (*step).forgetValues)
	// Scrub rewrites the store's files without the records that were deleted or replaced. It is safe to repeat, so its
	// answer is not stored.
	Scrub = Op[None, None]{141, slow, func(ctx context.Context, o *Owner, _ wire.Header, _ None) (None, error) {
		return None{}, o.scrub(ctx)
	}}
)

func (o *Owner) retired(_ context.Context, id manifest.TableID, q HeadRequest) (a RetiredBlocks, err error) {
	all := record.All(id, record.RetiredKind)
	err = scan(o.Store, all, all.End(), func(key record.Key, blocks *record.Retirement) (bool, error) {
		if key.Number(0) <= q.Version {
			a.Blocks = append(a.Blocks, *blocks...)
		}
		return true, nil
	})
	return a, err
}

func (s *step) forgetValues(t *table, finished manifest.FinishedErase) error {
	state := t.tip
	oldest, err := get[manifest.Commit](s.Store, record.Commit(state.ID, state.Oldest))
	if err != nil {
		return err
	} else if oldest == nil {
		return lostCommit(state, state.Oldest)
	}
	if state.Oldest > 0 {
		s.deleteRange(record.Commit(state.ID, 0), record.Commit(state.ID, state.Oldest))
	}
	// Nobody can read the changes of the oldest commit, or conflict with it.
	set(s, record.Commit(state.ID, state.Oldest), new(oldest.WithoutValues()))
	return s.editOnly(t, manifest.Edit{Features: []manifest.Feature{manifest.Erasure}, Forget: true, Finished: finished, Failure: &manifest.Failure{}})
}

func (o *Owner) scrub(ctx context.Context) error {
	if err := o.enter(true); err != nil {
		return err
	}
	err := o.Store.CompactAll(ctx)
	o.opened.RUnlock()
	if err != nil {
		return err
	}
	o.opened.Lock()
	defer o.opened.Unlock()
	if o.closed() {
		return ErrClosed
	}
	o.written.Store(0)
	return o.Store.RemoveLogs()
}

// A storable answer has another form for the timeline to keep in case the request is repeated. That outlasts an erase, so
// it must name no partition.
type storable[A any] interface{ stored() *A }

var (
	_ storable[Written]       = (*Written)(nil)
	_ storable[Submitted]     = (*Submitted)(nil)
	_ storable[CommitRecords] = (*CommitRecords)(nil)
)

func (w *Written) stored() *Written { return &Written{storedOutcome(w.Outcome)} }

func (s *Submitted) stored() *Submitted {
	outcomes := slices.Clone(s.Outcomes)
	for i, o := range outcomes {
		outcomes[i] = storedOutcome(o)
	}
	return &Submitted{outcomes}
}

func (r *CommitRecords) stored() *CommitRecords {
	commits := slices.Clone(r.Commits)
	for i, c := range commits {
		commits[i] = c.WithoutValues()
	}
	return &CommitRecords{r.Newest, commits}
}

func storedOutcome(o manifest.Outcome) manifest.Outcome {
	o.Commit = o.Commit.WithoutValues()
	return o
}
