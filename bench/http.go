package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tarnlake/tarn/server"
	"github.com/tarnlake/tarn/table"
)

const httpClients = 8

// httpSuite alternates between tarn and an empty handler, so that both meet the same machine.
func httpSuite(s *session) {
	t, videos := s.loaded(videosSpec()), datasetOf(s.videos(), s.rows)
	t.maintain()
	ours, empty := s.serve(t.lake, (*server.Server).HTTP), s.serveNothing()
	requests := 100 * s.scaled(2000, 2)
	random := func() []int64 {
		ids := make([]int64, requests)
		for i := range ids {
			ids[i] = videos.ids[videos.random.IntN(s.rows)]
		}
		return ids
	}
	hot := func() []int64 { return slices.Repeat(random()[:100], requests/100) }
	compare := func(name, phase, query string, ids func() []int64) {
		best, floor := time.Hour, time.Hour
		for range 3 { // the first also fills the caches
			ids := ids()
			floor = min(floor, s.time("empty", func() { getAll(empty, query, ids, false) }))
			best = min(best, s.time(phase, func() { getAll(ours, query, ids, true) }))
		}
		s.compare(name, rate(requests, best), baseline{"an empty Go handler", rate(requests, floor)}, atLeast(0.5))
	}
	compare("lookups of random keys, whole rows", "random", "", random)
	compare("lookups of random keys, three columns", "narrow", "?columns=id,views,country", random)
	compare("lookups in a hot set, whole rows", "hot", "", hot)

	quiet := baseline{"with no writer", took(getAll(ours, "", random(), true).percentile(99))}
	var latencies samples
	var commits int
	ids, small := random(), s.videos().small()
	busy := s.time("busy", func() {
		writing, stop := context.WithCancel(s.ctx)
		defer stop()
		var writer errgroup.Group
		writer.Go(func() (err error) {
			for ; err == nil && (commits == 0 || writing.Err() == nil); commits++ {
				_, err = t.Write(s.ctx, small[commits%len(small)])
			}
			return err
		})
		latencies = getAll(ours, "", ids, true)
		stop()
		check(writer.Wait())
	})
	s.compare("p99 of a lookup beside a busy writer", took(latencies.percentile(99)), quiet, target{})
	s.report("lookups meanwhile", rate(requests, busy))
	s.report("its commits of 100 rows meanwhile", rate(commits, busy))
}

// serve serves a lake until the suite ends, to the user bench with the password bench, and returns its address.
func (s *session) serve(lake *table.Lake, protocol func(*server.Server, context.Context, net.Listener) error) string {
	check(lake.AddUser(s.ctx, "bench", "bench", table.UserOptions{Write: true}))
	served := must(server.New(s.ctx, lake, server.Options{}))
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	ctx, stop := context.WithCancel(s.ctx)
	ended := make(chan error)
	go func() { ended <- protocol(served, ctx, listener) }()
	s.cleanups = append(s.cleanups, served.Close, func() error {
		stop()
		return <-ended
	})
	return listener.Addr().String()
}

func (s *session) serveNothing() string {
	empty := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	s.cleanups = append(s.cleanups, func() error {
		empty.Close()
		return nil
	})
	return empty.Listener.Addr().String()
}

// getAll shares some lookups among the clients, and returns the time of each.
func getAll(address, query string, ids []int64, wantRows bool) samples {
	latencies := make(samples, len(ids))
	var clients errgroup.Group
	for first := range httpClients {
		clients.Go(func() error {
			conn, err := net.Dial("tcp", address)
			if err != nil {
				return err
			}
			defer conn.Close()
			c := bareClient{Conn: conn, replies: bufio.NewReader(conn)}
			for i := first; i < len(ids); i += httpClients {
				start := time.Now()
				row, err := c.get(ids[i], query)
				latencies[i] = time.Since(start)
				if err != nil {
					return err
				}
				if want := append(strconv.AppendInt([]byte(`{"id":`), ids[i], 10), ','); wantRows && !bytes.HasPrefix(row, want) {
					return fmt.Errorf("wrong answer: the row of %d is %s", ids[i], row)
				}
			}
			return nil
		})
	}
	check(clients.Wait())
	return latencies
}

// bareClient does as little as it can. Go's own costs more than an empty handler, and would hide what the server costs.
type bareClient struct {
	net.Conn
	replies *bufio.Reader
	buffer  []byte
}

var restOfRequest = " HTTP/1.1\r\nHost: bench\r\nAuthorization: Basic " + base64.StdEncoding.EncodeToString([]byte("bench:bench")) + "\r\n\r\n"

// get returns the body of a reply, which is valid until the next.
func (c *bareClient) get(id int64, query string) ([]byte, error) {
	c.buffer = strconv.AppendInt(append(c.buffer[:0], "GET /v1/tables/videos/rows/"...), id, 10)
	c.buffer = append(append(c.buffer, query...), restOfRequest...)
	_, err := c.Write(c.buffer)
	var line []byte
	var length int
	for err == nil && string(line) != "\r\n" {
		line, err = c.replies.ReadSlice('\n')
		if number, ok := bytes.CutPrefix(line, []byte("Content-Length:")); ok {
			length, err = strconv.Atoi(string(bytes.TrimSpace(number)))
		}
	}
	if err != nil {
		return nil, err
	}
	c.buffer = slices.Grow(c.buffer[:0], length)[:length]
	_, err = io.ReadFull(c.replies, c.buffer)
	return c.buffer, err
}
