package txnlog

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/tarnlake/tarn/internal/journal"
	"github.com/tarnlake/tarn/txnlog/internal/owner"
	"github.com/tarnlake/tarn/txnlog/internal/session"
	"github.com/tarnlake/tarn/txnlog/internal/wire"
)

// A replica cannot keep the writer from cleaning, so the next shipment may delete records that a reader here still needs.
// Each shipment therefore makes a Log of its own, which never changes. The replica's Log answers from the newest of them,
// and pins are taken in that one, which is kept for as long as it has any.

// replica is the part of a Log that follows a remote.
type replica struct {
	current func(context.Context) error

	mu      sync.RWMutex // shared while a pin is taken, so that its moment is not given up meanwhile
	shipped []shipped    // the newest is last
}

// shipped is the timeline as one shipment left it.
type shipped struct {
	*Log
	number int64
	newest context.Context // ends with the next shipment
	end    context.CancelFunc
}

// OpenReplica returns the read-only timeline of the lake at a remote's URL. It can be used once AdvanceReplica has
// given it a whole shipment. It calls current before each read of rows or history, and an error from that refuses the read.
func OpenReplica(url string, o Options, current func(context.Context) error) *Log {
	o.fillDefaults()
	o.ReadOnly = true
	l := &Log{dir: url, options: o, session: session.New(o.FS, url), replica: &replica{current: current}}
	l.life, l.end = context.WithCancel(context.Background())
	return l
}

// AdvanceReplica takes a replica to its next moment, in one step. It returns the number of the oldest shipment that is
// still being read. After an error nothing has changed. Its calls must not overlap.
func (l *Log) AdvanceReplica(next journal.Advance) (oldest int64, _ error) {
	s := shipped{Log: &Log{dir: l.dir, options: l.options, life: l.life, session: session.New(l.options.FS, l.dir)}, number: next.Number}
	o, err := owner.OfShipment(l.life, owner.Options{FS: l.options.FS, Lake: l.dir, Session: s.session, Now: l.options.Now}, l.owner.Load(), next)
	if err != nil {
		return 0, err
	}
	s.owner.Store(o)
	s.newest, s.end = context.WithCancel(context.Background())

	r := l.replica
	r.mu.Lock()
	defer r.mu.Unlock()
	l.owner.Store(o)
	if len(r.shipped) > 0 {
		r.shipped[len(r.shipped)-1].end()
	}
	r.shipped = append(slices.DeleteFunc(r.shipped, func(s shipped) bool { return !s.session.HasPins() }), s)
	return r.shipped[0].number, nil
}

// inNewest takes a pin in the newest moment.
func inNewest[T any](r *replica, pin func(*Log) (T, error)) (T, error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return pin(r.shipped[len(r.shipped)-1].Log)
}

// inCurrent is inNewest, unless the replica is stuck.
func inCurrent[T any](ctx context.Context, r *replica, pin func(*Log) (T, error)) (none T, _ error) {
	if err := r.current(ctx); err != nil {
		return none, err
	}
	return inNewest(r, pin)
}

// askReplica has the newest moment answer a request. One that waits moves on to each next moment.
func askReplica[Q, A any](ctx context.Context, r *replica, op owner.Op[Q, A], h wire.Header, q Q) (a A, err error) {
	for {
		if op.Waits() || h.Op == owner.Commits.Number() || h.Op == owner.Verify.Number() {
			if err := r.current(ctx); err != nil {
				return a, err
			}
		}
		r.mu.RLock()
		s := r.shipped[len(r.shipped)-1]
		r.mu.RUnlock()
		if !op.Waits() {
			return op.Answer(ctx, s.owner.Load(), h, q)
		}
		waiting, cancel := context.WithTimeout(ctx, time.Second) // so that it soon fails if the replica gets stuck
		stop := context.AfterFunc(s.newest, cancel)
		a, err = op.Answer(waiting, s.owner.Load(), h, q)
		again := ctx.Err() == nil && err != nil && errors.Is(err, waiting.Err())
		stop()
		cancel()
		if !again {
			return a, err
		}
	}
}

// inline returns an inline file from the newest moment that has it.
func (r *replica) inline(read func(*Log) ([]byte, error)) (data []byte, err error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, s := range slices.Backward(r.shipped) {
		if data, err = read(s.Log); err == nil {
			break
		}
	}
	return data, err
}
