package owner

import (
	"maps"
	"reflect"
	"slices"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/txnlog/internal/record"
)

// The operations that commit a write, or prepare it.
var (
	// Write takes a write with no features.
	Write = tableStep(66, needsRoom|waits, (*step).commit)
	// WriteWithFeatures has a number of its own, since an owner of format 1 must refuse it, not drop what it does not know.
	WriteWithFeatures = tableStep(83, needsRoom|waits, (*step).commit)
)

// WriteRequest asks for one commit.
type WriteRequest struct {
	Write *manifest.Write `cbor:"Write,omitzero"`
}

// Written is what became of a write.
type Written struct {
	Outcome manifest.Outcome `cbor:"Outcome"`
}

func (s *step) commit(t *table, q WriteRequest, a *Written) error {
	w, state, outcome := q.Write, s.latest(t).state, &a.Outcome
	if w == nil {
		return fault.Invalidf("a commit needs its changes")
	}
	if s.mustWait(t, w.Holder()) {
		return nil
	}
	*outcome = manifest.Outcome{Commit: manifest.Commit{Number: state.Commit}}
	if err := s.checkStream(state, w.Stream, outcome); err != nil || outcome.Skipped {
		return err
	}
	if outcome.Stale = stale(state, w); outcome.Stale {
		if w.Conversion != nil && w.Conversion.Hold != nil {
			t.hold = newHold(w.Conversion.Hold)
		}
		return nil
	}
	if err := s.checkWrite(state, w); err != nil {
		return err
	}
	if w.Stream != nil && w.Stream.Prepare {
		s.storeInline(state.ID, w)
		return s.prepareEpoch(t, w)
	}
	e := &manifest.Edit{Features: state.Lacks(w.Features), Settings: w.Settings, Captures: w.Captures}
	if takesNumber(w) {
		written := w.Changes
		if w.Conversion != nil {
			written.Parts = slices.Concat(w.Conversion.Folded, w.Parts)
		}
		e.Commit, e.Schema, e.Conversion, e.Parts = s.newCommit(state, kindOf(w), &written), w.Schema, w.Conversion, w.Parts
		e.Removals, e.Commit.Removed = w.Removals, manifest.RemovalPartitions(w.Removals)
		if err := s.checkOthers(t, w, e.Commit, outcome); err != nil || len(outcome.Unchecked) > 0 {
			return err
		}
		s.storeInline(state.ID, w)
	}
	return s.finishCommit(t, w, e, outcome)
}

// finishCommit adds to a write's edit what its stream or view needs, and makes it.
func (s *step) finishCommit(t *table, w *manifest.Write, e *manifest.Edit, outcome *manifest.Outcome) error {
	if w.Stream != nil {
		s.advanceStream(t.tip, w.Stream.Name, w.Stream.Progress, e)
	}
	if w.Refresh != nil && w.Refresh.To != w.Refresh.From {
		e.ViewPosition = &w.Refresh.To
		if err := s.moveViewConsumer(t.tip, w.Refresh.To); err != nil {
			return err
		}
	}
	if e.Commit == nil && e.Settings == nil && e.Stream == nil && e.ViewPosition == nil && len(e.Captures) == 0 {
		return nil
	}
	state, err := s.edit(t, e)
	if err != nil || e.Commit == nil {
		return err
	}
	outcome.Commit, outcome.Committed = *e.Commit, true
	for _, partition := range e.Commit.Partitions {
		for _, g := range state.Groups(partition) {
			outcome.Depth = max(outcome.Depth, len(g.Blocks))
		}
	}
	return nil
}

func stale(t *manifest.Table, w *manifest.Write) bool {
	if w.Settings != nil && w.BaseSettings != nil && !sameSettings(*w.BaseSettings, t.Settings) {
		return true
	}
	if w.Conversion != nil && !w.Conversion.Covers(t) || slices.Contains(t.Overtaken(w.Removals), true) {
		return true
	}
	if w.Schema == nil && (len(w.Parts) > 0 || w.Overwrite != nil) && w.Conversions != len(t.Schema().Conversions) {
		return true
	}
	return (w.Schema != nil || w.Settings != nil) && w.BaseSchema != t.Schema().Since
}

