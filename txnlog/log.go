package txnlog

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog/internal/session"
	"github.com/tarnlake/tarn/txnlog/internal/wire"
)

// Options configure a Log. The zero value opens a lake that exists, on the real file system.
type Options struct {
	FS       disk.FS
	Create   bool // make the lake if there is none; otherwise that is fault.NotFound
	ReadOnly bool // refuse this Log's own changes with fault.Invalid
	// Timeout is how long to wait for an owner that does not answer. The default is 10 seconds.
	Timeout time.Duration
	Logger  *slog.Logger
	Now     func() time.Time // the clock of commit times and retention
}

type headSource struct{}

func (*headSource) Head(manifest.TableID) (*manifest.Table, error) { return nil, errors.ErrUnsupported }

// Log is one process's handle on a lake's timeline. It is safe for concurrent use.
type Log struct {
	session     *session.Session
	owner       atomic.Pointer[headSource]
	inlineBytes atomic.Int64
	copiesMu    sync.Mutex
	copies      map[manifest.TableID]*manifest.Table
}

// Open opens the timeline of the lake in dir.
func Open(dir string, o Options) (*Log, error) { return nil, errors.ErrUnsupported }

// Close ends the Log's pins and reservations, and hands the timeline on if it owns it.
func (l *Log) Close() error { return nil }

// Owns reports whether this Log owns the timeline now.
func (l *Log) Owns() bool { return l.owner.Load() != nil }

// Backup copies the lake as it is at one moment, data files and history too, into a folder that is empty or new.
func (l *Log) Backup(ctx context.Context, dir string) error { return errors.ErrUnsupported }

func (l *Log) closedError() error                            { return errors.ErrUnsupported }
func (l *Log) do(ctx context.Context, q *wire.Request) error { return errors.ErrUnsupported }
func (l *Log) call(ctx context.Context, q *wire.Request) (wire.Response, error) {
	return wire.Response{}, errors.ErrUnsupported
}
