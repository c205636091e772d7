package ship

import (
	"context"
	"errors"
	"iter"
	"maps"
	"math/rand/v2"
	"os"
	"slices"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/journal"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/table/remote/internal/layout"
)

// errForeign marks the refusal of a remote that another lake ships to.
var errForeign = errors.New("the remote belongs to another lake")

// join starts a draft with all that the remote lacks, once it is sure that this lake may ship there.
func (s *Shipper) join(ctx context.Context) error {
	news, err := s.identify(ctx)
	if err != nil {
		return err
	}
	if !s.accepted {
		if err := s.probe(ctx); err != nil {
			return err
		}
	}
	if err := s.tell(ctx, news); err != nil {
		return err
	}
	state, err := s.state(ctx)
	if err != nil {
		return err
	}
	s.accepted = true
	s.reportTo(state)
	if s.cursor.Follower == 0 {
		s.cursor.Follower = rand.Uint64() | 1
	}
	s.draft, s.published = newDraft(), published{joins: s.published.joins + 1}
	if err := s.poll(ctx, journal.Poll{Start: true}); err != nil {
		return err
	}
	if err := s.compare(ctx); err != nil {
		return err
	}
	if s.repacked > s.purged {
		s.giveUpPacks()
	}
	return s.findUploads(ctx)
}

// giveUpPacks has the files uploaded again that share a pack with one which the lake no longer has. That one may have been erased.
func (s *Shipper) giveUpPacks() {
	needed := map[layout.Pack]int64{}
	for id := range s.draft.wanted {
		needed[s.files[id].Pack] += s.files[id].File.Size
	}
	maps.DeleteFunc(s.files, func(_ manifest.FileID, f layout.File) bool { return needed[f.Pack] < f.Pack.Size })
}

// identify sets s.last, and refuses a remote whose newest segment is not this lake's. It returns what the lake has yet to learn.
func (s *Shipper) identify(ctx context.Context) (news journal.Report, _ error) {
	newest, err := s.newestHeader(ctx)
	if err != nil {
		return news, err
	}
	known, err := s.eng.Log.Remotes(ctx)
	if err != nil {
		return news, err
	}
	state, ours := known.Find(func(r journal.Remote) bool {
		return r.Lake == newest.Lake || newest.Number == 0 && r.URL == s.url() && r.Segment == 0
	})
	switch {
	case newest.Number == 0 && !ours:
		state.Lake = rand.Uint64() | 1
	case !ours:
		return news, fault.Invalidf("cannot ship to %s: %w, or this one was not recovered from its newest moment; ship to another URL", s.url(), errForeign)
	}
	newest.Lake = state.Lake
	s.last = newest
	if ours {
		s.reportTo(state)
	}
	switch {
	case newest.Number == state.Segment && newest.Token == state.Token:
		return news, s.refuseCopy(state)
	case newest.Number == state.Segment+1 && slices.Contains(state.Attempts, newest.Token):
		return journal.Report{Segment: newest.Number, Token: newest.Token}, s.refuseCopy(state)
	case newest.Number < state.Segment:
		return news, fault.Corruptf("the remote has lost %s, which this lake has shipped; ship to another URL", s.remote.URL(layout.Segments.Name(state.Segment)))
	case state.Inherited:
		return news, fault.Errorf(fault.ErrFenced, "cannot take over %s: another lake has shipped there since this one was recovered. Stop that lake and recover again, or ship to another URL", s.url())
	}
	return news, errFenced(s.url())
}

// refuseCopy keeps a copy of a lake's folder from fencing that lake, whose tokens it has. A lake that was moved goes on.
func (s *Shipper) refuseCopy(state journal.Remote) error {
	if state.Segment == 0 || state.Dir == "" || state.Dir == s.eng.Dir {
		return nil
	}
	there, gone := s.eng.FS.Stat(state.Dir)
	here, err := s.eng.FS.Stat(s.eng.Dir)
	if err != nil || gone != nil || os.SameFile(here, there) {
		return err
	}
	return fault.Invalidf("cannot ship to %s: %w, the one in %s, of which this is a copy. Ship to another URL; or, to go on here, stop that lake and rename its folder",
		s.url(), errForeign, state.Dir)
}

func errFenced(url string) error {
	return fault.Errorf(fault.ErrFenced, "this lake is fenced: a copy of it has taken over %s. Write to that copy instead, or ship this lake to another URL", url)
}

