package ship

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/journal"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/store"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/remote/internal/layout"
)

// Options say how to ship.
type Options struct {
	Keep     time.Duration // 0 cleans nothing but what was erased
	Interval time.Duration // the least time between rounds
	Patience time.Duration // for how long a request that fails is repeated
	Progress func(done, total int64)

	// Only tests set these.
	CheckpointAfter int64 // the least weight of the segments between checkpoints
	LargestDraft    int   // bounds the memory of the changes that wait for a segment
}

// Shipper ships one lake to one remote. Round and Upkeep may run beside each other, but neither beside itself.
type Shipper struct {
	Options
	eng    *engine.Engine
	remote layout.Reader
	keeper keeper

	// Of Upkeep:
	iceberg     icebergTables
	icebergRest time.Time // until when the Iceberg tables are left as they are

	// Of Round:
	accepted bool                            // the remote has once been found fit for this lake
	draft    *draft                          // nil until it has joined
	cursor   journal.Cursor                  // where the draft ends
	last     layout.Header                   // of the remote's newest segment; only Lake is set if there is none
	files    map[manifest.FileID]layout.File // those that the remote has
	purged   uint64                          // the last request for a purge that the keeper was given
	repacked uint64                          // the last that it has joined again for
	lastSize int                             // of the changes in the last draft that was shipped
	sent     Sent
	marked   time.Time // when it last marked a segment as the newest
	unmarked bool      // it has shipped a later one

	published published // by the moment of last

	reporting sync.Mutex
	lake      uint64    // as in last
	failures  [2]string // of Round and of Upkeep
	reported  string
}

// Sent is what a shipper has put into its remote.
type Sent struct {
	Files int
	Bytes int64 // of those files and of the timeline's changes
}

// New returns a shipper that has made no request yet.
func New(eng *engine.Engine, s store.Store, o Options) *Shipper {
	o.CheckpointAfter, o.LargestDraft = cmp.Or(o.CheckpointAfter, 4<<20), cmp.Or(o.LargestDraft, 64<<20)
	remote := layout.Reader{Store: patient{s, o.Patience}}
	return &Shipper{Options: o, eng: eng, remote: remote, keeper: keeper{wake: make(chan struct{}, 1)}, iceberg: icebergTables{eng: eng, remote: remote}}
}

func (s *Shipper) url() string { return s.remote.Store.URL() }

// errRejoin says that the shipper's idea of the remote, or its place in the timeline, no longer holds.
var errRejoin = errors.New("the remote or the lake changed under the shipper")

// Round ships a moment that is no earlier than the call. After a failure it may be called again, and goes on from there.
func (s *Shipper) Round(ctx context.Context) (err error) {
	const tries = 8
	if s.keeper.rejoin.Swap(false) {
		s.draft = nil
	}
	for range tries {
		if err = s.round(ctx); !errors.Is(err, errRejoin) && !errors.Is(err, fault.ErrExpired) {
			break
		}
		s.draft, err = nil, fault.Errorf(store.ErrUnavailable, "cannot catch up with the lake at %s: %v", s.url(), err)
	}
	if s.draft != nil && s.draft.changes.Size() > s.LargestDraft && s.draft.segment == nil {
		s.draft = nil // an outage must not fill the memory
	}
	return s.report(ctx, &s.failures[0], err)
}

func (s *Shipper) round(ctx context.Context) error {
	if s.draft == nil {
		if err := s.join(ctx); err != nil {
			s.draft = nil
			return err
		}
	} else if s.draft.segment != nil { // of a round that failed
		if err := s.commit(ctx); err != nil {
			return err
		}
	}
	if c := s.keeper.checkpointed.Swap(nil); c != nil {
		maps.DeleteFunc(s.files, func(id manifest.FileID, f layout.File) bool { return f.Segment <= c.number && !c.files[id] })
	}
	if err := s.gather(ctx); err != nil {
		return err
	}
	state, err := s.state(ctx)
	if err != nil {
		return err
	}
	purge := state.Purge > s.purged && state.Purge <= s.draft.moment.Batch
	if purge && s.repacked < state.Purge {
		s.repacked = state.Purge
		return errRejoin // only a join learns of all files that the lake has
	}
	if err := s.ship(ctx, state, state.Inherited); err != nil || !purge {
		return err
	}
	// What is left after a purge is one segment and its checkpoint. An empty one is sure to have nothing from before.
	if err := s.ship(ctx, state, true); err != nil {
		return err
	}
	s.purged = state.Purge
	s.keeper.requestPurge(state.Purge)
	return nil
}

// state returns what the lake remembers of the remote.
func (s *Shipper) state(ctx context.Context) (journal.Remote, error) {
	known, err := s.eng.Log.Remotes(ctx)
	state, _ := known.Find(func(r journal.Remote) bool { return r.Lake == s.last.Lake })
	return state, err
}

