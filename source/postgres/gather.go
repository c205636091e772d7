package postgres

import (
	"bufio"
	"context"
	"net"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// The server writes each message of the log by itself. To a reader that keeps up, every write is a packet and a wake-up, which
// costs the server several times what decoding the log does. If the reader pauses, TCP joins them.
const (
	backlogPause = 20 * time.Millisecond
	// backlogAge is how long after its commit a transaction is sent, where speed matters more than delay.
	backlogAge = 200 * time.Millisecond
	// trickle is the size of a read below which the reader is keeping up.
	trickle    = 32 << 10
	readBuffer = 256 << 10
)

// gathering returns a dialer whose TCP connections pause after a small read, while behind is set. That has to happen
// below TLS, whose reads are always small.
func gathering(dial pgconn.DialFunc, behind *atomic.Bool) pgconn.DialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		c, err := dial(ctx, network, address)
		if err != nil || network != "tcp" {
			return c, err
		}
		return bufferedConn{c, bufio.NewReaderSize(&pausingReader{conn: c, behind: behind}, readBuffer)}, nil
	}
}

type bufferedConn struct {
	net.Conn
	buffer *bufio.Reader
}

func (c bufferedConn) Read(p []byte) (int, error) { return c.buffer.Read(p) }

type pausingReader struct {
	conn      net.Conn
	behind    *atomic.Bool
	trickling bool
}

func (r *pausingReader) Read(p []byte) (int, error) {
	if r.trickling && r.behind.Load() {
		time.Sleep(backlogPause)
	}
	n, err := r.conn.Read(p)
	r.trickling = n > 0 && n < trickle
	return n, err
}
