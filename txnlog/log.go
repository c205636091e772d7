package txnlog

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog/internal/owner"
	"github.com/tarnlake/tarn/txnlog/internal/session"
	"github.com/tarnlake/tarn/txnlog/internal/shm"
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

	replica *replica // nil unless it follows a remote

	// In the owner's process:
	owner  atomic.Pointer[owner.Owner]
	role   sync.Mutex // held while ownership is taken or given up
	lock   io.Closer
	server *wire.Server

	// In any other:
	client      wire.Client
	slots       slots
	inlineBytes atomic.Int64
	queues      queues
	copies      copies
	waiters     waiters
	holding     sync.Map // manifest.TableID → the manifest.FileID of the transaction here that was last given its hold

	shared        atomic.Pointer[shm.Reader] // nil unless the owner's is mapped
	mapping       sync.Mutex                 // held while it is asked for
	mappingFailed time.Time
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
	l := &Log{dir: dir, options: o, session: session.New(o.FS, dir)}
	l.queues.init()
	l.waiters.byTable, l.waiters.watcher = map[manifest.TableID]*tableWaiters{}, l.Watch()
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
	if l.replica != nil {
		return nil
	}
	l.waiters.close()
	l.client.Close()
	return cmp.Or(l.resign(), l.session.StopMirror())
}

// Owns reports whether this Log owns the timeline now.
func (l *Log) Owns() bool { return l.owner.Load() != nil }
