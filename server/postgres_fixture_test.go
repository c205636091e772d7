//go:build cgo

package server_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/tarnlake/tarn/server"
	"github.com/tarnlake/tarn/table"
)

// pgLake is a lake that is served in PostgreSQL's protocol. Its user ann may write, and bob may not.
type pgLake struct {
	testing.TB
	dir     string
	lake    *table.Lake
	server  *server.Server
	address string
	stop    func()
}

func newPGLake(t testing.TB, o server.Options) *pgLake {
	f := &pgLake{TB: t, dir: t.TempDir()}
	lake, err := table.Open(f.dir, table.Options{NoMaintenance: true})
	f.must(err)
	f.must(lake.AddUser(t.Context(), "ann", "secret", table.UserOptions{Write: true}))
	f.must(lake.AddUser(t.Context(), "bob", "secret", table.UserOptions{}))
	return f.serve(lake, o)
}

func (f *pgLake) serve(lake *table.Lake, o server.Options) *pgLake {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	f.must(err)
	f.lake, f.address = lake, listener.Addr().String()
	f.server, err = server.New(f.Context(), lake, o)
	f.must(err)
	ctx, stop := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- f.server.Postgres(ctx, listener) }()
	f.stop = stop
	f.Cleanup(func() {
		stop()
		f.must(errors.Join(<-ended, f.server.Close(), lake.Close()))
	})
	return f
}

func (f *pgLake) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *pgLake) url(user string) string {
	return "postgres://" + user + ":secret@" + f.address + "/lake"
}

// pgClient is a connection of pgx.
type pgClient struct {
	*pgx.Conn
	t testing.TB
}

func (f *pgLake) connect(user string) pgClient { return pgConnect(f.TB, f.url(user)) }

func pgConnect(t testing.TB, url string) pgClient {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return pgClient{conn, t}
}

func pgCode(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return fmt.Sprint(err)
}

// answer runs a simple query. For each statement it gives the rows, or if there are no columns the tag, or the error's code.
// A mark at the end shows a transaction that is open (*) or has failed (!).
func (c pgClient) answer(query string) (answer string, _ error) {
	results, err := c.PgConn().Exec(c.t.Context(), query).ReadAll()
	var parts []string
	for _, r := range results {
		var rows []string
		for _, row := range r.Rows {
			cells := make([]string, len(row))
			for i, cell := range row {
				if cells[i] = string(cell); cell == nil {
					cells[i] = "NULL"
				}
			}
			rows = append(rows, strings.Join(cells, "|"))
		}
		if r.Err == nil {
			parts = append(parts, cmp.Or(strings.Join(rows, " "), r.CommandTag.String()))
		}
	}
	if err != nil {
		parts = append(parts, pgCode(err))
	}
	return strings.Join(parts, "; ") + map[byte]string{'T': " *", 'E': " !"}[c.PgConn().TxStatus()], err
}

// want runs lines of a query, an arrow and its answer.
func (c pgClient) want(transcript string) {
	c.t.Helper()
	for line := range strings.Lines(strings.TrimSpace(transcript)) {
		query, want, _ := strings.Cut(strings.TrimSpace(line), " => ")
		if got, err := c.answer(query); got != want {
			c.t.Errorf("%s\n got %s (%v)\nwant %s", query, got, err, want)
		}
	}
}

func (c pgClient) run(script string) {
	c.t.Helper()
	if _, err := c.answer(script); err != nil {
		c.t.Fatal(err)
	}
}

// exchange sends messages as they are, and names the replies up to ReadyForQuery or the end of the connection.
func (c pgClient) exchange(messages ...pgproto3.FrontendMessage) string {
	frontend := c.PgConn().Frontend()
	for _, m := range messages {
		frontend.Send(m)
	}
	_ = frontend.Flush() // the server may have said why it has closed
	_ = c.PgConn().Conn().SetReadDeadline(time.Now().Add(2 * time.Minute))
	var replies []string
	for {
		reply, err := frontend.Receive()
		switch m := reply.(type) {
		case nil:
			if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
				c.t.Fatalf("there is no reply after %v", replies)
			}
			return strings.Join(append(replies, "closed"), " ")
		case *pgproto3.ReadyForQuery:
			return strings.Join(append(replies, string(m.TxStatus)), " ")
		case *pgproto3.ErrorResponse:
			replies = append(replies, m.Code)
		case *pgproto3.CommandComplete:
			replies = append(replies, string(m.CommandTag))
		case *pgproto3.DataRow:
			replies = append(replies, string(m.Values[0]))
		default:
			replies = append(replies, strings.TrimPrefix(fmt.Sprintf("%T", m), "*pgproto3."))
		}
	}
}

// awaitMetric waits until the server's metrics have a line.
func (f *pgLake) awaitMetric(line string) {
	f.Helper()
	var text strings.Builder
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		text.Reset()
		if f.must(f.server.WriteMetrics(&text)); strings.Contains(text.String(), "\n"+line+"\n") {
			return
		}
	}
	f.Fatalf("the metrics lack %s:\n%s", line, &text)
}
