//go:build cgo

package sql

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/lex"
	"github.com/tarnlake/tarn/scan"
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
	stats     scan.Stats

	mu       sync.Mutex // DuckDB calls back on its own threads
	analysis *pushdown.Analysis
	tables   map[string]*table.Table // by every name that they were asked for by
	pins     map[pinKey]*pinned

	targetFilter string // for the rows of mergeTarget
}

func (db *DB) newRun(ctx context.Context, s syntax.Statement, params map[string]any) (_ *run, err error) {
	r := &run{ctx: ctx, lake: db.lake, statement: s, tables: map[string]*table.Table{}, pins: map[pinKey]*pinned{}}
	if r.conn, err = db.duck.Connect(ctx, r.bind); err != nil {
		return nil, err
	}
	r.conn.Params, r.conn.ExactTypes = maps.Clone(params), db.options.ExactTypes
	return r, nil
}

func (r *run) close() {
	r.conn.Close()
	r.unpin()
}

func (r *run) execute(result *Result) (err error) {
	if err = r.declareShadowed(); err != nil {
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
	case *syntax.Merge:
		err = r.merge(s, result)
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

// analyse finds the filters of the query that is about to run.
func (r *run) analyse(text string) {
	var analysis *pushdown.Analysis
	if text != "" && r.statement.Text.Has("where", "on", ".") {
		analysis = pushdown.Analyse(r.conn, text, r.conn.Params)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.analysis = analysis
}

// declareShadowed makes a temporary DuckDB view for each table in the statement whose name DuckDB would otherwise take
// for a file, or for a system table.
func (r *run) declareShadowed() error {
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

// forEachBatch hands all the rows of a query to write, and closes it. An error in a row counts it from the first, as 1.
func forEachBatch(rows *duck.Rows, write func(arrow.RecordBatch) error) error {
	defer rows.Close()
	var before int64
	for batch, err := range rows.Batches() {
		if err == nil {
			err = write(batch)
		}
		if bad, ok := errors.AsType[*table.RowError](err); ok {
			var column string
			if bad.Column != "" {
				column = fmt.Sprintf(", column %q", bad.Column)
			}
			return fault.Invalidf("row %d%s: %w; nothing was written", before+int64(bad.Row)+1, column, bad.Err)
		} else if err != nil {
			return err
		}
		before += batch.NumRows()
	}
	return nil
}
