package owner

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog/internal/session"
	"github.com/tarnlake/tarn/txnlog/internal/store"
	"github.com/tarnlake/tarn/txnlog/internal/wire"
)

// ErrClosed is the answer of an owner that has done nothing with a request, and is going.
var ErrClosed = fault.Errorf(fault.ErrClosed, "the lake is closed")

// Options are what an owner works with.
type Options struct {
	FS      disk.FS
	Lake    string
	Store   *store.Store
	Session *session.Session
	Now     func() time.Time
}

// Owner is a lake's timeline in memory. It is safe for concurrent use.
type Owner struct {
	Options
	id      uint64
	life    context.Context // ends when Close begins
	end     context.CancelFunc
	catalog atomic.Pointer[map[manifest.TableID]*table] // replaced whole, under both mutexes

	opened sync.RWMutex // shared by requests, and exclusive while the store is reopened or closed
	stale  bool         // the store was reopened, and the tables are yet to be loaded again

	deciding  sync.Mutex // guards the tips and what follows
	nextTable manifest.TableID
	lastFlush *flush
	swept     map[manifest.FileID]bool

	showing     sync.Mutex // guards the heads' changes and what follows
	sequence    uint64     // counts those changes
	edited      signal
	inlineBytes atomic.Int64

	written atomic.Int64 // since the store last rested
	busy    chan struct{}
	resting sync.WaitGroup
}

// New loads the tables of a store, which the owner closes in the end.
func New(o Options) (*Owner, error) {
	owner := &Owner{Options: o, id: rand.Uint64() | 1, busy: make(chan struct{}, 1), swept: map[manifest.FileID]bool{}}
	owner.catalog.Store(&map[manifest.TableID]*table{})
	if err := owner.load(); err != nil {
		o.Store.Close()
		return nil, err
	}
	owner.life, owner.end = context.WithCancel(context.Background())
	owner.resting.Go(func() { owner.restWhenQuiet(owner.life) })
	return owner, nil
}

// Close ends the requests that are waiting, lets the others finish, and closes the store. It is called once.
func (o *Owner) Close() {
	o.end()
	o.resting.Wait()
	o.opened.Lock()
	defer o.opened.Unlock()
	o.Store.Close()
}

func (o *Owner) closed() bool { return o.life.Err() != nil }

// InlineBytes returns the size of all tables' live inline blocks.
func (o *Owner) InlineBytes() int64 { return o.inlineBytes.Load() }

// Answer carries out a request.
func (o *Owner) Answer(ctx context.Context, q *wire.Request) (wire.Response, error) {
	r, err := o.answer(ctx, q)
	if disk.IsFull(err) && !q.Op.Changes() { // another's write has failed the store under this read
		return o.answer(ctx, q)
	}
	for errors.Is(err, errSealed) { // again only if the store fails while the step is filled
		if err = o.reopen(wire.Write); err == nil {
			r, err = o.answer(ctx, q)
		}
	}
	return r, err
}

func (o *Owner) answer(ctx context.Context, q *wire.Request) (wire.Response, error) {
	switch q.Op {
	case wire.List:
		return o.list(), nil
	case wire.Find:
		return o.find(q.Name)
	case wire.Head:
		return o.update(q)
	case wire.Wait:
		return o.wait(ctx, q)
	case wire.Watch:
		return o.watch(ctx, q.Cursor)
	}
	if err := o.enter(q.Op); err != nil {
		return wire.Response{}, err
	}
	defer o.opened.RUnlock()
	switch q.Op {
	case wire.Commits:
		return o.commits(q)
	case wire.Inline:
		return o.inline(q)
	case wire.Export:
		return o.export(q)
	case wire.Verify:
		return wire.Response{}, o.verify(ctx)
	default:
		return o.decide(ctx, q)
	}
}

// enter shares the opened lock, once the store is fit for an op.
func (o *Owner) enter(op wire.Op) error {
	o.opened.RLock()
	if o.closed() {
		o.opened.RUnlock()
		return ErrClosed
	}
	if o.fit(op) {
		return nil
	}
	o.opened.RUnlock()
	if err := o.reopen(op); err != nil {
		return err
	}
	return o.enter(op)
}

// fit reports whether the store can serve an op. Cleaning and sweeping find out for themselves whether they have
// anything to write, so that an idle lake stays sealed, and a full disk can be swept.
func (o *Owner) fit(op wire.Op) bool {
	if op.Changes() && op != wire.Clean && op != wire.Sweep {
		return !o.stale && o.Store.Writable() && !o.Store.RoomIsBack()
	}
	return !o.stale && o.Store.Failed() == nil
}

// reopen makes the store writable, after a failure or for the first time, and catches up with what it holds.
func (o *Owner) reopen(op wire.Op) error {
	o.opened.Lock()
	defer o.opened.Unlock()
	if o.closed() || o.fit(op) {
		return nil
	}
	o.stale, o.lastFlush = o.stale || !o.Store.Sealed(), nil
	err := o.Store.Reopen()
	if o.stale && o.Store.Failed() == nil {
		if err := o.load(); err != nil {
			return err
		}
		o.stale = false
	}
	if err != nil && !o.fit(op) {
		return fmt.Errorf("cannot write to the lake: %w", err)
	}
	return nil
}
