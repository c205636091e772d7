package store

import (
	"math"
	"path/filepath"
	"strings"
	"time"
)

// CheckRoom refuses while the disk is so full that only what frees space should be written.
func (s *Store) CheckRoom() error { return s.ballast.ensure() }

// Cramped reports whether the disk has no room for a second copy of the records. To rewrite them could then take the
// ballast and fail the store, under the very cleaning that would make room.
func (s *Store) Cramped() bool { return s.spare() < leastBallast }

// RoomIsBack reports whether the store was opened cramped, and would compact itself again if it were reopened. It
// asks for more room than Cramped does, since reopening takes some.
func (s *Store) RoomIsBack() bool { return s.mode == sparing && s.spare() >= 2*leastBallast }

// wary is how long a write that found no room outweighs what the disk says, which knows of no quota.
const wary = 10 * time.Second

// spare returns the room that a second copy of the records would leave.
func (s *Store) spare() int64 {
	if time.Since(s.foundFull) < wary {
		return 0
	}
	room, err := s.fs.Room(s.dir)
	if err != nil {
		return math.MaxInt64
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
	return room
}
