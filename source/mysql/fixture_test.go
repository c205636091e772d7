package mysql_test

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	_ "github.com/go-sql-driver/mysql"

	"github.com/tarnlake/tarn/internal/testserver"
	"github.com/tarnlake/tarn/source/internal/mirrortest"
	"github.com/tarnlake/tarn/source/mysql"
)

var kind = mirrortest.Kind{Mirror: mysql.Mirror, Check: mysql.Check}

var quick = []string{"--innodb-flush-log-at-trx-commit=0", "--sync-binlog=0", "--innodb-flush-method=nosync", "--skip-innodb-doublewrite"}

// shared is the server of all tests that leave it running. Its defaults are ones that a mirror must not depend on.
var (
	shared      *testserver.Server
	startShared = sync.OnceValue(func() (err error) {
		shared, err = testserver.MySQL(append(quick, "--default-time-zone=+05:45", "--transaction-isolation=READ-COMMITTED", "--max-connections=500")...)
		return err
	})
	databases atomic.Int64
)

func TestMain(m *testing.M) {
	mirrortest.RunIfChild(kind)
	status := m.Run()
	if shared != nil && shared.Close() != nil {
		status = 1
	}
	os.Exit(status)
}

type fixture struct {
	*mirrortest.Fixture
	server *testserver.Server
}

func mustStart(t *testing.T, err error) {
	if errors.Is(err, testserver.ErrNoPrograms) {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
}

// newFixture makes a database, and runs some statements in it.
func newFixture(t *testing.T, statements ...string) fixture {
	t.Parallel()
	return aloneFixture(t, statements...)
}

// aloneFixture is newFixture for a test that would disturb others, since a server has one log for all its databases.
func aloneFixture(t *testing.T, statements ...string) fixture {
	mustStart(t, startShared())
	return fixtureOn(t, shared, statements...)
}

// ownServer starts a server that the test may stop.
func ownServer(t *testing.T, options ...string) *testserver.Server {
	t.Parallel()
	s, err := testserver.MySQL(append(options, quick...)...)
	mustStart(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func fixtureOn(t *testing.T, s *testserver.Server, statements ...string) fixture {
	name := fmt.Sprint("db", databases.Add(1))
	if _, err := s.Run("mysql", s.MySQLArguments("-e", "CREATE DATABASE "+name+" CHARACTER SET utf8mb4")...); err != nil {
		t.Fatal(err)
	}
	db, err := sql.Open("mysql", fmt.Sprintf("root@tcp(127.0.0.1:%d)/%s?multiStatements=true", s.Port, name))
	if err != nil {
		t.Fatal(err)
	}
	db.SetMaxIdleConns(8)
	t.Cleanup(func() { db.Close() })
	f := fixture{mirrortest.New(t, kind, s.MySQLURL(name), db, name), s}
	f.Exec(statements...)
	return f
}

// session runs statements on a connection of their own.
func (f fixture) session(statements ...string) {
	f.Helper()
	_, err := f.server.Run("mysql", f.server.MySQLArguments("--default-character-set=utf8mb4", "--comments", f.Schema, "-e", strings.Join(statements, ";\n"))...)
	f.Must(err)
}

func (f fixture) cut() {
	for _, id := range f.Query(`SELECT id FROM performance_schema.session_connect_attrs JOIN performance_schema.processlist ON id = processlist_id
		WHERE attr_value = 'tarn mirror' AND db = DATABASE()`) {
		_, _ = f.DB.Exec("KILL " + id) // it may have ended
	}
}

// refuses wants an error that says all of some things.
func (f fixture) refuses(err error, texts ...string) {
	f.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			f.Fatalf("got the error %v, want one with %q", err, text)
		}
	}
}

// follows runs statements, catches up, and wants a table to equal the source's after so many new copies.
func (f fixture) follows(name string, copies int, statements ...string) {
	f.Helper()
	before := f.Copies(name)
	f.session(statements...)
	f.CatchUp()
	f.ExpectEqual(name)
	if got := f.Copies(name) - before; got != copies {
		f.Errorf("after %q, %s was copied %d times, want %d", statements, name, got, copies)
	}
}
