package store

import (
	"path/filepath"
	"strings"
)

// CheckRoom refuses while the disk is so full that only what frees space should be written.
func (s *Store) CheckRoom() error { return s.ballast.ensure() }

// Cramped reports whether the disk has no room for a second copy of the records. To rewrite them could then take the
// ballast and fail the store, under the very cleaning that would make room.
func (s *Store) Cramped() bool {
	room, err := s.fs.Room(s.dir)
	if err != nil {
		return false
	}
	names, _ := s.fs.List(s.dir) // what cannot be measured counts for nothing
	for _, name := range names {
		if !strings.HasSuffix(name, ".sst") && !strings.HasSuffix(name, ".log") {
			continue
		}
		if info, err := s.fs.Stat(filepath.Join(s.dir, name)); err == nil {
			room -= info.Size()
		}
	}
	return room < ballastUnit
}

// RoomIsBack reports whether the store was opened cramped, and would compact itself again if it were reopened.
func (s *Store) RoomIsBack() bool { return s.mode == sparing && !s.Cramped() }
