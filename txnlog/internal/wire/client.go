package wire

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"
)

// idleConnections is how many connections a client keeps for later requests.
const idleConnections = 16

// ErrUnsent is a failure before the owner could have seen the request.
var ErrUnsent = errors.New("the owner cannot be reached")

// Client is another process's end of the socket. It is safe for concurrent use.
type Client struct {
	Dir     string
	Timeout time.Duration // for each sign of life

	mu     sync.Mutex
	idle   []*connection
	closed bool
}

type connection struct {
	net.Conn
	in *bufio.Reader
}

// Call sends a request and returns its answer. A silent owner is os.ErrDeadlineExceeded.
func (c *Client) Call(ctx context.Context, request []byte) ([]byte, error) {
	conn, err := c.take()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnsent, err)
	}
	unwatch := context.AfterFunc(ctx, func() { _ = conn.Close() })
	r, err := c.exchange(conn, request)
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

func (c *Client) exchange(conn *connection, request []byte) ([]byte, error) {
	if err := conn.SetDeadline(time.Now().Add(c.Timeout)); err != nil {
		return nil, err
	}
	if _, err := conn.Write(frame(request)); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnsent, err)
	}
	for {
		if r, err := receive(conn.in); r != nil || err != nil {
			return r, err
		}
		if err := conn.SetDeadline(time.Now().Add(c.Timeout)); err != nil {
			return nil, err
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
	conn, err := dial(c.Dir)
	if err != nil {
		return nil, err
	}
	return &connection{conn, bufio.NewReader(conn)}, nil
}

func (c *Client) put(conn *connection) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed || len(c.idle) == idleConnections {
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
