package store

import (
	"cmp"
	"context"
	"fmt"
	"syscall"
)

// CompactAll rewrites the table files of a writable store without the records that were deleted or replaced.
func (s *Store) CompactAll(ctx context.Context) error {
	if s.LowOnSpace() {
		return fmt.Errorf("the timeline in %s needs room for a second copy of itself: %w", s.dir, syscall.ENOSPC)
	}
	s.vfs.fail(s.db.Flush())
	if err := s.Failed(); err != nil {
		return err
	}
	err := s.db.Compact(ctx, []byte{0}, []byte{0xff}, false)
	return cmp.Or(s.Failed(), err)
}

// RemoveLogs seals the store, which leaves it no log and no file that was replaced, and makes their removal durable. It must
// not run beside any other call.
func (s *Store) RemoveLogs() error {
	if s.Writable() {
		if err := s.Seal(); err != nil {
			return err
		}
	}
	if !s.sealed {
		return cmp.Or(s.Failed(), fmt.Errorf("the timeline in %s could not be sealed", s.dir))
	}
	// Pebble only logs its failure to remove a table file.
	names, err := s.fs.List(s.dir)
	if err != nil {
		return err
	}
	named, err := s.tableFiles()
	if err != nil {
		return err
	}
	if len(notAmong(names, named)) > 0 {
		if err := s.resealWithoutOrphans(); err != nil {
			return err
		}
	}
	return s.fs.SyncDir(s.dir)
}

// resealWithoutOrphans takes the seal off first, since it vouches for the orphans too. That is durable before they go,
// because removeOrphans syncs the folder.
func (s *Store) resealWithoutOrphans() error {
	if err := s.unseal(); err != nil {
		return err
	}
	s.closeDB()
	err := s.removeOrphans()
	if err == nil {
		err = s.writeSeal()
	}
	s.sealed = err == nil
	return cmp.Or(err, s.open(reading))
}
