// Package engine holds the parts of an open lake, and ends the work that uses them before they close.
package engine

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tarnlake/tarn/compaction"
	"github.com/tarnlake/tarn/internal/cache"
	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/mor"
	"github.com/tarnlake/tarn/scan"
	"github.com/tarnlake/tarn/table/internal/rowcache"
	"github.com/tarnlake/tarn/txnlog"
)

const (
	defaultMemory = 1 << 30
	leastMemory   = 1 << 20
)

// Options are table.Options, and what only tests and table's own packages may set.
type Options struct {
	Memory        int64
	Logger        *slog.Logger
	ReadOnly      bool
	NoMaintenance bool
	MustExist     bool

	// Replica, if set, follows the remote whose URL is the lake's folder. The engine is then read-only, and closes it.
	Replica Replica

	FS  disk.FS
	Now func() time.Time // the clock of commit times and retention
	// NoCombining has writers store every change, even one that another hides, as lakes of format 1 have them.
	NoCombining bool
}

// Engine is an open lake. Its fields do not change once it is open, and are for use within Do, or between Enter and Leave.
type Engine struct {
	Options // with the defaults filled in
	Dir     string
	Log     *txnlog.Log
	Store   *mor.Store
	Reader  *scan.Reader
	Rows    *rowcache.Cache
	Service *compaction.Service
	Pool    *cache.Pool // the memory of all caches, and of the work that they give way to
	Writers *Budget     // the memory that all writers buffer in
	// Staged has the bytes, by manifest.FileID, of the inline files through which transactions read their own writes.
	Staged sync.Map
	// CheckViews, if set, refuses a schema under which a view of the table could not be computed.
	CheckViews func(context.Context, *manifest.Table, *schema.Schema) error

	life      context.Context // ends when Close begins
	end       context.CancelFunc
	closed    atomic.Bool
	active    atomic.Int64  // how many calls have entered and not left
	idle      chan struct{} // signalled when the last call leaves a closing engine
	closeOnce sync.Once
}

// Open opens the lake in dir. Jobs makes the maintenance that sits above package compaction, for an engine that has no
// Service yet.
func Open(dir string, o Options, jobs func(*Engine) []compaction.Job) (*Engine, error) {
	if err := o.fillDefaults(); err != nil {
		return nil, err
	}
	var log *txnlog.Log
	var err error
	if o.Replica != nil {
		log, o.FS = o.Replica.Parts()
		o.ReadOnly = true
	} else if dir, log, err = openFolder(dir, o); err != nil {
		return nil, err
	}
	pool := cache.NewPool(o.Memory - o.Memory/unpooledShare)
	e := &Engine{Options: o, Dir: dir, Log: log, Pool: pool, Writers: &Budget{total: o.Memory / writersShare, pool: pool}, idle: make(chan struct{}, 1)}
	e.life, e.end = context.WithCancel(context.Background())
	e.Store = mor.NewStore(mor.Options{FS: o.FS, Lake: dir, Pool: pool, Inline: e.inline})
	e.Reader = scan.NewReader(scan.Options{Store: e.Store, FS: o.FS, Lake: dir, Memory: o.Memory / batchesShare, Pool: pool})
	e.Rows = rowcache.New(pool)
	e.Service = compaction.New(compaction.Options{
		Log: log, Store: e.Store, Reader: e.Reader, FS: o.FS, Memory: o.Memory, Pool: pool, Logger: o.Logger, Jobs: jobs(e), Now: o.Now,
	})
	if !o.ReadOnly && !o.NoMaintenance {
		e.Service.Start()
	}
	return e, nil
}

// openFolder opens the timeline of a local lake, and returns its absolute path.
func openFolder(dir string, o Options) (string, *txnlog.Log, error) {
	if dir == "" {
		return "", nil, fault.Invalidf("the lake's folder is not named; use \".\" for the current one")
	}
	if err := disk.RefuseURL("the lake", dir); err != nil {
		return "", nil, err
	}
	dir, err := filepath.Abs(dir) // the program may change its directory later
	if err != nil {
		return "", nil, err
	}
	log, err := txnlog.Open(dir, txnlog.Options{
		FS: o.FS, Create: !o.MustExist && !o.ReadOnly, ReadOnly: o.ReadOnly, Logger: o.Logger, Now: o.Now,
	})
	return dir, log, err
}

