package owner

import (
	"maps"
	"slices"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/txnlog/internal/record"
)

// The operations on streams.
var (
	// OpenStream makes a stream if there is none, fences its earlier writer, and adds to its claims.
	OpenStream = tableStep(70, needsRoom, (*step).openStream)
	// CommitEpoch commits every prepared epoch up to one.
	CommitEpoch = tableStep(71, waits, (*step).commitEpoch)
	// AbortEpoch gives up one prepared epoch.
	AbortEpoch = tableEdit(72, 0, (*step).abortEpoch)
	// DropStream forgets a stream.
	DropStream = tableEdit(73, 0, (*step).dropStream)
)

// OpenStreamRequest names a stream, and the groups that it claims.
type OpenStreamRequest struct {
	Name  string          `cbor:"Name,omitzero"`
	Claim schema.GroupSet `cbor:"Groups,omitzero"`
}

// OpenedStream is a stream's state, with its new fence.
type OpenedStream struct {
	Stream manifest.Stream `cbor:"Stream"`
}

// EpochRequest names an epoch of a stream, for a caller with some fence.
type EpochRequest struct {
	Stream string `cbor:"Name,omitzero"`
	Epoch  int64  `cbor:"Number,omitzero"`
	Fence  int64  `cbor:"Fence,omitzero"`
}

func (s *step) openStream(t *table, q OpenStreamRequest, a *OpenedStream) error {
	name := q.Name
	if err := schema.CheckName("stream", name); err != nil {
		return err
	}
	if t.tip.View != nil {
		return errIsView(t.tip)
	}
	if err := checkClaims(t.tip, name, q.Claim); err != nil {
		return err
	}
	state, err := s.edit(t, &manifest.Edit{Stream: &manifest.StreamEdit{Name: name, Open: true, Claim: q.Claim}})
	if err == nil {
		a.Stream = state.Streams[name]
	}
	return err
}

// streamOf returns a stream for a caller with the given fence; one of 0 is never fenced.
func streamOf(t *manifest.Table, name string, fence int64) (manifest.Stream, error) {
	stream, ok := t.Streams[name]
	switch {
	case !ok && fence == 0:
		return stream, fault.NotFoundf("table %q has no stream %q%s", t.Name, name, fault.Suggest(name, slices.Sorted(maps.Keys(t.Streams))))
	case !ok:
		return stream, fault.Errorf(fault.ErrFenced, "stream %q was dropped, so this writer is fenced and must stop", name)
	case fence != 0 && fence != stream.Fence:
		return stream, fault.Errorf(fault.ErrFenced, "stream %q was opened by another writer, so this one is fenced and must stop", name)
	}
	return stream, nil
}

// pastEpoch finds out about an epoch that is at or below its stream's last. Both results are zero if it is too
// old to tell.
func (s *step) pastEpoch(t *manifest.Table, name string, epoch int64) (found *record.Epoch, passedOver bool, err error) {
	if stream := t.Streams[name]; epoch == *stream.Epoch {
		found = &record.Epoch{Epoch: epoch, Commit: t.Commit, Digest: stream.Digest}
	}
	err = scan(s.Store, record.EpochOf(t.ID, name, epoch), record.Epochs(t.ID, name).End(), func(_ record.Key, e *record.Epoch) (bool, error) {
		if e.Epoch == epoch {
			found = e
		} else {
			passedOver = e.Previous == nil || *e.Previous < epoch
		}
		return false, nil
	})
	return found, passedOver, err
}

const (
	// keptEpochs is how many of a stream's last epochs keep their records once their commits have expired, so that a job
	// restored from a savepoint older than the history is still noticed.
	keptEpochs = 100_000
	// forgetEpochsEvery is how many commits expire between the counts of those records.
	forgetEpochsEvery = 16 << 10
)

// forgetEpochs deletes the records of the epochs before the oldest commit, but for some of each stream's last.
func (s *step) forgetEpochs(t *manifest.Table, oldest int64, keep int) error {
	for name := range t.Streams {
		epochs, surplus := record.Epochs(t.ID, name), -keep
		err := s.Store.Scan(epochs, epochs.End(), func(_, _ []byte) (bool, error) {
			surplus++
			return true, nil
		})
		if err != nil {
			return err
		}
		var end record.Key
		err = scan(s.Store, epochs, epochs.End(), func(_ record.Key, e *record.Epoch) (bool, error) {
			if surplus <= 0 || e.Commit >= oldest {
				return false, nil
			}
			surplus, end = surplus-1, record.EpochOf(t.ID, name, e.Epoch).End()
			return true, nil
		})
		if err != nil {
			return err
		}
		if end != nil {
			s.deleteRange(epochs, end)
		}
	}
	return nil
}

// checkStream refuses a write that its stream cannot take, or marks it as skipped.
func (s *step) checkStream(t *manifest.Table, w *manifest.StreamWrite, outcome *manifest.Outcome) error {
	if w == nil {
		return nil
	}
	stream, err := streamOf(t, w.Name, w.Fence)
	switch {
	case err != nil:
		return err
	case w.Epoch == nil && w.Prepare:
		return fault.Invalidf("preparing needs an epoch")
	case w.Epoch == nil:
		return nil
	case stream.Epoch != nil && *w.Epoch <= *stream.Epoch:
		return s.checkReplay(t, w, outcome)
	case !w.Prepare && len(stream.Prepared) > 0 && *stream.Prepared[0].Epoch <= *w.Epoch:
		return fault.Conflictf("stream %q has epoch %d prepared; commit or abort that before writing epoch %d",
			w.Name, *stream.Prepared[0].Epoch, *w.Epoch)
	}
	return nil
}

