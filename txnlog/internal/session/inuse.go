package session

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/manifest"
)

// InUse is what all of a lake's sessions have pinned and reserved.
type InUse struct {
	floors     map[uint64]uint64
	pins       map[manifest.TableID]Bound
	everything bool // some session's file could not be read
}

// Pinned returns the lowest version and commit of a table that are pinned, if any is.
func (v InUse) Pinned(table manifest.TableID) (Bound, bool) {
	if v.everything {
		return Bound{Table: table}, true
	}
	p, ok := v.pins[table]
	return p, ok
}

// Moment returns the earliest time that a MomentBound keeps, if there is one.
func (v InUse) Moment() (time int64, pinned bool) {
	b, pinned := v.Pinned(0)
	return b.Commit, pinned
}

// Reserves reports whether a file's writer may yet commit it.
func (v InUse) Reserves(f manifest.FileID) bool {
	floor, alive := v.floors[f.Session]
	return alive && f.N >= floor
}

// Alive reports whether a session is still open.
func (v InUse) Alive(session uint64) bool {
	_, alive := v.floors[session]
	return alive
}

// InUse reads what this session and every other uses, and removes the files of those that have ended. Only
// the owner calls it.
func (s *Session) InUse() (InUse, error) {
	s.listing.Lock()
	defer s.listing.Unlock()
	own := s.usage()
	v := InUse{floors: map[uint64]uint64{s.ID: own.floor}, pins: own.pins}
	names, err := s.fs.List(s.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return InUse{}, err
	}
	for _, name := range names {
		hex, ok := strings.CutSuffix(name, sessionSuffix)
		id, err := strconv.ParseUint(hex, 16, 64)
		if !ok || err != nil || id == s.ID {
			continue
		}
		if ended, err := s.removeIfUnlocked(name); err != nil {
			return InUse{}, err
		} else if ended {
			s.deaths.Add(1)
		} else {
			v.add(s.fs, id, filepath.Join(s.dir, name))
		}
	}
	return v, nil
}

// Deaths counts the sessions that InUse has found to have ended without closing.
func (s *Session) Deaths() uint64 { return s.deaths.Load() }

func (v *InUse) add(fsys disk.FS, id uint64, path string) {
	// A read may meet a write half way, and fail its checksum.
	for range 8 {
		data, err := disk.ReadFile(fsys, path)
		if errors.Is(err, fs.ErrNotExist) {
			return
		}
		if h, ok := decodeUsage(data); ok {
			v.floors[id] = h.floor
			for _, p := range h.pins {
				lower(v.pins, p)
			}
			return
		}
	}
	v.floors[id], v.everything = 0, true
}

func (s *Session) removeIfUnlocked(name string) (bool, error) {
	lock, ok, err := s.tryLock(name)
	if !ok {
		return false, err
	}
	return true, lock.Close()
}

// RemoveEndedLocks removes the lock files that processes left when they died.
func (s *Session) RemoveEndedLocks() error {
	names, err := s.fs.List(s.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, name := range names {
		if strings.HasSuffix(name, lockSuffix) {
			if _, err := s.removeIfUnlocked(name); err != nil {
				return err
			}
		}
	}
	return nil
}
