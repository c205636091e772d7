package txnlog

import (
	"context"
	"sync/atomic"

	"github.com/tarnlake/tarn/txnlog/internal/owner"
)

// queue limits how many calls of one kind are with another process at once, and so the connections that they take. It has
// an element for each. A nil queue has no limit.
type queue chan struct{}

// queues are apart so that no call stands behind one that waits for it: a commit may wait for a transaction's hold, and
// the transaction needs quick calls to end that. Long polls have no queue, since a Log has only one for each Watcher and one
// for all calls of Wait.
type queues struct {
	quick, slow, commits queue
	silence              atomic.Pointer[signal] // raised when a call gives up on the owner
}

func (q *queues) init() {
	q.quick, q.slow, q.commits = make(queue, 8), make(queue, 4), make(queue, 24)
	q.silence.Store(newSignal())
}

func queueFor[Q, A any](l *Log, op owner.Op[Q, A]) queue {
	switch {
	case op.Slow() && op.Waits():
		return nil
	case op.Slow():
		return l.queues.slow
	case op.Waits():
		return l.queues.commits
	}
	return l.queues.quick
}

// enter waits for room in a queue, first come first served. It fails with a call ahead of it that gives up on the owner,
// or else each would wait for the timeout in its turn.
func (l *Log) enter(ctx context.Context, q queue) error {
	if q == nil {
		return nil
	}
	silence := l.queues.silence.Load()
	select {
	case q <- struct{}{}:
		return nil
	case <-silence.raised:
		return silence.err
	case <-ctx.Done():
		return ctx.Err()
	case <-l.life.Done():
		return owner.ErrClosed
	}
}

func (q queue) leave() {
	if q != nil {
		<-q
	}
}

// signal wakes some goroutines once, perhaps with an error.
type signal struct {
	raised chan struct{}
	err    error
}

func newSignal() *signal { return &signal{raised: make(chan struct{})} }

func (s *signal) raise(err error) {
	s.err = err
	close(s.raised)
}
