package txnlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog/internal/owner"
	"github.com/tarnlake/tarn/txnlog/internal/session"
	"github.com/tarnlake/tarn/txnlog/internal/store"
	"github.com/tarnlake/tarn/txnlog/internal/wire"
)

// Options configure a Log. The zero value opens a lake that exists, on the real file system.
type Options struct {
	FS       disk.FS
	Create   bool // make the lake if there is none; otherwise that is fault.ErrNotFound
	ReadOnly bool // refuse this Log's own changes with fault.ErrInvalid
	// Timeout is how long to wait for an owner that does not answer. The default is 10 seconds.
	Timeout time.Duration
	Logger  *slog.Logger
	Now     func() time.Time // the clock of commit times and retention
}

func (o *Options) fillDefaults() {
	o.FS = cmp.Or[disk.FS](o.FS, disk.OS{})
	o.Timeout = cmp.Or(o.Timeout, 10*time.Second)
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	if o.Now == nil {
		o.Now = time.Now
	}
}

// Log is one process's handle on a lake's timeline. It is safe for concurrent use.
type Log struct {
	dir     string
	options Options
	session *session.Session
	life    context.Context // ends when Close begins
	end     context.CancelFunc

	// In the owner's process:
	owner  atomic.Pointer[owner.Owner]
	role   sync.Mutex // held while ownership is taken or given up
	lock   io.Closer
	server *wire.Server

	// In any other:
	client      wire.Client
	slots       slots
	inlineBytes atomic.Int64
	copiesMu    sync.Mutex
	copies      map[manifest.TableID]*manifest.Table
}

// Open opens the timeline of the lake in dir.
func Open(dir string, o Options) (*Log, error) {
	o.fillDefaults()
	exists, err := store.Exists(o.FS, dir)
	switch {
	case err != nil:
		return nil, err
	case !exists && !o.Create:
		return nil, fault.NotFoundf("there is no lake in %s; creating a table makes one", dir)
	case !exists:
		if err := disk.MkdirAll(o.FS, store.Dir(dir)); err != nil {
			return nil, err
		}
	}
	l := &Log{dir: dir, options: o, session: session.New(o.FS, dir), copies: map[manifest.TableID]*manifest.Table{}}
	l.client.Dir, l.client.Timeout = session.Dir(dir), o.Timeout
	l.life, l.end = context.WithCancel(context.Background())
	if err := l.join(); err != nil {
		_ = l.Close() // the first error is the one to report
		return nil, err
	}
	return l, nil
}

// Close ends the Log's pins and reservations, and hands the timeline on if it owns it. It is safe to repeat.
func (l *Log) Close() error {
	l.end()
	l.client.Close()
	return cmp.Or(l.resign(), l.session.StopMirror())
}

// Owns reports whether this Log owns the timeline now.
func (l *Log) Owns() bool { return l.owner.Load() != nil }

// join makes the Log the lake's owner, or else known to whoever is.
func (l *Log) join() error {
	if err := l.tryToOwn(); err != nil || l.Owns() {
		return err
	}
	if err := l.session.StartMirror(); disk.IsReadOnly(err) {
		return l.errCannotJoin(err)
	} else if err != nil {
		return err
	}
	_, err := l.Tables(context.Background()) // so that an owner that cannot be reached is reported now
	return err
}

func (l *Log) errCannotJoin(cause error) error {
	return fmt.Errorf("another process has the lake in %s open, and joining it takes the right to write that folder: %w", l.dir, cause)
}

// tryToOwn makes the Log the lake's owner, unless it has one.
func (l *Log) tryToOwn() error {
	l.role.Lock()
	defer l.role.Unlock()
	if l.life.Err() != nil || l.Owns() {
		return nil
	}
	lock, ok, err := l.options.FS.TryLock(store.LockPath(l.dir))
	if errors.Is(err, syscall.EROFS) {
		lock, ok, err = io.NopCloser(nil), true, nil // a copy without its lock file, which nobody can change
	}
	if !ok {
		return err
	}
	o, err := l.newOwner()
	if err != nil {
		return errors.Join(err, lock.Close())
	}
	l.lock = lock
	l.owner.Store(o)
	l.client.Close()
	_ = l.session.StopMirror() // a file that is left protects nothing
	if err = l.session.MakeDir(); err == nil {
		l.server, err = wire.Serve(session.Dir(l.dir), l.dir, o)
	}
	if err != nil {
		l.options.Logger.Info("other processes cannot use the lake while this one has it open", "error", err)
	}
	return nil
}

func (l *Log) newOwner() (*owner.Owner, error) {
	o := l.options
	exists, err := store.Exists(o.FS, l.dir)
	if err != nil {
		return nil, err
	}
	var s *store.Store
	switch {
	case exists:
		s, err = store.Open(o.FS, l.dir, o.Logger)
	case !o.Create:
		err = fmt.Errorf("the lake in %s was removed", l.dir)
	default:
		if s, err = store.Create(o.FS, l.dir, o.Logger); err == nil {
			if err = s.Declare(store.FirstFormat); err != nil {
				s.Close()
			}
		}
	}
	if err != nil {
		return nil, err
	}
	return owner.New(owner.Options{FS: o.FS, Lake: l.dir, Store: s, Session: l.session, Now: o.Now})
}

// resign gives up the ownership, if the Log has it.
func (l *Log) resign() error {
	l.role.Lock()
	defer l.role.Unlock()
	o := l.owner.Swap(nil)
	if o == nil {
		return nil
	}
	if l.server != nil {
		l.server.Close()
	}
	o.Close()
	return l.lock.Close()
}
