package server

import (
	"context"
	"crypto/tls"
	"io"
	"log/slog"
	"net"
	"time"

	"golang.org/x/net/netutil"

	"github.com/tarnlake/tarn/server/internal/core"
	"github.com/tarnlake/tarn/table"
)

// Options say how to serve. Errors name each option by the flag of tarn service that sets it.
type Options struct {
	// TLS (--tls-cert, --tls-key) is what every client must then use.
	TLS *tls.Config
	// Insecure (--insecure) allows a listener that other machines can reach, though there is no TLS.
	Insecure bool
	// Limits hold for all listeners together.
	Limits Limits
	// Memory is the SQL engine's budget in bytes, apart from the lake's own. The default is 1 GiB.
	Memory int64
	// Logger is told of failures that are not a client's fault. The default is silence.
	Logger *slog.Logger
}

// Limits bound what clients can take. Each that is zero has its default.
type Limits struct {
	// Connections (--max-connections) is how many may be open at once: 256.
	Connections int
	// Body (--max-body) is the size in bytes of the largest request: 256 MiB.
	Body int64
	// Statement (--statement-timeout) is how long a statement or a request may take, with the sending of its rows: 10 minutes.
	Statement time.Duration
	// IdleTransaction (--idle-transaction-timeout) is how long an open transaction may wait for its client: 5 minutes.
	IdleTransaction time.Duration
	// SlowClient (--slow-client-timeout) is how long a client may take over each 64 KiB of a request or a reply: a minute.
	SlowClient time.Duration
}

// Server serves one lake, on any number of listeners.
type Server struct {
	core     *core.Core
	insecure bool
}

// New returns the server of a lake, which stays the caller's to close. A lake with no user is [table.ErrInvalid]. The caller
// must close the server.
func New(ctx context.Context, lake *table.Lake, o Options) (*Server, error) {
	if lake == nil {
		return nil, core.Errorf(table.ErrInvalid, "a server needs an open lake")
	}
	c, err := core.New(ctx, core.Config{Lake: lake, Limits: core.Limits(o.Limits), TLS: o.TLS, Logger: o.Logger, Memory: o.Memory})
	if err != nil {
		return nil, err
	}
	return &Server{c, o.Insecure}, nil
}

// Close frees the SQL engine, and is for when the listeners have been served. It is safe to repeat.
func (s *Server) Close() error { return s.core.Close() }

// WriteMetrics writes the counts and latencies of requests in Prometheus's text format.
func (s *Server) WriteMetrics(w io.Writer) error { return s.core.WriteMetrics(w) }

// beingRefused is how many connections beyond the limit are taken at once, only to be told so. Others wait in the kernel, so
// that clients cannot use up the process's descriptors.
const beingRefused = 64

// serve runs a protocol on a listener, and closes that.
func (s *Server) serve(ctx context.Context, l net.Listener, protocol func(context.Context, *core.Core, net.Listener) error) error {
	defer l.Close()
	if tcp, ok := l.Addr().(*net.TCPAddr); ok && !tcp.IP.IsLoopback() && s.core.TLS == nil && !s.insecure {
		return core.Errorf(table.ErrInvalid, "other machines can reach %s, so it needs TLS; give --tls-cert and --tls-key, or --insecure", tcp)
	}
	return protocol(ctx, s.core, netutil.LimitListener(l, s.core.Limits.Connections+beingRefused))
}
