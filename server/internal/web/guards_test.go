package web_test

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tarnlake/tarn/server"
	"github.com/tarnlake/tarn/table"
)

func TestOnlyUsersAreLetIn(t *testing.T) {
	f := newFixture(t, server.Limits{})
	f.as("").gives("GET /healthz", "", `{"status":"ok"}`)
	f.as("").fails("GET /v1/tables", "", 401, "Basic")
	f.as("").fails("GET /nowhere", "", 401, "Basic")
	f.as("eve").fails("GET /v1/tables", "", 401, "the user or the password is wrong")
	f.has("GET /v1/tables", "", "videos")
	wrong := f // on the connection that has just proved the user
	wrong.password += "x"
	wrong.fails("GET /v1/tables", "", 401, "the user or the password is wrong")
	f.repliesOn(f.dial("POST /v1/tables/videos/rows HTTP/1.1", "Sec-Fetch-Site: cross-site\r\n"), 403, "another site")

	// As in PostgreSQL, a password is the same in any Unicode form.
	f.must(f.lake.AddUser(t.Context(), "eve", "caf\u00e9: \u2168", table.UserOptions{}))
	eve := f.as("eve")
	eve.password = "cafe\u0301: IX"
	eve.has("GET /v1/tables", "", "videos")

	var page strings.Builder
	f.must(f.server.WriteMetrics(&page))
	for _, line := range []string{
		`tarn_requests_total{protocol="http",request="tables",outcome="401"} 3`,
		`tarn_request_seconds_bucket{protocol="http",request="tables",le="+Inf"} 5`,
	} {
		if !strings.Contains(page.String(), line+"\n") {
			t.Errorf("the metrics lack %s:\n%s", line, &page)
		}
	}
}

func TestAChangedUserTakesEffect(t *testing.T) {
	f := newFixture(t, server.Limits{})
	following := f.as("ann").send(changes+"?follow", nil).Body
	f.has(write, twoRows, `"commit":1`)
	f.must(f.lake.DropUser(t.Context(), "ann"))
	f.must(f.lake.AddUser(t.Context(), "bob", "bob's password", table.UserOptions{Replace: true}))
	f.isCutOff(following)
	f.as("ann").fails(get+"1", "", 401, "wrong")
	f.fails(write, twoRows, 403, "may only read")

	f.must(f.lake.DropUser(t.Context(), "bob"))
	f.eventually("a connection that bob proved is refused", func() bool {
		status, _ := f.ask(get+"1", "")
		return status == 401
	})
	if _, err := server.New(t.Context(), f.lake, server.Options{}); !errors.Is(err, table.ErrInvalid) {
		t.Errorf("a server with no user gives %v", err)
	}
}

func TestAReaderAndAReadOnlyLakeChangeNothing(t *testing.T) {
	f := newFixture(t, server.Limits{})
	f.has(write, twoRows, `"commit":1`)
	readOnly := f.serve(f.open(table.Options{ReadOnly: true}), server.Options{})
	for message, f := range map[string]fixture{"may only read": f.as("ann"), "read-only": readOnly} {
		for _, request := range []string{
			write, write + "?stream=s", changes + "?consumer=c", changes + "?consumer=c&no-ack", "POST /v1/tables/videos/consumers/c/ack?commit=1",
			"POST /v1/tables/videos/streams/s/commit?epoch=1", "POST /v1/tables/videos/streams/s/abort?epoch=1",
		} {
			f.fails(request, "", 403, message)
		}
		f.gives(get+"1?columns=id", "", `{"id":1}`)
		f.has(changes, "", "Fells")
	}
	if d := f.describe(); d.Commit != 1 || len(d.Streams)+len(d.Consumers) > 0 {
		t.Errorf("the table has changed: %+v", d)
	}
}

