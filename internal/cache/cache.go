// Package cache keeps recently used, immutable values within a Pool of memory. A Cache finds them by key, and Slots
// by a field of the caller's own. All are safe for concurrent use, and a hit only sets a flag, so readers do not
// queue behind each other.
package cache

import (
	"sync"
	"sync/atomic"

	"github.com/tarnlake/tarn/internal/prefetch"
)

// Cache maps keys to values.
type Cache[K comparable, V any] struct {
	mu      sync.RWMutex // to change entries takes both this and the pool's lock
	entries map[K]*entry[K, V]
	ring    ring[K, V]
}

// New returns a cache that keeps up to most bytes of a pool.
func New[K comparable, V any](pool *Pool, most int64) *Cache[K, V] {
	c := &Cache[K, V]{entries: map[K]*entry[K, V]{}}
	c.ring = ring[K, V]{pool: pool, most: most, forget: func(key K) {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.entries, key)
	}}
	pool.join(&c.ring)
	return c
}

// Get returns the value of a key, if the cache has it.
func (c *Cache[K, V]) Get(key K) (value V, ok bool) {
	c.mu.RLock()
	e, ok := c.entries[key]
	c.mu.RUnlock()
	if !ok {
		return value, false
	}
	e.markUsed()
	return e.value, true
}

// Put sets the value of a key. A value that cannot fit only removes the old one.
func (c *Cache[K, V]) Put(key K, value V, size int64) {
	c.ring.pool.mu.Lock()
	defer c.ring.pool.mu.Unlock()
	c.ring.unlink(c.entries[key]) // readers go on finding it until it is replaced
	e := c.ring.add(key, value, size)
	c.mu.Lock()
	defer c.mu.Unlock()
	if e == nil {
		delete(c.entries, key)
	} else {
		c.entries[key] = e
	}
}

// Delete forgets a key.
func (c *Cache[K, V]) Delete(key K) {
	c.ring.pool.mu.Lock()
	defer c.ring.pool.mu.Unlock()
	c.ring.remove(c.entries[key])
}

// Slot is a place for one cached value, which the caller puts in a structure that its readers look at anyway. So a
// hit needs neither a map nor a lock. The zero value is empty.
type Slot[V any] struct {
	entry atomic.Pointer[entry[*Slot[V], V]]
}

// Get returns the slot's value, or nil. Only if use is set does that count against its eviction.
func (s *Slot[V]) Get(use bool) *V {
	e := s.entry.Load()
	if e == nil {
		return nil
	}
	if use {
		e.markUsed()
	}
	return &e.value
}

// Prefetch starts to bring what Get will read into the processor's cache.
func (s *Slot[V]) Prefetch() {
	if e := s.entry.Load(); e != nil {
		prefetch.Line(e)
		prefetch.Line(&e.used)
	}
}

// Slots fills slots, and empties them again to stay within a pool.
type Slots[V any] struct{ ring ring[*Slot[V], V] }

// NewSlots returns slots that may fill all of a pool between them.
func NewSlots[V any](pool *Pool) *Slots[V] {
	c := &Slots[V]{ring[*Slot[V], V]{pool: pool, most: pool.total, forget: func(s *Slot[V]) { s.entry.Store(nil) }}}
	pool.join(&c.ring)
	return c
}

// Put fills a slot, unless it is full or the value would take over a quarter of what the pool has for caches.
func (c *Slots[V]) Put(s *Slot[V], value V, size int64) {
	c.ring.pool.mu.Lock()
	defer c.ring.pool.mu.Unlock()
	if size+entryOverhead <= c.ring.pool.limit()/4 && s.entry.Load() == nil {
		s.entry.Store(c.ring.add(s, value, size))
	}
}

// Delete empties a slot.
func (c *Slots[V]) Delete(s *Slot[V]) {
	c.ring.pool.mu.Lock()
	defer c.ring.pool.mu.Unlock()
	c.ring.remove(s.entry.Load())
}

// entryOverhead is roughly the bytes that an entry and the reference to it take.
const entryOverhead = 128

type entry[K, V any] struct {
	value      V
	used       atomic.Bool // since the hand last passed
	key        K
	size       int64
	prev, next *entry[K, V]
}

// markUsed writes only if it must, so that readers of a hot entry do not contend for its cache line.
func (e *entry[K, V]) markUsed() {
	if !e.used.Load() {
		e.used.Store(true)
	}
}

// ring decides what to evict, by the clock rule: a hand goes round the entries, and takes the first that was not
// used since it last passed. The pool's lock guards it.
type ring[K, V any] struct {
	pool       *Pool
	hand       *entry[K, V] // the next to be considered for eviction
	kept, most int64
	forget     func(K) // removes the owner's reference to an entry
}

func (r *ring[K, V]) fullness() float64 { return float64(r.kept) / float64(r.most+1) }

// evict removes one entry of a ring that is not empty.
func (r *ring[K, V]) evict() {
	for r.hand.used.Swap(false) {
		r.hand = r.hand.next
	}
	r.remove(r.hand)
}

// add evicts entries until a new one fits. It returns nil for one that never could.
func (r *ring[K, V]) add(key K, value V, size int64) *entry[K, V] {
	size += entryOverhead
	if size > min(r.most, r.pool.limit()) {
		return nil
	}
	for r.kept+size > r.most {
		r.evict()
	}
	if !r.pool.makeRoom(size) {
		return nil
	}
	e := &entry[K, V]{key: key, value: value, size: size}
	if r.hand == nil {
		r.hand, e.prev, e.next = e, e, e
	} else {
		e.prev, e.next = r.hand.prev, r.hand
		e.prev.next, e.next.prev = e, e
	}
	r.kept += size
	r.pool.kept.Add(size)
	return e
}

// remove takes an entry out of the ring and away from its owner. It ignores nil.
func (r *ring[K, V]) remove(e *entry[K, V]) {
	if e != nil {
		r.unlink(e)
		r.forget(e.key)
	}
}

// unlink takes an entry out of the ring. It ignores nil.
func (r *ring[K, V]) unlink(e *entry[K, V]) {
	switch {
	case e == nil:
		return
	case e.next == e:
		r.hand = nil
	case e == r.hand:
		r.hand = e.next
	}
	e.prev.next, e.next.prev = e.next, e.prev
	e.prev, e.next = nil, nil // or a reader that still has the entry would keep those alive
	r.kept -= e.size
	r.pool.kept.Add(-e.size)
}
