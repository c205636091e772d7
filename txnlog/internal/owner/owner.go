package owner

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog/internal/record"
	"github.com/tarnlake/tarn/txnlog/internal/session"
	"github.com/tarnlake/tarn/txnlog/internal/store"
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

	headsMu     sync.Mutex // guards the heads' changes and what follows
	sequence    uint64     // counts those changes
	edited      signal
	inlineBytes atomic.Int64

	written atomic.Int64 // the bytes since the store was last sealed
	busy    chan struct{}
	sealer  sync.WaitGroup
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
	owner.sealer.Go(func() { owner.sealWhenIdle(owner.life) })
	return owner, nil
}

// Close ends the requests that are waiting, lets the others finish, and closes the store. It is called once.
func (o *Owner) Close() {
	o.end()
	o.sealer.Wait()
	o.opened.Lock()
	defer o.opened.Unlock()
	o.Store.Close()
}

func (o *Owner) closed() bool { return o.life.Err() != nil }

// InlineBytes returns the size of all tables' live inline blocks.
func (o *Owner) InlineBytes() int64 { return o.inlineBytes.Load() }

// enter shares the opened lock, once the store is fit for reading or for writing.
func (o *Owner) enter(write bool) error {
	o.opened.RLock()
	if o.closed() {
		o.opened.RUnlock()
		return ErrClosed
	}
	if o.fit(write) {
		return nil
	}
	o.opened.RUnlock()
	if err := o.reopen(write); err != nil {
		return err
	}
	return o.enter(write)
}

// fit reports whether the store can be read, or written, as it is.
func (o *Owner) fit(write bool) bool {
	if write {
		return !o.stale && o.Store.Writable() && !o.Store.RoomIsBack()
	}
	return !o.stale && o.Store.Failed() == nil
}

// reopen makes the store writable, after a failure or for the first time, and catches up with its records.
func (o *Owner) reopen(write bool) error {
	o.opened.Lock()
	defer o.opened.Unlock()
	if o.closed() || o.fit(write) {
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
	if err != nil && !o.fit(write) {
		return fmt.Errorf("cannot write to the lake: %w", err)
	}
	return nil
}

// load reads every table from the store, while no request uses it.
func (o *Owner) load() error {
	next, err := get[manifest.TableID](o.Store, record.NextTable())
	if err != nil {
		return err
	}
	o.nextTable = *cmp.Or(next, new(manifest.TableID(1)))
	loaded := map[manifest.TableID]*table{}
	err = scan(o.Store, record.States(), record.States().End(), func(_ record.Key, state *manifest.Table) (bool, error) {
		t, err := o.replay(state)
		loaded[state.ID] = t
		return true, err
	})
	if err != nil {
		return err
	}
	o.headsMu.Lock()
	defer o.headsMu.Unlock()
	for id, t := range o.tables() {
		fresh := loaded[id]
		if fresh == nil {
			t.tip = t.head.Load()
			o.remove(t)
			continue
		}
		t.tip, t.backlog, t.recent, loaded[id] = fresh.tip, fresh.backlog, nil, t
	}
	for _, t := range loaded {
		o.show(t, t.tip)
	}
	o.catalog.Store(&loaded)
	return nil
}

// replay applies to a stored state the edits that came after it.
func (o *Owner) replay(state *manifest.Table) (*table, error) {
	t := &table{tip: state}
	from, to := record.Edit(state.ID, state.Version+1), record.All(state.ID, record.EditKind).End()
	return t, scan(o.Store, from, to, func(_ record.Key, e *manifest.Edit) (_ bool, err error) {
		t.backlog += weight(e)
		t.tip, _, err = manifest.Apply(t.tip, e)
		return true, err
	})
}

// weight is about how many blocks could be loaded in the time that it takes to replay an edit.
func weight(e *manifest.Edit) int {
	n := 2
	for _, part := range e.Parts {
		n += len(part.Blocks)
	}
	for _, r := range e.Rewrites {
		n += len(r.Inputs) + len(r.Outputs)
	}
	return n
}

// get returns the value of a key, or nil if it has none.
func get[T any](s *store.Store, key record.Key) (*T, error) {
	data, err := s.Get(key)
	if data == nil || err != nil {
		return nil, err
	}
	return manifest.Decode[T](data)
}

// scan is Store.Scan with the values decoded.
func scan[T any](s *store.Store, from, to record.Key, each func(record.Key, *T) (bool, error)) error {
	return s.Scan(from, to, func(key, data []byte) (bool, error) {
		value, err := manifest.Decode[T](data)
		if err != nil {
			return false, err
		}
		return each(key, value)
	})
}

// A store that has taken many small commits keeps tens of MiB of logs and deleted records. Once it is idle it is
// compacted and sealed, which costs the next change some milliseconds; sealAfterBytes keeps that rare.
const (
	idleAfter      = 2 * time.Second
	sealAfterBytes = 1 << 20
)

// wrote notes that the store has taken more bytes.
func (o *Owner) wrote(bytes int) {
	if o.written.Add(int64(bytes)) >= sealAfterBytes {
		select {
		case o.busy <- struct{}{}:
		default:
		}
	}
}

func (o *Owner) sealWhenIdle(ctx context.Context) {
	var quiet <-chan time.Time
	for busy := o.busy; ; {
		select {
		case <-ctx.Done():
			return
		case <-busy:
			busy, quiet = nil, time.After(idleAfter)
		case <-quiet:
			busy, quiet = o.busy, nil
			if len(o.busy) == 0 {
				o.seal(ctx)
			}
		}
	}
}

func (o *Owner) seal(ctx context.Context) {
	written := o.written.Load()
	o.opened.RLock()
	if o.Store.Writable() {
		o.Store.Compact(ctx, 2*written)
	}
	o.opened.RUnlock()
	o.opened.Lock()
	defer o.opened.Unlock()
	if o.Store.Writable() && o.written.CompareAndSwap(written, 0) {
		o.Store.Seal()
	}
}
