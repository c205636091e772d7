package wire

import (
	"context"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const (
	pollOp = iota + 1
	wakeOp
)

// poller answers polls once it was asked to wake, and counts those that wait.
type poller struct {
	woken                chan struct{}
	waiting, most, asked atomic.Int64
}

func (p *poller) Slow(op uint8) bool   { return op == pollOp }
func (p *poller) Waits(op uint8) bool  { return op == pollOp }
func (p *poller) Status(Header) Status { return Status{} }

func (p *poller) Share() (*os.File, error) { return nil, errors.ErrUnsupported }

func (p *poller) Serve(ctx context.Context, h Header, _ []byte) ([]byte, error) {
	if h.Op == wakeOp {
		close(p.woken)
	}
	if n := p.waiting.Add(1); n > p.most.Load() {
		p.most.Store(n)
	}
	defer p.waiting.Add(-1)
	p.asked.Add(1)
	select {
	case <-p.woken:
		return Encode(Status{}, struct{}{})
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func TestLongPollsBeyondTheLimitKeepNobodyOut(t *testing.T) {
	const limit, polls = 4, 40
	dir, p := t.TempDir(), &poller{woken: make(chan struct{})}
	server, err := Serve(dir, dir, limit, p)
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	ask := func(op uint8) { // as a caller of any release does
		client := Client{Dir: dir, Timeout: time.Minute}
		defer client.Close()
		request, _ := Encode(Header{Op: op}, struct{}{})
		for {
			if _, err := client.Call(t.Context(), request); err == nil {
				return
			}
		}
	}
	var callers sync.WaitGroup
	for range polls {
		callers.Go(func() { ask(pollOp) })
	}
	for p.asked.Load() < polls {
		time.Sleep(time.Millisecond)
	}
	ask(wakeOp)
	callers.Wait()
	if most := p.most.Load(); most > limit {
		t.Fatalf("%d calls were served at once", most)
	}
}
