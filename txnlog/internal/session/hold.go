package session

import (
	"math/rand/v2"
	"sync"

	"github.com/tarnlake/tarn/internal/manifest"
)

// Pin keeps a table's commits from Commit on, and the files of its versions from Version on.
type Pin struct {
	Table           manifest.TableID
	Version, Commit int64
}

type shard struct {
	mu   sync.Mutex
	pins map[Pin]int
	_    [48]byte // a cache line each
}

// Hold is a pin that a session has.
type Hold struct {
	session *Session
	shard   *shard
	pin     Pin
}

// Hold adds a pin. Every survey that starts after it returns sees the pin.
func (s *Session) Hold(p Pin) (Hold, error) {
	h := Hold{s, &s.shards[rand.N(len(s.shards))], p}
	h.shard.mu.Lock()
	h.shard.pins[p]++
	h.shard.mu.Unlock()
	if err := s.save(); err != nil {
		h.Release()
		return Hold{}, err
	}
	return h, nil
}

// Raise replaces the pin by one that keeps no more.
func (h Hold) Raise(p Pin) Hold {
	if p != h.pin {
		h.shard.mu.Lock()
		h.shard.pins[p]++
		h.shard.mu.Unlock()
		h.Release()
		h.pin = p
	}
	return h
}

// Release removes the pin.
func (h Hold) Release() {
	h.shard.mu.Lock()
	if n := h.shard.pins[h.pin]; n > 1 {
		h.shard.pins[h.pin] = n - 1
	} else {
		delete(h.shard.pins, h.pin)
	}
	h.shard.mu.Unlock()
	_ = h.session.save() // a file that lags holds too much, which is safe
}

// Reservation protects the file ids that its session gives out from its start until its release.
type Reservation struct {
	session *Session
	first   uint64
}

// Reserve starts a reservation. It cannot lower the session's floor, so it need not be saved.
func (s *Session) Reserve() *Reservation {
	s.reserving.Lock()
	defer s.reserving.Unlock()
	r := &Reservation{s, s.nextFile}
	s.reserved[r] = struct{}{}
	return r
}

// NewFile returns a new file id.
func (r *Reservation) NewFile() manifest.FileID {
	s := r.session
	s.reserving.Lock()
	defer s.reserving.Unlock()
	s.nextFile++
	return manifest.FileID{Session: s.ID, N: s.nextFile - 1}
}

// Release ends the reservation.
func (r *Reservation) Release() {
	s := r.session
	s.reserving.Lock()
	delete(s.reserved, r)
	s.reserving.Unlock()
	_ = s.save() // a file that lags holds too much, which is safe
}

// holdings sums up what the session holds now.
func (s *Session) holdings() holdings {
	s.reserving.Lock()
	h := holdings{floor: s.nextFile, pins: map[manifest.TableID]Pin{}}
	for r := range s.reserved {
		h.floor = min(h.floor, r.first)
	}
	s.reserving.Unlock()
	for i := range s.shards {
		shard := &s.shards[i]
		shard.mu.Lock()
		for p := range shard.pins {
			lower(h.pins, p)
		}
		shard.mu.Unlock()
	}
	return h
}

// lower makes a table's entry in pins keep all that p does.
func lower(pins map[manifest.TableID]Pin, p Pin) {
	if old, ok := pins[p.Table]; ok {
		p.Version, p.Commit = min(p.Version, old.Version), min(p.Commit, old.Commit)
	}
	pins[p.Table] = p
}
