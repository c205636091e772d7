package cache

import (
	"sync"
	"sync/atomic"
)

// Pool is memory that several caches share, and that they give up to work which takes it.
//
// Each cache has a most that it may keep, and those may add up to more than the pool. When the pool is full, the cache
// that is nearest to its most evicts. So one cache can use the memory that others do not need, but however busy it is,
// it cannot crowd them out.
type Pool struct {
	total       int64
	kept, taken atomic.Int64

	mu    sync.Mutex // guards the rings, and is locked before any Cache's own lock
	rings []evicter
}

// evicter is a ring of any type.
type evicter interface {
	fullness() float64
	evict()
}

// LeastShare is the divisor of the part of a pool that its caches may keep however much is taken. Reads that cannot
// keep even a file's index do not slow down by a little, but many times over.
const LeastShare = 10

// NewPool returns a pool of the given bytes.
func NewPool(total int64) *Pool { return &Pool{total: total} }

// Total returns the pool's size.
func (p *Pool) Total() int64 { return p.total }

// Kept returns the bytes that the caches keep.
func (p *Pool) Kept() int64 { return p.kept.Load() }

// Take makes the caches do without some bytes until they are given back. It never waits for memory.
func (p *Pool) Take(bytes int64) {
	p.taken.Add(bytes)
	if p.kept.Load() > p.limit() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.makeRoom(0)
	}
}

// GiveBack undoes Take.
func (p *Pool) GiveBack(bytes int64) { p.taken.Add(-bytes) }

// limit is the most that the caches may keep at present.
func (p *Pool) limit() int64 { return max(p.total-p.taken.Load(), p.total/LeastShare) }

// makeRoom evicts entries until the given bytes fit. If they never could, it evicts none and reports false.
func (p *Pool) makeRoom(bytes int64) bool {
	limit := p.limit()
	if bytes > limit {
		return false
	}
	for p.kept.Load()+bytes > limit {
		fullest := p.rings[0]
		for _, r := range p.rings[1:] {
			if r.fullness() > fullest.fullness() {
				fullest = r
			}
		}
		fullest.evict()
	}
	return true
}

func (p *Pool) join(r evicter) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rings = append(p.rings, r)
}
