package store

import (
	"context"
	"math"
	"path/filepath"
	"strings"
	"time"
)

// CheckRoom refuses while the disk is so full that only what frees space should be written.
func (s *Store) CheckRoom() error { return s.ballast.ensure() }

// LowOnSpace reports whether the disk has no room for a second copy of the records. To rewrite them could then take the
// ballast and fail the store, under the very cleaning that would make room.
func (s *Store) LowOnSpace() bool { return s.spare() < leastBallast }

// RoomIsBack reports whether the store was opened low on space, and would compact itself again if it were reopened. It
// asks for more room than LowOnSpace does, since reopening takes some.
func (s *Store) RoomIsBack() bool { return s.mode == writingOnly && s.spare() >= 2*leastBallast }

// fullDiskGrace is how long after a write found no room the disk counts as full, whatever statfs reports: that knows of
// no quota.
const fullDiskGrace = 10 * time.Second

// spare returns the room that a second copy of the records would leave.
func (s *Store) spare() int64 {
	if time.Since(s.foundFull) < fullDiskGrace {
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

// Compact rewrites a writable store without its deleted records, unless it is low on space or has more than the
// given bytes.
func (s *Store) Compact(ctx context.Context, most int64) {
	s.vfs.fail(s.db.Flush())
	if s.Writable() && !s.LowOnSpace() && s.db.Metrics().Total().TablesSize <= most {
		_ = s.db.Compact(ctx, []byte{0}, []byte{0xff}, false) // a failure of the disk shows in Failed
	}
}
