package owner

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog/internal/session"
	"github.com/tarnlake/tarn/txnlog/internal/shm"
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
	catalog atomic.Pointer[catalog] // replaced under both deciding and headsMu
	loading sync.Mutex              // held while a table is loaded for its first use

	opened sync.RWMutex // shared by requests, and exclusive while the store is reopened or closed
	stale  bool         // the store was reopened, and the tables are yet to be loaded again

	deciding  sync.Mutex // guards the tips and what follows
	nextTable manifest.TableID
	clock     int64 // the time of the last step that had one
	lastFlush *flush
	swept     map[manifest.FileID]bool
	remotes   remotes
	feed      feed

	headsMu     sync.Mutex                // guards the heads' changes and what follows
	edits       eventLog                  // those changes
	drops       eventLog                  // its count starts at the owner's id, so that another owner's is not taken for an earlier one
	unswept     map[manifest.TableID]bool // the tables that may have leftovers which no sweep has seen or could remove
	edited      signal
	shownTime   int64       // of the last step that is shown
	showing     atomic.Bool // set while the heads of a step are stored one after another
	shared      *shm.Writer // nil until another process asks for it
	inlineBytes atomic.Int64

	clockKnown atomic.Bool
	loadedAt   atomic.Int64 // the clock when the catalog was read

	sweeping    sync.Mutex // guards what follows
	sweptAll    time.Time  // when all folders were last listed for a sweep
	sweptDeaths uint64     // the session's Deaths then

	written atomic.Int64 // the bytes since the store was last sealed
	busy    chan struct{}
	sealer  sync.WaitGroup
}

// New reads the catalog of a store, which the owner closes in the end.
func New(o Options) (*Owner, error) {
	owner := &Owner{Options: o, id: rand.Uint64() | 1, busy: make(chan struct{}, 1), swept: map[manifest.FileID]bool{}}
	owner.drops.count, owner.unswept = owner.id, map[manifest.TableID]bool{}
	listed, err := owner.readCatalog()
	if err == nil {
		err = owner.readRemotes()
	}
	if err != nil {
		o.Store.Close()
		return nil, err
	}
	owner.catalog.Store(listed)
	owner.setClock(o.Store.Clock())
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
	if o.shared != nil {
		o.shared.Close()
	}
	o.Store.Close()
}

func (o *Owner) closed() bool { return o.life.Err() != nil }

// InlineBytes returns the size of the live inline blocks of all tables that are loaded. Background maintenance, in any
// process, loads every table.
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
		if err := o.reload(); err != nil {
			return err
		}
		o.stale = false
	}
	if err != nil && !o.fit(write) {
		return fmt.Errorf("cannot write to the lake: %w", err)
	}
	return nil
}
