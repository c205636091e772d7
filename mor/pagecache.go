package mor

import (
	"sync"
	"sync/atomic"

	"github.com/tarnlake/tarn/internal/parquet/page"
)

// pageCache holds verified pages and dictionaries within a number of bytes, and evicts by the clock rule. It has
// no map and a hit takes no lock: each page hangs from a slot in its directory, where a reader is looking anyway.
type pageCache struct {
	mu           sync.Mutex
	hand         *cachedPage // in a ring of all pages, the next to be considered for eviction
	free, budget int64
}

type slot = atomic.Pointer[cachedPage]

// cachedPage is the body of a page, or a dictionary.
type cachedPage struct {
	body       page.Body
	dictionary *page.Dictionary
	used       atomic.Bool

	size       int64
	slot       *slot
	prev, next *cachedPage
}

func (p *cachedPage) touch() {
	if !p.used.Load() {
		p.used.Store(true)
	}
}

// put fills a slot, unless another reader has or the page is too large.
func (c *pageCache) put(s *slot, p *cachedPage) {
	const overhead = 128
	p.slot, p.size = s, int64(p.body.Size())+overhead
	if p.dictionary != nil {
		p.size += int64(p.dictionary.Size())
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.Load() != nil || p.size > c.budget/4 {
		return
	}
	for c.free < p.size {
		if c.hand.used.Swap(false) {
			c.hand = c.hand.next
		} else {
			c.remove(c.hand)
		}
	}
	if c.hand == nil {
		c.hand, p.prev, p.next = p, p, p
	} else {
		p.prev, p.next = c.hand.prev, c.hand
		p.prev.next, p.next.prev = p, p
	}
	c.free -= p.size
	s.Store(p)
}

// drop empties the slots of some pages.
func (c *pageCache) drop(refs []pageRef) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := range refs {
		if p := refs[i].cached.Load(); p != nil {
			c.remove(p)
		}
	}
}

func (c *pageCache) remove(p *cachedPage) {
	p.prev.next, p.next.prev = p.next, p.prev
	if c.hand == p {
		if c.hand = p.next; c.hand == p {
			c.hand = nil
		}
	}
	p.slot.Store(nil)
	c.free += p.size
}
