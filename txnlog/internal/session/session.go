package session

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/tablelock"
)

// Dir returns the folder of a lake's sessions, locks and socket. Nothing in it needs to survive a restart.
func Dir(lake string) string { return filepath.Join(lake, "sessions") }

// Session is one opening of a lake.
type Session struct {
	ID  uint64
	fs  disk.FS
	dir string

	shards [16]shard // so that readers on many cores do not meet at one lock

	reserving sync.Mutex
	nextFile  uint64
	reserved  map[*Reservation]struct{}

	mirrored  atomic.Bool
	mirroring sync.Mutex
	lock      io.Closer
	file      disk.File
	written   []byte                     // the file's content
	saved     map[manifest.TableID]Bound // the pins in that

	listing sync.Mutex
	deaths  atomic.Uint64
}

// New starts a session. Its id is random, so that starting one writes nothing.
func New(fsys disk.FS, lake string) *Session {
	s := &Session{ID: newID(), fs: fsys, dir: Dir(lake), nextFile: 1, reserved: map[*Reservation]struct{}{}}
	for i := range s.shards {
		s.shards[i].pins = map[Bound]int{}
	}
	return s
}

func newID() uint64 { return rand.Uint64() | 1<<63 }

// TryLock takes a named lock on a table.
func (s *Session) TryLock(table manifest.TableID, name string) (io.Closer, bool, error) {
	file := lockFile(table, name)
	lock, ok, err := s.tryLock(file)
	if !ok {
		return nil, false, err
	}
	return tablelock.Announce(s.fs, filepath.Join(s.dir, file), lock), true, nil
}

// LockHolder returns what the file of a named lock says, if there is one.
func (s *Session) LockHolder(table manifest.TableID, name string) (tablelock.Holder, bool) {
	return tablelock.ReadHolder(s.fs, filepath.Join(s.dir, lockFile(table, name)))
}

func lockFile(table manifest.TableID, name string) string {
	return fmt.Sprintf("%d-%016x%s", table, xxhash.Sum64String(name), lockSuffix)
}

func (s *Session) tryLock(name string) (io.Closer, bool, error) {
	path := filepath.Join(s.dir, name)
	lock, ok, err := s.fs.TryLock(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err := s.MakeDir(); err != nil {
			return nil, false, err
		}
		lock, ok, err = s.fs.TryLock(path)
	}
	if !ok {
		return nil, false, err
	}
	return &fileLock{fs: s.fs, path: path, lock: lock}, true, nil
}

// MakeDir makes the folder of sessions if there is none, as in a lake that was copied without it.
func (s *Session) MakeDir() error {
	if err := s.fs.Mkdir(s.dir); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// fileLock is a lock whose file goes with it.
type fileLock struct {
	fs   disk.FS
	path string
	lock io.Closer
	once sync.Once
}

func (l *fileLock) Close() (err error) {
	l.once.Do(func() {
		_ = l.fs.Remove(l.path) // one that is left locks nothing, and a sweep removes it
		err = l.lock.Close()
	})
	return err
}