func sameSettings(a, b schema.Settings) bool {
	lists := slices.Equal(a.ClusterBy, b.ClusterBy) && slices.Equal(a.Bloom, b.Bloom)
	a.ClusterBy, a.Bloom, b.ClusterBy, b.Bloom = nil, nil, nil, nil
	return lists && reflect.DeepEqual(a, b)
}

func takesNumber(w *manifest.Write) bool {
	return w.Rows > 0 || w.Overwrite != nil || w.Schema != nil || w.Stream != nil && w.Stream.Epoch != nil ||
		slices.ContainsFunc(w.Parts, func(p manifest.Part) bool { return len(p.Blocks) > 0 })
}

func kindOf(w *manifest.Write) manifest.CommitKind {
	switch {
	case w.Kind != 0:
		return w.Kind
	case w.Refresh != nil:
		return manifest.RefreshCommit
	case w.Overwrite != nil && w.Overwrite.Restore:
		return manifest.RestoreCommit
	case w.Overwrite != nil:
		return manifest.OverwriteCommit
	case w.Transaction != nil || len(w.Removals) > 0:
		return manifest.TransactionCommit
	case w.Schema != nil && w.Rows == 0 && w.Stream == nil:
		return manifest.AlterCommit
	default:
		return manifest.WriteCommit
	}
}

// newCommit returns the record of the commit that follows a state.
func (s *step) newCommit(t *manifest.Table, kind manifest.CommitKind, changes *manifest.Changes) *manifest.Commit {
	c := &manifest.Commit{
		Number: t.Commit + 1, Time: s.time(), Kind: kind,
		Rows: changes.Rows, Groups: changes.Upserts | changes.Deletes,
	}
	for _, part := range changes.Parts {
		if len(part.Blocks) > 0 {
			c.Partitions = append(c.Partitions, part.Partition)
		}
		for i := range part.Blocks {
			c.Bytes += part.Blocks[i].Bytes
		}
	}
	slices.Sort(c.Partitions)
	c.Partitions = slices.Compact(c.Partitions)
	return c
}

func errIsView(t *manifest.Table) error {
	return fault.Invalidf("%q is a view, which only tarn writes; change its source instead", t.Name)
}

// checkWrite refuses a write for what the table is now, whatever was committed since the writer began.
func (s *step) checkWrite(t *manifest.Table, w *manifest.Write) error {
	switch {
	case t.View != nil && w.Refresh == nil && (takesNumber(w) || w.Stream != nil):
		return errIsView(t)
	case w.Refresh != nil && (t.View == nil || w.Refresh.From != t.View.Position):
		return fault.Conflictf("view %q was refreshed by someone else meanwhile", t.Name)
	case w.Schema != nil && w.Conversion == nil && w.Schema.Converts(t.Schema()):
		return fault.Invalidf("a commit that converts a column of table %q must bring its rows", t.Name)
	}
	if w.Schema != nil {
		if err := checkViews(t, w.Schema); err != nil {
			return err
		}
	}
	var writer string
	if w.Stream != nil {
		writer = w.Stream.Name
	}
	if err := checkClaims(t, writer, w.Upserts); err != nil {
		return err
	}
	parts := append(manifest.RemovalParts(w.Removals), w.Parts...)
	if w.Conversion != nil {
		parts = append(w.Conversion.Parts(), parts...)
	}
	for _, part := range parts {
		if err := s.checkUnswept(part.Blocks); err != nil {
			return err
		}
	}
	return t.CheckParts(parts)
}

// checkViews refuses a schema that lacks a column that a view needs.
func checkViews(t *manifest.Table, next *schema.Schema) error {
	for _, name := range slices.Sorted(maps.Keys(t.Consumers)) {
		c := t.Consumers[name]
		for _, id := range c.Columns {
			if old := t.Schema().ByID(id); old != nil && next.ByID(id) == nil {
				return fault.Invalidf("view %q needs column %q; drop the view first", c.View, old.Name)
			}
		}
	}
	return nil
}

func (s *step) storeInline(id manifest.TableID, w *manifest.Write) {
	for _, part := range w.Parts {
		for i := range part.Blocks {
			if f := part.Blocks[i].File; f.Kind == manifest.Inline {
				s.setBytes(record.Inline(id, f.ID), w.Inline)
				return
			}
		}
	}
}
