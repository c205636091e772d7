package store

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/fault"
)

// Store is an open timeline. Open, Reopen and Close must not run beside any other call.
type Store struct {
	fs      disk.FS
	dir     string
	logger  *slog.Logger
	ballast ballast
	tally   tally
	format  atomic.Int32

	db        *pebble.DB // nil if even reading failed
	memory    *memory    // in place of db, for a replica
	vfs       *failStopFS
	mode      mode
	sealed    bool
	foundFull time.Time // when the store last failed for want of room
}

// mode is what Pebble was opened for.
type mode int

const (
	reading     mode = iota
	writingOnly      // writing, without compactions
	writing
	creating
)

func newStore(fsys disk.FS, lake string, logger *slog.Logger) *Store {
	s := &Store{fs: fsys, dir: Dir(lake), logger: logger}
	s.ballast.fs, s.ballast.path = fsys, filepath.Join(s.dir, ballastName)
	return s
}

// Create makes an empty store in a timeline folder that the caller has locked. It is a lake once it is declared.
func Create(fsys disk.FS, lake string, logger *slog.Logger) (*Store, error) {
	s := newStore(fsys, lake, logger)
	if err := s.openForWriting(creating); err != nil {
		return nil, err
	}
	// Pebble starts its first log in an old format, in which checkUnsealed can tell nothing. The flush starts another,
	// and leaves a key of the tally that outlasts the loss of any later batch.
	s.SetClock(0)
	first := s.NewBatch()
	first.Apply()
	_ = first.Wait() // its failure shows in Failed
	s.vfs.fail(s.db.Flush())
	if s.Failed() != nil {
		s.closeDB()
		return nil, s.explain(s.Failed())
	}
	return s, nil
}

// Open opens the store of a lake that the caller has locked.
func Open(fsys disk.FS, lake string, logger *slog.Logger) (*Store, error) {
	s := newStore(fsys, lake, logger)
	format, err := readFormat(fsys, lake)
	if err != nil {
		return nil, err
	}
	s.format.Store(int32(format))
	if s.sealed, err = s.checkSeal(); err == nil && !s.sealed {
		err = s.checkUnsealed()
	}
	if err != nil {
		return nil, err
	}
	if s.sealed {
		err = s.open(reading)
	} else if err = s.resume(); disk.IsFull(err) || disk.IsReadOnly(err) {
		// Only opening for writing makes the tail of the log durable, so this comes second.
		err = s.open(reading)
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Writable reports whether the store takes batches.
func (s *Store) Writable() bool { return s.mode != reading && s.Failed() == nil }

// Sealed reports whether the store is as it was closed, so that reopening it cannot change its records.
func (s *Store) Sealed() bool { return s.sealed }

// Failed returns what stopped the store. Until it is reopened, it can then neither be read nor written.
func (s *Store) Failed() error { return s.vfs.failed() }

// Reopen opens the store anew for writing. If that fails, it is left open for reading where it can be.
func (s *Store) Reopen() error {
	s.closeDB()
	err := s.resume()
	if err != nil {
		_ = s.open(reading) // its failure shows in Failed
	}
	return err
}

// resume opens for writing a store that exists, however it was left.
func (s *Store) resume() error {
	if !s.sealed {
		// The manifest may be another user's, in a folder that this one can write.
		if err := s.removeOrphans(); err != nil && !disk.IsReadOnly(err) {
			return err
		}
	}
	if s.LowOnSpace() {
		return s.openForWriting(writingOnly)
	}
	return s.openForWriting(writing)
}

func (s *Store) openForWriting(m mode) error {
	if err := s.unseal(); err != nil {
		return err
	}
	s.sealed = false
	defer s.ballast.reclaim()
	return s.open(m)
}

func (s *Store) open(m mode) error {
	s.vfs = &failStopFS{fs: s.fs, dir: s.dir, ballast: &s.ballast}
	db, err := openPebble(s.dir, options(s.vfs, s.logger, m))
	s.db, s.mode = db, m
	if failure := s.Failed(); failure != nil {
		err = failure
	}
	if err != nil {
		err = s.explain(err)
	} else if m == reading {
		err = s.checkTableFiles()
	}
	if err == nil {
		err = s.checkTally()
	}
	if err != nil {
		s.vfs.fail(err)
		s.closeDB()
	}
	return err
}

// openPebble turns into an error the panics that damaged files can cause.
func openPebble(dir string, o *pebble.Options) (db *pebble.DB, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", pebble.ErrCorruption, cause)
		}
	}()
	return pebble.Open(dir, o)
}

// checkTableFiles refuses a store that lacks a table file of its manifest, or has one of another size.
func (s *Store) checkTableFiles() error {
	sizes, err := s.tableFiles()
	for _, name := range slices.Sorted(maps.Keys(sizes)) {
		path := filepath.Join(s.dir, name)
		if info, err := s.fs.Stat(path); errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() != sizes[name] {
			return damaged(path)
		} else if err != nil {
			return s.explain(err)
		}
	}
	return err
}

// tableFiles returns the size of each table file that the manifest names.
func (s *Store) tableFiles() (map[string]int64, error) {
	levels, err := s.db.SSTables()
	if err != nil {
		// One is missing, and only a read that meets it gives its path.
		return nil, cmp.Or(s.Scan(nil, nil, func(_, _ []byte) (bool, error) { return true, nil }), s.explain(err))
	}
	sizes := map[string]int64{}
	for _, table := range slices.Concat(levels...) {
		sizes[table.BackingSSTNum.String()+".sst"] = int64(table.Size)
	}
	return sizes, nil
}

// explain classes an error of Pebble's.
func (s *Store) explain(err error) error {
	if info := pebble.ExtractDataCorruptionInfo(err); info != nil && info.Path != "" {
		return damaged(info.Path)
	}
	if pebble.IsCorruptionError(err) || errors.Is(err, pebble.ErrCorruption) || errors.Is(err, pebble.ErrDBDoesNotExist) ||
		errors.Is(err, fs.ErrNotExist) {
		return fault.Corruptf("the timeline in %s is damaged (%v); restore the lake from a backup", s.dir, err)
	}
	return fmt.Errorf("the timeline in %s: %w", s.dir, err)
}

func (s *Store) closeDB() {
	if s.db != nil {
		s.vfs.fail(s.db.Close())
	}
	if disk.IsFull(s.Failed()) {
		s.foundFull = time.Now()
	}
	s.vfs.close()
	s.tally.close()
	s.db, s.mode = nil, reading
}

// Close closes the store, and seals it if it can. Every batch that was waited for is durable either way.
func (s *Store) Close() {
	if err := s.closeAndSeal(); err != nil {
		s.logger.Warn("the timeline was closed without its seal", "error", err)
	}
}

func (s *Store) closeAndSeal() error {
	defer s.ballast.reclaim()
	if !s.Writable() {
		s.closeDB()
		return nil
	}
	s.vfs.fail(s.db.Flush())
	s.closeDB()
	err := s.Failed()
	if err == nil {
		s.ballast.shrink()
		err = s.ballast.retry(s.writeSeal)
	}
	return err
}