func TestABodyThatIsNotWholeWritesNothing(t *testing.T) {
	f := newFixture(t, server.Limits{Body: 2 << 20, SlowClient: 300 * time.Millisecond})
	const start = "POST /v1/tables/videos/rows?commit-every=1 HTTP/1.1"
	f.repliesOn(f.dial(start, "Content-Length: 3000000\r\nExpect: 100-continue\r\n"), 413, "--max-body")

	chunked, rows := f.dial(start, "Transfer-Encoding: chunked\r\n"), manyRows(2100)
	fmt.Fprintf(chunked, "%x\r\n%s", len(rows), rows)
	f.repliesOn(chunked, 413, "--max-body")

	cut := f.dial(start, "Content-Length: 1000\r\n")
	fmt.Fprint(cut, twoRows)
	f.must(cut.CloseWrite())
	f.repliesOn(cut, 400, "cut off")

	stalled := f.dial(start, "Content-Length: 1000\r\n")
	fmt.Fprint(stalled, twoRows)
	f.repliesOn(stalled, 408, "--slow-client-timeout")
	f.repliesOn(f.as("eve").dial(start, "Content-Length: 1000\r\n"), 401, "wrong")

	if d := f.describe(); d.Commit != 0 {
		t.Errorf("the table is at commit %d", d.Commit)
	}
}

func (f fixture) holdsHistory() bool {
	return slices.ContainsFunc(f.describe().Holders, func(h table.Holder) bool { return h.Kind == "reader" })
}

func TestNoClientHoldsHistoryForEver(t *testing.T) {
	const follow = "GET /v1/tables/videos/changes?follow HTTP/1.1"
	f := newFixture(t, server.Limits{})
	f.has(write, manyRows(12_000), `"commit":1`)
	f.has(write, twoRows, `"commit":2`)
	f.repliesOn(f.dial("GET /v1/tables/videos/changes HTTP/1.0", ""), 400, "needs HTTP/1.1")

	for name, c := range map[string]struct {
		limits server.Limits
		act    func(net.Conn)
	}{
		"has gone":      {server.Limits{}, func(c net.Conn) { c.Close() }},
		"reads nothing": {server.Limits{SlowClient: time.Second}, func(net.Conn) {}},
		"reads slowly":  {server.Limits{Statement: time.Second}, func(c net.Conn) { _, _ = io.CopyN(io.Discard, c, 8<<10) }},
	} {
		conn := f.serve(f.lake, server.Options{Limits: c.limits}).dial(follow, "")
		f.eventually("the follower holds history", f.holdsHistory)
		f.eventually("a follower that "+name+" lets go", func() bool {
			c.act(conn)
			return !f.holdsHistory()
		})
	}
}

func TestAFollowerThatKeepsUpHasNoTimeLimit(t *testing.T) {
	f := newFixture(t, server.Limits{})
	limited := f.serve(f.lake, server.Options{Limits: server.Limits{Statement: 300 * time.Millisecond, SlowClient: 300 * time.Millisecond}})
	following := limited.send(changes+"?follow&to=1", nil).Body
	time.Sleep(500 * time.Millisecond)
	f.has(write, twoRows, `"commit":1`)
	if text, err := io.ReadAll(following); err != nil || !strings.Contains(string(text), "Fells") {
		t.Errorf("the follower gets %q (%v)", text, err)
	}
}

func TestConnectionsBeyondTheLimitAreToldSo(t *testing.T) {
	f := newFixture(t, server.Limits{Connections: 1})
	first := f.dial("GET /v1/tables HTTP/1.1", "")
	f.repliesOn(first, 200, "videos")
	f.fails("GET /v1/tables", "", 503, "--max-connections")
	f.gives("GET /healthz", "", `{"status":"ok"}`)
	first.Close()
	f.eventually("there is room again", func() bool {
		status, _ := f.ask("GET /v1/tables", "")
		return status == 200
	})
}

// public is a loopback listener that says it is not.
type public struct{ net.Listener }

func (public) Addr() net.Addr { return &net.TCPAddr{Port: 8080} }

func TestTLS(t *testing.T) {
	f := newFixture(t, server.Limits{})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	f.must(err)
	if err := f.server.HTTP(t.Context(), public{listener}); !errors.Is(err, table.ErrInvalid) || !strings.Contains(err.Error(), "needs TLS") {
		t.Errorf("serving other machines with no TLS gives %v", err)
	}

	trusted := httptest.NewTLSServer(nil) // for its certificate, and a client that trusts that
	defer trusted.Close()
	f = f.serve(f.lake, server.Options{TLS: &tls.Config{Certificates: trusted.TLS.Certificates}})
	reply, err := trusted.Client().Get("https://ann:ann's%20password@" + f.address + "/v1/tables")
	f.must(err)
	defer reply.Body.Close()
	if plain, _ := f.ask("GET /v1/tables", ""); reply.StatusCode != http.StatusOK || plain != http.StatusBadRequest {
		t.Errorf("the status is %d with TLS, and %d without", reply.StatusCode, plain)
	}
}
