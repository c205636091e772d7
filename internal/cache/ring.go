package cache

import "sync/atomic"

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
