package txnlog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"syscall"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/txnlog/internal/owner"
	"github.com/tarnlake/tarn/txnlog/internal/session"
	"github.com/tarnlake/tarn/txnlog/internal/store"
	"github.com/tarnlake/tarn/txnlog/internal/wire"
)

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
	// No table has this id. Asking is cheap, and an owner that cannot be reached is reported now.
	if _, err := l.Head(context.Background(), 0); !errors.Is(err, fault.ErrNotFound) {
		return err
	}
	return nil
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
	l.copies.tables.Clear()
	l.shared.Store(nil)
	_ = l.session.StopMirror() // a file that is left protects nothing
	if err = l.session.MakeDir(); err == nil {
		l.server, err = wire.Serve(session.Dir(l.dir), l.dir, wire.ConnectionLimit(), o)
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
