package owner

import (
	"maps"
	"slices"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/txnlog/internal/record"
)

func (s *step) openStream(t *table) error {
	name := s.q.Name
	if err := schema.CheckName("stream", name); err != nil {
		return err
	}
	if t.tip.View != nil {
		return errIsView(t.tip)
	}
	if err := checkClaims(t.tip, name, s.q.Groups); err != nil {
		return err
	}
	state, err := s.edit(t, &manifest.Edit{Stream: &manifest.StreamEdit{Name: name, Open: true, Claim: s.q.Groups}})
	if err == nil {
		s.r.Stream = new(state.Streams[name])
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
		switch {
		case e.Commit < t.Oldest:
		case e.Epoch == epoch:
			found = e
		default:
			passedOver = e.Previous == nil || *e.Previous < epoch
		}
		return false, nil
	})
	return found, passedOver, err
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
	if e.Stream = (&manifest.StreamEdit{Name: name, Progress: &p}); e.Commit == nil {
		return
	}
	if e.Commit.Stream, e.Commit.Epoch = name, p.Epoch; p.Epoch != nil {
		set(s, record.EpochOf(t.ID, name, *p.Epoch),
			&record.Epoch{Epoch: *p.Epoch, Commit: e.Commit.Number, Digest: p.Digest, Previous: t.Streams[name].Epoch})
	}
}

func (s *step) prepareEpoch(t *table, w *manifest.Write) error {
	if w.Schema != nil || w.Settings != nil || w.Overwrite != nil || w.Transaction != nil {
		return fault.Invalidf("a prepared epoch must be sure to commit, so it cannot be a transaction, an overwrite or a schema change")
	}
	return s.simply(t, manifest.Edit{Stream: &manifest.StreamEdit{
		Name: w.Stream.Name, Remove: w.Stream.Epoch,
		Prepare: &manifest.Prepared{Progress: w.Stream.Progress, Changes: w.Changes, Time: s.Now().UnixMicro()},
	}})
}

// standing says where the request's epoch is in its stream.
func (s *step) standing(t *manifest.Table) (prepared []manifest.Prepared, committed bool, err error) {
	stream, err := streamOf(t, s.q.Name, s.q.Fence)
	if err != nil {
		return nil, false, err
	}
	if stream.Epoch != nil && s.q.Number <= *stream.Epoch {
		_, passedOver, err := s.pastEpoch(t, s.q.Name, s.q.Number)
		return nil, !passedOver, err
	}
	at := slices.IndexFunc(stream.Prepared, func(p manifest.Prepared) bool { return *p.Epoch == s.q.Number })
	return stream.Prepared[:at+1], false, nil
}

func (s *step) commitEpoch(t *table) error {
	state := t.tip
	prepared, committed, err := s.standing(state)
	if err != nil || committed {
		return err
	}
	if len(prepared) == 0 {
		return fault.NotFoundf("epoch %d of stream %q is neither prepared nor committed; write it again", s.q.Number, s.q.Name)
	}
	for _, p := range prepared {
		e := &manifest.Edit{Commit: s.newCommit(state, manifest.WriteCommit, &p.Changes), Parts: p.Parts}
		s.advanceStream(state, s.q.Name, p.Progress, e)
		e.Stream.Remove = p.Epoch
		if state, err = s.edit(t, e); err != nil {
			return err
		}
		s.r.Commits = append(s.r.Commits, *e.Commit)
	}
	return nil
}

func (s *step) abortEpoch(t *table) error {
	prepared, committed, err := s.standing(t.tip)
	switch {
	case err != nil:
		return err
	case committed:
		return fault.Conflictf("epoch %d of stream %q is committed, and can no longer be aborted", s.q.Number, s.q.Name)
	case len(prepared) == 0:
		return nil
	}
	return s.simply(t, manifest.Edit{Stream: &manifest.StreamEdit{Name: s.q.Name, Remove: new(s.q.Number)}})
}

func (s *step) dropStream(t *table) error {
	if _, err := streamOf(t.tip, s.q.Name, 0); err != nil {
		return err
	}
	epochs := record.Epochs(t.tip.ID, s.q.Name)
	s.deleteRange(epochs, epochs.End())
	return s.simply(t, manifest.Edit{Stream: &manifest.StreamEdit{Name: s.q.Name, Drop: true}})
}