// newestHeader returns that of the remote's newest segment, or a zero one.
func (s *Shipper) newestHeader(ctx context.Context) (layout.Header, error) {
	n, err := s.remote.NewestNumber(ctx)
	if errors.Is(err, fault.ErrNotFound) {
		return layout.Header{}, nil
	} else if err != nil {
		return layout.Header{}, err
	}
	segment, err := s.remote.Read(ctx, layout.Segments, n)
	if errors.Is(err, fault.ErrNotFound) {
		if checkpoint, err := s.remote.Read(ctx, layout.Checkpoints, n); err == nil {
			return checkpoint.Header, nil
		}
	}
	if err != nil {
		return layout.Header{}, s.remote.Missing(ctx, layout.Header{Number: n}, err)
	}
	return segment.Header, nil
}

// probe refuses a store that lets an object be created twice, since nothing would then keep two lakes apart.
func (s *Shipper) probe(ctx context.Context) error {
	for range 2 {
		if err := s.remote.Store.Create(ctx, "probe", []byte("tarn\n")); errors.Is(err, fault.ErrExists) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return fault.Invalidf("cannot ship to %s: the store ignores conditional writes (If-None-Match), so two lakes could overwrite each other there; use one that honours them", s.url())
}

// compare puts into the draft how the timeline differs from the remote's newest moment. If that cannot be read, or most is
// new, the draft becomes a whole segment.
func (s *Shipper) compare(ctx context.Context) error {
	d := s.draft
	s.files = map[manifest.FileID]layout.File{}
	if s.last.Number > 0 {
		difference, err := s.difference(ctx)
		var remote remoteError
		switch {
		case errors.As(err, &remote) && errors.Is(err, fault.ErrCorrupt):
			s.eng.Logger.Warn("the remote is damaged, so the lake is shipped anew", "error", err)
			clear(s.files)
		case err != nil:
			return err
		case difference != nil:
			difference.Add(d.changes.Changes()...) // those that came meanwhile
			d.changes = difference
			return nil
		}
	}
	var err error
	d.whole = true
	d.parts, err = layout.WriteParts(ctx, s.remote.Store, s.last.Number+1, s.records(ctx))
	for _, p := range d.parts {
		s.sent.Bytes += p.Size
	}
	return err
}

// remoteError is a failure to read the remote, and not the lake.
type remoteError struct{ error }

func (e remoteError) Unwrap() error { return e.error }

// difference returns the changes from the remote's records to the timeline's, unless they are too many.
func (s *Shipper) difference(ctx context.Context) (*journal.Overlay, error) {
	m, err := s.remote.Moment(ctx, s.last.Number)
	if err != nil {
		return nil, remoteError{err}
	}
	s.files = m.Files
	s.keeper.reset(m)
	shipped := func(yield func(journal.Change, error) bool) {
		for c, err := range m.Records(ctx) {
			if err != nil {
				err = remoteError{err}
			}
			if !yield(c, err) {
				return
			}
		}
	}
	difference := new(journal.Overlay)
	for c, err := range journal.Difference(shipped, s.records(ctx)) {
		if err != nil || difference.Size() > s.LargestDraft {
			return nil, err
		}
		difference.Add(c)
	}
	return difference, nil
}

// records yields the timeline's records, and gives the draft their files. It keeps following the changes, which the owner has
// no room to keep for long.
func (s *Shipper) records(ctx context.Context) iter.Seq2[journal.Change, error] {
	return func(yield func(journal.Change, error) bool) {
		for after := []byte(nil); ; {
			page, err := s.eng.Log.Records(ctx, after)
			if err == nil {
				s.draft.want(page.Files)
				err = s.poll(ctx, journal.Poll{})
			}
			if err != nil {
				yield(journal.Change{}, err)
			}
			if err != nil || len(page.Records) == 0 {
				return
			}
			for _, c := range page.Records {
				if after = c.Key; !yield(c, nil) {
					return
				}
			}
		}
	}
}

// findUploads lists the remote's data files. Those that it has lost are uploaded again, and those that a shipper left before
// it died are not.
func (s *Shipper) findUploads(ctx context.Context) error {
	objects, err := s.remote.Store.List(ctx, string(layout.Data), "")
	sizes := make(map[string]int64, len(objects))
	for _, o := range objects {
		sizes[o.Name] = o.Size
		if n, _ := layout.Data.Number(o.Name); n == s.last.Number+1 {
			s.draft.stored[o.Name] = o.Size
		}
	}
	maps.DeleteFunc(s.files, func(_ manifest.FileID, f layout.File) bool { return sizes[f.Object()] != f.ObjectSize() })
	return err
}
