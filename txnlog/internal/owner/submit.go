package owner

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/txnlog/internal/record"
)

// The operations of a transaction over several tables.
var (
	// ReserveTable returns an id for a table that a later Submit may create, so that its files can be written before.
	ReserveTable = lakeStep(84, needsRoom, func(s *step, _ manifest.TableID, _ None, a *Found) error {
		a.ID = s.newTableID()
		return nil
	})
	// Submit changes any number of tables in one step.
	Submit = lakeStep(85, waits, (*step).submit)
)

// SubmitRequest has all that a transaction does.
type SubmitRequest struct {
	Write manifest.LakeWrite `cbor:"LakeWrite"`
}

// Submitted has an outcome for each of a request's writes. If one is Skipped or Unfinished, nothing was done.
type Submitted struct {
	Outcomes []manifest.Outcome `cbor:"Outcomes,omitzero"`
}

func (s *step) submit(_ manifest.TableID, q SubmitRequest, a *Submitted) error {
	w := &q.Write
	if len(w.Renames)+len(w.Creates)+len(w.Writes) > 0 { // drops lead to free space
		if err := s.Store.CheckRoom(); err != nil {
			return fmt.Errorf("cannot write to the lake: %w", err)
		}
	}
	// An epoch that was committed before is skipped, whatever has become of the other tables.
	a.Outcomes = make([]manifest.Outcome, len(w.Writes))
	for i := range w.Writes {
		if write := &w.Writes[i]; write.Write.Stream != nil {
			if s.listed(write.ID) == nil {
				return fault.Errorf(fault.ErrFenced, "stream %q was dropped with table %q, so this writer must stop", write.Write.Stream.Name, write.Name)
			}
			t, err := s.table(write.ID)
			if err != nil {
				return err
			}
			a.Outcomes[i].Commit.Number = t.tip.Commit
			if err := s.checkStream(t.tip, write.Write.Stream, &a.Outcomes[i]); err != nil || a.Outcomes[i].Skipped {
				return err
			}
		}
	}
	for i := range w.Writes {
		if t := s.listed(w.Writes[i].ID); t != nil && s.mustWait(t, w.Writes[i].Write.Holder()) {
			return nil
		}
	}
	if err := s.changeCatalog(w); err != nil {
		return err
	}
	return s.commitAll(w.Writes, a.Outcomes)
}

// subject returns a table that a transaction changes, loaded.
func (s *step) subject(of manifest.Subject) (*table, error) {
	if at := slices.IndexFunc(s.made, func(t *table) bool { return t.id == of.ID }); at >= 0 {
		return s.made[at], nil
	}
	if s.listed(of.ID) == nil {
		return nil, fault.Racedf("table %q was dropped after this transaction began", of.Name)
	}
	return s.table(of.ID)
}

// stillNamed is subject for a table whose name the transaction gives up.
func (s *step) stillNamed(of manifest.Subject) (*table, error) {
	t, err := s.subject(of)
	if err == nil && t.name != of.Name {
		return nil, fault.Racedf("table %q was renamed to %q after this transaction began", of.Name, t.name)
	}
	return t, err
}

func (s *step) changeCatalog(w *manifest.LakeWrite) error {
	for _, drop := range w.Drops {
		t, err := s.stillNamed(drop.Subject)
		if err != nil {
			return err
		}
		if drop.ReadAt != nil && t.tip.Commit > *drop.ReadAt {
			return fault.Racedf("commit %d wrote to table %q, which this transaction drops, after it read at commit %d; read again and retry",
				t.tip.Commit, t.name, *drop.ReadAt)
		}
		if err := s.drop(t, None{}); err != nil {
			return err
		}
	}
	err := s.rename(w.Renames)
	for i := 0; err == nil && i < len(w.Creates); i++ {
		spec := w.Creates[i]
		switch {
		case spec == nil || spec.ID == 0 || spec.ID >= s.nextTable || s.listed(spec.ID) != nil:
			err = fault.Invalidf("a new table needs a definition, and an id that was reserved for it")
		case s.swept[folderID(spec.ID)]:
			err = errSwept
		default:
			_, err = s.makeTable(spec, func() manifest.TableID { return spec.ID })
			err = takenMeanwhile(err)
		}
	}
	return err
}

// takenMeanwhile makes a conflict of the refusal of a name, which the transaction had found free.
func takenMeanwhile(err error) error {
	if errors.Is(err, fault.ErrExists) {
		return fault.Racedf("%v, which it did not when this transaction began", err)
	}
	return err
}

func (s *step) rename(renames []manifest.Rename) error {
	tables := make([]*table, len(renames))
	for i, r := range renames {
		t, err := s.stillNamed(r.Subject)
		if err == nil {
			err = schema.CheckName("table", r.To)
		}
		if err == nil {
			err = s.giveUpName(t)
		}
		if err != nil {
			return err
		}
		tables[i] = t
	}
	for i, r := range renames {
		t := tables[i]
		if err := s.takeName(r.To); err != nil {
			return takenMeanwhile(err)
		}
		if view := t.tip.View; view != nil {
			source, err := s.table(view.Source)
			if err != nil {
				return err
			}
			if err := s.addViewConsumer(source, r.To, source.tip.Consumers[manifest.ViewConsumer(t.name)]); err != nil {
				return err
			}
		}
		if err := s.editOnly(t, manifest.Edit{Name: r.To, Features: []manifest.Feature{manifest.PastNames}}); err != nil {
			return err
		}
		s.renamed = append(s.renamed, t)
	}
	return nil
}

// giveUpName frees the name of a table that is dropped or renamed, and that of a view's consumer.
func (s *step) giveUpName(t *table) error {
	s.setName(t.name, false)
	s.setBytes(record.PastName(t.id, s.time()), []byte(t.name))
	if t.tip.View == nil {
		return nil
	}
	source, err := s.table(t.tip.View.Source)
	if err != nil {
		return err
	}
	return s.editOnly(source, manifest.Edit{Consumers: map[string]*manifest.Consumer{manifest.ViewConsumer(t.name): nil}})
}

// commitAll makes each table's commit, or none if some writer has to catch up.
func (s *step) commitAll(writes []manifest.TableWrite, outcomes []manifest.Outcome) error {
	tables, unfinished := make([]*table, len(writes)), false
	for i := range writes {
		t, err := s.subject(writes[i].Subject)
		if err != nil {
			return err
		}
		var written Written
		if err := s.commit(t, WriteRequest{&writes[i].Write}, &written); err != nil {
			return err
		}
		tables[i], outcomes[i], unfinished = t, written.Outcome, unfinished || written.Outcome.Unfinished()
	}
	if !unfinished {
		return nil
	}
	*s = step{Owner: s.Owner}
	// A transaction holds all its tables or none. So it cannot starve, and no two can wait for each other.
	for i, t := range tables {
		if mine := writes[i].Write.Transaction; mine != nil && mine.Hold > 0 && t.hold == nil {
			t.hold = newHold(mine)
		}
	}
	return nil
}
