//go:build cgo

package sql_test

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"testing"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format"
	"github.com/tarnlake/tarn/table/sql"
)

// fixture is a lake with SQL.
type fixture struct {
	*testing.T
	dir  string
	lake *table.Lake
	db   *sql.DB
	sql  interface { // the DB, or a connection
		Exec(context.Context, string, ...any) (table.Commit, error)
		Run(context.Context, string, ...any) iter.Seq2[*sql.Result, error]
	}
}

func newFixture(t *testing.T, script string) fixture { return newFixtureWith(t, sql.Options{}, script) }

func newFixtureWith(t *testing.T, o sql.Options, script string) fixture {
	t.Helper()
	f := fixture{T: t, dir: t.TempDir()}
	var err error
	f.lake, err = table.Open(f.dir, table.Options{NoMaintenance: true})
	f.must(err)
	t.Cleanup(func() { f.must(f.lake.Close()) })
	f.db, err = sql.Open(f.lake, o)
	f.must(err)
	t.Cleanup(func() { f.must(f.db.Close()) })
	f.sql = f.db
	f.exec(script)
	return f
}

func (f fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f fixture) table(name string) *table.Table {
	f.Helper()
	t, err := f.lake.Table(f.Context(), name)
	f.must(err)
	return t
}

func (f fixture) exec(script string, params ...any) table.Commit {
	f.Helper()
	commit, err := f.sql.Exec(f.Context(), script, params...)
	if err != nil {
		f.Fatalf("%s: %v", script, err)
	}
	return commit
}

// read returns the lines of CSV that a query gives, without their header, and what it read for them.
func (f fixture) read(query string, params ...any) (lines []string, stats table.ScanStats, err error) {
	var out strings.Builder
	for result, err := range f.sql.Run(f.Context(), query, params...) {
		if err != nil {
			return nil, stats, err
		} else if result.Schema == nil {
			continue
		}
		w, err := format.NewWriter(&out, result.Schema, format.WriterOptions{})
		f.must(err)
		for batch, err := range result.Rows() {
			if err != nil {
				return nil, stats, err
			}
			f.must(w.Write(batch))
		}
		f.must(w.Close())
		stats = result.Stats()
	}
	lines = strings.Split(out.String(), "\n")
	return lines[1 : len(lines)-1], stats, nil
}

// gives checks a query's rows, which are written with spaces between them. Their order counts if the query has one.
func (f fixture) gives(query, want string, params ...any) table.ScanStats {
	f.Helper()
	lines, stats, err := f.read(query, params...)
	if !strings.Contains(query, "order by") {
		slices.Sort(lines)
	}
	if got := strings.Join(lines, " "); err != nil || got != want {
		f.Errorf("%s\n gives %s (%v)\nand not %s", query, got, err, want)
	}
	return stats
}

func (f fixture) fails(script string, class error, message string, params ...any) {
	f.Helper()
	if _, err := f.sql.Exec(f.Context(), script, params...); !errors.Is(err, class) || !strings.Contains(err.Error(), message) {
		f.Errorf("%s\n gives %v\nand not %q, as %v", script, err, message, class)
	}
}

func (f fixture) refuses(script, message string, params ...any) {
	f.Helper()
	f.fails(script, table.ErrInvalid, message, params...)
}

func (f fixture) atCommit(name string, want int64) {
	f.Helper()
	d, err := f.table(name).Describe(f.Context())
	f.must(err)
	if d.Commit != want {
		f.Errorf("%s is at commit %d, not %d", name, d.Commit, want)
	}
}

const three = `create table t (id bigint primary key, name varchar, n bigint);
	insert into t values (1, 'a', 10), (2, 'b', 20), (3, 'c', 30);`
