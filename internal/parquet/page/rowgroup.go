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

// EncodeRowGroup calls encode for each of n columns, from up to threads goroutines, and emit for each result, one
// at a time and in order. A chunk is valid until emit returns. The first error stops it.
func EncodeRowGroup(n, threads int, encode func(i int, e *Encoder, c *Chunk) error, emit func(i int, c *Chunk) error) error {
	j := rowGroupJob{encode: encode, emit: emit, ready: make([]*Chunk, n)}
	var workers sync.WaitGroup
	for range min(n, threads) - 1 {
		workers.Go(j.work)
	}
	j.work()
	workers.Wait()
	return j.err
}

// rowGroupJob is what the goroutines of one EncodeRowGroup share.
type rowGroupJob struct {
	encode func(int, *Encoder, *Chunk) error
	emit   func(int, *Chunk) error
	taken  atomic.Int64

	mu sync.Mutex
	// ready holds the chunks that wait for an earlier one. The one being emitted is taken out before emitted moves
	// on, so that no other worker finds anything to emit meanwhile.
	ready   []*Chunk
	emitted int
	err     error
}

func (j *rowGroupJob) work() {
	e := encoders.Get().(*Encoder)
	for {
		i := int(j.taken.Add(1)) - 1
		if i >= len(j.ready) {
			break
		}
		c := chunks.Get().(*Chunk)
		if !j.deliver(i, c, j.encode(i, e, c)) {
			break
		}
	}
	if cap(e.body)+cap(e.compacted.Data)+4*cap(e.levels.definition) <= largestPooled {
		encoders.Put(e)
	}
}

// deliver takes chunk i, emits every chunk that is next in order, and reports whether to go on.
func (j *rowGroupJob) deliver(i int, c *Chunk, err error) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.ready[i] = c
	for err == nil && j.err == nil && j.emitted < len(j.ready) && j.ready[j.emitted] != nil {
		i = j.emitted
		c, j.ready[i] = j.ready[i], nil
		j.mu.Unlock()
		err = j.emit(i, c)
		if cap(c.Data) <= largestPooled {
			chunks.Put(c)
		}
		j.mu.Lock()
		j.emitted++
	}
	if j.err == nil {
		j.err = err
	}
	return j.err == nil
}
