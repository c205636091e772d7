package postgres_test

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/tarnlake/tarn/internal/testserver"
	"github.com/tarnlake/tarn/source/internal/mirrortest"
	"github.com/tarnlake/tarn/source/postgres"
)

var kind = mirrortest.Kind{Mirror: postgres.Mirror, Check: postgres.Check}

// shared is the server of all tests that leave it running. Its defaults are ones that a mirror must not depend on.
var (
	shared      *testserver.Server
	startShared = sync.OnceValue(func() (err error) {
		shared, err = testserver.Postgres("fsync=off", "max_replication_slots=100", "max_wal_senders=50", "max_connections=200",
			"DateStyle=German", "TimeZone=Asia/Kathmandu", "bytea_output=escape", "extra_float_digits=-3", "deadlock_timeout=50ms")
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
	server   *testserver.Server
	database string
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
	mustStart(t, startShared())
	return fixtureOn(t, shared, statements...)
}

// ownServer starts a server that the test may stop.
func ownServer(t *testing.T, settings ...string) *testserver.Server {
	t.Parallel()
	s, err := testserver.Postgres(append(settings, "fsync=off")...)
	mustStart(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func fixtureOn(t *testing.T, s *testserver.Server, statements ...string) fixture {
	name := fmt.Sprint("db", databases.Add(1))
	if _, err := s.Run("psql", s.PostgresURL("postgres"), "-c", "CREATE DATABASE "+name); err != nil {
		t.Fatal(err)
	}
	db, err := sql.Open("pgx", s.PostgresURL(name)+"?default_query_exec_mode=exec")
	if err != nil {
		t.Fatal(err)
	}
	db.SetMaxIdleConns(8)
	t.Cleanup(func() { db.Close() })
	f := fixture{mirrortest.New(t, kind, s.PostgresURL(name), db, "public"), s, name}
	f.Exec(statements...)
	return f
}

// long is stored out of line.
const long = "(SELECT string_agg(md5(random()::text), '') FROM generate_series(1, 200))"

func (f fixture) cut() {
	f.Exec("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'tarn mirror' AND datname = current_database()")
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