// ship writes the draft as the next segment, if it has anything or one is needed anyway.
func (s *Shipper) ship(ctx context.Context, state journal.Remote, anyway bool) error {
	d := s.draft
	s.lastSize = d.changes.Size()
	if d.empty() && !anyway {
		s.nextDraft()
		s.keeper.notify(func(c *chores) { c.published = s.published })
		if state.Since == 0 {
			return nil
		}
		return s.tell(ctx, journal.Report{Shipment: d.moment})
	}
	h := layout.Header{
		Lake: s.last.Lake, Number: s.last.Number + 1, Token: rand.Uint64() | 1, Previous: s.last.Token,
		Format: d.format, Clock: d.moment.Clock, Time: d.moment.Taken, Shipped: d.moment.Taken, Purge: state.Purge != 0,
	}
	if h.Clock > s.last.Clock {
		h.Time = h.Clock
	}
	h.Time = max(h.Time, s.last.Time)
	segment := d.asSegment(h, s.files)
	data, err := segment.Encode()
	if err != nil {
		return err
	}
	if err := s.tell(ctx, journal.Report{Attempt: h.Token}); err != nil {
		return err
	}
	d.segment, d.encoded = segment, data
	return s.commit(ctx)
}

// commit creates the draft's segment. It is safe to repeat.
func (s *Shipper) commit(ctx context.Context) error {
	d := s.draft
	n := d.segment.Number
	err := s.remote.Store.Create(ctx, layout.Segments.Name(n), d.encoded)
	if errors.Is(err, fault.ErrExists) { // perhaps from the first try of this very request
		var there *layout.Segment
		there, err = s.remote.Read(ctx, layout.Segments, n)
		if errors.Is(err, fault.ErrNotFound) || err == nil && there.Token != d.segment.Token {
			return errRejoin
		}
	}
	if err != nil {
		return err
	}
	// The number may have been free only because a rival has long passed it and cleaned it away, or because the remote was
	// emptied. The newest segment is never cleaned, so either shows here.
	found, err := s.remote.Numbers(ctx, layout.Segments, max(n-2, 0))
	if err != nil {
		return err
	} else if !slices.Contains(found, n) || slices.Max(found) > n || !d.whole && found[0] == n {
		return errRejoin
	}
	if d.whole && n > 1 { // so that readers need nothing before it, which may be damaged
		if err := s.remote.Store.Create(ctx, layout.Checkpoints.Name(n), d.encoded); err != nil && !errors.Is(err, fault.ErrExists) {
			return err
		}
	}
	if s.unmarked = true; s.eng.Now().Sub(s.marked) >= markEvery {
		if err := s.mark(ctx, d.segment.Header); err != nil {
			return err
		}
	}
	if err := s.tell(ctx, journal.Report{Segment: n, Token: d.segment.Token, Shipment: d.moment}); err != nil {
		return err
	}
	maps.Copy(s.files, d.uploaded)
	s.sent.Bytes += int64(len(d.encoded))
	s.last = d.segment.Header
	s.nextDraft()
	s.keeper.add(d.segment, s.published)
	return nil
}

// markEvery bounds the writes that marking adds to a busy shipper's.
const markEvery = 10 * time.Second

// mark lets readers know of the last segment that was shipped, so that they would miss it.
func (s *Shipper) mark(ctx context.Context, h layout.Header) error {
	if !s.unmarked {
		return nil
	}
	if err := layout.Mark(ctx, s.remote.Store, h); err != nil {
		return err
	}
	s.marked, s.unmarked = s.eng.Now(), false
	return nil
}

// tell gives the lake news of the remote.
func (s *Shipper) tell(ctx context.Context, r journal.Report) error {
	r.URL, r.Lake, r.Dir = s.url(), s.last.Lake, s.eng.Dir
	return s.eng.Log.ReportRemote(ctx, r)
}

// reportTo says under which remote of the lake failures are noted.
func (s *Shipper) reportTo(r journal.Remote) {
	s.reporting.Lock()
	defer s.reporting.Unlock()
	s.lake, s.reported = r.Lake, r.Failure
}

// report notes how Round or Upkeep has ended, and returns its error. The lake is told if that is news.
func (s *Shipper) report(ctx context.Context, failure *string, err error) error {
	if ctx.Err() != nil {
		return err
	}
	s.reporting.Lock()
	defer s.reporting.Unlock()
	*failure = ""
	if err != nil {
		*failure = err.Error()
	}
	if s.lake == 0 {
		// The remote has not been reached. If the lake knows one by that URL, it is probably the one.
		known, _ := s.eng.Log.Remotes(ctx)
		r, _ := known.Find(func(r journal.Remote) bool { return r.URL == s.url() })
		s.lake, s.reported = r.Lake, r.Failure
	}
	message := cmp.Or(s.failures[0], s.failures[1])
	if message == s.reported || s.lake == 0 {
		return err
	}
	told := s.eng.Log.ReportRemote(ctx, journal.Report{URL: s.url(), Lake: s.lake, Failure: &message, Fenced: errors.Is(err, fault.ErrFenced)})
	if told == nil {
		s.reported = message
	}
	return cmp.Or(err, told)
}

// Close lets the lake's owner drop what it keeps for the shipper, if that can be done at once.
func (s *Shipper) Close(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_, _ = s.eng.Log.FollowRecords(ctx, journal.Poll{After: s.cursor, Stop: true}) // otherwise it does when that has grown too large
}