func (s *step) checkReplay(t *manifest.Table, w *manifest.StreamWrite, outcome *manifest.Outcome) error {
	const advice = "was the job restarted from an old checkpoint? Go on above epoch %d"
	last := *t.Streams[w.Name].Epoch
	found, passedOver, err := s.pastEpoch(t, w.Name, *w.Epoch)
	switch {
	case err != nil:
		return err
	case passedOver:
		return fault.Conflictf("stream %q has passed over epoch %d; "+advice, w.Name, *w.Epoch, last)
	case found != nil && found.Digest != w.Digest:
		return fault.Conflictf("stream %q has already committed epoch %d with other changes; "+advice, w.Name, *w.Epoch, last)
	case found != nil:
		outcome.Commit.Number = found.Commit
	}
	outcome.Skipped = true
	return nil
}

// advanceStream makes an edit carry a stream's progress.
func (s *step) advanceStream(t *manifest.Table, name string, p manifest.Progress, e *manifest.Edit) {
	if e.Commit == nil && p.State == nil && p.Position == nil {
		return
	}
	e.Stream = &manifest.StreamEdit{Name: name, Progress: &p}
	if e.Commit == nil {
		return
	}
	e.Commit.Stream, e.Commit.Epoch = name, p.Epoch
	if p.Epoch != nil {
		set(s, record.EpochOf(t.ID, name, *p.Epoch),
			&record.Epoch{Epoch: *p.Epoch, Commit: e.Commit.Number, Digest: p.Digest, Previous: t.Streams[name].Epoch})
	}
}

func (s *step) prepareEpoch(t *table, w *manifest.Write) error {
	if w.Schema != nil || w.Settings != nil || w.Overwrite != nil || w.Transaction != nil {
		return fault.Invalidf("a prepared epoch must be sure to commit, so it cannot be a transaction, an overwrite or a schema change")
	}
	return s.editOnly(t, manifest.Edit{Features: t.tip.Lacks(w.Features), Stream: &manifest.StreamEdit{
		Name: w.Stream.Name, Remove: w.Stream.Epoch,
		Prepare: &manifest.Prepared{Progress: w.Stream.Progress, Changes: w.Changes, Time: s.Now().UnixMicro()},
	}})
}

// epochStatus returns the prepared epochs up to the requested one if that is prepared, or else whether it is committed.
func (s *step) epochStatus(t *manifest.Table, q EpochRequest) (prepared []manifest.Prepared, committed bool, err error) {
	stream, err := streamOf(t, q.Stream, q.Fence)
	if err != nil {
		return nil, false, err
	}
	if stream.Epoch != nil && q.Epoch <= *stream.Epoch {
		_, passedOver, err := s.pastEpoch(t, q.Stream, q.Epoch)
		return nil, !passedOver, err
	}
	at := slices.IndexFunc(stream.Prepared, func(p manifest.Prepared) bool { return *p.Epoch == q.Epoch })
	return stream.Prepared[:at+1], false, nil
}

func (s *step) commitEpoch(t *table, q EpochRequest, a *CommitRecords) error {
	if s.mustWait(t, nil) {
		return nil
	}
	state := t.tip
	prepared, committed, err := s.epochStatus(state, q)
	if err != nil || committed {
		return err
	}
	if len(prepared) == 0 {
		return fault.NotFoundf("epoch %d of stream %q is neither prepared nor committed; write it again", q.Epoch, q.Stream)
	}
	for _, p := range prepared {
		e := &manifest.Edit{Commit: s.newCommit(state, manifest.WriteCommit, &p.Changes), Parts: p.Parts, Captures: p.Captures}
		s.advanceStream(state, q.Stream, p.Progress, e)
		e.Stream.Remove = p.Epoch
		if state, err = s.edit(t, e); err != nil {
			return err
		}
		a.Commits = append(a.Commits, *e.Commit)
	}
	return nil
}

func (s *step) abortEpoch(t *table, q EpochRequest) error {
	prepared, committed, err := s.epochStatus(t.tip, q)
	switch {
	case err != nil:
		return err
	case committed:
		return fault.Conflictf("epoch %d of stream %q is committed, and can no longer be aborted", q.Epoch, q.Stream)
	case len(prepared) == 0:
		return nil
	}
	return s.editOnly(t, manifest.Edit{Stream: &manifest.StreamEdit{Name: q.Stream, Remove: new(q.Epoch)}})
}

func (s *step) dropStream(t *table, q Named) error {
	if _, err := streamOf(t.tip, q.Name, 0); err != nil {
		return err
	}
	epochs := record.Epochs(t.tip.ID, q.Name)
	s.deleteRange(epochs, epochs.End())
	return s.editOnly(t, manifest.Edit{Stream: &manifest.StreamEdit{Name: q.Name, Drop: true}})
}
