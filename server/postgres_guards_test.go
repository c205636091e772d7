//go:build cgo

package server_test

import (
	"crypto/tls"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/tarnlake/tarn/server"
	"github.com/tarnlake/tarn/table"
)

const endlessQuery = "SELECT sum(hash(a.range + b.range)) FROM range(1000000000) a, range(1000000) b"

func (f *pgLake) wantRefused(url, code string) {
	f.Helper()
	if _, err := pgx.Connect(f.Context(), url); pgCode(err) != code {
		f.Errorf("%s gave %v, not %s", url, err, code)
	}
}

func TestPostgresLogins(t *testing.T) {
	t.Parallel()
	certified := httptest.NewUnstartedServer(nil)
	certified.StartTLS()
	certified.Close()
	f := newPGLake(t, server.Options{TLS: &tls.Config{Certificates: certified.TLS.Certificates}, Limits: server.Limits{Connections: 2}})
	f.wantRefused(f.url("ann")+"?sslmode=disable", "28000")
	f.wantRefused(strings.Replace(f.url("ann"), "secret", "wrong", 1)+"?sslmode=require", "28P01")
	f.wantRefused(f.url("nobody")+"?sslmode=require", "28P01")
	f.awaitMetric("tarn_connections 0")
	ann, bob := f.connect("ann"), pgConnect(t, f.url("bob")+"?max_protocol_version=3.2")
	f.wantRefused(f.url("ann")+"?sslmode=require", "53300")

	f.must(f.lake.DropUser(t.Context(), "bob"))
	if got := bob.exchange(); got != "28000 closed" {
		t.Errorf("a dropped user's session got %s", got)
	}
	ann.want("BEGIN => BEGIN *")
	f.stop()
	if got := ann.exchange(); got != "57P01 closed" {
		t.Errorf("at the server's end, a session got %s", got)
	}
}

func TestPostgresReadersAndReadOnlyLakesChangeNothing(t *testing.T) {
	t.Parallel()
	f := newPGLake(t, server.Options{})
	ann := f.connect("ann")
	ann.run("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1)")
	readOnly, err := table.Open(f.dir, table.Options{ReadOnly: true})
	f.must(err)
	copied := (&pgLake{TB: t}).serve(readOnly, server.Options{})
	for code, c := range map[string]pgClient{"42501": f.connect("bob"), "25006": copied.connect("ann")} {
		c.want(strings.ReplaceAll(`
			INSERT INTO t VALUES (2, 2) => CODE
			WITH x AS (SELECT 1) UPDATE t SET n = 2 => CODE
			SET default_transaction_read_only = off; TRUNCATE t => SET; CODE
			BEGIN READ WRITE; DROP TABLE t => BEGIN; CODE !
			ROLLBACK; COPY t FROM STDIN => ROLLBACK; CODE
			CREATE VIEW v AS SELECT 1 => CODE
			COPY (DELETE FROM t) TO STDOUT => 42601
			BEGIN; SELECT n FROM t WHERE id = 1; SELECT sum(n) FROM t; SELECT tablename FROM pg_tables; COMMIT => BEGIN; 1; 1; t; COMMIT`, "CODE", code))
	}
	file := filepath.Join(t.TempDir(), "rows.csv")
	f.must(os.WriteFile(file, []byte("id\n9\n"), 0o600))
	ann.want(strings.ReplaceAll(`
		COPY t FROM 'FILE' => 42501
		COPY (SELECT 1) TO 'FILE' => 42501
		SELECT * FROM read_csv('FILE') => 42501
		SELECT * FROM t => 1|1`, "FILE", file))
}

func TestPostgresStatementsEnd(t *testing.T) {
	t.Parallel()
	f := newPGLake(t, server.Options{})
	c := f.connect("ann")
	ended := make(chan string)
	go func() {
		answer, _ := c.answer(endlessQuery)
		ended <- answer
	}()
	for answer := ""; answer != "57014"; { // a request that comes before the statement cancels nothing
		f.must(c.PgConn().CancelRequest(t.Context()))
		select {
		case answer = <-ended:
			if answer != "57014" {
				t.Fatalf("the cancelled query gave %s", answer)
			}
		case <-time.After(50 * time.Millisecond):
		}
	}
	c.want("SET statement_timeout = 30; " + endlessQuery + " => SET; 57014\nSELECT 1 => 1")

	c.PgConn().Frontend().Send(&pgproto3.Query{String: "SELECT pg_sleep(600)"})
	f.must(c.PgConn().Frontend().Flush())
	f.must(c.PgConn().Conn().Close())
	f.awaitMetric("tarn_connections 0")

	newPGLake(t, server.Options{Limits: server.Limits{Statement: 30 * time.Millisecond}}).connect("ann").want("SET statement_timeout = 0; " + endlessQuery + " => SET; 57014")
}

func TestPostgresClientsThatStallAreDropped(t *testing.T) {
	t.Parallel()
	f := newPGLake(t, server.Options{Limits: server.Limits{IdleTransaction: time.Second, SlowClient: 2 * time.Second, Body: 1000}})
	idle, outside, stuck, unread, large := f.connect("ann"), f.connect("ann"), f.connect("ann"), f.connect("ann"), f.connect("ann")
	idle.run("BEGIN; CREATE TABLE t (id int)")
	_, err := stuck.PgConn().Conn().Write([]byte("Q\x00\x00\x00\x20SEL"))
	f.must(err)
	unread.PgConn().Frontend().Send(&pgproto3.Query{String: "FROM range(100000000000)"}) // far more than memory holds
	f.must(unread.PgConn().Frontend().Flush())
	for want, got := range map[string]string{
		"54000 closed": large.exchange(&pgproto3.Query{String: strings.Repeat(" ", 1001)}), "25P03 closed": idle.exchange(), "08P01 closed": stuck.exchange(),
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	f.awaitMetric("tarn_connections 1")
	outside.want("SELECT count(*) FROM pg_tables => 0")
}
