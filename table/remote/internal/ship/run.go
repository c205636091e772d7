package ship

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/journal"
	"github.com/tarnlake/tarn/internal/store"
	"github.com/tarnlake/tarn/internal/tablelock"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/internal/publish"
)

const (
	lockPause = 50 * time.Millisecond
	// longestPause is how long a shipper waits at most after a failure.
	longestPause = 10 * time.Second
	// lastRoundLimit is how long a shipper that is stopped may take for the last commits.
	lastRoundLimit = 5 * time.Second
)

// Once ships what the remote lacks. If another process is shipping there, it waits for that one to do so.
func (s *Shipper) Once(ctx context.Context) (Sent, error) {
	known, err := s.eng.Log.Remotes(ctx)
	if err != nil {
		return Sent{}, err
	}
	start, newest := time.Now(), known.Batch
	lock, err := s.lock(ctx, func(holder tablelock.Holder) (bool, error) {
		known, err := s.eng.Log.Remotes(ctx)
		r, _ := known.Find(func(r journal.Remote) bool { return r.URL == s.url() })
		switch {
		case err != nil || r.Has(newest):
			return true, err
		case holder.Stopped():
			return true, fmt.Errorf("%s is shipping to %s and seems to be stopped; resume it (fg, or kill -CONT) or end it", holder, s.url())
		case r.Failure != "" && time.Since(start) > s.Patience:
			return true, fault.Errorf(store.ErrUnavailable, "%s is shipping to %s, and fails: %s", holder, s.url(), r.Failure)
		}
		return false, nil
	})
	if lock == nil {
		return Sent{}, err
	}
	defer lock.Close()
	defer s.Close(ctx)
	// Upkeep fails if the lake has meanwhile published again and cleaned. Then a later moment will do.
	for range 3 {
		if err = s.Round(ctx); err != nil {
			break
		}
		if _, err = s.Upkeep(ctx); !errors.Is(err, publish.ErrSuperseded) {
			break
		}
	}
	if err == nil {
		err = s.mark(ctx, s.last)
	}
	return s.sent, err
}

// lock waits until no other shipper of this lake has the remote, or until giveUp says so.
func (s *Shipper) lock(ctx context.Context, giveUp func(tablelock.Holder) (bool, error)) (io.Closer, error) {
	name := tablelock.Ship(s.url())
	for {
		if lock, ok, err := s.eng.Log.TryLock(0, name); ok || err != nil {
			return lock, err
		}
		holder, _ := s.eng.Log.LockHolder(0, name)
		if done, err := giveUp(holder); done {
			return nil, err
		}
		if err := sleep(ctx, lockPause); err != nil {
			return nil, err
		}
	}
}

// Forget makes the lake know a remote by no URL.
func Forget(ctx context.Context, eng *engine.Engine, url string) error {
	known, err := eng.Log.Remotes(ctx)
	if err != nil {
		return err
	}
	r, found := known.Find(func(r journal.Remote) bool { return r.URL == url })
	if !found || url == "" {
		return fault.NotFoundf("the lake has no remote by that URL; describing any table lists them") // it may hold a secret
	}
	if holder, shipping := tablelock.HeldBy(eng.Log, 0, tablelock.Ship(url)); shipping {
		return fault.Conflictf("%s is shipping to %s; stop it first", holder, url)
	}
	return eng.Log.ReportRemote(ctx, journal.Report{Lake: r.Lake})
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// Run ships until stop ends, and then once more. It ends at once with ctx. If another process is shipping to the remote,
// it waits to take that one's place.
func (s *Shipper) Run(ctx, stop context.Context) error {
	running, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(stop, cancel)()
	lock, err := s.lock(running, func(tablelock.Holder) (bool, error) { return false, nil })
	if lock == nil {
		if running.Err() != nil {
			return ctx.Err()
		}
		return err
	}
	defer lock.Close()
	defer s.Close(ctx)
	var upkeep sync.WaitGroup
	upkeep.Go(func() { s.keepUp(running) })
	err = s.shipUntilRefused(running)
	stopped := running.Err() != nil
	cancel()
	upkeep.Wait()
	if !stopped {
		return err
	}
	last, cancel := context.WithTimeout(ctx, lastRoundLimit)
	defer cancel()
	state, err := s.state(last)
	if err != nil {
		return ctx.Err()
	}
	if !s.accepted || state.Since != 0 {
		err = s.Round(last)
	}
	if err == nil {
		err = cmp.Or(s.iceberg.update(last, s.published), s.mark(last, s.last))
	}
	if s.refused(err) && last.Err() == nil {
		return err
	} else if err != nil && ctx.Err() == nil {
		s.eng.Logger.Warn("the last commits were not shipped", "remote", s.url(), "error", err)
	}
	return ctx.Err()
}

// refused reports whether a round's error means that the remote is not for this lake. Once shipping has begun, such things as
// credentials that have lapsed may be put right while it goes on trying.
func (s *Shipper) refused(err error) bool {
	return errors.Is(err, fault.ErrFenced) || errors.Is(err, errForeign) || err != nil && !s.accepted && !store.Passing(err)
}

func (s *Shipper) shipUntilRefused(ctx context.Context) error {
	for pause := s.Interval; ; {
		start := time.Now()
		err := s.Round(ctx)
		if ctx.Err() != nil || s.refused(err) {
			return err
		}
		if err == nil {
			pause = s.Interval
			// The owner keeps only so much, so a flood of small commits is not left to wait.
			if s.lastSize < s.LargestDraft/8 {
				_ = sleep(ctx, time.Until(start.Add(s.Interval))) // the next call ends with ctx too
			}
			err = s.awaitWork(ctx)
		}
		if err != nil && ctx.Err() == nil {
			s.eng.Logger.Warn("shipping failed, and will be tried again", "remote", s.url(), "error", err)
			_ = sleep(ctx, pause)
			pause = min(2*pause, longestPause)
		}
	}
}

// awaitWork returns when the lake has something to ship. It makes no request to the remote.
func (s *Shipper) awaitWork(ctx context.Context) error {
	known, err := s.eng.Log.Remotes(ctx)
	for ; err == nil; known, err = s.eng.Log.AwaitRemotes(ctx, known) {
		r, _ := known.Find(func(r journal.Remote) bool { return r.Lake == s.last.Lake })
		if r.Since != 0 || r.Purge > s.purged || s.keeper.rejoin.Load() {
			break
		}
	}
	return err
}

func (s *Shipper) keepUp(ctx context.Context) {
	for pause := s.Interval; ctx.Err() == nil; {
		next, err := s.Upkeep(ctx)
		if err != nil && ctx.Err() == nil {
			s.eng.Logger.Warn("cleaning the remote failed, and will be tried again", "remote", s.url(), "error", err)
			_ = sleep(ctx, pause) // the loop ends with ctx
			pause = min(2*pause, 6*longestPause)
			continue
		}
		pause = s.Interval
		var due <-chan time.Time
		if !next.IsZero() {
			due = time.After(next.Sub(s.eng.Now()))
		}
		select {
		case <-ctx.Done():
		case <-due:
		case <-s.keeper.wake:
		}
	}
}
