package txnlog

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"time"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/txnlog/internal/owner"
	"github.com/tarnlake/tarn/txnlog/internal/wire"
)

func (l *Log) do(ctx context.Context, q *wire.Request) error {
	_, err := l.call(ctx, q)
	return err
}

// call has the owner answer a request, whichever process that is.
func (l *Log) call(ctx context.Context, q *wire.Request) (wire.Response, error) {
	switch {
	case l.life.Err() != nil:
		return wire.Response{}, owner.ErrClosed
	case ctx.Err() != nil:
		return wire.Response{}, ctx.Err()
	case l.options.ReadOnly && q.Op.Changes():
		return wire.Response{}, fault.Invalidf("the lake in %s is open read-only", l.dir)
	}
	if o := l.owner.Load(); o != nil {
		return o.Answer(ctx, q)
	}
	if q.Op.Changes() {
		// Once it is sent, the outcome is no longer the caller's to choose.
		ctx = context.WithoutCancel(ctx)
		q.ID = l.slots.take(l.session.ID)
		defer l.slots.put(q.ID)
		return l.callAcross(ctx, q)
	}
	inner, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.life, cancel)()
	r, err := l.callAcross(inner, q)
	if err != nil && inner.Err() != nil {
		if err = ctx.Err(); err == nil {
			err = owner.ErrClosed
		}
	}
	return r, err
}

// callAcross repeats a request until some owner answers it, which after a takeover may be this process.
func (l *Log) callAcross(ctx context.Context, q *wire.Request) (wire.Response, error) {
	sent, lastSeen := false, time.Now()
	giveUp := func(err error) (wire.Response, error) {
		if sent && q.Op.Changes() && !errors.Is(err, fault.ErrUncertain) {
			err = fault.Errorf(fault.ErrUncertain, "%v; the change is either whole or absent, so look before you repeat it", err)
		}
		return wire.Response{}, err
	}
	for pause := 100 * time.Microsecond; ; pause = min(2*pause, 20*time.Millisecond) {
		r, err := l.attempt(ctx, q)
		switch {
		case err == nil && r.Error == nil:
			return *r, nil
		case err == nil && classed(r.Error):
			return wire.Response{}, r.Error
		case err == nil:
			return giveUp(r.Error) // the new owner could not even tell whether the old one applied it
		case !errors.Is(err, wire.ErrUnsent):
			sent, lastSeen = true, time.Now()
		}
		if err := l.whyStop(ctx, err, lastSeen); err != nil {
			return giveUp(err)
		}
		if err := l.tryToOwn(); err != nil {
			return giveUp(err)
		}
		if !l.Owns() {
			time.Sleep(pause)
		}
	}
}

// classed reports whether an error is the owner's decision, rather than a failure to reach one.
func classed(err error) bool {
	for _, class := range []error{fault.ErrInvalid, fault.ErrNotFound, fault.ErrExists, fault.ErrConflict, fault.ErrFenced, fault.ErrExpired} {
		if errors.Is(err, class) {
			return true
		}
	}
	return false
}

// attempt asks the present owner once. Its error is a failure to get an answer.
func (l *Log) attempt(ctx context.Context, q *wire.Request) (*wire.Response, error) {
	if o := l.owner.Load(); o != nil {
		if r := serve(ctx, o, q); r != nil {
			return r, nil
		}
		return nil, ctx.Err()
	}
	r, err := l.client.Call(ctx, q)
	if err == nil {
		l.inlineBytes.Store(r.InlineBytes)
	}
	return r, err
}

// whyStop returns the reason not to repeat an attempt that failed, if there is one.
func (l *Log) whyStop(ctx context.Context, failure error, lastSeen time.Time) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case l.life.Err() != nil:
		return owner.ErrClosed
	case errors.Is(failure, wire.ErrProtocol):
		return failure
	case time.Since(lastSeen) < l.options.Timeout && !errors.Is(failure, os.ErrDeadlineExceeded):
		return nil
	case errors.Is(failure, fs.ErrPermission):
		return l.shutOut(failure)
	}
	return fmt.Errorf("the process that owns the lake in %s has not answered for %v: it is stopped or hung, or may only read the lake. "+
		"Let it go on or end it, and another takes over", l.dir, l.options.Timeout)
}

// slots hands out the ids of changing requests.
type slots struct {
	mu   sync.Mutex
	free []wire.RequestID
	made uint64
}

func (s *slots) take(session uint64) wire.RequestID {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.free) == 0 {
		s.made++
		return wire.RequestID{Session: session, Slot: s.made, N: 1}
	}
	id := s.free[len(s.free)-1]
	s.free = s.free[:len(s.free)-1]
	id.N++
	return id
}

func (s *slots) put(id wire.RequestID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.free = append(s.free, id)
}
