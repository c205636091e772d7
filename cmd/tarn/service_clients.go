package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/tarnlake/tarn/server"
	"github.com/tarnlake/tarn/table"
)

// clientFlags are those with which the service lets the lake's users in.
type clientFlags struct {
	protocols []*protocol
	options   server.Options
	cert, key string
}

// protocol is one that package server speaks.
type protocol struct {
	name    string // of its flag
	address string // empty if it was not asked for
	serve   func(*server.Server, context.Context, net.Listener) error
}

func newClientFlags(cmd *cobra.Command) *clientFlags {
	postgres := &protocol{name: "postgres", serve: (*server.Server).Postgres}
	web := &protocol{name: "http", serve: (*server.Server).HTTP}
	f := &clientFlags{protocols: []*protocol{postgres, web}}
	flags, limits := cmd.Flags(), &f.options.Limits
	flags.Var(parsed(&postgres.address, parseAddress), postgres.name, "serve the PostgreSQL protocol at this `ADDRESS`, such as 127.0.0.1:5432")
	flags.Var(parsed(&web.address, parseAddress), web.name, "serve lookups, writes, changes and SQL over HTTP at this `ADDRESS`, such as 127.0.0.1:8080")
	flags.Var(nonBlank(&f.cert), "tls-cert", "the PEM `FILE` of the certificate for --postgres, --http and --iceberg, which then take only TLS")
	flags.Var(nonBlank(&f.key), "tls-key", "the PEM `FILE` of the certificate's key")
	flags.BoolVar(&f.options.Insecure, "insecure", false, "let other machines connect with no TLS")
	flags.Var(parsed(&limits.Connections, parsePositive), "max-connections", "take `N` connections at once (default 256)")
	flags.Var(parsed(&limits.Body, positive(table.ParseSize)), "max-body", "the `SIZE` of the largest request (default 256MiB)")
	timeout := func(into *time.Duration, name, usage string) {
		flags.Var(parsed(into, positive(table.ParseDuration)), name, usage)
	}
	timeout(&limits.Statement, "statement-timeout", "cancel a statement or a request after this `DURATION` (default 10m)")
	timeout(&limits.IdleTransaction, "idle-transaction-timeout", "end a session whose transaction has waited for this `DURATION` (default 5m)")
	timeout(&limits.SlowClient, "slow-client-timeout", "hang up on a client that takes this `DURATION` over 64KiB (default 1m)")
	return f
}

// positive is parse for a limit, which 0 does not turn off.
func positive[T ~int64](parse func(string) (T, error)) func(string) (T, error) {
	return func(text string) (T, error) {
		value, err := parse(text)
		if err == nil && value <= 0 {
			err = errors.New("give more than 0")
		}
		return value, err
	}
}

func (f *clientFlags) check(cmd *cobra.Command) error {
	for _, p := range f.protocols {
		if p.address == "" || f.cert != "" || f.options.Insecure {
			continue
		}
		if at, err := net.ResolveTCPAddr("tcp", p.address); err == nil && !at.IP.IsLoopback() {
			return usagef("other machines can reach --%s %s, so it needs TLS; give --tls-cert and --tls-key, or --insecure", p.name, p.address)
		}
	}
	if f.cert != "" && !f.asked() && !given(cmd, "iceberg") {
		return usagef("--tls-cert needs --postgres, --http or --iceberg")
	}
	return cmp.Or(needs(cmd, "tls-cert", "tls-key"), needs(cmd, "tls-key", "tls-cert"), excludes(cmd, "once", "postgres", "http"))
}

func (f *clientFlags) asked() bool { return f.protocols[0].address+f.protocols[1].address != "" }

// loadTLS returns nil if there is no certificate.
func (f *clientFlags) loadTLS() (*tls.Config, error) {
	if f.cert == "" {
		return nil, nil
	}
	pair, err := tls.LoadX509KeyPair(f.cert, f.key)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert %s, --tls-key %s: %w", f.cert, f.key, err)
	}
	return &tls.Config{Certificates: []tls.Certificate{pair}}, nil
}

// newServer returns nil if no protocol was asked for.
func (a *app) newServer(ctx context.Context, lake *table.Lake, f *clientFlags) (*server.Server, error) {
	if !f.asked() {
		return nil, nil
	}
	f.options.Memory, f.options.Logger = a.memory, slog.New(slog.NewTextHandler(a.stderr, nil))
	return server.New(ctx, lake, f.options)
}

func (a *app) listenForClients(ctx context.Context, servers *errgroup.Group, s *server.Server, f *clientFlags) error {
	for _, p := range f.protocols {
		if p.address == "" {
			continue
		}
		listener, err := net.Listen("tcp", p.address)
		if err != nil {
			return fmt.Errorf("--%s: %w", p.name, err)
		}
		scheme := p.name
		if scheme == "http" && f.options.TLS != nil {
			scheme = "https"
		}
		a.say("serving %s at %s://%s", p.name, scheme, listener.Addr())
		servers.Go(func() error { return p.serve(s, ctx, listener) })
	}
	return nil
}
