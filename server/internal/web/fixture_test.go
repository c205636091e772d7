package web_test

import (
	"bufio"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tarnlake/tarn/server"
	"github.com/tarnlake/tarn/table"
)

// fixture is a server of a lake that has the table videos, the reader ann and the writer bob. Its requests are one user's.
type fixture struct {
	*testing.T
	dir            string
	lake           *table.Lake
	server         *server.Server
	address        string
	stop           func()
	client         *http.Client
	user, password string
}

func newFixture(t *testing.T, limits server.Limits) fixture {
	f := fixture{T: t, dir: t.TempDir()}
	f.lake = f.open(table.Options{NoMaintenance: true})
	f.must(f.lake.AddUser(t.Context(), "ann", "ann's password", table.UserOptions{}))
	f.must(f.lake.AddUser(t.Context(), "bob", "bob's password", table.UserOptions{Write: true}))
	f.create("videos", "id int64, title string, views int64", "id")
	return f.serve(f.lake, server.Options{Limits: limits}).as("bob")
}

func (f fixture) open(o table.Options) *table.Lake {
	lake, err := table.Open(f.dir, o)
	f.must(err)
	f.Cleanup(func() { f.must(lake.Close()) })
	return lake
}

func (f fixture) serve(lake *table.Lake, o server.Options) fixture {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	f.must(err)
	o.Memory = 64 << 20
	f.server, err = server.New(f.Context(), lake, o)
	f.must(err)
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- f.server.HTTP(ctx, listener) }()
	f.address, f.client = listener.Addr().String(), &http.Client{Transport: new(http.Transport)}
	f.stop = sync.OnceFunc(func() {
		f.client.CloseIdleConnections()
		cancel()
		f.must(<-served)
		f.must(f.server.Close())
	})
	f.Cleanup(f.stop)
	return f
}

func (f fixture) as(user string) fixture {
	f.user, f.password = user, user+"'s password"
	return f
}

func (f fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f fixture) create(name, columns string, key ...string) {
	schema, err := table.ParseSchema(columns)
	f.must(err)
	_, err = f.lake.Create(f.Context(), name, table.Spec{Schema: schema, Key: key})
	f.must(err)
}

func (f fixture) videos() *table.Table {
	t, err := f.lake.Table(f.Context(), "videos")
	f.must(err)
	return t
}

func (f fixture) describe() table.Description {
	d, err := f.videos().Describe(f.Context())
	f.must(err)
	return d
}

// send takes a request such as "GET /healthz", and returns the reply with its body unread.
func (f fixture) send(request string, body io.Reader) *http.Response {
	f.Helper()
	method, path, _ := strings.Cut(request, " ")
	req, err := http.NewRequestWithContext(f.Context(), method, "http://"+f.address+path, body)
	f.must(err)
	if f.user != "" {
		req.SetBasicAuth(f.user, f.password)
	}
	reply, err := f.client.Do(req)
	f.must(err)
	f.Cleanup(func() { reply.Body.Close() })
	return reply
}

func (f fixture) ask(request, body string) (status int, text string) {
	f.Helper()
	reply := f.send(request, strings.NewReader(body))
	data, err := io.ReadAll(reply.Body)
	f.must(err)
	return reply.StatusCode, strings.TrimSuffix(string(data), "\n")
}

// gives checks the lines of a reply.
func (f fixture) gives(request, body string, want ...string) {
	f.Helper()
	if status, got := f.ask(request, body); status != http.StatusOK || got != strings.Join(want, "\n") {
		f.Errorf("%s gives %d %s\nand not %s", request, status, got, strings.Join(want, "\n"))
	}
}

// has checks a part of a reply.
func (f fixture) has(request, body, want string) {
	f.Helper()
	if status, got := f.ask(request, body); status != http.StatusOK || !strings.Contains(got, want) {
		f.Errorf("%s gives %d %.300s\nwithout %s", request, status, got, want)
	}
}

func (f fixture) fails(request, body string, status int, message string) {
	f.Helper()
	got, text := f.ask(request, body)
	var failure struct{ Error string }
	if err := json.Unmarshal([]byte(text), &failure); err != nil || got != status || !strings.Contains(failure.Error, message) {
		f.Errorf("%s gives %d %.300s\nand not %d %q", request, got, text, status, message)
	}
}

// dial sends the start of a request by hand. Its header ends with some more lines.
func (f fixture) dial(requestLine, more string) *net.TCPConn {
	conn, err := net.Dial("tcp", f.address)
	f.must(err)
	f.Cleanup(func() { conn.Close() })
	credentials := base64.StdEncoding.EncodeToString([]byte(f.user + ":" + f.password))
	_, err = fmt.Fprintf(conn, "%s\r\nHost: tarn\r\nAuthorization: Basic %s\r\n%s\r\n", requestLine, credentials, more)
	f.must(err)
	return conn.(*net.TCPConn)
}

func (f fixture) repliesOn(conn net.Conn, status int, message string) {
	f.Helper()
	reply, err := http.ReadResponse(bufio.NewReader(conn), nil)
	f.must(err)
	defer reply.Body.Close()
	if text, _ := io.ReadAll(reply.Body); reply.StatusCode != status || !strings.Contains(string(text), message) {
		f.Errorf("the reply is %d %.300s\nand not %d %q", reply.StatusCode, text, status, message)
	}
}

func (f fixture) isCutOff(body io.Reader) {
	f.Helper()
	if _, err := io.Copy(io.Discard, body); err == nil {
		f.Error("the reply looks whole")
	}
}

func (f fixture) eventually(what string, holds func() bool) {
	f.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatalf("it never comes about that %s", what)
		}
	}
}

// manyRows is CSV for videos, of about a kilobyte a row.
func manyRows(n int) string {
	rows, title := []byte("id,title\n"), strings.Repeat("long ", 200)
	for id := range n {
		rows = fmt.Appendf(rows, "%d,%s\n", id, title)
	}
	return string(rows)
}

const (
	write   = "POST /v1/tables/videos/rows"
	get     = "GET /v1/tables/videos/rows/"
	lookup  = "POST /v1/tables/videos/lookup"
	changes = "GET /v1/tables/videos/changes"

	twoRows = "id,title,views\n1,Tarns,10\n2,Fells,3\n"
)
