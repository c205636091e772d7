package filecache

import (
	"context"
	"slices"
	"time"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/table/remote/internal/layout"
)

const (
	// Loads that nobody waits for yet run as far as they fit in aheadBytes, where each weighs at least leastWeight: 64 at most.
	aheadBytes  = 32 << 20
	leastWeight = aheadBytes / 64
	// mostQueued bounds what is still fetched after its reader has gone.
	mostQueued = 256 << 20
)

// load makes some neighbouring chunks of a piece ready, by checking those that its file has and fetching the rest.
type load struct {
	from, to int64              // within the piece
	hurry    context.CancelFunc // lets it pass the loads that nobody waits for
	done     chan struct{}      // closed once the following are set
	data     []byte
	err      error
}

// Prefetch starts to load some ranges of a file, unless so much is on its way that it would be evicted before it is read.
func (c *Cache) Prefetch(f layout.File, ranges ...disk.Range) {
	wanted := make([]chunks, f.File.Size/pieceSize+1)
	for _, r := range ranges {
		for from, to := max(r.From, 0), min(r.To, f.File.Size); from < to; from += pieceSize - from%pieceSize {
			start := from - from%pieceSize
			wanted[from/pieceSize] |= chunksOf(from-start, min(to-start, pieceSize))
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for index, some := range wanted {
		if some != 0 && c.queued < min(c.Limit/4, mostQueued) && c.life.Err() == nil {
			c.start(f, c.piece(f, int64(index)), some)
		}
	}
}

// need returns the loads that bring some chunks which are not ready, and hurries them. The caller holds mu.
func (c *Cache) need(f layout.File, p *piece, wanted chunks) (loads []*load) {
	c.start(f, p, wanted)
	for _, l := range p.loads {
		if chunksOf(l.from, l.to)&wanted != 0 {
			l.hurry()
			loads = append(loads, l)
		}
	}
	return loads
}

// start starts loads for those of some chunks that are neither ready nor on their way. The caller holds mu.
func (c *Cache) start(f layout.File, p *piece, wanted chunks) {
	wanted &^= p.ready
	for _, l := range p.loads {
		wanted &^= chunksOf(l.from, l.to)
	}
	for wanted != 0 {
		from, to := wanted.firstRun()
		to = min(to, from+c.step()/chunkSize*chunkSize, f.File.Size-p.id.index*pieceSize)
		wanted &^= chunksOf(from, to)
		patient, hurry := context.WithCancel(c.life)
		l := &load{from: from, to: to, hurry: hurry, done: make(chan struct{})}
		p.loads, p.users, c.queued = append(p.loads, l), p.users+1, c.queued+to-from
		c.loads.Go(func() { c.run(patient, f, p, l) })
	}
}

func (c *Cache) run(patient context.Context, f layout.File, p *piece, l *load) {
	defer c.leave(p)
	defer close(l.done)
	defer l.hurry()
	if weight := max(l.to-l.from, leastWeight); c.ahead.Acquire(patient, weight) == nil {
		defer c.ahead.Release(weight)
	}
	l.data = make([]byte, l.to-l.from)
	offset, n := p.id.index*pieceSize+l.from, 0
	if p.file != nil {
		n, _ = p.file.ReadAt(l.data, l.from) // what is not read is fetched
	}
	n = f.Intact(l.data[:n], offset)
	stored := n == len(l.data)
	if !stored {
		if l.err = c.Fetch(c.life, f, l.data[n:], offset+int64(n)); l.err == nil {
			stored = c.keep(p, l.data[n:], l.from+int64(n))
		}
	}

	c.mu.Lock()
	p.loads, c.queued = slices.DeleteFunc(p.loads, func(other *load) bool { return other == l }), c.queued-(l.to-l.from)
	touch := stored && n == len(l.data) && time.Since(p.touched) > touchEvery
	if stored {
		p.ready, p.touched = p.ready|chunksOf(l.from, l.to), time.Now()
	}
	c.mu.Unlock()
	if touch {
		_, _ = p.file.WriteAt(l.data[:1], l.from) // as in readPiece
	}
}
