//go:build cgo

package server_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tarnlake/tarn/internal/testserver"
	"github.com/tarnlake/tarn/server"
)

// clientLake skips the test unless a variable says where its client is, and returns that with a lake for it to look at.
func clientLake(t *testing.T, variable string) (*pgLake, string) {
	t.Parallel()
	value := os.Getenv(variable)
	if value == "" {
		t.Skip("set " + variable + " to run this client")
	}
	f := newPGLake(t, server.Options{})
	f.connect("ann").run(`
		CREATE TABLE orders (day date, id bigint, total numeric(9,2), state text DEFAULT 'new', tags text[], placed timestamptz, PRIMARY KEY (id, day));
		CREATE TABLE log (line text);
		CREATE VIEW recent AS SELECT id FROM orders;
		INSERT INTO orders VALUES ('2024-03-01', 1, 9.5, 'paid', ['a b'], '2024-03-01 10:00:00Z')`)
	return f, value
}

// wantOutput runs a program, and compares what it prints with a file in testdata.
func wantOutput(t *testing.T, name, program string, args ...string) {
	t.Helper()
	command := exec.CommandContext(t.Context(), program, args...)
	command.Dir = "testdata"
	got, err := command.CombinedOutput()
	if want, _ := os.ReadFile(filepath.Join("testdata", name)); err != nil || string(got) != string(want) {
		t.Errorf("%s gave %v, and not what %s has:\n%s", program, err, name, got)
	}
}

func TestPsql(t *testing.T) {
	f, programs := clientLake(t, testserver.Variable)
	wantOutput(t, "psql.out", filepath.Join(programs, "psql"), "-X", "-f", "psql.sql", f.url("ann"))
}

func TestPsycopgAndSQLAlchemy(t *testing.T) {
	f, python := clientLake(t, "TARN_PYTHON")
	wantOutput(t, "psycopg.out", python, "psycopg_client.py", f.url("ann"))
}

func TestJDBC(t *testing.T) {
	f, jar := clientLake(t, "TARN_JDBC")
	url := "jdbc:" + strings.Replace(f.url("ann"), "postgres://ann:secret@", "postgresql://", 1)
	wantOutput(t, "jdbc.out", "java", "-XX:TieredStopAtLevel=1", "-Duser.timezone=Asia/Tokyo", "-cp", jar, "JDBCClient.java", url)
}
