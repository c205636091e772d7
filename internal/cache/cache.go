// Package cache keeps recently used values within a number of bytes.
package cache

import (
	"sync"
	"sync/atomic"
)

// Cache maps keys to immutable values, and evicts by the clock rule: a hit only sets a flag, so readers do
// not queue behind each other. It is safe for concurrent use.
type Cache[K comparable, V any] struct {
	mu      sync.RWMutex
	entries map[K]*entry[K, V]
	hand    *entry[K, V] // in a ring of all entries, the next to be considered for eviction
	free    int64
	budget  int64
}

type entry[K comparable, V any] struct {
	key        K
	value      V
	size       int64
	used       atomic.Bool
	prev, next *entry[K, V]
}

// overhead is roughly what an entry and its slot in the map take.
const overhead = 128

// New returns a cache that holds up to budget bytes.
func New[K comparable, V any](budget int64) *Cache[K, V] {
	return &Cache[K, V]{entries: map[K]*entry[K, V]{}, free: budget, budget: budget}
}

// Get returns the value of a key, if it is held.
func (c *Cache[K, V]) Get(key K) (value V, ok bool) {
	c.mu.RLock()
	e, ok := c.entries[key]
	c.mu.RUnlock()
	if !ok {
		return value, false
	}
	if !e.used.Load() {
		e.used.Store(true)
	}
	return e.value, true
}

// Put sets the value of a key. A value larger than the whole budget only removes the old one.
func (c *Cache[K, V]) Put(key K, value V, size int64) {
	size += overhead
	c.mu.Lock()
	defer c.mu.Unlock()
	if old, ok := c.entries[key]; ok {
		c.remove(old)
	}
	if size > c.budget {
		return
	}
	for c.free < size {
		if c.hand.used.Swap(false) {
			c.hand = c.hand.next
		} else {
			c.remove(c.hand)
		}
	}
	e := &entry[K, V]{key: key, value: value, size: size}
	if c.hand == nil {
		c.hand, e.prev, e.next = e, e, e
	} else {
		e.prev, e.next = c.hand.prev, c.hand
		e.prev.next, e.next.prev = e, e
	}
	c.entries[key] = e
	c.free -= size
}

// Delete forgets a key.
func (c *Cache[K, V]) Delete(key K) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e, ok := c.entries[key]; ok {
		c.remove(e)
	}
}

func (c *Cache[K, V]) remove(e *entry[K, V]) {
	e.prev.next, e.next.prev = e.next, e.prev
	if c.hand == e {
		if c.hand = e.next; c.hand == e {
			c.hand = nil
		}
	}
	delete(c.entries, e.key)
	c.free += e.size
}
