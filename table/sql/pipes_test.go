//go:build cgo

package sql_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/sql"
)

// pipedRows is a CSV file that outgrows a pipe's buffer.
func pipedRows() []byte {
	text := []byte("id\n")
	for i := range 20000 {
		text = fmt.Appendln(text, i)
	}
	return text
}

func TestAPipeIsReadWhole(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("TMPDIR", t.TempDir())
	f := newFixture(t, "create table t (id bigint primary key, n int)")
	f.must(os.WriteFile("none.csv", []byte("id\n"), 0o600))
	f.must(syscall.Mkfifo("pipe.csv", 0o600))
	const count = "; select count(*) from t"
	for script, params := range map[string][]any{
		"select count(*) from read_csv('pipe.csv')":                                 nil,
		"select count(*) from read_csv('pipe.csv'::variant)":                        nil,
		"select count(*) from read_csv([{filename: 'pipe.csv'}])":                   nil,
		"select count(*) from read_csv(?, header = true)":                           {"pipe.csv"},
		"select count(*) from read_csv(['none.csv', 'pipe' || '.csv'])":             nil,
		"select [count(*)][1] from range(1) r, 'pipe.csv' where pipe.id >= 0":       nil,
		`select count(*) from pipe.csv a join "./pipe.csv" b using (id)`:            nil,
		"select count(*) from query('from read_csv(''pipe.csv'')')":                 nil,
		"select len(split(content, chr(10))) - 2 from read_text('pipe.csv')":        nil,
		"copy (from 'pipe.csv') to 'out.csv'; select count(*) from $$pipe.csv$$":    nil,
		"insert overwrite t (id) from read_csv('pipe.csv')" + count:                 nil,
		"create table u (id int) as from 'pipe.csv'; select count(*) from u":        nil,
		"create table v as select id, [id] from 'pipe.csv'; select count(*) from v": nil,
		"update t set n = 1 where id in (from 'pipe.csv'); select sum(n) from t":    nil,
		"delete from t where id not in (from read_csv('pipe.csv'))" + count:         nil,
		"delete from t using 'pipe.csv' p where t.id = p.id + 20000" + count:        nil,
		"update t set n = (select count(*) from 'pipe.csv'); select max(n) from t":  nil,
	} {
		f.exec("insert overwrite t (id) from range(30000)")
		written := make(chan error, 1)
		go func() { written <- os.WriteFile("pipe.csv", pipedRows(), 0) }()
		f.gives(script, "20000", params...)
		f.must(<-written)
	}
	f.gives("select 1, 'pipe.csv' from t where id = 1 and 'x' is distinct from 'pipe.csv'", "1,pipe.csv") // it waits for no writer
	if left, _ := filepath.Glob(os.Getenv("TMPDIR") + "/tarn-sql-*/*"); left != nil {
		t.Errorf("the copies %v are left", left)
	}
}

func TestAPipeThatWasReadIsNotTakenForAnEmptyOne(t *testing.T) {
	f := newFixture(t, "create table t (id bigint)")
	r, w, err := os.Pipe()
	f.must(err)
	defer r.Close()
	path := fmt.Sprint("/dev/fd/", r.Fd())
	const load = "insert overwrite t from read_csv(?, columns = {id: 'bigint'})"
	if _, err := newFixtureWith(t, sql.Options{NoFiles: true}, "").db.Exec(t.Context(), "from read_csv(?)", path); err == nil {
		t.Error("a pipe was read, though files may not be")
	}
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _ = w.Write(pipedRows()) // it returns only once the statement is reading
		cancel()
	}()
	if _, err := f.db.Exec(ctx, load, path); !errors.Is(err, context.Canceled) {
		t.Errorf("a statement that was cancelled while it read gave %v", err)
	}
	f.must(w.Close())
	f.fails(load, table.ErrInvalid, "an earlier script has read", path)
	f.atCommit("t", 0)
}