func (e *Engine) inline(table manifest.TableID, file manifest.FileID) ([]byte, error) {
	if data, staged := e.Staged.Load(file); staged {
		return data.([]byte), nil
	}
	return e.Log.Inline(table, file)
}

func (o *Options) fillDefaults() error {
	o.Memory = cmp.Or(o.Memory, defaultMemory)
	if o.Memory < leastMemory {
		return fault.Invalidf("a memory budget of %d bytes is too small; give at least 1MiB", o.Memory)
	}
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	o.FS = cmp.Or[disk.FS](o.FS, disk.OS{})
	if o.Now == nil {
		o.Now = time.Now
	}
	return nil
}

// Writable refuses a change to a lake that was opened read-only.
func (e *Engine) Writable() error {
	if e.ReadOnly {
		return fault.ReadOnly(e.Dir)
	}
	return nil
}

// Close cancels the work in progress, waits for it and closes the parts. Later calls do nothing.
func (e *Engine) Close() (err error) {
	e.closeOnce.Do(func() {
		e.closed.Store(true)
		e.end()
		if e.Replica != nil {
			e.Replica.Stop()
			defer e.Replica.Close()
		}
		for e.active.Load() > 0 {
			<-e.idle
		}
		e.Service.Close()
		err = errors.Join(e.Store.Close(), e.Log.Close())
	})
	return err
}

var (
	errClosed  = fault.Errorf(fault.ErrClosed, "the lake is closed")
	errStopped = errors.New("the loop has ended")
)

// Enter keeps the parts open until Leave, or reports that they are closed. It is for work too short to cancel.
func (e *Engine) Enter() error {
	e.active.Add(1)
	if e.closed.Load() {
		e.Leave()
		return errClosed
	}
	return nil
}

// Leave ends an Enter.
func (e *Engine) Leave() {
	if e.active.Add(-1) == 0 && e.closed.Load() {
		select {
		case e.idle <- struct{}{}:
		default:
		}
	}
}

// Begin is Enter for work that Close should cancel through the context returned. Calling leave ends it.
func (e *Engine) Begin(ctx context.Context) (_ context.Context, leave func(), _ error) {
	if err := e.Enter(); err != nil {
		return nil, nil, err
	}
	if err := ctx.Err(); err != nil {
		e.Leave()
		return nil, nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(e.life, cancel)
	return ctx, func() {
		stop()
		cancel()
		e.Leave()
	}, nil
}

// Do runs work between Begin and leave. If Close cancels it, the error is fault.ErrClosed.
func (e *Engine) Do(ctx context.Context, work func(context.Context) error) error {
	inner, leave, err := e.Begin(ctx)
	if err != nil {
		return err
	}
	defer leave()
	if err = work(inner); errors.Is(err, context.Canceled) && ctx.Err() == nil && e.closed.Load() {
		return errClosed
	}
	return err
}

// Change is Do for work that changes the lake.
func (e *Engine) Change(ctx context.Context, work func(context.Context) error) error {
	return e.Do(ctx, func(ctx context.Context) error {
		if err := e.Writable(); err != nil {
			return err
		}
		return work(ctx)
	})
}

// Call is Do for work that has a result.
func Call[T any](ctx context.Context, e *Engine, work func(context.Context) (T, error)) (result T, err error) {
	err = e.Do(ctx, func(ctx context.Context) error {
		result, err = work(ctx)
		return err
	})
	return result, err
}

// Seq is Do as an iterator. Work passes each value to emit, and returns at once any error that it gives.
//
// The work leaves the engine while the caller's loop body runs, which may take for ever or call Close.
func Seq[T any](ctx context.Context, e *Engine, work func(ctx context.Context, emit func(T) error) error) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		stopped := false
		err := e.Do(ctx, func(ctx context.Context) error {
			return work(ctx, func(value T) error {
				e.outside(func() { stopped = !yield(value, nil) })
				switch {
				case stopped:
					return errStopped
				case e.closed.Load():
					return errClosed
				}
				return ctx.Err()
			})
		})
		if err != nil && !stopped {
			var zero T
			yield(zero, err)
		}
	}
}

// outside leaves the engine while f runs, and comes back even if it has closed meanwhile.
func (e *Engine) outside(f func()) {
	e.Leave()
	defer e.active.Add(1)
	f()
}
