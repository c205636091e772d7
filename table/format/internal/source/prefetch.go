package source

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"
)

const (
	blockSize  = 64 << 10 // the size of a pipe's buffer
	blockCount = 64
)

// errTimeout is os.ErrDeadlineExceeded, but distinct from one that the file's own reader fails with.
var errTimeout = fmt.Errorf("no input came: %w", os.ErrDeadlineExceeded)

var blocks = sync.Pool{New: func() any { return new([blockSize]byte) }}

// prefetcher reads in a goroutine of its own, so that decompression runs beside parsing, and so that a wait for a
// pipe can end. No read of an io.Reader can be interrupted, so a goroutine that is blocked on a pipe outlives
// stop, until that read returns.
type prefetcher struct {
	full     chan block
	stopped  chan struct{}
	finished chan struct{}
	current  block
}

type block struct {
	buffer *[blockSize]byte
	data   []byte
	err    error // what follows data
}

// startPrefetcher calls open, reads c, and closes it.
func startPrefetcher(c *content, open func() error) *prefetcher {
	p := &prefetcher{full: make(chan block, blockCount), stopped: make(chan struct{}), finished: make(chan struct{})}
	go func() {
		defer close(p.finished)
		defer c.close()
		if err := open(); err != nil {
			p.send(block{err: err})
			return
		}
		for {
			buffer := blocks.Get().(*[blockSize]byte)
			n, err := c.reader.Read(buffer[:])
			if !p.send(block{buffer, buffer[:n], err}) || err != nil {
				return
			}
		}
	}()
	return p
}

func (p *prefetcher) send(b block) bool {
	select {
	case <-p.stopped:
		return false
	default:
	}
	select {
	case p.full <- b:
		return true
	case <-p.stopped:
		return false
	}
}

func (p *prefetcher) stop(wait bool) {
	close(p.stopped)
	if wait {
		<-p.finished
	}
}

func (p *prefetcher) read(ctx context.Context, dst []byte, wait time.Duration) (int, error) {
	for len(p.current.data) == 0 {
		if p.current.err != nil {
			return 0, p.current.err
		}
		if p.current.buffer != nil {
			blocks.Put(p.current.buffer)
		}
		var ok bool
		if p.current, ok = p.receive(ctx, wait); !ok {
			return 0, errTimeout
		}
	}
	n := copy(dst, p.current.data)
	p.current.data = p.current.data[n:]
	return n, nil
}

// receive returns the next block, or false if none comes in the given time.
func (p *prefetcher) receive(ctx context.Context, wait time.Duration) (block, bool) {
	if len(p.full) > 0 {
		return <-p.full, true
	}
	var timeout <-chan time.Time
	if wait != Forever {
		timeout = time.After(wait)
	}
	select {
	case b := <-p.full:
		return b, true
	case <-timeout:
		return block{}, false
	case <-ctx.Done():
		return block{err: context.Cause(ctx)}, true
	}
}
