package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/tarnlake/tarn/source"
	"github.com/tarnlake/tarn/table"
)

// endpoint is something that the service offers over HTTP.
type endpoint struct {
	name    string // of its flag
	address string // empty if it was not asked for
	path    string // where to point a client
	handler func(*table.Lake) (http.Handler, error)
	tls     *tls.Config // nil for none
}

func (a *app) serviceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "service",
		Short: "Maintain the whole lake, and serve it, until stopped",
		Long: `Maintain every table until stopped: compact, grow, clean, cluster, build indexes, refresh
views and publish. Writers do all this too, but only for as long as they run.

With --postgres and --http it serves the lake to those whom tarn user has added.
With --replicate it ships every commit to a remote, and cleans that.`,
		Example: `  tarn service --postgres 127.0.0.1:5432 --http 127.0.0.1:8080
  tarn service --postgres :5432 --tls-cert cert.pem --tls-key key.pem
  tarn service --replicate s3://lakes/shop --keep 30d
  tarn service --metrics 127.0.0.1:9090
  tarn service --iceberg 127.0.0.1:8181
  tarn service --once`,
	}
	once := cmd.Flags().Bool("once", false, "do the maintenance that is due, and exit")
	clients, metrics, catalog := newClientFlags(cmd), metricsFlag(cmd), icebergFlags(cmd)
	shipping := replicationFlags(cmd)
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		return cmp.Or(needs(cmd, "iceberg", "iceberg-token-file"), shipping.check(cmd), excludes(cmd, "once", metrics.name, catalog.name), clients.check(cmd))
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if *once {
			return a.withLake(writing, func(lake *table.Lake) error {
				stop := a.showProgress("maintaining", nil)
				err := lake.Maintain(cmd.Context())
				stop()
				if err := a.sayOnSuccess(err, "did the maintenance that was due in %s", a.lakeDir()); err != nil || shipping.url == "" {
					return err
				}
				return a.ship(cmd.Context(), lake, shipping.url, shipping.options())
			})
		}
		if catalog.tls, err = clients.loadTLS(); err != nil {
			return err
		}
		clients.options.TLS = catalog.tls
		return a.withLake(serving, func(lake *table.Lake) error {
			err := a.replicate(cmd.Context(), lake, shipping, func(ctx context.Context) error { return a.serve(ctx, lake, clients, metrics, catalog) })
			return a.sayOnSuccess(err, "stopped")
		})
	}
	return cmd
}

// serve returns when it is stopped, which is no failure.
func (a *app) serve(ctx context.Context, lake *table.Lake, clients *clientFlags, metrics, catalog *endpoint) error {
	s, err := a.newServer(ctx, lake, clients)
	if err != nil {
		return err
	}
	if s != nil {
		defer s.Close()
		metrics.handler = metricsHandler(s.WriteMetrics)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	servers, ctx := errgroup.WithContext(ctx)
	for _, e := range []*endpoint{metrics, catalog} {
		if e.address == "" {
			continue
		}
		if err := a.listen(ctx, servers, lake, e); err != nil {
			cancel()
			return errors.Join(fmt.Errorf("--%s: %w", e.name, err), servers.Wait())
		}
	}
	if err := a.listenForClients(ctx, servers, s, clients); err != nil {
		cancel()
		return errors.Join(err, servers.Wait())
	}
	if r, ok := lake.Replica(); ok {
		a.say("following %s until stopped", r.URL)
	} else {
		a.say("maintaining %s until stopped", a.lakeDir())
	}
	<-ctx.Done()
	return servers.Wait()
}

func (a *app) listen(ctx context.Context, servers *errgroup.Group, lake *table.Lake, e *endpoint) error {
	handler, err := e.handler(lake)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", e.address)
	if err != nil {
		return err
	}
	scheme := "http"
	if e.tls != nil {
		scheme, listener = "https", tls.NewListener(listener, e.tls)
	}
	a.say("serving %s at %s://%s%s", e.name, scheme, listener.Addr(), e.path)
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	servers.Go(func() error {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	servers.Go(func() error {
		<-ctx.Done()
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		if server.Shutdown(grace) != nil {
			return server.Close()
		}
		return nil
	})
	return nil
}

func metricsFlag(cmd *cobra.Command) *endpoint {
	e := &endpoint{name: "metrics", path: "/metrics", handler: metricsHandler(func(io.Writer) error { return nil })}
	cmd.Flags().Var(parsed(&e.address, parseAddress), e.name, "serve Prometheus metrics at this `ADDRESS`, such as 127.0.0.1:9090")
	return e
}

// withMetrics serves a lake's metrics, if they were asked for, for the length of some work.
func (a *app) withMetrics(ctx context.Context, lake *table.Lake, metrics *endpoint, work func() error) error {
	if metrics.address == "" {
		return work()
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var servers errgroup.Group
	if err := a.listen(ctx, &servers, lake, metrics); err != nil {
		return fmt.Errorf("--metrics: %w", err)
	}
	err := work()
	cancel()
	return errors.Join(err, servers.Wait())
}

func parseAddress(text string) (string, error) {
	if _, _, err := net.SplitHostPort(text); err != nil {
		return "", errors.New("give a host and a port, such as 127.0.0.1:9090")
	}
	return text, nil
}

// metricsHandler serves the metrics of a lake and its mirrors, and some more.
func metricsHandler(more func(io.Writer) error) func(*table.Lake) (http.Handler, error) {
	return func(lake *table.Lake) (http.Handler, error) {
		mux := http.NewServeMux()
		mux.Handle("GET /{$}", http.RedirectHandler("/metrics", http.StatusFound))
		mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
			var page bytes.Buffer
			if err := errors.Join(lake.WriteMetrics(r.Context(), &page), source.WriteMetrics(r.Context(), lake, &page), more(&page)); err != nil {
				http.Error(w, err.Error(), http.StatusInternalServerError)
				return
			}
			w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
			_, _ = page.WriteTo(w) // a scraper that has gone needs no answer
		})
		return mux, nil
	}
}
