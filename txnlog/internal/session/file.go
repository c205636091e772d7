package session

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/manifest"
)

const (
	sessionSuffix = ".session"
	lockSuffix    = ".lock"
)

// usage is all that one session has pinned and reserved.
type usage struct {
	floor uint64 // its file ids from this one on are reserved
	pins  map[manifest.TableID]Bound
}

// encode lays the usage out as little-endian words: a checksum of the rest, the floor, the count of pins, and
// each pin's table, version and commit.
func (u usage) encode() []byte {
	words := []uint64{0, u.floor, uint64(len(u.pins))}
	for _, table := range slices.Sorted(maps.Keys(u.pins)) {
		words = append(words, uint64(table), uint64(u.pins[table].Version), uint64(u.pins[table].Commit))
	}
	data := make([]byte, 0, 8*len(words))
	for _, w := range words {
		data = binary.LittleEndian.AppendUint64(data, w)
	}
	binary.LittleEndian.PutUint64(data, xxhash.Sum64(data[8:]))
	return data
}

// decodeUsage reads what encode wrote, and ignores any bytes after it.
func decodeUsage(data []byte) (usage, bool) {
	word := func(i int) uint64 { return binary.LittleEndian.Uint64(data[8*i:]) }
	if len(data) < 24 || word(2) >= uint64(len(data)/24) {
		return usage{}, false
	}
	words := 3 + 3*int(word(2))
	if xxhash.Sum64(data[8:8*words]) != word(0) {
		return usage{}, false
	}
	u := usage{floor: word(1), pins: map[manifest.TableID]Bound{}}
	for i := 3; i < words; i += 3 {
		lower(u.pins, Bound{manifest.TableID(word(i)), int64(word(i + 1)), int64(word(i + 2))})
	}
	return u, true
}

// StartMirror starts to mirror the session in a file, as one that does not own the timeline must. It may change
// the ID, so it comes before any other call.
func (s *Session) StartMirror() error {
	if err := s.openFile(); err != nil {
		return err
	}
	return s.save()
}

func (s *Session) openFile() error {
	s.mirroring.Lock()
	defer s.mirroring.Unlock()
	for s.file == nil {
		name := fmt.Sprintf("%016x%s", s.ID, sessionSuffix)
		lock, ok, err := s.tryLock(name)
		if err != nil {
			return err
		}
		if !ok {
			// The owner found the file before it was locked, and is about to remove it, unless it is stopped first.
			s.ID = newID()
			continue
		}
		file, err := s.fs.OpenWrite(filepath.Join(s.dir, name))
		if err != nil {
			return errors.Join(err, lock.Close())
		}
		s.lock, s.file, s.written = lock, file, nil
		s.mirrored.Store(true)
	}
	return nil
}

// StopMirror removes the session's file, if it has one.
func (s *Session) StopMirror() error {
	s.mirroring.Lock()
	defer s.mirroring.Unlock()
	if s.file == nil {
		return nil
	}
	s.mirrored.Store(false)
	err := errors.Join(s.file.Close(), s.lock.Close())
	s.file, s.lock = nil, nil
	return err
}

// save brings the session's file, if it has one, up to date.
func (s *Session) save() error { return s.saveUnless(0, nil) }

// saveUnless is save after a change to one table's pins, unless that is needless given the table's pin in the file. Saving
// takes time for each pin that the session has.
func (s *Session) saveUnless(table manifest.TableID, needless func(saved Bound) bool) error {
	if !s.mirrored.Load() {
		return nil
	}
	s.mirroring.Lock()
	defer s.mirroring.Unlock()
	if saved, ok := s.saved[table]; ok && needless != nil && needless(saved) {
		return nil
	}
	u := s.usage()
	data := u.encode()
	if s.file == nil || bytes.Equal(data, s.written) {
		return nil
	}
	switch _, err := s.file.WriteAt(data, 0); {
	case err == nil:
		s.written, s.saved = data, u.pins
	case s.written == nil && disk.IsFull(err):
		// The file is still empty, and so protects everything: reads can go on.
	default:
		s.written, s.saved = []byte{}, nil
		return err
	}
	return nil
}
