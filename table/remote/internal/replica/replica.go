// Package replica follows a remote, and gives an engine its timeline and its data files.
package replica

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/store"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/remote/internal/filecache"
	"github.com/tarnlake/tarn/table/remote/internal/layout"
	"github.com/tarnlake/tarn/txnlog"
)

// Options configure a Replica. None has a default.
type Options struct {
	Store     store.Store
	FS        disk.FS
	Cache     string // a folder that exists
	CacheSize int64
	MaxLag    time.Duration
	Logger    *slog.Logger
	Poll      time.Duration // the pause between two requests for the next segment
	Patience  time.Duration // for how long a request that may succeed later is repeated, while someone waits for it
}

// Replica implements engine.Replica.
type Replica struct {
	Options
	reader   layout.Reader
	log      *txnlog.Log
	files    *files
	life     context.Context
	end      context.CancelFunc
	follower sync.WaitGroup
	state    atomic.Pointer[state]

	turn chan struct{} // is full while someone catches up, and guards what follows
	position
}

// state is how well the replica is following.
type state struct {
	shown   layout.Header
	current time.Time // when the remote last had no later moment
	failure error     // of the last attempt to follow
}

var errClosed = fault.Errorf(fault.ErrClosed, "the lake is closed")

// Open reads a remote's newest moment, and follows the remote from there until Stop.
func Open(ctx context.Context, o Options) (*Replica, error) {
	r := &Replica{Options: o, reader: layout.Reader{Store: o.Store}, turn: make(chan struct{}, 1)}
	r.life, r.end = context.WithCancel(context.Background())
	r.files = &files{FS: o.FS, root: filepath.Clean(o.Store.URL()) + "/", reader: r.reader, byName: map[string]entry{}}
	r.log = txnlog.OpenReplica(o.Store.URL(), txnlog.Options{FS: r.files, Logger: o.Logger}, r.Current)
	var began time.Time
	err := store.Retry(ctx, o.Patience, func() error {
		began = time.Now()
		return r.reload(ctx)
	})
	if err != nil {
		r.end()
		return nil, errors.Join(err, r.log.Close())
	}
	r.state.Store(&state{shown: r.header, current: began})
	r.follower.Go(r.follow)
	return r, nil
}

func (r *Replica) openCache(lake uint64) error {
	cache, err := filecache.Open(r.life, filecache.Options{FS: r.FS, Dir: r.Cache, Limit: r.CacheSize, Lake: lake, Logger: r.Logger, Fetch: r.fetch})
	if err != nil {
		return fmt.Errorf("the cache in %s cannot be used, so name another folder for it: %w", r.Cache, err)
	}
	r.files.cache = cache
	return nil
}

// Parts implements engine.Replica.
func (r *Replica) Parts() (*txnlog.Log, disk.FS) { return r.log, r.files }

// Get implements engine.Replica.
func (r *Replica) Get(ctx context.Context, name string) (data []byte, err error) {
	err = store.Retry(ctx, r.Patience, func() error {
		data, err = r.Store.Get(ctx, name)
		return err
	})
	return data, err
}

// Stop implements engine.Replica.
func (r *Replica) Stop() {
	r.end()
	r.follower.Wait()
}

// Close implements engine.Replica.
func (r *Replica) Close() { r.files.cache.Close() }

func (r *Replica) follow() {
	for pause := r.Poll; ; {
		select {
		case <-r.life.Done():
			return
		case <-time.After(pause):
		}
		pause = r.Poll
		if err := r.inTurn(r.life, func(ctx context.Context) error { return r.catchUp(ctx, false) }); err != nil && !store.Passing(err) {
			pause *= 10 // each such attempt may read a checkpoint
		}
	}
}

// CatchUp implements engine.Replica.
func (r *Replica) CatchUp(ctx context.Context) error {
	return r.inTurn(ctx, func(ctx context.Context) error { return r.catchUp(ctx, true) })
}

// catchUpAndTidy is CatchUp, after which files has exactly those that the newest moment needs.
func (r *Replica) catchUpAndTidy(ctx context.Context) error {
	called := time.Now()
	return r.inTurn(ctx, func(ctx context.Context) error {
		if r.listed.Before(called) { // else another who missed a file has just done it
			if err := r.catchUp(ctx, true); err != nil {
				return err
			}
		}
		return r.tidy(ctx)
	})
}

func (r *Replica) inTurn(ctx context.Context, work func(context.Context) error) error {
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
		return work(ctx)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// catchUp is advance, and notes how that went.
func (r *Replica) catchUp(ctx context.Context, thorough bool) error {
	err := r.advance(ctx, thorough)
	if ctx.Err() != nil {
		return err
	}
	before := r.state.Load()
	r.state.Store(&state{r.header, before.current, err})
	switch {
	case err != nil && (before.failure == nil || store.Passing(before.failure) && !store.Passing(err)):
		r.Logger.Warn("the replica cannot follow its remote", "remote", r.Store.URL(), "error", err)
	case err == nil && before.failure != nil:
		r.Logger.Warn("the replica follows its remote again", "remote", r.Store.URL())
	}
	return err
}

// stuck reports whether reads are refused: at once for a failure that will not pass by itself.
func (r *Replica) stuck(s *state) bool {
	return s.failure != nil && !store.Passing(s.failure) || time.Since(s.current) > r.MaxLag
}

// Current implements engine.Replica.
func (r *Replica) Current(ctx context.Context) error {
	s := r.state.Load()
	if !r.stuck(s) {
		return nil
	}
	if s.failure == nil { // nothing has failed, so perhaps the process was only paused
		limited, cancel := context.WithTimeout(ctx, r.Patience)
		defer cancel()
		_ = r.inTurn(limited, func(ctx context.Context) error { // it is in the state
			if !r.stuck(r.state.Load()) {
				return nil
			}
			return r.catchUp(ctx, true)
		})
		if s = r.state.Load(); ctx.Err() != nil || !r.stuck(s) {
			return ctx.Err()
		}
	}
	cause := s.failure
	if cause == nil {
		cause = fault.Errorf(store.ErrUnavailable, "the remote is slow to answer")
	}
	return fmt.Errorf("the replica of %s has not been able to follow it since %s, %v ago, and gives no answers until it has caught up: %w",
		r.Store.URL(), s.current.UTC().Format(time.RFC3339), time.Since(s.current).Round(time.Second), cause)
}

// Status implements engine.Replica.
func (r *Replica) Status() engine.ReplicaStatus {
	s := r.state.Load()
	return engine.ReplicaStatus{Moment: s.shown.Time, Shipped: s.shown.Shipped, Current: s.current, Stuck: r.stuck(s), Failure: s.failure}
}
