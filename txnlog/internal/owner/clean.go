package owner

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog/internal/record"
	"github.com/tarnlake/tarn/txnlog/internal/session"
)

// The operations that free space, or say why they cannot.
var (
	// Holders lists what keeps a table's history.
	Holders = tableStep(11, 0, (*step).listHolders)
	// Clean expires old commits, and removes the retired files that nothing needs.
	Clean = tableStep(81, slow|mayNotWrite, (*step).clean)
)

// CleanRequest may stand in for the table's setting retain.
type CleanRequest struct {
	Retain *time.Duration `cbor:"Retain,omitzero"`
}

// Cleaned is what was removed, and what had to stay.
type Cleaned struct {
	manifest.Cleaning `cbor:"Cleaning,omitzero"`
}

// forgetEvery is how many commits expire between removals of their records, since each removal leaves a range tombstone in Pebble.
const forgetEvery = 256

// holders lists what keeps a table's history, oldest first. The pin is that of all its readers together.
func holders(t *manifest.Table, pin session.Bound) []manifest.Holder {
	var all []manifest.Holder
	for name, tag := range t.Tags {
		all = append(all, manifest.Holder{Kind: manifest.HeldByTag, Name: name, Commit: tag.Commit})
	}
	for name, c := range t.Consumers {
		if c.View != "" {
			all = append(all, manifest.Holder{Kind: manifest.HeldByView, Name: c.View, Commit: c.Position})
		} else {
			all = append(all, manifest.Holder{Kind: manifest.HeldByConsumer, Name: name, Commit: c.Position})
		}
	}
	if t.Publication != nil {
		all = append(all, manifest.Holder{Kind: manifest.HeldByPublication, Commit: t.Publication.Commit})
	}
	if pin.Commit < t.Commit {
		all = append(all, manifest.Holder{Kind: manifest.HeldByReader, Commit: pin.Commit})
	}
	slices.SortFunc(all, func(a, b manifest.Holder) int {
		return cmp.Or(cmp.Compare(a.Commit, b.Commit), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	return all
}

// pinned returns the head, and a pin that keeps all that a table's readers need. A reader that is not
// found in use began later, and so has at least that head.
func (s *step) pinned(t *table) (*manifest.Table, session.Bound, error) {
	head := t.head.Load()
	inUse, err := s.Session.InUse()
	pin := session.Bound{Version: head.Version, Commit: head.Commit}
	if lowest, ok := inUse.Pinned(head.ID); ok {
		pin.Version, pin.Commit = min(pin.Version, lowest.Version), min(pin.Commit, lowest.Commit)
	}
	if moment, ok := inUse.Moment(); ok && err == nil && moment < head.Time {
		var commit int64
		commit, err = s.newestBy(t.tip, moment)
		pin.Commit = min(pin.Commit, commit)
	}
	return head, pin, err
}

func (s *step) listHolders(t *table, _ None, a *Cleaned) error {
	head, pin, err := s.pinned(t)
	a.Holders = holders(head, pin)
	return err
}

func (s *step) clean(t *table, q CleanRequest, a *Cleaned) error {
	state, retain := t.tip, *cmp.Or(q.Retain, &t.tip.Settings.Retain)
	retained, err := s.newestBy(state, max(s.Now().UnixMicro(), s.clock)-retain.Microseconds())
	if err != nil {
		return err
	}
	// Reading the sessions costs more than all the rest, and is needless if nothing could go even without readers.
	head := t.head.Load()
	pin := session.Bound{Version: head.Version, Commit: head.Commit}
	if due, err := s.hasRetired(state.ID, retained); err != nil {
		return err
	} else if due || retained > state.Oldest {
		if head, pin, err = s.pinned(t); err != nil {
			return err
		}
	}
	if a.Cleaning, err = s.expire(state, head, pin, retained, retain); err != nil {
		return err
	}
	a.Unpinned = pin.Version == head.Version && pin.Commit == head.Commit
	oldest := a.Oldest
	cleaner, through := newCleaner(s, t), min(oldest, pin.Commit)
	if err := cleaner.run(through, pin.Version); err != nil {
		return err
	}
	files, err := cleaner.forget()
	if err != nil {
		return err
	}
	kept := &keptForTags{through, pin.Version, cleaner.tags}
	s.then = func() error {
		t.tagged.Store(kept)
		return s.removeFiles(state.ID, files, a)
	}
	if oldest == state.Oldest && s.batch == nil {
		return nil
	}
	if oldest/forgetEvery > state.Oldest/forgetEvery {
		s.deleteRange(record.Commit(state.ID, 0), record.Commit(state.ID, oldest))
	}
	if oldest/forgetEpochsEvery > state.Oldest/forgetEpochsEvery {
		if err := s.forgetEpochs(state, oldest, keptEpochs); err != nil {
			return err
		}
	}
	if _, renamed := s.catalog.Load().past.Get(state.ID); renamed {
		since, err := s.timeOf(state, oldest)
		if err != nil {
			return err
		}
		s.forgetNames(state.ID, since)
	}
	return s.editOnly(t, manifest.Edit{Oldest: oldest, Cleaned: cleaner.forgotten})
}

// hasRetired reports whether a table has retired blocks that serve no commit from the given one on.
func (s *step) hasRetired(id manifest.TableID, commit int64) (found bool, err error) {
	err = s.Store.Scan(record.Retired(id, 0, 0), record.Retired(id, commit+1, 0), func(_, _ []byte) (bool, error) {
		found = true
		return false, nil
	})
	return found, err
}

// expire finds the oldest commit that a table has to keep, and the reasons. Retained is the oldest that retain keeps.
func (s *step) expire(t, head *manifest.Table, pin session.Bound, retained int64, retain time.Duration) (c manifest.Cleaning, err error) {
	oldest := min(retained, pin.Commit)
	for _, consumer := range t.Consumers {
		oldest = min(oldest, consumer.Position)
	}
	oldest = max(oldest, t.Oldest)
	c = manifest.Cleaning{
		Oldest: oldest, Expired: oldest - t.Oldest,
		Holders: slices.DeleteFunc(holders(head, pin), func(h manifest.Holder) bool { return h.Commit >= retained }),
	}
	if oldest == retained && oldest < t.Commit {
		superseded, err := s.timeOf(t, oldest+1)
		c.Next = superseded + retain.Microseconds()
		return c, err
	}
	return c, nil
}

// removeFiles removes files that nothing names any more. One that it misses falls to a sweep.
func (o *Owner) removeFiles(id manifest.TableID, files []manifest.File, a *Cleaned) error {
	var first error
	for _, f := range files {
		switch err := o.FS.Remove(filepath.Join(id.Dir(o.Lake), f.Name())); {
		case err == nil:
			a.Files++
			a.Bytes += f.Size
		case !errors.Is(err, fs.ErrNotExist):
			first = cmp.Or(first, err)
		}
	}
	return first
}
