package source

import (
	"context"
	"errors"
	"sync"
	"time"
)

const (
	blockSize  = 64 << 10 // what a pipe holds
	blockCount = 64
)

var errQuiet = errors.New("quiet")

var blocks = sync.Pool{New: func() any { return new([blockSize]byte) }}

// pump reads in a goroutine of its own, so that decompression runs beside parsing, and so that a wait for a
// pipe can end. No read of an io.Reader can be interrupted, so a goroutine that is blocked on a pipe outlives
// stop, until that read returns.
type pump struct {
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

// startPump calls open, reads c, and closes it.
func startPump(c *content, open func() error) *pump {
	p := &pump{full: make(chan block, blockCount), stopped: make(chan struct{}), finished: make(chan struct{})}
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

func (p *pump) send(b block) bool {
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

func (p *pump) stop(wait bool) {
	if close(p.stopped); wait {
		<-p.finished
	}
}

func (p *pump) read(ctx context.Context, dst []byte, wait time.Duration) (int, error) {
	for len(p.current.data) == 0 {
		if p.current.err != nil {
			return 0, p.current.err
		}
		if p.current.buffer != nil {
			blocks.Put(p.current.buffer)
		}
		p.current = p.receive(ctx, wait)
		if errors.Is(p.current.err, errQuiet) {
			p.current = block{}
			return 0, errQuiet
		}
	}
	n := copy(dst, p.current.data)
	p.current.data = p.current.data[n:]
	return n, nil
}

func (p *pump) receive(ctx context.Context, wait time.Duration) block {
	if len(p.full) > 0 {
		return <-p.full
	}
	var quiet <-chan time.Time
	if wait != Forever {
		quiet = time.After(wait)
	}
	select {
	case b := <-p.full:
		return b
	case <-quiet:
		return block{err: errQuiet}
	case <-ctx.Done():
		return block{err: context.Cause(ctx)}
	}
}
