package core

import (
	"cmp"
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/tarnlake/tarn/table"
)

// Limits are server.Limits.
type Limits struct {
	Connections     int
	Body            int64
	Statement       time.Duration
	IdleTransaction time.Duration
	SlowClient      time.Duration
}

func (l *Limits) fillDefaults() error {
	if l.Connections < 0 || l.Body < 0 || min(l.Statement, l.IdleTransaction, l.SlowClient) < 0 {
		return Errorf(table.ErrInvalid, "a limit cannot be negative")
	}
	l.Connections = cmp.Or(l.Connections, 256)
	l.Body = cmp.Or(l.Body, 256<<20)
	l.Statement = cmp.Or(l.Statement, 10*time.Minute)
	l.IdleTransaction = cmp.Or(l.IdleTransaction, 5*time.Minute)
	l.SlowClient = cmp.Or(l.SlowClient, time.Minute)
	return nil
}

// The classes of what a limit refuses.
var (
	ErrTooManyConnections = errors.New("too many connections")
	ErrStatementTime      = errors.New("statement time")
)

// Admit counts a connection until it is released, which is safe to repeat.
func (c *Core) Admit() (release func(), _ error) {
	if c.connections.Add(1) > int64(c.Limits.Connections) {
		c.connections.Add(-1)
		c.refused.Add(1)
		return nil, Errorf(ErrTooManyConnections, "too many connections: the server takes %d (--max-connections); try again later", c.Limits.Connections)
	}
	return sync.OnceFunc(func() { c.connections.Add(-1) }), nil
}

// Statement limits the time of a statement, with the sending of its rows. The context's cause is then ErrStatementTime.
func (c *Core) Statement(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, c.Limits.Statement, StatementTime(c.Limits.Statement))
}

// StatementTime is the error of running for that long.
type StatementTime time.Duration

func (StatementTime) Unwrap() error { return ErrStatementTime }

func (t StatementTime) Error() string {
	return "cancelled after " + time.Duration(t).String() + ", which is as long as the server allows (--statement-timeout)"
}

// Guard returns a connection whose writes fail once the client takes less than ProgressBytes in the time for a slow client.
func (c *Core) Guard(conn net.Conn) net.Conn { return guarded{conn, c.Limits.SlowClient} }

// ProgressBytes is how much a client must move to show that it is still there.
const ProgressBytes = 64 << 10

type guarded struct {
	net.Conn
	patience time.Duration
}

func (g guarded) Write(data []byte) (written int, _ error) {
	for part := range slices.Chunk(data, ProgressBytes) {
		if err := g.SetWriteDeadline(time.Now().Add(g.patience)); err != nil {
			return written, err
		}
		n, err := g.Conn.Write(part)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}
