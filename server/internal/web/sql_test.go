//go:build cgo

package web_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tarnlake/tarn/server"
)

const sql = "POST /v1/sql"

func TestSQL(t *testing.T) {
	f := newFixture(t, server.Limits{})
	f.gives(sql, "insert into videos values (1, 'Tarns', 10)", `{"statement":"INSERT","table":"videos","commit":1,"rows":1,"skipped":false}`)
	f.gives(sql, "begin; delete from videos; rollback; begin; insert into videos values (2, 'Fells', 3); commit",
		`{"statement":"INSERT","table":"videos","commit":2,"rows":1,"skipped":false}`)
	f.gives(sql, "select sum(views) n from videos; select [1, 2] l", `{"n":13}`, `{"l":[1,2]}`)
	f.gives(sql+"?format=csv&param=2", "select title from videos where id = ?", "title", "Fells")
	f.gives(sql+"?format=csv&param=x'+or+'1'='1", "select id from videos where title = ?", "id")

	f.fails(sql, " -- ", 400, "no statement")
	f.fails(sql, "selec 1", 400, "not a statement")
	f.fails(sql, "from vidoes", 404, "no table")
	f.fails(sql, "create table videos (id int)", 409, "already exists")
	f.fails(sql, "begin; delete from videos", 400, "rolled back")
	f.fails(sql+"?format=arrow", "select 1; select 2", 400, "one query")
	f.fails(sql, "from read_blob('"+filepath.Join(f.dir, "timeline", "*")+"')", 403, "no file")
	f.fails(sql, "select repeat('x', 2000000000)", 400, "out of memory")
	f.as("ann").fails(sql, "select 1; delete from videos", 403, "may only read")
	f.as("ann").gives(sql, "select count(*) n from videos", `{"n":2}`)

	for _, format := range []string{"jsonl", "csv", "arrow"} {
		reply := f.send(sql+"?format="+format, strings.NewReader("select if(i < 3000000, i, error('late')) from range(4000000) r(i)"))
		if reply.StatusCode != 200 {
			t.Errorf("a query that fails late has the status %d", reply.StatusCode)
		}
		f.isCutOff(reply.Body)
	}
	hasty := f.serve(f.lake, server.Options{Limits: server.Limits{Statement: 100 * time.Millisecond}})
	hasty.fails(sql, "select sum(hash(i)) from range(1000000000000) r(i)", 400, "--statement-timeout")
}

func TestPyArrow(t *testing.T) {
	python := os.Getenv("TARN_PYTHON")
	if python == "" {
		t.Skip("TARN_PYTHON does not name a Python with pyarrow")
	}
	f := newFixture(t, server.Limits{})
	f.create("typed", "id int64, at timestamptz, price decimal(10,2), tags list<string>, raw binary", "id")
	if out, err := exec.CommandContext(t.Context(), python, "testdata/client.py", f.address, f.user, f.password).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}
