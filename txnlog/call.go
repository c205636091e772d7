package txnlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog/internal/owner"
	"github.com/tarnlake/tarn/txnlog/internal/store"
	"github.com/tarnlake/tarn/txnlog/internal/wire"
)

// do is call for an operation whose answer has no fields.
func do[Q any](ctx context.Context, l *Log, op owner.Op[Q, owner.None], table manifest.TableID, q Q) error {
	_, err := call(ctx, l, op, table, q)
	return err
}

// call has the owner answer a request, whichever process that is.
func call[Q, A any](ctx context.Context, l *Log, op owner.Op[Q, A], table manifest.TableID, q Q) (A, error) {
	return callThrough(ctx, l, queueFor(l, op), op, table, q)
}

// callThrough is call for a caller that chooses the queue.
func callThrough[Q, A any](ctx context.Context, l *Log, queue queue, op owner.Op[Q, A], table manifest.TableID, q Q) (a A, err error) {
	switch {
	case l.life.Err() != nil:
		return a, owner.ErrClosed
	case ctx.Err() != nil:
		return a, ctx.Err()
	case l.options.ReadOnly && op.Changes():
		return a, fault.ReadOnly(l.dir)
	}
	h := wire.Header{Op: op.Number(), Table: table, Patience: l.options.Timeout / 4, Format: store.NewestFormat}
	if l.replica != nil {
		return askReplica(ctx, l.replica, op, h, q)
	} else if o := l.owner.Load(); o != nil {
		return op.Answer(ctx, o, h, q)
	}
	if err := l.enter(ctx, queue); err != nil {
		return a, err
	}
	defer queue.leave()
	h.Drops = l.copies.drops.Load()
	if op.Changes() {
		h.ID = l.slots.take(l.session.ID)
		defer l.slots.put(h.ID)
	}
	request, err := wire.Encode(h, q)
	if err != nil {
		return a, err
	}
	answer, err := l.send(ctx, h, request)
	if errors.Is(err, fault.ErrNotFound) && table == 0 && !op.InFirstRelease() && l.ownerIsFirstRelease(ctx) {
		err = errOldOwner
	}
	if err != nil {
		return a, err
	}
	return wire.Decode[A](answer)
}

var errOldOwner = fault.Invalidf("the process that owns the lake runs an older tarn, which cannot do this; end it, and this one takes over")

// ownerIsFirstRelease asks for the lake's newest moment, which every later owner has. The first release takes a request
// that it does not know for one on a table, and says that table 0 was dropped.
func (l *Log) ownerIsFirstRelease(ctx context.Context) bool {
	h := wire.Header{Op: owner.Now.Number(), Format: store.NewestFormat}
	request, err := wire.Encode(h, owner.None{})
	if err == nil {
		_, err = l.send(ctx, h, request) // in the caller's place in its queue
	}
	return errors.Is(err, fault.ErrNotFound)
}

// send asks another process. A request that changes nothing ends with ctx, or when the Log closes.
func (l *Log) send(ctx context.Context, h wire.Header, request []byte) ([]byte, error) {
	if h.ID.N != 0 {
		// Once a change is sent, the outcome is no longer the caller's to choose.
		return l.repeat(context.WithoutCancel(ctx), h, request)
	}
	inner, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.life, cancel)()
	answer, err := l.repeat(inner, h, request)
	if err != nil && inner.Err() != nil {
		err = cmp.Or(ctx.Err(), owner.ErrClosed)
	}
	return answer, err
}

// repeat sends a request until some owner answers it, which after a takeover may be this process.
func (l *Log) repeat(ctx context.Context, h wire.Header, request []byte) ([]byte, error) {
	sent, lastSeen := false, time.Now()
	giveUp := func(err error) ([]byte, error) {
		if sent && h.ID.N != 0 && !errors.Is(err, fault.ErrUncertain) {
			err = fault.Errorf(fault.ErrUncertain, "%v; the change is either whole or absent, so look before you repeat it", err)
		}
		return nil, err
	}
	for pause := 100 * time.Microsecond; ; pause = min(2*pause, 20*time.Millisecond) {
		answer, status, err := l.attempt(ctx, h, request)
		switch {
		case err == nil && status.Error == nil:
			l.inlineBytes.Store(status.InlineBytes)
			return answer, nil
		case err == nil && classed(status.Error):
			return nil, status.Error
		case err == nil:
			return giveUp(status.Error) // the new owner could not even tell whether the old one applied it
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
	classes := []error{fault.ErrInvalid, fault.ErrNotFound, fault.ErrExists, fault.ErrConflict, fault.ErrFenced, fault.ErrExpired}
	return slices.ContainsFunc(classes, func(class error) bool { return errors.Is(err, class) })
}

// attempt asks the present owner once. Its error is a failure to get an answer.
func (l *Log) attempt(ctx context.Context, h wire.Header, request []byte) (answer []byte, status wire.Status, err error) {
	if o := l.owner.Load(); o == nil {
		answer, err = l.client.Call(ctx, request)
	} else if answer = wire.Answer(ctx, o, h, request); answer == nil {
		err = ctx.Err()
	}
	if err == nil {
		status, err = wire.Decode[wire.Status](answer)
	}
	if err == nil {
		l.copies.forgetDropped(h, status)
	}
	return answer, status, err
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
		return l.errCannotJoin(failure)
	}
	err := l.errSilent()
	l.queues.silence.Swap(newSignal()).raise(err)
	return err
}

func (l *Log) errSilent() error {
	who, why := "the process that has locked "+store.LockPath(l.dir), "it is stopped or hung, or may only read the lake"
	if pid := l.client.Owner(); pid != 0 {
		who, why = fmt.Sprintf("process %d", pid), "it is stopped or hung"
	}
	return fmt.Errorf("%s owns the lake in %s and has not answered for %v: %s. Let it go on or end it, and another takes over",
		who, l.dir, l.options.Timeout, why)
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
