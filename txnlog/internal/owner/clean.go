package owner

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog/internal/record"
	"github.com/tarnlake/tarn/txnlog/internal/session"
)

// forgetEvery is how many commits expire between removals of their records, each of which leaves Pebble a mark.
const forgetEvery = 256

// holders lists what keeps a table's history, oldest first. The pin is that of all its readers together.
func holders(t *manifest.Table, pin session.Pin) []manifest.Holder {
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

// pinned returns the head, and a pin that keeps all that a table's readers need. One that the survey misses
// began after it, and so has at least that head.
func (s *step) pinned(t *table) (*manifest.Table, session.Pin, error) {
	head := t.head.Load()
	survey, err := s.Session.Survey()
	pin := session.Pin{Version: head.Version, Commit: head.Commit}
	if held, ok := survey.Pin(head.ID); ok {
		pin.Version, pin.Commit = min(pin.Version, held.Version), min(pin.Commit, held.Commit)
	}
	return head, pin, err
}

func (s *step) listHolders(t *table) error {
	head, pin, err := s.pinned(t)
	s.r.Cleaning.Holders = holders(head, pin)
	return err
}

func (s *step) clean(t *table) error {
	head, pin, err := s.pinned(t)
	if err != nil {
		return err
	}
	state := t.tip
	oldest, err := s.expire(state, head, pin)
	if err != nil {
		return err
	}
	sorting := sorting{step: s, table: state, released: map[manifest.FileID]manifest.File{}, cut: map[string]bool{}}
	if err := sorting.run(min(oldest, pin.Commit), pin.Version); err != nil {
		return err
	}
	files, err := sorting.forget()
	if err != nil || oldest == state.Oldest && s.batch == nil {
		return err
	}
	if oldest/forgetEvery > state.Oldest/forgetEvery {
		if err := s.forgetCommits(state, oldest); err != nil {
			return err
		}
	}
	s.then = func() error { return s.removeFiles(state.ID, files) }
	return s.simply(t, manifest.Edit{Oldest: oldest, Cleaned: sorting.forgotten})
}

// expire returns the oldest commit that a table has to keep, and puts the reasons in the answer.
func (s *step) expire(t, head *manifest.Table, pin session.Pin) (int64, error) {
	retain := t.Settings.Retain
	if s.q.Retain != nil {
		retain = *s.q.Retain
	}
	retained, err := s.newestBy(t, s.Now().UnixMicro()-retain.Microseconds())
	if err != nil {
		return 0, err
	}
	oldest := min(retained, pin.Commit)
	for _, c := range t.Consumers {
		oldest = min(oldest, c.Position)
	}
	oldest = max(oldest, t.Oldest)
	s.r.Cleaning = manifest.Cleaning{
		Oldest: oldest, Expired: oldest - t.Oldest,
		Holders: slices.DeleteFunc(holders(head, pin), func(h manifest.Holder) bool { return h.Commit >= retained }),
	}
	if oldest == retained && oldest < t.Commit {
		superseded, err := s.timeOf(t, oldest+1)
		s.r.Cleaning.Next = superseded + retain.Microseconds()
		return oldest, err
	}
	return oldest, nil
}

func (s *step) forgetCommits(t *manifest.Table, oldest int64) error {
	s.deleteRange(record.Commit(t.ID, 0), record.Commit(t.ID, oldest))
	for name := range t.Streams {
		epochs := record.Epochs(t.ID, name)
		var last *record.Epoch
		err := scan(s.Store, epochs, epochs.End(), func(_ record.Key, e *record.Epoch) (bool, error) {
			if e.Commit < oldest {
				last = e
			}
			return last == e, nil
		})
		if err != nil {
			return err
		}
		if last != nil {
			s.deleteRange(epochs, record.EpochOf(t.ID, name, last.Epoch).End())
		}
	}
	return nil
}

// removeFiles removes files that nothing names any more. One that it misses falls to a sweep.
func (s *step) removeFiles(id manifest.TableID, files []manifest.File) error {
	var first error
	for _, f := range files {
		switch err := s.FS.Remove(filepath.Join(id.Dir(s.Lake), f.Name())); {
		case err == nil:
			s.r.Cleaning.Files++
			s.r.Cleaning.Bytes += f.Size
		case !errors.Is(err, fs.ErrNotExist):
			first = cmp.Or(first, err)
		}
	}
	return first
}
