package owner

import (
	"cmp"
	"context"
	"slices"

	"github.com/tarnlake/tarn/internal/journal"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog/internal/record"
	"github.com/tarnlake/tarn/txnlog/internal/wire"
)

// The operations on what the lake remembers of its remotes.
var (
	// Remotes returns it.
	Remotes = lakeStep(32, 0, func(s *step, _ manifest.TableID, _ None, a *journal.Remotes) error {
		*a = journal.Remotes{List: s.remotes.list, Batch: s.Store.Applied(), Revision: s.remotes.revision}
		return nil
	})
	// AwaitRemotes is Remotes, once the revision is another than the given one.
	AwaitRemotes = Op[RevisionRequest, journal.Remotes]{33, slow | waits, awaitRemotes}
	// ReportRemote takes a shipper's news.
	ReportRemote = lakeStep(110, mayNotWrite, (*step).reportRemote)
	// RequestPurge has every remote give up the moments before this one.
	RequestPurge = lakeStep(111, mayNotWrite, func(s *step, _ manifest.TableID, _ None, _ *None) error {
		s.requestPurge()
		return nil
	})
)

// RevisionRequest has the revision of the remotes that the caller knows.
type RevisionRequest struct {
	Revision uint64 `cbor:"Revision,omitzero"`
}

// remotes is the record of that name, and what the owner needs to keep it.
type remotes struct {
	list       []journal.Remote // never changed in place
	revision   uint64           // one more than the batch that last stored it, or a later one
	lastChange uint64           // the last batch that had something to ship, or a later one
	revised    signal
}

// readRemotes reads the remotes from the store, while no request uses it.
func (o *Owner) readRemotes() error {
	list, err := get[[]journal.Remote](o.Store, record.Remotes())
	if err != nil {
		return err
	}
	r := &o.remotes
	r.list, r.revision, r.lastChange = *cmp.Or(list, new([]journal.Remote)), o.Store.Applied()+1, o.Store.Applied()
	clock, _ := o.Store.Clock()
	for i := range r.list {
		if remote := &r.list[i]; remote.Since == 0 && remote.Clock != clock { // a tarn that knows no remotes has committed
			remote.Since = remote.Taken
		}
	}
	r.revised.raise()
	return nil
}

func awaitRemotes(ctx context.Context, o *Owner, h wire.Header, q RevisionRequest) (journal.Remotes, error) {
	var revised <-chan struct{}
	err := o.enterAndDecide(ctx, false, func(s *step) error {
		if s.remotes.revision == q.Revision {
			revised = s.remotes.revised.next()
		}
		return nil
	})
	if err == nil && revised != nil {
		err = o.await(ctx, revised)
	}
	if err != nil {
		return journal.Remotes{}, err
	}
	return Remotes.Answer(ctx, o, h, None{})
}

// editRemotes returns the list that the step will store, for the caller to change.
func (s *step) editRemotes() []journal.Remote {
	if s.nextRemotes == nil {
		s.nextRemotes = append([]journal.Remote{}, s.remotes.list...)
		s.delete(record.Remotes()) // so that the step has a batch; tellShippers sets it
	}
	return s.nextRemotes
}

func (s *step) requestPurge() {
	for i := range s.remotes.list {
		s.editRemotes()[i].Purge = s.Store.Applied() + 1
	}
}

func (s *step) reportRemote(_ manifest.TableID, q journal.Report, _ *None) error {
	now := s.Now().UnixMicro()
	at := slices.IndexFunc(s.editRemotes(), func(r journal.Remote) bool { return r.Lake == q.Lake })
	if at < 0 {
		at, s.nextRemotes = len(s.nextRemotes), append(s.nextRemotes, journal.Remote{Lake: q.Lake, Since: now})
	}
	for i := range s.nextRemotes {
		if other := &s.nextRemotes[i]; other.URL == q.URL {
			other.URL = ""
		}
	}
	r := &s.nextRemotes[at]
	r.URL, r.Dir, r.Fenced = q.URL, cmp.Or(q.Dir, r.Dir), r.Fenced || q.Fenced
	if q.Segment > r.Segment {
		r.Segment, r.Token, r.Attempts, r.Inherited = q.Segment, q.Token, nil, false
	}
	if q.Attempt != 0 {
		r.Attempts = append(slices.Clip(r.Attempts), q.Attempt)
	}
	if q.Shipment.Batch > r.Batch {
		r.Shipment, r.Since, r.Fenced = q.Shipment, 0, false
		if s.remotes.lastChange > r.Batch {
			r.Since = r.Taken
		}
	}
	if q.Purged >= r.Purge {
		r.Purge = 0
	}
	r.Failure = *cmp.Or(q.Failure, &r.Failure)
	return nil
}

// tellShippers is the last to see a step's batch before it is applied. The first change that a remote lacks stores the time
// in the same batch, so the remote's lag is known with no shipper running, and after a crash.
func (s *step) tellShippers() {
	r, batch := &s.remotes, s.Store.Applied()+1
	if len(r.list) == 0 && s.nextRemotes == nil {
		return
	}
	for c := range s.batch.Contents().All() {
		if !record.Key(c.Key).Local() {
			r.lastChange = batch
			break
		}
	}
	if r.lastChange == batch {
		s.feed.add(batch, s)
		for i, remote := range r.list {
			if remote.Since == 0 {
				s.editRemotes()[i].Since = s.Now().UnixMicro()
			}
		}
	}
	if s.nextRemotes != nil {
		set(s, record.Remotes(), &s.nextRemotes)
		r.list, r.revision = s.nextRemotes, batch+1
		r.revised.raise()
	}
}
