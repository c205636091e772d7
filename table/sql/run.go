//go:build cgo

package sql

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"

	"github.com/tarnlake/tarn/internal/lex"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/sql/internal/duck"
	"github.com/tarnlake/tarn/table/sql/internal/pushdown"
	"github.com/tarnlake/tarn/table/sql/internal/syntax"
)

// run is one statement in progress, with a connection of its own, so that nothing in DuckDB outlives it.
type run struct {
	ctx       context.Context
	lake      *table.Lake
	statement syntax.Statement
	conn      *duck.Conn

	mu     sync.Mutex // DuckDB calls back on its own threads
	plan   *pushdown.Plan
	tables map[string]*table.Table // by every name that they were asked for by
	pins   map[pinKey]*pinned
	stats  table.ScanStats
}

func (db *DB) newRun(ctx context.Context, s syntax.Statement, params map[string]any) (_ *run, err error) {
	r := &run{ctx: ctx, lake: db.lake, statement: s, tables: map[string]*table.Table{}, pins: map[pinKey]*pinned{}}
	if r.conn, err = db.duck.Connect(ctx, r.bind); err != nil {
		return nil, err
	}
	r.conn.Params = maps.Clone(params)
	return r, nil
}

func (r *run) close() {
	r.conn.Close()
	r.unpin()
}

func (r *run) execute(result *Result) (err error) {
	if err = r.unshadow(); err != nil {
		return err
	}
	switch s := r.statement.Body.(type) {
	case *syntax.Query:
		return r.read(s, result)
	case *syntax.ShowTables:
		err = r.showTables(result)
	case *syntax.Describe:
		err = r.describe(s, result)
	case *syntax.Insert:
		err = r.insert(s, result)
	case *syntax.Update:
		err = r.update(s, result)
	case *syntax.Delete:
		err = r.delete(s, result)
	case *syntax.Create:
		err = r.create(s, result)
	case *syntax.CreateView:
		err = r.createView(s, result)
	case *syntax.Alter:
		err = r.alter(s, result)
	case *syntax.Drop:
		err = r.drop(s, result)
	}
	if own, ok := errors.AsType[*duck.Error](err); ok {
		return own.WithoutExcerpt()
	}
	return err
}

func (r *run) read(s *syntax.Query, result *Result) error {
	text := r.statement.Text.String()
	switch {
	case s.NoRows:
		r.analyse(s.Inner.String())
		return r.conn.Exec(text)
	case s.Inner != nil:
		r.analyse(s.Inner.String())
		return result.set(r.conn.Query(text))
	}
	return result.set(r.query(text))
}

func (r *Result) set(rows *duck.Rows, err error) error {
	if err == nil {
		r.rows, r.Schema = rows, rows.Schema
	}
	return err
}

// query starts a query, whose columns take the given names or else their own.
func (r *run) query(text string, names ...string) (*duck.Rows, error) {
	r.analyse(text)
	return r.conn.Query(text, names...)
}

// analyse finds the filters of the query that is about to run. If DuckDB gives no tree there are none, and if the
// query is at fault, running it will say so.
func (r *run) analyse(text string) {
	var plan *pushdown.Plan
	if r.statement.Text.Has("where", "on", ".") {
		tree, err := r.conn.Strings("SELECT json_serialize_sql("+lex.QuoteString(text)+", skip_null := true, skip_empty := true)", 1)
		if err == nil && len(tree) == 1 {
			plan = pushdown.New(tree[0][0], r.conn.Params)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.plan = plan
}

// unshadow gives a view to each table in the statement that DuckDB would take for a file, or for one of its own.
func (r *run) unshadow() error {
	for _, name := range r.statement.Text.Names() {
		prefix, _, _ := strings.Cut(syntax.Fold(name), "_")
		if !strings.Contains(name, ".") && prefix != "duckdb" && prefix != "sqlite" && prefix != "pg" && prefix != "pragma" {
			continue
		}
		if _, err := r.table(name); err != nil {
			continue // it is a column's name, or a file's
		}
		if err := r.conn.Exec(fmt.Sprintf("CREATE TEMP VIEW IF NOT EXISTS %s AS FROM %s", lex.QuoteName(name), tableCall(name))); err != nil {
			return err
		}
	}
	return nil
}

// tableCall returns SQL for a table's rows that no CTE or file can stand in for.
func tableCall(name string) string { return pushdown.TableAt + "(" + lex.QuoteString(name) + ")" }
