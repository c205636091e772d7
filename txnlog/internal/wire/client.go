package wire

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// ErrUnsent is a failure before the owner could have seen the request.
var ErrUnsent = errors.New("the owner cannot be reached")

// Client is another process's end of the socket. It has as many connections as it has had calls at once. It is safe for
// concurrent use.
type Client struct {
	Dir     string
	Timeout time.Duration // for each sign of life

	owner atomic.Int64 // the id of the process that was last connected to

	mu     sync.Mutex
	idle   []*connection
	closed bool
}

type connection struct {
	*net.UnixConn
	timeout time.Duration
	in      *bufio.Reader
}

// patiently runs a read or a write with the timeout. The last tenth of that starts anew, since it may be this process
// that was stopped for so long, and not the owner.
func (c *connection) patiently(transfer func() error) (err error) {
	for _, wait := range [...]time.Duration{c.timeout - c.timeout/10, c.timeout / 10} {
		if err = c.SetDeadline(time.Now().Add(wait)); err == nil {
			err = transfer()
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
	}
	return err
}

func (c *connection) Read(data []byte) (n int, err error) {
	err = c.patiently(func() (err error) {
		n, err = c.UnixConn.Read(data)
		return err
	})
	return n, err
}

func (c *connection) send(request []byte) error {
	rest := frame(request)
	return c.patiently(func() error {
		n, err := c.Write(rest)
		rest = rest[n:]
		return err
	})
}

// Owner returns the id of the process that was last connected to, or 0 if that is not known.
func (c *Client) Owner() int { return int(c.owner.Load()) }

// Call sends a request and returns its answer. A silent owner is os.ErrDeadlineExceeded.
func (c *Client) Call(ctx context.Context, request []byte) ([]byte, error) {
	conn, err := c.take()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnsent, err)
	}
	unwatch := context.AfterFunc(ctx, func() { _ = conn.Close() })
	r, err := conn.exchange(request)
	if unwatch() && err == nil {
		c.put(conn)
		return r, nil
	}
	_ = conn.Close()
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	c.hangUp(false) // the other connections led to the same owner
	return nil, err
}

func (c *connection) exchange(request []byte) ([]byte, error) {
	if err := c.send(request); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnsent, err)
	}
	for {
		if r, err := receive(c.in); r != nil || err != nil {
			return r, err
		}
	}
}

func (c *Client) take() (*connection, error) {
	c.mu.Lock()
	if n := len(c.idle); n > 0 {
		defer c.mu.Unlock()
		conn := c.idle[n-1]
		c.idle = c.idle[:n-1]
		return conn, nil
	}
	c.mu.Unlock()
	socket, err := dial(c.Dir)
	if err != nil {
		if !errors.Is(err, syscall.EAGAIN) { // which is a full backlog
			c.owner.Store(0)
		}
		return nil, err
	}
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { c.owner.Store(int64(peerProcess(int(fd)))) }) // it is only for messages
	}
	conn := &connection{UnixConn: socket, timeout: c.Timeout}
	conn.in = bufio.NewReader(conn)
	return conn, nil
}

func (c *Client) put(conn *connection) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		_ = conn.Close()
	} else {
		c.idle = append(c.idle, conn)
	}
}

// Close hangs up the idle connections, and each other one when its call ends.
func (c *Client) Close() { c.hangUp(true) }

func (c *Client) hangUp(forGood bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.idle {
		_ = conn.Close()
	}
	c.idle, c.closed = nil, c.closed || forGood
}
