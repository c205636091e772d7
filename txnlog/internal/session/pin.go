package session

import (
	"math/rand/v2"
	"sync"

	"github.com/tarnlake/tarn/internal/manifest"
)

// Bound is what a pin keeps: a table's commits from Commit on, and the files of its versions from Version on.
type Bound struct {
	Table           manifest.TableID
	Version, Commit int64
}

// MomentBound returns the bound that keeps each table's commit at a time of the lake's clock, and all after it. No table
// has its id.
func MomentBound(time int64) Bound { return Bound{Commit: time} }

type shard struct {
	mu   sync.Mutex
	pins map[Bound]int
	_    [48]byte // a cache line each
}

// Pin keeps what its bound says from being cleaned.
type Pin struct {
	session *Session
	shard   *shard
	bound   Bound
}

// Pin adds a pin. Every call of InUse that starts after it returns sees the pin.
func (s *Session) Pin(b Bound) (Pin, error) {
	p := s.add(b)
	if err := s.saveUnless(b.Table, func(saved Bound) bool { return saved.Version <= b.Version && saved.Commit <= b.Commit }); err != nil {
		p.Release()
		return Pin{}, err
	}
	return p, nil
}

// PinTables pins all that some tables have, at the cost of one Pin. The function that it returns releases them.
func (s *Session) PinTables(tables []manifest.TableID) (release func(), _ error) {
	pins := make([]Pin, len(tables))
	for i, table := range tables {
		pins[i] = s.add(Bound{Table: table})
	}
	release = func() {
		for _, p := range pins {
			p.remove()
		}
		_ = s.save() // a file that lags protects too much, which is safe
	}
	if err := s.save(); err != nil {
		release()
		return nil, err
	}
	return release, nil
}

func (s *Session) add(b Bound) Pin {
	p := Pin{s, &s.shards[rand.N(len(s.shards))], b}
	p.shard.mu.Lock()
	defer p.shard.mu.Unlock()
	p.shard.pins[b]++
	return p
}

// HasPins reports whether the session has any pin. It looks at one instant, so it sees one that is taken under another.
func (s *Session) HasPins() bool {
	for i := range s.shards {
		s.shards[i].mu.Lock()
		defer s.shards[i].mu.Unlock()
		if len(s.shards[i].pins) > 0 {
			return true
		}
	}
	return false
}

// Raise moves the pin to a bound that keeps no more.
func (p Pin) Raise(b Bound) Pin {
	if b != p.bound {
		p.shard.mu.Lock()
		p.shard.pins[b]++
		p.shard.mu.Unlock()
		p.Release()
		p.bound = b
	}
	return p
}

// Release removes the pin.
func (p Pin) Release() {
	p.remove()
	// The file stays as it is if other pins are lower. One that lags protects too much, which is safe.
	_ = p.session.saveUnless(p.bound.Table, func(saved Bound) bool {
		return saved.Version < p.bound.Version && (saved.Commit < p.bound.Commit || saved.Version == 0)
	})
}

func (p Pin) remove() {
	p.shard.mu.Lock()
	if n := p.shard.pins[p.bound]; n > 1 {
		p.shard.pins[p.bound] = n - 1
	} else {
		delete(p.shard.pins, p.bound)
	}
	p.shard.mu.Unlock()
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
	_ = s.save() // a file that lags protects too much, which is safe
}

// usage sums up what the session has pinned and reserved now.
func (s *Session) usage() usage {
	s.reserving.Lock()
	u := usage{floor: s.nextFile, pins: map[manifest.TableID]Bound{}}
	for r := range s.reserved {
		u.floor = min(u.floor, r.first)
	}
	s.reserving.Unlock()
	for i := range s.shards {
		shard := &s.shards[i]
		shard.mu.Lock()
		for p := range shard.pins {
			lower(u.pins, p)
		}
		shard.mu.Unlock()
	}
	return u
}

// lower makes a table's entry in pins keep all that p does.
func lower(pins map[manifest.TableID]Bound, p Bound) {
	if old, ok := pins[p.Table]; ok {
		p.Version, p.Commit = min(p.Version, old.Version), min(p.Commit, old.Commit)
	}
	pins[p.Table] = p
}
