package replica

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/journal"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/store"
	"github.com/tarnlake/tarn/table/remote/internal/layout"
)

// That the next segment is not there mostly means that it is yet to be written. But it may have been cleaned away, or lost. So
// a replica that finds none also looks for its own segment, which cleaning removes first, and now and then lists the later ones.
const (
	pollsPerCheck = 4
	// mostSegments is how many are read one after another before it is faster to start from a checkpoint.
	mostSegments = 64
	// leastTidied is how many files may be known before those that are no longer needed are looked for.
	leastTidied = 1024
)

// position is where the replica is in its remote.
type position struct {
	header  layout.Header
	oldest  int64     // the oldest moment that is still being read
	idle    int       // how often no next segment was found, since the last check
	listed  time.Time // when a listing last showed that header is the newest
	purging bool      // an erase was shipped since the last tidy
	tidied  int64     // the moment of the last tidy
	needed  int       // how many files that needed
	added   int       // and how many have been added since
}

// advance shows each moment up to the remote's newest. If it is thorough, it makes sure that there is no later one.
func (r *Replica) advance(ctx context.Context, thorough bool) error {
	for read := 1; ; read++ {
		asked := time.Now()
		s, err := r.reader.Next(ctx, r.header)
		switch {
		case errors.Is(err, fault.ErrNotFound):
			if err = r.confirm(ctx, thorough, read > 1); err == nil {
				r.publish(asked)
				return r.tidyIfDue(ctx)
			}
		case err == nil && !s.Whole && read%mostSegments != 0:
			err = r.showSegment(s)
		case err == nil:
			err = fault.ErrExpired
		}
		if errors.Is(err, fault.ErrExpired) || errors.Is(err, fault.ErrCorrupt) { // a later checkpoint gets past both
			if err = r.reload(ctx); err == nil {
				r.publish(asked)
				return r.tidyIfDue(ctx)
			}
		}
		if err != nil {
			return err
		}
		r.publish(r.state.Load().current)
	}
}

// publish tells readers which moment is shown, and when the remote had no later one.
func (r *Replica) publish(current time.Time) {
	r.state.Store(&state{r.header, current, r.state.Load().failure})
}

// confirm follows a request for the next segment that found none. It is fault.ErrExpired if the newest moment is a later one
// all the same.
func (r *Replica) confirm(ctx context.Context, thorough, advanced bool) error {
	list := thorough || r.state.Load().failure != nil || time.Since(r.listed) > min(r.MaxLag/2, time.Minute)
	if r.idle++; advanced {
		r.idle = 0
	}
	if !list && r.idle < pollsPerCheck {
		return nil
	}
	r.idle = 0
	if err := r.reader.Check(ctx, r.header); err != nil || !list {
		return err
	}
	asked := time.Now()
	later, err := r.reader.Numbers(ctx, layout.Segments, r.header.Number)
	if err == nil && len(later) > 0 && later[0] > r.header.Number+1 {
		return fault.ErrExpired
	} else if err == nil && len(later) == 0 {
		r.listed = asked
	}
	return err
}

func (r *Replica) showSegment(s *layout.Segment) error {
	for _, f := range s.Files {
		r.files.add(f)
	}
	r.added += len(s.Files)
	return r.show(s.Header, false, func(yield func(journal.Change, error) bool) {
		for _, c := range s.Changes {
			if !yield(c, nil) {
				return
			}
		}
	})
}

func (r *Replica) show(h layout.Header, whole bool, changes iter.Seq2[journal.Change, error]) error {
	oldest, err := r.log.AdvanceReplica(journal.Advance{Number: h.Number, Format: h.Format, Clock: h.Clock, Whole: whole, Changes: changes})
	if err == nil {
		r.header, r.oldest, r.purging = h, oldest, r.purging || h.Purge
	}
	return err
}

// reload shows the newest moment, read from its checkpoint.
func (r *Replica) reload(ctx context.Context) error {
	asked := time.Now()
	m, err := r.reader.Newest(ctx)
	first := r.header.Number == 0
	switch {
	case errors.Is(err, fault.ErrExpired):
		return overtaken(err)
	case errors.Is(err, fault.ErrNotFound) && !first:
		return fault.Corruptf("the lake at %s has been removed from there", r.Store.URL())
	case err != nil:
		return err
	case first:
		err = r.openCache(m.Lake)
	case m.Lake != r.header.Lake:
		return fault.Invalidf("%s now holds another lake; open it again to read that one", r.Store.URL())
	case m.Token == r.header.Token: // only its checkpoint is left
		r.listed = asked
		return nil
	case m.Number <= r.header.Number:
		return fault.Corruptf("%s is missing, or was replaced; open the remote again to read what it has", r.reader.URL(layout.Segments.Name(r.header.Number)))
	}
	if err != nil {
		return err
	}
	for _, f := range m.Files {
		r.files.add(f)
	}
	if err := r.show(m.Header, true, m.Records(ctx)); errors.Is(err, fault.ErrExpired) {
		return overtaken(err)
	} else if err != nil {
		return err
	}
	r.listed, r.added = asked, 0
	r.markGone(func(id manifest.FileID) bool { return m.Files[id].Segment != 0 })
	return nil
}

// overtaken is the error for a moment that was cleaned away while it was being read, which the next may not be.
func overtaken(err error) error { return fault.Errorf(store.ErrUnavailable, "%v", err) } // err must lose its class

func (r *Replica) tidyIfDue(ctx context.Context) error {
	if r.purging || r.added > max(leastTidied, r.needed) {
		return r.tidy(ctx)
	}
	return nil
}

// tidy finds out which files the moment that is shown needs, and evicts the others.
func (r *Replica) tidy(ctx context.Context) error {
	if r.tidied == r.header.Number {
		return nil
	}
	inventory, err := r.log.Inventory(ctx)
	if err != nil {
		return err
	}
	defer inventory.Release()
	needed := map[manifest.FileID]bool{}
	for _, t := range inventory.Tables {
		retired, err := inventory.Retired(ctx, t)
		if err != nil {
			return err
		}
		for i := range retired {
			needed[retired[i].Block.File.ID], needed[retired[i].Block.Bloom.ID] = true, true
		}
		for f := range t.Files() {
			needed[f.ID] = true
		}
	}
	r.tidied, r.added, r.purging = r.header.Number, 0, false
	r.markGone(func(id manifest.FileID) bool { return needed[id] })
	return nil
}

func (r *Replica) markGone(needed func(manifest.FileID) bool) {
	var err error
	if r.needed, err = r.files.markGone(r.header.Number, r.oldest, needed); err != nil {
		r.Logger.Warn("the replica's cache keeps files that the lake no longer has", "error", err)
	}
}
