package page

import (
	"sync"
	"sync/atomic"
)

// Memory past this size is not kept for the next row group.
const largestPooled = 32 << 20

var (
	encoders = sync.Pool{New: func() any { return new(Encoder) }}
	chunks   = sync.Pool{New: func() any { return new(Chunk) }}
)

// EncodeGroup calls encode for each of n columns, from up to threads goroutines, and emit for each result, one
// at a time and in order. A chunk is valid until emit returns. The first error stops it.
func EncodeGroup(n, threads int, encode func(i int, e *Encoder, c *Chunk) error, emit func(i int, c *Chunk) error) error {
	g := group{encode: encode, emit: emit, ready: make([]*Chunk, n)}
	var workers sync.WaitGroup
	for range min(n, threads) - 1 {
		workers.Go(g.work)
	}
	g.work()
	workers.Wait()
	return g.err
}

type group struct {
	encode func(int, *Encoder, *Chunk) error
	emit   func(int, *Chunk) error
	taken  atomic.Int64

	mu sync.Mutex
	// ready holds the chunks that wait for their turn. The one being emitted is taken out before emitted moves
	// on, so that no other worker finds anything to emit meanwhile.
	ready   []*Chunk
	emitted int
	err     error
}

func (g *group) work() {
	e := encoders.Get().(*Encoder)
	for {
		i := int(g.taken.Add(1)) - 1
		if i >= len(g.ready) {
			break
		}
		c := chunks.Get().(*Chunk)
		if !g.deliver(i, c, g.encode(i, e, c)) {
			break
		}
	}
	if cap(e.body)+cap(e.compacted.Data) <= largestPooled {
		encoders.Put(e)
	}
}

// deliver emits every chunk whose turn has come, and reports whether to go on.
func (g *group) deliver(i int, c *Chunk, err error) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.ready[i] = c
	for err == nil && g.err == nil && g.emitted < len(g.ready) && g.ready[g.emitted] != nil {
		i = g.emitted
		c, g.ready[i] = g.ready[i], nil
		g.mu.Unlock()
		if err = g.emit(i, c); cap(c.Data) <= largestPooled {
			chunks.Put(c)
		}
		g.mu.Lock()
		g.emitted++
	}
	if g.err == nil {
		g.err = err
	}
	return g.err == nil
}
