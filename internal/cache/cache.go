// Package cache keeps recently used, immutable values within a number of bytes. A Cache finds them by key, and Slots
// by a field of the caller's own. Both are safe for concurrent use, and a hit only sets a flag, so readers do not
// queue behind each other.
package cache

import (
	"sync"
	"sync/atomic"
)

// Cache maps keys to values.
type Cache[K comparable, V any] struct {
	mu      sync.RWMutex
	entries map[K]*entry[K, V]
	ring    ring[K, V]
}

// New returns a cache that keeps up to budget bytes.
func New[K comparable, V any](budget int64) *Cache[K, V] {
	entries := map[K]*entry[K, V]{}
	return &Cache[K, V]{entries: entries, ring: ring[K, V]{budget: budget, forget: func(key K) { delete(entries, key) }}}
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

// Put sets the value of a key. A value larger than the whole budget only removes the old one.
func (c *Cache[K, V]) Put(key K, value V, size int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ring.remove(c.entries[key])
	size += entryOverhead
	if size <= c.ring.budget {
		c.entries[key] = c.ring.add(key, value, size)
	}
}

// Delete forgets a key.
func (c *Cache[K, V]) Delete(key K) {
	c.mu.Lock()
	defer c.mu.Unlock()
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

// Slots fills slots, and empties them again to stay within a budget.
type Slots[V any] struct {
	mu   sync.Mutex
	ring ring[*Slot[V], V]
}

// NewSlots returns slots that keep up to budget bytes between them.
func NewSlots[V any](budget int64) *Slots[V] {
	return &Slots[V]{ring: ring[*Slot[V], V]{budget: budget, forget: func(s *Slot[V]) { s.entry.Store(nil) }}}
}

// Put fills a slot, unless it is full or the value would take over a quarter of the budget.
func (c *Slots[V]) Put(s *Slot[V], value V, size int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	size += entryOverhead
	if size <= c.ring.budget/4 && s.entry.Load() == nil {
		s.entry.Store(c.ring.add(s, value, size))
	}
}

// Delete empties a slot.
func (c *Slots[V]) Delete(s *Slot[V]) {
	c.mu.Lock()
	defer c.mu.Unlock()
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
// used since it last passed. Its owner locks it.
type ring[K, V any] struct {
	hand         *entry[K, V] // the next to be considered for eviction
	used, budget int64
	forget       func(K) // removes the owner's reference to an entry
}

// add evicts entries until a new one fits. Its size must be within the budget.
func (r *ring[K, V]) add(key K, value V, size int64) *entry[K, V] {
	for r.used+size > r.budget {
		if r.hand.used.Swap(false) {
			r.hand = r.hand.next
		} else {
			r.remove(r.hand)
		}
	}
	e := &entry[K, V]{key: key, value: value, size: size}
	if r.hand == nil {
		r.hand, e.prev, e.next = e, e, e
	} else {
		e.prev, e.next = r.hand.prev, r.hand
		e.prev.next, e.next.prev = e, e
	}
	r.used += size
	return e
}

// remove takes an entry out. It ignores nil.
func (r *ring[K, V]) remove(e *entry[K, V]) {
	switch {
	case e == nil:
		return
	case e.next == e:
		r.hand = nil
	case e == r.hand:
		r.hand = e.next
	}
	e.prev.next, e.next.prev = e.next, e.prev
	r.used -= e.size
	r.forget(e.key)
}
