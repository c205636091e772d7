package layout

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/store"
)

// Reader reads a remote. It repeats no request that the store has failed.
type Reader struct{ Store store.Store }

// URL names one of the remote's objects in a message.
func (r Reader) URL(name string) string { return strings.TrimSuffix(r.Store.URL(), "/") + "/" + name }

func (r Reader) damaged(name, why string) error {
	return fault.Corruptf("%s is damaged: %s", r.URL(name), why)
}

// Read returns a segment or a checkpoint. One that is not there is fault.ErrNotFound.
func (r Reader) Read(ctx context.Context, f Folder, number int64) (*Segment, error) {
	name := f.Name(number)
	data, err := r.Store.Get(ctx, name)
	if err != nil {
		return nil, err
	}
	s, err := decode[Segment](r, name, data)
	if err == nil && (s.Number != number || f == Checkpoints && !s.Whole) {
		return nil, r.damaged(name, "it has the content of another object")
	}
	return s, err
}

// Next returns the segment after a moment. If there is none, that is fault.ErrNotFound: it is yet to be written, or else Check
// fails. If the remote has gone another way, that is fault.ErrExpired.
func (r Reader) Next(ctx context.Context, after Header) (*Segment, error) {
	s, err := r.Read(ctx, Segments, after.Number+1)
	if err == nil && !s.Follows(after) {
		return nil, r.expired(after.Number)
	}
	return s, err
}

// Check is fault.ErrExpired if a moment's segment was cleaned away, so that the next one may have been too. It lists nothing.
// A cleaner that dies may leave that segment without the next, which only Oldest shows.
func (r Reader) Check(ctx context.Context, h Header) error {
	s, err := r.Read(ctx, Segments, h.Number)
	if errors.Is(err, fault.ErrNotFound) || err == nil && s.Token != h.Token {
		return r.expired(h.Number)
	}
	return err
}

// Oldest returns the number of the oldest moment that is kept.
func (r Reader) Oldest(ctx context.Context) (int64, error) {
	floors, err := r.Numbers(ctx, Floors, 0)
	if len(floors) == 0 {
		return 1, err
	}
	return floors[len(floors)-1], err
}

// Missing explains the failure to read an object that a moment needs. If the object is not there, the moment has been cleaned
// away or else the remote is damaged.
func (r Reader) Missing(ctx context.Context, h Header, failure error) error {
	if !errors.Is(failure, fault.ErrNotFound) {
		return failure
	}
	oldest, err := r.Oldest(ctx)
	switch {
	case err != nil:
		return err
	case h.Number < oldest:
		return r.expired(h.Number)
	}
	return fault.Corruptf("the remote has lost an object: %v", failure)
}

func (r Reader) expired(number int64) error {
	return fault.Errorf(fault.ErrExpired, "moment %d of %s has been cleaned away; start again from a later one, or keep moments for longer", number, r.Store.URL())
}

// NewestNumber returns the number of the last segment. A remote with none is fault.ErrNotFound.
func (r Reader) NewestNumber(ctx context.Context) (int64, error) {
	checkpoints, err := r.Numbers(ctx, Checkpoints, 0)
	if err != nil {
		return 0, err
	}
	newest := lastUpTo(checkpoints, 1<<62)
	segments, err := r.Numbers(ctx, Segments, newest)
	if err != nil {
		return 0, err
	}
	if newest = max(newest, lastUpTo(segments, 1<<62)); newest == 0 {
		return 0, fault.NotFoundf("there is no lake at %s: nothing has been shipped there", r.Store.URL())
	}
	return newest, nil
}

// lastUpTo returns the highest of some sorted numbers that is not above a limit, or 0.
func lastUpTo(numbers []int64, limit int64) (last int64) {
	for _, n := range numbers {
		if n <= limit {
			last = n
		}
	}
	return last
}

// LastOf returns the header of the last segment in a range that passes a test, or if none does, that of the first and false.
// Those that pass must come before those that do not.
func (r Reader) LastOf(ctx context.Context, first, last int64, passes func(Header) bool) (found Header, ok bool, _ error) {
	for probe := first; first <= last; probe = (first + last + 1) / 2 {
		s, err := r.Read(ctx, Segments, probe)
		switch {
		case err != nil:
			return found, false, r.Missing(ctx, Header{Number: probe}, err)
		case passes(s.Header):
			found, ok, first = s.Header, true, probe+1
		case !ok:
			return s.Header, false, nil
		default:
			last = probe - 1
		}
	}
	if !ok {
		return found, false, r.damaged(Floors.Name(first), fmt.Sprintf("it names a moment after the newest, which is %d", last))
	}
	return found, true, nil
}
