// Package web serves the routes that docs/http.md describes.
//
// It speaks only HTTP/1.1, so a connection has one request at a time. That makes the limit on connections one on requests too,
// and lets a connection remember things without a lock.
package web

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/tarnlake/tarn/server/internal/core"
)

const (
	headerTime  = 10 * time.Second // the longest wait for a handshake, or for the rest of a request's header
	headerBytes = 256 << 10        // enough for a stream's state as a parameter
	grace       = 5 * time.Second  // how long the requests in progress may go on once the server is stopped
)

var errStopping = errors.New("the server is stopping")

// Serve returns nil once ctx has ended and every request with it.
func Serve(ctx context.Context, c *core.Core, l net.Listener) error {
	requests, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	defer cancel(nil)
	open := &clients{core: c}
	server := &http.Server{
		Handler:           newHandler(ctx, c),
		BaseContext:       func(net.Listener) context.Context { return requests },
		ConnContext:       open.add,
		ConnState:         open.remove,
		ReadHeaderTimeout: min(headerTime, c.Limits.SlowClient),
		IdleTimeout:       c.Limits.SlowClient,
		MaxHeaderBytes:    headerBytes,
		ErrorLog:          slog.NewLogLogger(c.Logger.Handler(), slog.LevelDebug), // failed handshakes, which anyone can cause
	}
	l = guardedListener{l, c}
	if c.TLS != nil {
		config := c.TLS.Clone()
		config.NextProtos = []string{"http/1.1"}
		l = tls.NewListener(l, config)
	}
	served := make(chan error, 1)
	go func() { served <- server.Serve(l) }()
	var err error
	select {
	case err = <-served:
	case <-ctx.Done():
		waiting, stop := context.WithTimeout(requests, grace)
		defer stop()
		_ = server.Shutdown(waiting) // what has not ended by then is cut off
		<-served
	}
	cancel(errStopping)
	_ = server.Close() // it reports only the listener, which is closed
	open.all.Wait()
	return err
}

type guardedListener struct {
	net.Listener
	core *core.Core
}

func (l guardedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return l.core.Guard(conn), nil
}

// client is what a connection keeps from one request to the next.
type client struct {
	refused error // it is beyond the limit

	credentials string // the Authorization header that proved the account
	account     *core.Account
	lastGet     getParams
	rows        rowEncoders
}

type clientKey struct{}

// clients are the open connections.
type clients struct {
	core     *core.Core
	releases sync.Map // net.Conn → func()
	all      sync.WaitGroup
}

func (s *clients) add(ctx context.Context, conn net.Conn) context.Context {
	s.all.Add(1)
	release, err := s.core.Admit()
	if err == nil {
		s.releases.Store(conn, release)
	}
	return context.WithValue(ctx, clientKey{}, &client{refused: err})
}

func (s *clients) remove(conn net.Conn, state http.ConnState) {
	if state != http.StateClosed {
		return
	}
	if release, ok := s.releases.LoadAndDelete(conn); ok {
		release.(func())()
	}
	s.all.Done()
}
